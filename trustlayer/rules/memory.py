"""How rules forget."""

from collections import deque
from math import inf

from trustlayer.errors import TrustLayerError

DAY = 86_400


class Memory:
    """A rating's weight halves every `half_life` days, and is nothing after `window` days.

    Both are kept in seconds, and are infinite if not given.
    """

    def __init__(self, half_life: float | None, window: float | None) -> None:
        if any(days is not None and not days > 0 for days in (half_life, window)):
            raise TrustLayerError("a rule's half_life and window must be above 0 days")
        self.half_life = (half_life or inf) * DAY
        self.window = (window or inf) * DAY

    def kept(self, age: float) -> float:
        """Returns the share of its weight that the half-life leaves a rating after `age` seconds."""
        return 0.5 ** (age / self.half_life) if age > 0 else 1.0


class Tally:
    """A weighted sum whose entries fade and drop out."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._recent: deque[tuple[float, float, float]] = deque()
        self._time = self._total = self._weight = 0.0

    def add(self, time: float, value: float, weight: float) -> None:
        if self._memory.window < inf:
            self._recent.append((time, value, weight))
            return
        total, held = self.at(time)
        self._time, self._total, self._weight = time, total + value * weight, held + weight

    def at(self, now: float) -> tuple[float, float]:
        """Returns the weighted sum and the sum of the weights."""
        memory = self._memory
        if memory.window == inf:
            kept = memory.kept(now - self._time)
            return self._total * kept, self._weight * kept
        # Summed afresh: subtracting what leaves would let one huge value wipe out the precision of the rest.
        while self._recent and now - self._recent[0][0] > memory.window:
            self._recent.popleft()
        faded = [(value, weight * memory.kept(now - time)) for time, value, weight in self._recent]
        return sum(value * weight for value, weight in faded), sum(weight for _, weight in faded)
