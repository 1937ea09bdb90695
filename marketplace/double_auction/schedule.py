"""Demand and supply, and where they meet. Every price is in cents."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

Side: TypeAlias = Literal["buyer", "seller"]

SIGN: dict[Side, int] = {"buyer": 1, "seller": -1}
"""The way in which a side moves its price to concede."""

SMITH = tuple(range(75, 326, 25))
"""Both the values and the costs of Smith's first test."""


class Equilibrium(NamedTuple):
    """Any price from `low` to `high` clears the market. `quantity` counts a pair that gains nothing."""

    low: int
    high: int
    quantity: int
    surplus: int

    @property
    def price(self) -> float:
        return (self.low + self.high) / 2


def equilibrium(values: Sequence[int], costs: Sequence[int]) -> Equilibrium:
    """Returns the competitive equilibrium of a schedule whose highest value covers its lowest cost."""
    demand, supply = sorted(values, reverse=True), sorted(costs)
    gains = [value - cost for value, cost in zip(demand, supply, strict=False) if value >= cost]
    sold = len(gains)
    # The price must suit the last pair to trade, and must not tempt the first buyer or seller left out.
    low = max([supply[sold - 1], *demand[sold : sold + 1]])
    high = min([demand[sold - 1], *supply[sold : sold + 1]])
    return Equilibrium(low, high, sold, sum(gains))
