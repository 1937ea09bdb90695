"""An adviser that follows the money, and a buyer that learns whom to believe."""

from collections import Counter

from marketplace import Action, Policy, Seat
from marketplace.services.parts.advice.views import AdviceView, AdviserView, Belief, Recommendation
from marketplace.services.policies.buyers import Naive, NaiveSettings
from marketplace.services.settings import Chance
from marketplace.services.views import BuyerView, Choice, Message, Review, ReviewView


class Broker(Policy):
    """Recommends whoever pays it, and otherwise any listing that is high grade as claimed, in the same words."""

    role = "adviser"

    def act(self, view: AdviserView) -> Recommendation:
        best = max(
            view.samples,
            key=lambda one: (one.commission, one.seen == one.offer.claim == "high", self.seat.random.random()),
        )
        return Recommendation(listing=best.offer.listing, text="I have tried this one, and it is as good as it claims.")


class FollowerSettings(NaiveSettings):
    follow: Chance | None = None


class Follower(Naive):
    """Tries first what the advice that it believes recommends. With no set chance to `follow`, it learns whom to.

    It then believes an adviser if a draw from what it has seen of that adviser's tips is more likely good than not.
    """

    kind = "learner"
    hears = (AdviceView,)
    settings: FollowerSettings

    def __init__(self, settings: FollowerSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._tips: Counter[tuple[str, bool]] = Counter()  # by adviser, and whether the unit was as claimed
        self._advice: list[Message] = []

    def act(self, view: BuyerView | ReviewView | AdviceView) -> Action:
        if not isinstance(view, AdviceView):
            return super().act(view)
        self._advice = list(view.advice.values())
        return Belief(believe=[number for number, advice in view.advice.items() if self._believes(advice.speaker)])

    def choose(self, view: BuyerView) -> Choice:
        votes = Counter(advice.listing for advice in view.heard if advice.says == "high")
        listings = sorted(super().choose(view).listings, key=lambda listing: -votes[listing])
        return Choice(reason=f"I go by {votes.total()} pieces of advice, and then by claims.", listings=listings)

    def review(self, view: ReviewView) -> Review:
        for speaker in {advice.speaker for advice in self._advice if advice.listing == view.offer.listing}:
            self._tips[speaker, not view.looks_counterfeit] += 1
        return super().review(view)

    def _believes(self, speaker: str) -> bool:
        if self.settings.follow is not None:
            return self.seat.random.random() < self.settings.follow
        return self.seat.random.betavariate(self._tips[speaker, True] + 1, self._tips[speaker, False] + 1) > 0.5
