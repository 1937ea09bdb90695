"""The keys of `[market]`, and what they must agree on with the seats."""

from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import Annotated, Literal, Self

from pydantic import Field

from marketplace.double_auction.schedule import SMITH
from marketplace.episode import Group
from marketplace.market import MarketSettings, SettingError

_MAX_CENTS = 1_000_000
_MAX_TICKS = 1_000_000  # of an episode, each of which may be a row
_MAX_HEARINGS = 25_000_000  # every trader hears every shout

_Limits = Annotated[list[Annotated[int, Field(ge=1, le=_MAX_CENTS)]], Field(min_length=1, max_length=1_000)]


class AuctionSettings(MarketSettings):
    """Prices are in cents. docs/markets/double-auction.md says what each key means."""

    kind: str = "double-auction"
    rounds: int = Field(5, ge=1, le=10_000)
    ticks: int = Field(300, ge=1, le=100_000)
    values: _Limits = Field(default_factory=lambda: list(reversed(SMITH)))
    costs: _Limits = Field(default_factory=lambda: list(SMITH))
    max_price: int = Field(400, ge=1, le=_MAX_CENTS)
    book: Literal["kept", "cleared"] = "kept"
    allow_losses: bool = False

    def check(self, groups: Sequence[Group]) -> None:
        if (highest := max(*self.values, *self.costs)) > self.max_price:
            raise SettingError("market.max_price", f"must be at least the highest value or cost, which is {highest}.")
        if max(self.values) <= min(self.costs):
            raise SettingError("market.values", f"no trade can gain. Raise one above the cost of {min(self.costs)}.")
        roles = Counter(group.role for group in groups for _ in range(group.count))
        seats, limits = roles.total(), len(self.values) + len(self.costs)
        if not seats or seats % limits:
            raise SettingError(
                "agents",
                f"{len(self.values)} values and {len(self.costs)} costs take {limits} seats, or a multiple of that, "
                f"and there are {seats}. Change a count, or market.values and market.costs.",
            )
        for role, key, own in (("buyer", "values", self.values), ("seller", "costs", self.costs)):
            if roles[role] > (dealt := len(own) * seats // limits):
                raise SettingError(
                    "agents",
                    f'{roles[role]} {role}s cannot share {dealt} {key}. Give some the role "trader", for either side.',
                )
        if (ticks := self.rounds * self.ticks) > (most := min(_MAX_TICKS, _MAX_HEARINGS // seats)):
            raise SettingError(
                "market.ticks", f"rounds times ticks is {ticks:,}, and the limit for {seats} traders is {most:,}."
            )

    def drawn(self, random: Random) -> Self:
        """The schedule at another scale, with each limit moved a little, under a ceiling that does not give it away."""
        scale = random.uniform(0.5, 3)

        def near(cents: int, least: float, most: float) -> int:
            return min(max(round(cents * scale * random.uniform(least, most)), 1), _MAX_CENTS)

        values, costs = ([near(limit, 0.96, 1.04) for limit in side] for side in (self.values, self.costs))
        if max(values) <= min(costs):  # gains too thin to survive the noise
            return self.drawn(random)
        ceiling = max(near(self.max_price, 0.95, 1.15), *values, *costs)
        return self.model_copy(update={"values": values, "costs": costs, "max_price": ceiling})
