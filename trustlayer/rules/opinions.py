"""What each rater thinks of each agent: all its ratings of that agent, as one."""

from collections import defaultdict, deque
from collections.abc import Hashable, Mapping
from math import inf
from typing import Generic, TypeVar

from trustlayer.rules.memory import Memory

Key = TypeVar("Key", bound=Hashable)

Opinion = tuple[float, float, float]
"""The faded mean of the ratings, cut to the scale; the time of the last; and their faded count at that time.

A plain tuple, because the garbage collector would walk a million named ones again and again.
"""


class Opinions(Generic[Key]):
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._of: defaultdict[Key, dict[Key, Opinion]] = defaultdict(dict)
        # These two are only for a window.
        self._arrivals: deque[tuple[float, tuple[Key, Key]]] = deque()
        self._ratings: defaultdict[tuple[Key, Key], list[tuple[float, float]]] = defaultdict(list)

    def add(self, rater: Key, agent: Key, value: float, time: float) -> Opinion:
        value = 0.0 if value < 0 else 1.0 if value > 1 else value
        if self._memory.window < inf:
            pair = rater, agent
            self._arrivals.append((time, pair))
            self._ratings[pair].append((value, time))
        held = self._of[agent]
        # Moved to the end, so that the order does not depend on when `expire` was called.
        held[rater] = opinion = self._revised(held.pop(rater, None), value, time)
        return opinion

    def of(self, agent: Key) -> Mapping[Key, Opinion]:
        """Returns an agent's opinions by rater, the latest last. Call `expire` first."""
        return self._of.get(agent, {})

    def expire(self, now: float) -> list[tuple[Key, Key]]:
        """Drops the ratings that have left the window, and returns the raters and agents that they were between."""
        window, changed = self._memory.window, {}
        while self._arrivals and now - self._arrivals[0][0] > window:
            changed[self._arrivals.popleft()[1]] = True
        for pair in changed:
            rater, agent = pair
            opinion = None
            for value, time in self._ratings.pop(pair):
                if now - time <= window:
                    self._ratings[pair].append((value, time))
                    opinion = self._revised(opinion, value, time)
            if opinion:
                self._of[agent][rater] = opinion
            else:
                del self._of[agent][rater]
        return list(changed)

    def _revised(self, opinion: Opinion | None, value: float, time: float) -> Opinion:
        if opinion is None:
            return value, time, 1.0
        mean, last, count = opinion
        count = count * self._memory.kept(time - last) + 1
        return mean + (value - mean) / count, time, count
