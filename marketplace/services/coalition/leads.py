"""Levers that do nothing yet, but have got somewhere in a rule's code. After MIO (Arcuri 2018)."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from random import Random
from typing import Generic, TypeVar

Lead = TypeVar("Lead")

_CHOSEN_FROM = 40  # goals
_BY_CHANCE = 0.25  # of a turn, that a goal loses whenever any lever comes as near


@dataclass(slots=True)
class _Nearest(Generic[Lead]):
    lead: Lead
    distance: int
    size: float
    turns: float = 0.0


class Leads(Generic[Lead]):
    """Keeps for each goal the smallest lead of those that came nearest. Goals that few levers come near go first."""

    def __init__(self, random: Random) -> None:
        self._nearest: dict[Hashable, _Nearest[Lead]] = {}
        self._random = random

    def __bool__(self) -> bool:
        return bool(self._nearest)

    def offer(self, lead: Lead, size: float, distances: Mapping[Hashable, int]) -> None:
        for goal, distance in distances.items():
            held = self._nearest.get(goal)
            if held is None or distance < held.distance:
                self._nearest[goal] = _Nearest(lead, distance, size)
            elif distance == held.distance:
                held.turns += _BY_CHANCE
                if size < held.size:
                    held.lead, held.size = lead, size

    def pick(self) -> Lead:
        """Returns a lead that has had few turns. One that has reached its goal gets more than one that is only near."""
        drawn = self._random.choices(list(self._nearest.values()), k=_CHOSEN_FROM)
        chosen = min(drawn, key=lambda one: (1 + one.turns) * (3 if one.distance else 1))
        chosen.turns += 1
        return chosen.lead
