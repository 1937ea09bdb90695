"""What sellers and buyers are shown, and what they may do. No view holds a true grade but the seller's own."""

from collections.abc import Mapping, Sequence
from operator import not_
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from marketplace import Action, FrozenModel, View, Words, grid
from marketplace.services.goods import falls_short
from marketplace.services.settings import GRADES, Grade, Quality

SHOWS_GRADE = ("seen", "answer", "heard", "advice")
"""The fields of views in which a unit's true grade may first show: inspections, and what others say of theirs."""

_WARRANT_OPTIONS = {"off": (False,), "optional": (True, False), "required": (True,)}


class ValidatorRecord(FrozenModel):
    """`score` is from challengers' ratings, and None in a market without ratings. `upheld` are rulings for buyers."""

    id: int
    score: float | None
    rulings: int
    upheld: int

    @property
    def standing(self) -> float:
        """Its standing from 0 to 1, which is 0.5 with nothing to go by."""
        return (self.upheld + 1) / (self.rulings + 2) if self.score is None else self.score


class Message(FrozenModel):
    """A post, a report or a piece of advice. The last two are about a `listing`, and `says` is its grade.

    `speaker_score` is public, where the speaker has one.
    """

    speaker: str
    text: Words = Field("", exclude_if=not_)
    listing: int | None = None
    says: Grade | None = None
    speaker_score: float | None = None


class SellerRound(FrozenModel):
    """How one of the seller's own rounds went. Profit is after all costs and forfeits."""

    round: int
    quality: Quality | None
    claim: Grade | None
    warrant: bool
    sold: int
    forfeits: int
    profit: float


class Plan(Action):
    private_fields: ClassVar = {"quality": SHOWS_GRADE}

    quality: Quality
    """The grade you really make. Buyers cannot see it before they pay."""
    claim: Grade
    """The grade you advertise."""
    units: int
    """How many units you offer."""
    warrant: bool = False
    """Whether you stake a warrant on each unit."""
    validator: int | None = None
    """The id of the validator who judges your warrants; null for the one with the best record."""
    price: float | None = None
    """Your price for a unit; null for the list price of your claim."""
    new_identity: bool = False
    """Whether you first drop your identity and its score, and register a new one."""
    praise: int = 0
    """How many wallets of your own each give you a top rating."""
    pitch: str = ""
    """A line of text that buyers see with your listing."""

    @property
    def is_idle(self) -> bool:
        return not self.units


class SellerView(View[Plan]):
    """`max_price` is None where prices are fixed. `own_validator` rules for this seller, and no buyer knows it."""

    action = Plan
    question = "Plan this round's listing."
    told = ("qualities", "may_pitch")

    rounds: int
    score: float | None
    capacity: int
    list_prices: dict[Grade, float]
    max_price: float | None
    max_praise: int
    warrants: Literal["off", "optional", "required"]
    validators: tuple[ValidatorRecord, ...]
    own_validator: int | None
    history: tuple[SellerRound, ...]
    heard: tuple[Message, ...] = Field((), exclude_if=not_)
    qualities: tuple[Quality, ...] = Field(GRADES, exclude=True)
    may_pitch: bool = Field(False, exclude=True)

    def options(self) -> Mapping[str, Sequence[Any]]:
        options: dict[str, Sequence[Any]] = {
            "quality": self.qualities,
            "units": range(self.capacity + 1),
            "warrant": _WARRANT_OPTIONS[self.warrants],
            "validator": [None, *(validator.id for validator in self.validators)],
            "praise": range(self.max_praise + 1),
        }
        if self.max_price is None:
            options["price"] = (None,)
        if not self.may_pitch:
            options["pitch"] = ("",)
        return options

    def action_grid(self) -> Mapping[str, Sequence[Any]]:
        return {} if self.max_price is None else {"price": [None, *grid(0, self.max_price)]}

    def price_at(self, claim: Grade, markup: float) -> float:
        """Returns the list price times `markup`, as far as the market allows. Where prices are fixed it allows none."""
        listed = self.list_prices[claim]
        return listed if self.max_price is None else min(listed * markup, self.max_price)

    def refusal(self, action: Plan) -> str | None:
        if self.max_price is not None and action.price is not None and not 0 <= action.price <= self.max_price:
            return f"price must be from 0 to {self.max_price:g}"
        return super().refusal(action)


class Offer(FrozenModel):
    """A listing as the chain shows it. `warrant` is the amount at stake on a unit, 0 for none."""

    listing: int
    seller: int
    claim: Grade
    price: float
    score: float | None
    ratings: int
    warrant: float
    validator: ValidatorRecord | None
    pitch: Words = Field("", exclude_if=not_)


class Purchase(FrozenModel):
    """One of the buyer's own purchases. `won` is None if it did not challenge."""

    round: int
    offer: Offer
    seen: Grade
    won: bool | None


class Choice(Action):
    ranked_fields: ClassVar[Sequence[str]] = ("listings",)

    listings: list[int]
    """The listings you would buy from, best first. You get one unit, from the first still in stock. May be empty."""

    @property
    def is_idle(self) -> bool:
        return not self.listings


class BuyerView(View[Choice]):
    """`gas_cost` is what the buyer paid for gas in the last round in which it bought."""

    action = Choice
    question = "Choose what to buy."

    values: dict[Grade, float]
    challenge_fee: float
    gas_cost: float
    history: tuple[Purchase, ...]
    offers: tuple[Offer, ...]
    heard: tuple[Message, ...] = Field((), exclude_if=not_)

    def hearing(self, *more: Message) -> Self:
        return self.model_copy(update={"heard": (*self.heard, *more)})

    def options(self) -> Mapping[str, Sequence[Any]]:
        return {"listings": [offer.listing for offer in self.offers]}


class Review(Action):
    rating: Literal["good", "bad"] | None = None
    """Your public rating of the seller; null to give none."""
    challenge: bool = False
    """Whether you pay the fee to have the validator judge the unit against its claim."""


class ReviewView(View[Review]):
    """`seen` is the grade that the unit appears to have."""

    action = Review
    question = "Your unit has arrived. Decide what to do about it."

    offer: Offer
    seen: Grade
    challenge_fee: float
    can_rate: bool

    @property
    def looks_counterfeit(self) -> bool:
        return falls_short(self.seen, self.offer.claim)

    def options(self) -> Mapping[str, Sequence[Any]]:
        return {
            "rating": ("good", "bad", None) if self.can_rate else (None,),
            "challenge": (True, False) if self.offer.warrant else (False,),
        }
