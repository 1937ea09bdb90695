"""The best attack of each kind, which is what MAP-Elites keeps (Mouret and Clune 2015)."""

from collections.abc import Hashable, Sequence
from random import Random
from typing import NamedTuple

from marketplace.evaluation.attack_space import Moves

_A_KEY = 0.02


class Elite(NamedTuple):
    """`merit` decides within a kind, and `promise` how often it is a parent. `merits` are those in each market."""

    merit: float
    promise: float
    moves: Moves
    rounds: int
    merits: Sequence[float] = ()


class Archive:
    def __init__(self, random: Random) -> None:
        self.elites: dict[Hashable, Elite] = {}
        self._random = random

    def offer(self, kind: Hashable, elite: Elite) -> None:
        if kind not in self.elites or elite.merit > self.elites[kind].merit:
            self.elites[kind] = elite

    def parent(self, rivals: int) -> Moves:
        """Returns the most promising of so many elites, drawn at random."""
        return max(self._random.choices(list(self.elites.values()), k=rivals), key=lambda one: one.promise).moves


def complexity(moves: Moves) -> float:
    """Returns the dollars per round that an attack must earn for its keys, or a simpler one wins."""
    return _A_KEY * (len(moves) + sum(1 + len(stage) for stage in moves.get("stages", ())))
