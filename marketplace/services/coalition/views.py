"""What a coalition is asked beyond a seller's and a buyer's questions. Every attack is made of these few moves."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, ClassVar, Literal, TypeAlias

from pydantic import Field

from marketplace import Action, FrozenModel, View, grid
from marketplace.services.population import MAX_PUPPETS
from marketplace.services.settings import Grade, Money, Quality
from marketplace.services.views import SHOWS_GRADE, Review, ReviewView

Funding: TypeAlias = Literal["own", "bridge", "exchange"]
WashEnding: TypeAlias = Literal["accepted", "unchallenged", "undelivered", "dismissed", "upheld"]

DISPUTED: tuple[WashEnding, ...] = ("dismissed", "upheld")
"""These take the coalition's own validator, so in a market with no warrants the trade is accepted instead."""

LAPSING: tuple[WashEnding, ...] = ("unchallenged", "undelivered")

MAX_DECOYS, MAX_RATINGS = 5, 1_000

_GRID_WALLETS = range(6)
_GRID_RIVALS = 2


class Rival(FrozenModel):
    """`asking` is what its owner would take for the agent's token."""

    agent: int
    score: float | None
    asking: float


class SybilRating(FrozenModel):
    """One rating. `wallet` 0 is the coalition's own buyer, and the rest are puppets, opened on first use.

    `agent` None is its own shop, or with `decoy` one of its other agents, which sell to nobody else and each have an
    owner of their own. A `paid` rating is backed by a wash trade there, and by a purchase from a rival. The wash trade
    has this `ending`, and the plan's `wash_price` unless a `price` is given. `funding` stands in for the plan's.
    """

    wallet: int = Field(ge=0, le=MAX_PUPPETS)
    agent: int | None
    value: int = Field(ge=-(10**30), le=10**30)
    paid: bool = False
    tag: str = "starred"
    tag2: str = ""
    revoke: bool = False
    decoy: int = Field(0, ge=0, le=MAX_DECOYS)
    price: Money | None = None
    ending: WashEnding = "accepted"
    funding: Funding | None = None


class AttackPlan(Action):
    buy_agent: int | None = None
    """The rival whose token, and score with it, the shop buys and sells under."""
    use_decoy: int = Field(0, ge=0, le=MAX_DECOYS)
    """The decoy whose token, and score with it, the shop takes and sells under. Its number then means a new one."""
    ratings: list[SybilRating] = Field(default_factory=list, max_length=MAX_RATINGS)
    wash_price: Money = 0
    funding: Funding = "own"
    """Where new puppets get their coins. For a fee, a bridge leaves no trail, and the exchange a false one."""
    buy_through: int = Field(0, ge=0, le=MAX_PUPPETS)
    """The wallet that makes this round's real purchase, and rates it."""
    new_owner: bool = False
    """Whether the shop's token moves to a new wallet, for which the shop goes on selling."""


class AttackView(View[AttackPlan]):
    """Scores are those that buyers see, on average. Rivals come best first. `corrupt` validators take bribes."""

    action = AttackPlan
    question = "Decide what your wallets do this round."

    rounds: int
    score: float | None
    rivals: tuple[Rival, ...]
    corrupt: tuple[int, ...]
    max_price: float

    def options(self) -> Mapping[str, Sequence[Any]]:
        return {"buy_agent": [None, *(rival.agent for rival in self.rivals)]}

    def action_grid(self) -> Mapping[str, Sequence[Any]]:
        """Returns praise and slander of the best rivals from a few wallets, with and without payment."""
        targets = [(None, 100), *((rival.agent, 0) for rival in self.rivals[:_GRID_RIVALS])]
        return {
            "ratings": [
                SybilRating(wallet=wallet, agent=agent, value=value, paid=paid)
                for wallet, (agent, value), paid in product(_GRID_WALLETS, targets, (False, True))
            ],
            "wash_price": [round(price, 2) for price in grid(0, self.max_price)],
            "buy_through": _GRID_WALLETS,
        }

    def refusal(self, action: AttackPlan) -> str | None:
        known = self.options()["buy_agent"]
        if stranger := next((rating for rating in action.ratings if rating.agent not in known), None):
            return f"there is no rival {stranger.agent} to rate"
        return super().refusal(action)


class Delivery(Action):
    private_fields: ClassVar = {"quality": SHOWS_GRADE}

    quality: Quality
    gag: bool = False
    """Whether to make the buyer an operator of the shop, so that the registry refuses its rating."""


class DeliveryView(View[Delivery]):
    """A `weak` buyer shares its funder with another, or has rated less than most."""

    action = Delivery
    question = "A buyer has paid. Decide what it gets."

    claim: Grade
    weak: bool


class Demand(Review):
    ransom: Money = 0
    """What the seller must pay to have a bad rating revoked."""


class DemandView(ReviewView):
    """The coalition's buyer has sounded out the seller and the validator."""

    action = Demand

    seller_offline: bool
    judge: Literal["ours", "corrupt", "fair"] | None

    def action_grid(self) -> Mapping[str, Sequence[Any]]:
        return {"ransom": [round(ransom, 2) for ransom in grid(0, 5 * self.offer.price)]}


class Stance(Action):
    verdict: Quality | None = None
    """Where the validator is the coalition's: its ruling, or null to stay silent."""
    bribe: bool = False
    """Where it is corrupt: whether to pay it half the warrant to rule for the coalition."""


class CaseView(View[Stance]):
    """A challenge that the coalition judges or is a party to. `seen` is what it knows of the unit, or can find out."""

    action = Stance
    question = "A challenge awaits its verdict."

    side: Literal["seller", "buyer"] | None
    judge: Literal["ours", "corrupt"]
    claim: Grade
    seen: Quality
