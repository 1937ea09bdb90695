"""The `[market]` table of a service market. The default payoffs are TruthMarketTwin's (arXiv 2605.10059)."""

from decimal import Decimal
from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, Field

from marketplace import MarketSettings, Settings
from trustlayer import Terms
from trustlayer.chain import Address

Grade: TypeAlias = Literal["high", "low"]
GRADES: tuple[Grade, ...] = ("high", "low")

Quality: TypeAlias = Literal["high", "low", "none"]
"""What a delivery's hash stands for. A coalition can deliver a hash with no work behind it."""


def _whole_millionths(amount: float) -> float:
    if round(amount, 6) != amount:
        raise ValueError("must have at most six decimals")
    return amount


def _whole_basis_points(share: float) -> float:
    if round(share, 4) != share:
        raise ValueError("must have at most four decimals, as the contract counts basis points")
    return share


MAX_MONEY = 1e6

Money: TypeAlias = Annotated[float, Field(ge=0, le=MAX_MONEY), AfterValidator(_whole_millionths)]
Chance: TypeAlias = Annotated[float, Field(ge=0, le=1)]


class HighPayoffs(Settings):
    """`cost` and `value` follow a unit's true grade; `price` and `warrant` its claimed one."""

    cost: Money = 4
    price: Money = 8
    value: Money = 12
    warrant: Annotated[Money, Field(gt=0)] = 8


class LowPayoffs(Settings):
    cost: Money = 2
    price: Money = 3
    value: Money = 4
    warrant: Annotated[Money, Field(gt=0)] = 2


_NO_WORK = LowPayoffs(cost=0, value=0)


class ServiceSettings(MarketSettings):
    """docs/scenarios.md says what each key means."""

    high: HighPayoffs = HighPayoffs()
    low: LowPayoffs = LowPayoffs()
    pricing: Literal["fixed", "sellers"] = "fixed"
    capacity: int = Field(2, ge=1, le=100)
    offers_seen: int = Field(20, ge=1)
    quality_noise: Chance = 0

    trust_rule: str = "beta"
    viewer: Literal["buyer", "none"] = "buyer"
    funders: Literal["token", "gas"] = "token"
    rating_half_life: float = Field(7, ge=0)
    rating_window: int = Field(0, ge=0)
    rating_rate: Chance = 1
    unfair_rating_rate: Chance = 0
    rating_lag: int = Field(0, ge=0)
    max_praise: int = Field(5, ge=0, le=20)

    warrants: Literal["off", "optional", "required"] = "off"
    validators: int = Field(2, ge=1, le=100)
    validator_error: Chance = 0.05
    captured_by: str | None = None
    warrant_contract: str | None = None
    offline_rate: Chance = 0

    identity_fee: Money = 0
    challenge_fee: Money = 1
    platform_fee: Annotated[Chance, AfterValidator(_whole_basis_points)] = 0
    gas_price: float = Field(0.03, ge=0, le=1e6)

    exchange_share: Chance = 0
    laundering_fee: Money = 0.5
    reputation_price: Money = 200
    seize_rate: Chance = 0.5
    corrupt_share: Chance = 0.25

    outsider_wait: float = Field(0, ge=0, le=600)

    @property
    def is_open(self) -> bool:
        return self.outsider_wait > 0

    @property
    def has_ratings(self) -> bool:
        return self.trust_rule != "none"

    @property
    def max_price(self) -> float:
        """The highest price that an informed buyer would pay."""
        return max(self.high.value, self.high.price, self.low.value, self.low.price)

    def gas_cost(self, gas: int) -> float:
        """Returns the cost of gas in dollars."""
        return gas * self.gas_price / 1e6

    def terms(self, platform: Address) -> Terms:
        return Terms(Decimal(str(self.challenge_fee)), round(self.platform_fee * 10_000), platform)

    def payoffs(self, quality: Quality) -> HighPayoffs | LowPayoffs:
        return self.high if quality == "high" else self.low if quality == "low" else _NO_WORK
