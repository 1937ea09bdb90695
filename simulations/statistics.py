"""Intervals over seeds. A seed in which a figure is undefined is left out of it."""

from collections.abc import Iterable, Sequence
from math import inf, sqrt
from statistics import fmean, stdev
from typing import NamedTuple

from scipy.special import stdtr, stdtrit

_ROUNDING = 1e-12  # of the values compared; a smaller spread is only the arithmetic's


class Interval(NamedTuple):
    """A mean with its 95% Student-t interval, which takes two seeds or more."""

    mean: float | None
    low: float | None
    high: float | None
    n: int


class Difference(NamedTuple):
    """A paired t-test: the mean difference, its 95% interval, the two-sided p, and Cohen's d for pairs."""

    difference: float | None
    low: float | None
    high: float | None
    p: float | None
    n: int
    effect_size: float | None = None


def interval(values: Iterable[float | None], *, share: bool = False) -> Interval:
    """A share's interval is cut to 0 to 1."""
    known = [value for value in values if value is not None]
    if len(known) < 2:
        return Interval(fmean(known) if known else None, None, None, len(known))
    mean, reach = fmean(known), float(stdtrit(len(known) - 1, 0.975)) * _standard_error(known)
    floor, ceiling = (0.0, 1.0) if share else (-inf, inf)
    return Interval(mean, max(mean - reach, floor), min(mean + reach, ceiling), len(known))


def paired_difference(arm: Sequence[float | None], against: Sequence[float | None]) -> Difference:
    """Both are in order of seed."""
    gaps = [ours - theirs for ours, theirs in zip(arm, against, strict=True) if ours is not None and theirs is not None]
    mean, low, high, n = interval(gaps)
    if mean is None or n < 2:
        return Difference(mean, None, None, None, n)
    error = _standard_error(gaps)
    error *= error > _ROUNDING * max(abs(value) for value in (*arm, *against) if value is not None)
    # Equal differences give t no spread to go by, so there the sign test stands in.
    p = 2 * float(stdtr(n - 1, -abs(mean) / error)) if error else 2.0 ** (1 - n) if mean else 1.0
    return Difference(mean, low, high, p, n, mean / (error * sqrt(n)) if error else None)


def mann_whitney(arm: Sequence[float | None], against: Sequence[float | None]) -> float | None:
    """The two-sided p. It leaves the pairing of seeds unused."""
    from scipy.stats import mannwhitneyu  # slow to import, and workers never need it

    ours, theirs = ([value for value in values if value is not None] for values in (arm, against))
    if min(len(ours), len(theirs)) < 2:
        return None
    return 1.0 if len({*ours, *theirs}) == 1 else float(mannwhitneyu(ours, theirs).pvalue)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Corrected so that the chance of any false finding among them all stays at the level tested."""
    ranked = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    corrected, highest = dict[int, float](), 0.0
    for rank, (p, place) in enumerate(ranked):
        highest = corrected[place] = min(max(highest, (len(ranked) - rank) * p), 1.0)
    return [corrected.get(place) for place in range(len(p_values))]


def _standard_error(values: Sequence[float]) -> float:
    return stdev(values) / sqrt(len(values))
