"""A market's space of attacks. The audit knows a market only through this."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

from marketplace.reporting.specs import Metric, Tables
from trustlayer import TrustLayerError

Moves: TypeAlias = Mapping[str, Any]
"""Keys of the attacking group's table. With none it plays honestly."""


class Attack(NamedTuple):
    by: str
    about: str
    moves: Moves


class Goal(NamedTuple):
    """Something to put a price on, with the ways to try. `about` fits after "to"."""

    about: str
    ways: Sequence[Moves]


class Price(NamedTuple):
    """In dollars. `locked` is the most that was tied up at once, and comes back."""

    gas: float
    fees: float
    forfeits: float
    locked: float
    rounds: float


class AttackSpace(ABC):
    """One group attacks from a set round, and until then plays the same whatever its moves.

    So the audit plays the earlier rounds once, and tries each attack on a snapshot.
    """

    rule_key: ClassVar[str]
    """The market's setting that names the mechanism under test."""

    replay_metrics: ClassVar[Sequence[str]] = ()
    """The market's own metrics that give the audit's gain, to lead the report of a replay."""

    is_spiteful: ClassVar[bool] = False
    """Whether attackers are after the others' loss, and not their own profit."""

    pricing: ClassVar[Moves] = {}
    """More keys for the group when goals are priced. These may change how it plays before its start."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @abstractmethod
    def group(self, start: int, capital: float) -> dict[str, Any]:
        """The attackers' table in a scenario."""

    @abstractmethod
    def attacks(self) -> Mapping[str, Attack]:
        """The named ones that these settings allow."""

    @abstractmethod
    def space(self) -> Mapping[str, Sequence[Any]]:
        """What the search may set each move to. The first value is the honest one."""

    @abstractmethod
    def tell(self, moves: Moves) -> dict[str, str]:
        """A sentence for each move."""

    @abstractmethod
    def profit(self, tables: Tables) -> float:
        """The attackers' profit a round, from their start. If they are spiteful, that of those they mean to harm."""

    def spending(self, tables: Tables, goal: str | None = None) -> Price | None:
        """From their start until the goal was reached, and None if it never was. With no goal, until the end."""
        return None

    def terms(self, capital: float) -> str:
        """A sentence or two on what attackers have, and what they cannot do."""
        return ""

    def plain(self, moves: Moves) -> Moves:
        """Without the moves that change nothing, so that the search plays no attack twice."""
        return {move: moves[move] for move, values in self.space().items() if moves.get(move, values[0]) != values[0]}

    def openings(self) -> Sequence[Moves]:
        """Mixes for the search to start from, beside the named attacks."""
        return ()

    def variant(self) -> str:
        """What sets these settings apart, in words that can follow a rule's name."""
        return "as set"

    def variants(self) -> Mapping[str, Mapping[str, Any]]:
        """The changes to the market under each of which several rules are compared."""
        return {self.variant(): {}}

    def deploying(self, contract: str) -> Mapping[str, Any]:
        """The changes to the market that put a user's compiled contract to use."""
        raise TrustLayerError("this market has no contract that yours could stand in for.")

    def goals(self) -> Mapping[str, Goal]:
        return {}

    def toward_goals(self, moves: Moves) -> Moves:
        """The part of an attack that could reach a goal, to try beside the goal's own ways."""
        return {}

    def probes(self) -> Mapping[str, Moves]:
        """For each of `burdens`, the harmless moves under which to read it. By default, none."""
        return {}

    def burdens(self, tables: Tables) -> Sequence[Metric]:
        """What the mechanism costs the honest."""
        return ()
