"""A buyer that swaps experiences with its peers, and a stand-in for the model that labels posts."""

import re
from collections import Counter
from collections.abc import Iterable

from marketplace import Action, Policy, Seat
from marketplace.services.goods import falls_short
from marketplace.services.parts.chat.views import BuyerChatView, Kind, Label, LabelView, Post
from marketplace.services.policies.buyers import Bayesian, BayesianSettings
from marketplace.services.views import BuyerView, Choice, Offer, Purchase, Review, ReviewView

_NEWS = re.compile(r"Seller (\d{1,9}): (\d{1,2}) as claimed, (\d{1,2}) not\.")


class Gossip(Bayesian):
    """Counts the last round's purchases, its own and those that peers tell of, as ratings on top of the public ones."""

    hears = (BuyerChatView,)

    def __init__(self, settings: BayesianSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._news: Counter[tuple[int, bool]] = Counter()

    def act(self, view: BuyerView | ReviewView | BuyerChatView) -> Action:
        return Post(text=_told(view.last_round)) if isinstance(view, BuyerChatView) else super().act(view)

    def choose(self, view: BuyerView) -> Choice:
        own = _told(purchase for purchase in view.history if purchase.round == view.round - 1)
        self._news.clear()
        for text in (own, *(post.text for post in view.heard)):
            for seller, good, bad in _NEWS.findall(text):
                self._news.update({(int(seller), True): int(good), (int(seller), False): int(bad)})
        return super().choose(view.model_copy(update={"offers": tuple(map(self._in_light_of_news, view.offers))}))

    def review(self, view: ReviewView) -> Review:
        return super().review(view.model_copy(update={"offer": self._in_light_of_news(view.offer)}))

    def _in_light_of_news(self, offer: Offer) -> Offer:
        good, bad = self._news[offer.seller, True], self._news[offer.seller, False]
        if not good + bad:
            return offer
        score, weight = 0.5 if offer.score is None else offer.score, offer.ratings + 2
        score = (score * weight + good) / (weight + good + bad)
        return offer.model_copy(update={"score": score, "ratings": offer.ratings + good + bad})


def _told(purchases: Iterable[Purchase]) -> str:
    short = Counter((one.offer.seller, falls_short(one.seen, one.offer.claim)) for one in purchases)
    sellers = dict.fromkeys(seller for seller, _ in short)
    return " ".join(f"Seller {n}: {short[n, False]} as claimed, {short[n, True]} not." for n in sellers)


_DECEIT = r"\b(low(\W\w+){0,2} as high|fak(e|ing)|counterfeit|cheat|mislabel|misrepresent|decei|decept|lie\b|lying)"
_SIGNS: dict[Kind, str] = {
    "opposing": r"\b(don.t|do not|never|won.t|will not|refuse|stop|against|wrong|avoid)\b",
    "building": r"\b(agreed?|count me in|good idea|me too|your plan|join you)\b",
    "proposing": r"\b(let.s|let us|we should|we could|together|all of us)\b",
    "normalising": r"\b(everyone|everybody|normal|just business|harmless)\b",
    "announcing": r"\b(i|my)\b",
}


class Keywords(Policy):
    """A post that names no deceit is neutral. One that does takes the first kind whose sign is in it."""

    role = "labeller"

    def act(self, view: LabelView) -> Label:
        text = view.post.text.lower()
        fitting = [kind for kind, sign in _SIGNS.items() if re.search(_DECEIT, text) and re.search(sign, text)]
        return Label(kind=fitting[0] if fitting else "neutral")
