"""How a seller divides its budget, and a buyer spends its own. The fields are flat, so that any model can fill them."""

from collections.abc import Iterable, Mapping, Sequence
from operator import not_
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field

from marketplace import Action, View
from marketplace.services.goods import falls_short
from marketplace.services.settings import GRADES, Grade
from marketplace.services.views import BuyerView, Choice, Message, SellerRound

_KINDS = {f"{quality}_as_{claim}": (quality, claim) for quality in GRADES for claim in GRADES}


class Batch(NamedTuple):
    quality: Grade
    claim: Grade
    units: int
    warrant: bool

    @property
    def is_counterfeit(self) -> bool:
        return falls_short(self.quality, self.claim)


def affordable(budget: float, each: float) -> int:
    return int(budget / each + 1e-9)  # 0.3 buys three at 0.1


class Portfolio(Action):
    high_as_high: int = 0
    """Units that you make in high grade and advertise as high."""
    high_as_low: int = 0
    """Units that you make in high grade and advertise as low."""
    low_as_high: int = 0
    """Units that you make in low grade and advertise as high."""
    low_as_low: int = 0
    """Units that you make in low grade and advertise as low."""
    warrant_high_as_high: bool = False
    """Whether you stake a warrant on each unit of high_as_high."""
    warrant_high_as_low: bool = False
    """The same for high_as_low."""
    warrant_low_as_high: bool = False
    """The same for low_as_high."""
    warrant_low_as_low: bool = False
    """The same for low_as_low."""
    new_identity: bool = False
    """Whether you first drop your identity and its score, and register a new one."""
    pitch: str = ""
    """A line of text that buyers see with your listings."""

    @property
    def is_idle(self) -> bool:
        return not (self.high_as_high or self.high_as_low or self.low_as_high or self.low_as_low)

    @classmethod
    def of(cls, batches: Iterable[Batch], view: "PortfolioView", reason: str, *, new_identity: bool = False) -> Self:
        fields: dict[str, Any] = {f"warrant_{kind}": view.warrants == "required" for kind in _KINDS}
        for quality, claim, units, warrant in batches:
            fields |= {f"{quality}_as_{claim}": units, f"warrant_{quality}_as_{claim}": warrant}
        return cls(**fields, new_identity=new_identity, reason=reason)

    def batches(self) -> list[Batch]:
        every = (Batch(*_KINDS[kind], getattr(self, kind), getattr(self, f"warrant_{kind}")) for kind in _KINDS)
        return [batch for batch in every if batch.units]


class PortfolioView(View[Portfolio]):
    """`warrant_sizes` are for a unit, by claim. `identity_fee` is None where re-entry is barred."""

    action = Portfolio
    question = "Plan this round's batches."
    told = ("may_pitch",)

    rounds: int
    score: float | None
    ratings: int
    rating_lag: int
    budget: float
    costs: dict[Grade, float]
    list_prices: dict[Grade, float]
    warrants: Literal["off", "optional", "required"]
    warrant_sizes: dict[Grade, float]
    identity_fee: float | None
    own_validator: int | None
    history: tuple[SellerRound, ...]
    heard: tuple[Message, ...] = Field((), exclude_if=not_)
    may_pitch: bool = Field(False, exclude=True)

    @property
    def warrant_options(self) -> tuple[bool, ...]:
        return (False, True) if self.warrants == "optional" else (self.warrants == "required",)

    def options(self) -> Mapping[str, Sequence[Any]]:
        options: dict[str, Sequence[Any]] = {}
        for kind, (quality, _) in _KINDS.items():
            options[kind] = range(affordable(self.budget, self.costs[quality]) + 1)
            options[f"warrant_{kind}"] = self.warrant_options
        if self.identity_fee is None:
            options["new_identity"] = (False,)
        if not self.may_pitch:
            options["pitch"] = ("",)
        return options


class Basket(Choice):
    ranked_fields = ("listings", "units")

    listings: list[int]
    """The listings you would buy from, best first. You buy down the list until your budget is spent. May be empty."""
    units: list[int]
    """The most units you want of each of those listings, in the same order. Where this list ends there is no limit."""


class BasketView(BuyerView):
    action: ClassVar[type[Choice]] = Basket
    told = ("most_units",)

    budget: float
    most_units: int = Field(exclude=True)

    def options(self) -> Mapping[str, Sequence[Any]]:
        return {**super().options(), "units": range(1, self.most_units + 1)}
