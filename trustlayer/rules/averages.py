"""Rules that average an agent's ratings, whoever gave them."""

from collections import defaultdict, deque
from collections.abc import Hashable

from trustlayer.errors import TrustLayerError
from trustlayer.rules.rule import Rating, TrustRule

DAY = 86_400


class _Tally:
    """A weighted sum in which entries fade by half every `half_life` seconds and drop out after `window`."""

    def __init__(self, half_life: float | None, window: float | None) -> None:
        self._half_life = half_life
        self._window = window
        self._recent: deque[tuple[float, float, float]] = deque()
        self._time = self._total = self._weight = 0.0

    def add(self, time: float, value: float, weight: float) -> None:
        if self._window is not None:
            self._recent.append((time, value, weight))
            return
        total, held = self.at(time)
        self._time, self._total, self._weight = time, total + value * weight, held + weight

    def at(self, now: float) -> tuple[float, float]:
        """The weighted sum and the sum of the weights."""
        if self._window is None:
            kept = self._kept(now - self._time)
            return self._total * kept, self._weight * kept
        # Summed afresh: subtracting what leaves would let one huge value wipe out the precision of the rest.
        while self._recent and now - self._recent[0][0] > self._window:
            self._recent.popleft()
        faded = [(value, weight * self._kept(now - time)) for time, value, weight in self._recent]
        return sum(value * weight for value, weight in faded), sum(weight for _, weight in faded)

    def _kept(self, age: float) -> float:
        return 1.0 if self._half_life is None else float(0.5 ** (max(age, 0) / self._half_life))


class _Average(TrustRule):
    def __init__(self, half_life: float | None = None, window: float | None = None) -> None:
        """A rating's weight halves every `half_life` days, and is nothing after `window` days."""
        if any(days is not None and not days > 0 for days in (half_life, window)):
            raise TrustLayerError("a rule's half_life and window must be above 0 days")
        self._tallies: defaultdict[Hashable, _Tally] = defaultdict(
            lambda: _Tally(half_life and half_life * DAY, window and window * DAY)
        )


class NoTrust(TrustRule):
    """Has no opinion of anyone."""

    def observe(self, rating: Rating) -> None:
        return None

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> None:
        return None


class Mean(_Average):
    """The mean of raw values, as in the standard's `getSummary`. One value out of range moves it anywhere."""

    def observe(self, rating: Rating) -> None:
        self._tallies[rating.agent].add(rating.time, rating.value, 1)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float | None:
        total, weight = self._tallies[agent].at(now)
        return total / weight if weight else None


class Beta(_Average):
    """(r + 1) / (r + s + 2) for positive evidence r and negative s (Jøsang and Ismail 2002). A newcomer has 0.5."""

    prior = 1.0

    def weigh(self, rating: Rating) -> float:
        return 1.0

    def observe(self, rating: Rating) -> None:
        self._tallies[rating.agent].add(rating.time, min(max(rating.value, 0.0), 1.0), self.weigh(rating))

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        positive, evidence = self._tallies[agent].at(now)
        return (positive + self.prior) / (evidence + 2 * self.prior)


class Paid(Beta):
    """Beta with each rating weighted by the price paid, so that unpaid praise counts for nothing.

    `prior` is the dollars of good and of bad evidence that a newcomer starts with: one typical order of each.
    """

    needs = frozenset({"payment"})

    def __init__(self, half_life: float | None = None, window: float | None = None, prior: float = 8.0) -> None:
        super().__init__(half_life, window)
        self.prior = prior

    def weigh(self, rating: Rating) -> float:
        return rating.payment or 0.0
