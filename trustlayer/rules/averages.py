"""Rules that average an agent's ratings, whoever gave them."""

from collections import defaultdict
from collections.abc import Hashable
from functools import partial

from trustlayer.rules.memory import Memory, Tally
from trustlayer.rules.rule import Rating, TrustRule


class _Average(TrustRule):
    def __init__(self, half_life: float | None = None, window: float | None = None) -> None:
        """Sets the rule's memory.

        A rating's weight halves every `half_life` days, and is nothing after `window` days.
        """
        self._tallies: defaultdict[Hashable, Tally] = defaultdict(partial(Tally, Memory(half_life, window)))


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
    ignores_unpaid = True

    def __init__(self, half_life: float | None = None, window: float | None = None, prior: float = 8.0) -> None:
        super().__init__(half_life, window)
        self.prior = prior

    def weigh(self, rating: Rating) -> float:
        return rating.payment or 0.0
