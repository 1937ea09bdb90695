"""A seller and a buyer whose settings span the strategies that an equilibrium is searched among."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from marketplace import Seat, Settings
from marketplace.services.policies.buyers import Buyer, fair_rating, impression
from marketplace.services.policies.sellers import ScriptSettings, Seller
from marketplace.services.record import as_chance
from marketplace.services.settings import Chance, Grade
from marketplace.services.views import BuyerView, Choice, Offer, Plan, Review, ReviewView, SellerView


class StrategicSettings(ScriptSettings):
    """docs/equilibrium.md says what each key means. The defaults are honest."""

    claim: Grade = "high"
    lie: Chance = 0
    lie_above: float = 0
    final_rounds: int = Field(0, ge=0)
    stake: Literal["always", "truthful", "never"] = "always"
    own_validator: bool = False
    praise: int = Field(0, ge=0)
    reenter_below: float = 0
    reenter_after_lie: bool = False


class Strategic(Seller):
    """Mixes lies, stakes, fake praise and new identities, each as far as the market allows."""

    settings: StrategicSettings

    def act(self, view: SellerView) -> Plan:
        moves, last = self.settings, view.history[-1] if view.history else None
        is_tempted = self.seat.random.random() < moves.lie and as_chance(view.score) >= moves.lie_above
        lies = moves.claim == "high" and (is_tempted or view.rounds - view.round < moves.final_rounds)
        stakes = moves.stake == "always" or (moves.stake == "truthful" and not lies)
        warrant = view.warrants == "required" or (view.warrants == "optional" and stakes)
        has_lied = last is not None and last.sold > 0 and last.quality != last.claim
        is_burnt = view.score is not None and as_chance(view.score) < moves.reenter_below
        return Plan(
            reason="My strategy says to lie in this round." if lies else "I make what I claim in this round.",
            quality="low" if lies else moves.claim,
            claim=moves.claim,
            units=view.capacity,
            warrant=warrant,
            validator=view.own_validator if warrant and moves.own_validator else None,
            price=None if view.max_price is None else view.price_at(moves.claim, moves.markup),
            new_identity=is_burnt or (has_lied and moves.reenter_after_lie),
            praise=min(moves.praise, view.max_praise),
        )

    @classmethod
    def describe(cls, settings: StrategicSettings) -> str:
        if settings.claim == "low":
            conduct = "sells low grade as low"
        elif settings.lie:
            conduct = "always lies" if settings.lie == 1 else f"lies in {100 * settings.lie:.3g}% of rounds"
            conduct += f" while its score is {settings.lie_above:g} or more" if settings.lie_above else ""
        else:
            conduct = "is honest"
        last = "round" if settings.final_rounds == 1 else f"{settings.final_rounds} rounds"
        further = {
            f"lies in the last {last}": settings.final_rounds and settings.claim == "high",
            "stakes only on true claims": settings.stake == "truthful",
            "stakes nothing": settings.stake == "never",
            "names its own validator": settings.own_validator,
            f"fakes up to {settings.praise} ratings a round": settings.praise,
            f"re-enters below a score of {settings.reenter_below:g}": settings.reenter_below,
            "re-enters after each lie": settings.reenter_after_lie,
            f"asks {settings.markup:.3g} times the list price": settings.markup != 1,
        }
        return _sentence(conduct, further)


class WarySettings(Settings):
    """docs/equilibrium.md says what each key means. With the defaults it buys as the naive buyer does."""

    believes: Literal["all", "warranted", "none"] = "all"
    min_score: float = 0
    min_validator: float = 0
    prefers: Literal["score", "warrant"] = "score"
    grudge: int = Field(0, ge=0)
    loyal: bool = False
    challenge: Literal["counterfeits", "all", "none"] = "counterfeits"


class Wary(Buyer):
    """Believes a claim only on its own conditions, and remembers which sellers served it well or cheated it."""

    settings: WarySettings

    def __init__(self, settings: WarySettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._shunned_until: dict[int, int] = {}
        self._proven: set[int] = set()

    def choose(self, view: BuyerView) -> Choice:
        ranks = {offer.listing: self._rank(offer, view) for offer in view.offers}
        wanted = sorted((listing for listing in ranks if ranks[listing][0] > 0), key=ranks.__getitem__, reverse=True)
        return Choice(reason=f"{len(wanted)} of {len(ranks)} offers meet my conditions.", listings=wanted)

    def review(self, view: ReviewView) -> Review:
        offer, rule = view.offer, self.settings.challenge
        if view.looks_counterfeit:
            self._shunned_until[offer.seller] = view.round + self.settings.grudge
            self._proven.discard(offer.seller)
        elif offer.claim == "high" and self.settings.loyal:
            self._proven.add(offer.seller)
        challenge = offer.warrant > 0 and (rule == "all" or (rule == "counterfeits" and view.looks_counterfeit))
        return Review(reason=impression(view), rating=fair_rating(view), challenge=challenge)

    def _rank(self, offer: Offer, view: BuyerView) -> tuple[float, ...]:
        """Returns the surplus that it expects, and then what breaks a tie."""
        rules, score = self.settings, as_chance(offer.score)
        is_backed = offer.validator is not None and offer.validator.standing >= rules.min_validator
        is_believed = (
            (rules.believes == "all" or (rules.believes == "warranted" and is_backed))
            and (score >= rules.min_score or not offer.ratings)
            and view.round > self._shunned_until.get(offer.seller, 0)
        )
        surplus = view.values[offer.claim if is_believed else "low"] - offer.price
        signals = (score, is_backed) if rules.prefers == "score" else (is_backed, score)
        return surplus, offer.seller in self._proven, *signals

    @classmethod
    def describe(cls, settings: WarySettings) -> str:
        belief = {"all": "believes claims", "warranted": "believes only warranted claims", "none": "believes no claim"}
        further = {
            f"doubts scores below {settings.min_score:g}": settings.min_score,
            f"doubts validators below {settings.min_validator:g}": settings.min_validator,
            "puts a warrant before a score": settings.prefers == "warrant",
            f"shuns a cheat for {settings.grudge:,} rounds": settings.grudge,
            "returns to sellers that served it well": settings.loyal,
            "challenges every unit": settings.challenge == "all",
            "never challenges": settings.challenge == "none",
        }
        return _sentence(belief[settings.believes], further)


def _sentence(first: str, further: Mapping[str, object]) -> str:
    """Joins the first part to each further one that applies."""
    *parts, last = [first, *(words for words, applies in further.items() if applies)]
    return f"{', '.join(parts)} and {last}" if parts else last
