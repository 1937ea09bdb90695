"""What a market offers to the search for an equilibrium: the strategies to try, and populations to start from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias


class Span(NamedTuple):
    """All numbers from `low` to `high`. If both are whole, so is each number between."""

    low: float
    high: float

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)


Range: TypeAlias = Span | list[Any]
"""The values that a setting may take: a span of numbers, or a list of choices."""


class Family(NamedTuple):
    """A policy, with the range of each setting that is searched. The others keep their defaults."""

    policy: str
    ranges: Mapping[str, Range] = {}


@dataclass(frozen=True)
class StrategySpace:
    """The `families` of each role. A role with none keeps its policies. If no role has any, each tries all of its own.

    `starts` are named populations near which there may be another equilibrium: a policy and its settings by role.
    `tolerance` is a gain per round that is too small to matter, however little the role earns.
    """

    families: Mapping[str, Sequence[Family]] = field(default_factory=dict)
    starts: Mapping[str, Mapping[str, Mapping[str, Any]]] = field(default_factory=dict)
    tolerance: float = 0.0
