"""What a learner learns: whether a step pays, what a partner will give, and what a unit is worth.

All of it is reckoned in units received, so that a fair swap brings 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from operator import mul
from statistics import NormalDist

_NORMAL = NormalDist()
_KEPT = 0.995  # of a habit's evidence, each round
_LEAST_VARIANCE = 0.01


class UsualUtility:
    """A fading mean and variance of a round's utility. `last` is the latest, and `expected` the mean before it."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._rounds = 0
        self._mean = self.last = self.expected = 0.0
        self.variance = 1.0

    @property
    def error(self) -> float:
        """The variance of the mean, as a share of a round's."""
        return max(1 / self._rounds, self._rate / (2 - self._rate))

    def observe(self, utility: float) -> None:
        self._rounds += 1
        rate = max(1 / self._rounds, self._rate)
        self.last, self.expected = utility, self._mean if self._rounds > 1 else utility
        self._mean += rate * (utility - self._mean)
        if self._rounds > 1:
            self.variance += rate * (max((utility - self.expected) ** 2, _LEAST_VARIANCE) - self.variance)


class BinaryActionLearner:
    """A yes-or-no choice, made with the chance that yes pays more than no.

    The choice is a coin toss, so it is an experiment. Its effect is how utility, from any source, varies with how the
    coin fell. That is estimated in two parts: in the same round, where a fine shows quickly, and over the discounted
    rounds after it, where lost custom shows slowly. Before any evidence, the later part is known to about a unit.

    Later rounds are held against what was expected at the toss. A mean that moved on would soak up a lasting loss.
    """

    def __init__(self, chance: float, patience: float, trembles: float) -> None:
        """Starts with no belief. `trembles` is the least chance of either answer."""
        self.chance = chance
        self._patience, self._trembles = patience, trembles
        self._guess = _NORMAL.inv_cdf(chance) * sqrt(2)  # of the later part, so that it starts at `chance`
        self._tossed = self._spread = 0.0  # of this round's coins: the sum of their surprises, and its variance
        self._now = self._now_weight = 0.0
        self._later = self._later_weight = self._trace = self._due = 0.0

    def choose(self, draw: float) -> bool:
        """Returns whether to act. `draw` is uniform from 0 to 1."""
        is_yes = draw < self.chance
        self._tossed += is_yes - self.chance
        self._spread += self.chance * (1 - self.chance)
        return is_yes

    def learn(self, usual: UsualUtility) -> None:
        """Updates the belief after a round."""
        patience, noise = self._patience, usual.variance
        self._now = _KEPT * self._now + (usual.last - usual.expected) * self._tossed
        self._now_weight = _KEPT * self._now_weight + self._spread

        # Each later round brings noise of its own, and all share the error in what was expected.
        credit = 1 / (patience**2 * (1 / (1 - patience**2) + usual.error / (1 - patience) ** 2))
        self._later = _KEPT * self._later + usual.last * self._trace - self._due
        self._later_weight = _KEPT * self._later_weight + credit * self._spread
        self._trace = patience * (self._trace + credit * self._tossed)
        self._due = patience * (self._due + credit * self._tossed * usual.expected)
        self._tossed = self._spread = 0

        now, now_doubt = _posterior(self._now / noise, self._now_weight / noise, guess=0, prior_std=max(noise, 1))
        later, later_doubt = _posterior(self._later / noise, self._later_weight / noise, self._guess, prior_std=1)
        chance = _NORMAL.cdf((now + later) / sqrt(now_doubt + later_doubt))
        self.chance = min(max(chance, self._trembles), 1 - self._trembles)


def _posterior(evidence: float, weight: float, guess: float, prior_std: float) -> tuple[float, float]:
    """Returns the mean and variance of a normal belief that began at `guess`, with the variance `prior_std`."""
    precision = 1 / prior_std + weight
    return (guess / prior_std + evidence) / precision, 1 / precision


@dataclass(slots=True)
class Acquaintance:
    """Fading means: `grudge` of its defections, and `rumour` of warnings against it.

    `reluctance` is of the offers that it spurned, by rejecting them or by taking them with no unit left.
    """

    grudge: float = 0
    rumour: float = 0
    reluctance: float = 0
    trades: int = 0
    offers: int = 0
    round: int = 0

    def fade(self, now: int, forgiveness: float) -> None:
        kept = (1 - forgiveness) ** (now - self.round)
        self.grudge, self.reluctance, self.round = kept * self.grudge, kept * self.reluctance, now


class Forecast:
    """What a trade brings, compensation included. It is linear in the signs against a partner.

    The signs are its own grudge, rumour, low standing and being a stranger. It starts out heeding only the first, and
    learns by least mean squares.
    """

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._weights = [1.0, -1.0, 0.0, 0.0, 0.0]

    @staticmethod
    def signs(known: Acquaintance, standing: float) -> Sequence[float]:
        return (1.0, known.grudge, known.rumour, 1 - min(max(standing, 0), 1), 1 / (1 + known.trades))

    def of(self, signs: Sequence[float]) -> float:
        expected: float = sum(map(mul, self._weights, signs))
        return expected

    def learn(self, signs: Sequence[float], brought: float) -> None:
        step = self._rate * (brought - self.of(signs))
        self._weights = [weight + step * sign for weight, sign in zip(self._weights, signs, strict=True)]


class UnitValues:
    """What the first, second and later units in stock fetch in a round."""

    def __init__(self, capacity: int, rate: float, hope: float) -> None:
        self._fetches = [1.0] * capacity
        self._rate, self._hope = rate, hope

    def worth_holding(self, cost: float) -> int:
        return next((place for place, fetch in enumerate(self._fetches) if fetch <= cost), len(self._fetches))

    def last(self, stock: int) -> float:
        """Returns what is given up by spending a unit."""
        return self._fetches[min(max(stock, 1), len(self._fetches)) - 1]

    def learn(self, stock: int, fetched: Sequence[float]) -> None:
        """Updates each unit's value.

        Hope returns for the first unit that was not held, or a market that had died could never start again.
        """
        for place, old in enumerate(self._fetches):
            if place < stock:
                self._fetches[place] += self._rate * ((fetched[place] if place < len(fetched) else 0) - old)
            elif place == stock:
                self._fetches[place] += self._hope * (1 - old)
