"""The power of the paired t-test: the smallest effect that so many seeds detect, and the seeds that an effect needs."""

from bisect import bisect_left
from functools import cache
from math import sqrt

from scipy.special import stdtrit

from simulations.schema.base import Difference
from simulations.schema.run import ArmDifference, RunSummary
from trustlayer import TrustLayerError
from trustlayer.errors import suggest

POWER, ALPHA = 0.8, 0.05

_MOST_SEEDS = 10**12


def differences_in(summary: RunSummary, metric: str) -> list[ArmDifference]:
    """Returns a metric's difference in each pair of arms, the headline's first."""
    if not summary.comparisons:
        raise TrustLayerError("this run has one arm, so there is no difference to detect.")
    if metric not in summary.metrics:
        raise TrustLayerError(f"this run has no metric {metric!r}. {suggest(metric, summary.metrics)}")
    return [row for row in summary.comparisons if row.metric == metric]


def deviation(difference: Difference) -> float | None:
    """Returns the standard deviation of the seeds' differences, or None if they show none."""
    if difference.mean is None or difference.low is None or difference.high is None:
        return None
    if difference.effect_size is None:
        return None
    if difference.effect_size:  # a share's interval may have been cut
        return abs(difference.mean / difference.effect_size)
    return (difference.high - difference.mean) * sqrt(difference.n) / float(stdtrit(difference.n - 1, 0.975))


def detectable(difference: Difference, power: float = POWER, alpha: float = ALPHA) -> float | None:
    """Returns the smallest true difference that these seeds would find with this power."""
    spread = deviation(difference)
    return None if spread is None else spread * _effect_size(difference.n, power, alpha)


def seeds_needed(difference: Difference, effect: float, power: float = POWER, alpha: float = ALPHA) -> int | None:
    """Returns how many seeds would find a true difference of `effect` with this power, if they vary as these do."""
    _check(power, alpha)
    if not abs(effect) > 0:
        raise TrustLayerError(f"the effect must be a number other than 0, not {effect}.")
    if (spread := deviation(difference)) is None:
        return None
    size = abs(effect) / spread
    return bisect_left(range(_MOST_SEEDS), True, lo=2, key=lambda seeds: _power(size, seeds, alpha) >= power)


def _check(power: float, alpha: float) -> None:
    if not 1e-9 <= alpha < power < 1:
        raise TrustLayerError(f"alpha and power are shares, with 0 < alpha < power < 1. They are {alpha} and {power}.")


def _power(effect_size: float, seeds: int, alpha: float) -> float:
    from scipy.stats import nct  # slow to import, and workers never need it

    critical, shift = float(stdtrit(seeds - 1, 1 - alpha / 2)), effect_size * sqrt(seeds)
    if shift > 20 * (critical + 1):  # the distribution cannot be computed so far out
        return 1.0
    return float(nct.sf(critical, seeds - 1, shift) + (nct.sf(critical, seeds - 1, -shift) if shift < 5 else 0))


@cache
def _effect_size(seeds: int, power: float, alpha: float) -> float:
    from scipy.optimize import brentq

    _check(power, alpha)
    return float(brentq(lambda size: _power(size, seeds, alpha) - power, 0, 1e12, maxiter=200))
