"""Rules that give each rater, or each funder, one vote however often it rates.

A vote is the voter's mean rating of the agent: its last alone would hide a seller that cheats it one time in three.
With a half-life the mean leans to the later ratings, and the vote's weight fades from the last of them.
"""

from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Collection, Hashable
from itertools import accumulate

from trustlayer.errors import TrustLayerError
from trustlayer.rules.memory import Memory
from trustlayer.rules.opinions import Opinion, Opinions
from trustlayer.rules.rule import Rating, TrustRule


class _Vote(TrustRule):
    def __init__(self, half_life: float | None = None, window: float | None = None) -> None:
        self._memory = Memory(half_life, window)
        self._opinions: Opinions[Hashable] = Opinions(self._memory)
        self._counted: dict[Hashable, tuple[float, float | None]] = {}

    def voter(self, rating: Rating) -> Hashable:
        return rating.rater

    def observe(self, rating: Rating) -> None:
        self._opinions.add(self.voter(rating), rating.agent, rating.value, rating.time)
        self._counted.pop(rating.agent, None)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float | None:
        counted = self._counted.get(agent)
        if counted is None or counted[0] != now:
            self._opinions.expire(now)
            counted = self._counted[agent] = now, self._count(self._opinions.of(agent).values(), now)
        return counted[1]

    @abstractmethod
    def _count(self, votes: Collection[Opinion], now: float) -> float | None: ...

    def _ranked(self, votes: Collection[Opinion]) -> tuple[tuple[float, ...], list[float]]:
        """Returns the values from the lowest up, and the running sum of their weights."""
        values, times, _ = zip(*sorted(votes), strict=True)
        # Only ratios matter, and weights that are relative to the newest cannot all fade to zero.
        newest, half_life = max(times), self._memory.half_life
        return values, list(accumulate([0.5 ** ((newest - time) / half_life) for time in times]))


class Median(_Vote):
    """The weighted median vote. Against n honest raters, n + 1 wallets set it."""

    def _count(self, votes: Collection[Opinion], now: float) -> float | None:
        if not votes:
            return None
        values, reached = self._ranked(votes)
        # An even split gives the midpoint, even if rounding has tipped it.
        low, high = (bisect_left(reached, reached[-1] * half) for half in (0.5 - 1e-12, 0.5 + 1e-12))
        return (values[low] + values[high]) / 2


class Trimmed(_Vote):
    """The mean vote, without the share `trim` of the weight at each end. A vote that straddles a cut counts in part."""

    def __init__(self, half_life: float | None = None, window: float | None = None, trim: float = 0.2) -> None:
        if not 0 <= trim < 0.5:
            raise TrustLayerError("a rule's trim must be at least 0 and below 0.5")
        super().__init__(half_life, window)
        self._trim = trim

    def _count(self, votes: Collection[Opinion], now: float) -> float | None:
        if not votes:
            return None
        values, reached = self._ranked(votes)
        low, high = reached[-1] * self._trim, reached[-1] * (1 - self._trim)
        first, last = bisect_left(reached, low), bisect_left(reached, high)
        bounds = [low, *reached[first:last], high]
        # Summed above the lowest, so that votes which agree give exactly their value.
        lowest = values[first]
        kept = zip(values[first : last + 1], bounds, bounds[1:], strict=False)
        return lowest + sum([(value - lowest) * (end - start) for value, start, end in kept]) / (high - low)


class Funder(_Vote):
    """Beta over one vote for all raters with the same first funder.

    Without Beta's prior, a single funder's praise would be a perfect score. With it, that is 2/3.
    """

    needs = frozenset({"funder"})

    def voter(self, rating: Rating) -> Hashable:
        return rating.rater if rating.funder is None else rating.funder

    def _count(self, votes: Collection[Opinion], now: float) -> float:
        positive = evidence = 0.0
        for value, time, _ in votes:
            weight = self._memory.kept(now - time)
            positive += value * weight
            evidence += weight
        return (positive + 1) / (evidence + 2)
