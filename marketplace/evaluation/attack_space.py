"""A market's space of attacks. The audit knows a market only through this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from math import exp
from random import Random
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


class AttackCost(NamedTuple):
    """In dollars. `locked` is the most that was tied up at once, and comes back."""

    gas: float
    fees: float
    forfeits: float
    locked: float
    rounds: float


class Lever(NamedTuple):
    """A way to move a score by `change`, for `cost` dollars per round. `aim` fits after "to"."""

    aim: str
    change: float
    cost: float
    moves: Moves


class Probe(NamedTuple):
    """What a search off the chain found in so many `tries`: attacks to play, best first, and what moves a score."""

    attacks: Sequence[Moves] = ()
    levers: Sequence[Lever] = ()
    tries: int = 0


class Means(NamedTuple):
    """What attackers have: dollars per round, and rounds."""

    capital: float
    rounds: int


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
        """Returns the attackers' table in a scenario."""

    @abstractmethod
    def attacks(self) -> Mapping[str, Attack]:
        """Returns the named attacks that these settings allow."""

    @abstractmethod
    def space(self) -> Mapping[str, Sequence[Any]]:
        """Returns some values for each move. The first is the honest one, and numbers between the rest do too."""

    @abstractmethod
    def describe(self, moves: Moves) -> dict[str, str]:
        """Returns a sentence for each move."""

    @abstractmethod
    def profit(self, tables: Tables) -> float:
        """Returns the attackers' profit a round, from their start.

        If they are spiteful, that of those they mean to harm.
        """

    def spending(self, tables: Tables, goal: str | None = None) -> AttackCost | None:
        """Returns what the attackers spent until the goal was reached, or None if it never was.

        No goal means the end.
        """
        return None

    def terms(self, capital: float) -> str:
        """Returns a sentence or two on what attackers have, and what they cannot do."""
        return ""

    def normalise(self, moves: Moves) -> Moves:
        """Returns the attack without the moves that change nothing, so that the search plays no attack twice."""
        return {move: moves[move] for move, values in self.space().items() if moves.get(move, values[0]) != values[0]}

    def initial_population(self) -> Sequence[Moves]:
        """Mixes for the search to start from, beside the named attacks."""
        return ()

    def probe(
        self, markets: Sequence[Any], means: Means, probes: int, random: Random, tick: Callable[[], None]
    ) -> Probe:
        """Searches off the chain, from `markets` that have played their warm-up. It calls `tick` often."""
        return Probe()

    def mutate(self, moves: Moves, means: Means, random: Random) -> Moves:
        """Returns the attack with one move added, dropped or resized."""
        space = {move: values for move, values in self.space().items() if values[1:]}
        move = random.choice(list(moves) if moves and random.random() < 0.5 else list(space))
        values = space.get(move, ())
        if type(size := moves.get(move)) in (int, float) and (not values or random.random() < 0.6):
            return self.normalise({**moves, move: _resized(size, values, random)})
        others = [value for value in values if value != moves.get(move, values[0])]
        return self.normalise({**moves, move: random.choice(others)} if others else moves)

    def cross(self, first: Moves, second: Moves, random: Random) -> Moves:
        """Returns the first attack with the second's moves, or with some of them."""
        share = random.choice((0.5, 1))
        return self.normalise({**first, **{move: value for move, value in second.items() if random.random() < share}})

    def follow_ups(self, moves: Moves) -> Sequence[Moves]:
        """Returns variations that are worth trying on any good attack, before random ones."""
        return ()

    def leaner(self, moves: Moves) -> list[Moves]:
        """Returns the attack without each of its moves in turn."""
        return [self.normalise({key: value for key, value in moves.items() if key != move}) for move in moves]

    def views(self) -> Mapping[str, Mapping[str, Any]]:
        """Returns the changes to the market that show the rule to other kinds of user, by words for each."""
        return {}

    def variant(self) -> str:
        """Returns what sets these settings apart, in words that can follow a rule's name."""
        return "as set"

    def variants(self) -> Mapping[str, Mapping[str, Any]]:
        """Returns the changes to the market under each of which several rules are compared."""
        return {self.variant(): {}}

    def deploying(self, contract: str) -> Mapping[str, Any]:
        """Returns the changes to the market that put a user's compiled contract to use."""
        raise TrustLayerError("this market has no contract that yours could stand in for.")

    def goals(self) -> Mapping[str, Goal]:
        return {}

    def toward_goals(self, moves: Moves) -> Moves:
        """Returns the part of an attack that could reach a goal, to try beside the goal's own ways."""
        return {}

    def baseline_moves(self) -> Mapping[str, Moves]:
        """Returns the attack-free settings used to measure each cost that honest users bear."""
        return {}

    def honest_costs(self, tables: Tables) -> Sequence[Metric]:
        """Returns what the mechanism costs the honest."""
        return ()


def _resized(size: Any, values: Sequence[Any], random: Random) -> Any:
    """Returns a number near `size`. It stays within the `values`, if there are any, and is whole if they are."""
    other = min(size * exp(random.gauss(0, 0.4)), max(values, default=2 * abs(size)))
    if all(type(value) is int for value in values or [size]):
        return round(other) if round(other) != size else max(size - 1, min(values, default=1))
    return round(other, 2)
