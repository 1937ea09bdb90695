"""Intervals over seeds. A seed in which a figure is undefined is left out of it."""

from collections.abc import Iterable, Sequence
from math import inf, sqrt
from statistics import fmean, stdev
from typing import NamedTuple

from scipy.special import stdtr, stdtrit


class Interval(NamedTuple):
    """A mean with its 95% Student-t interval, which takes two seeds or more."""

    mean: float | None
    low: float | None
    high: float | None
    n: int


class Difference(NamedTuple):
    """A paired t-test: the mean difference, its 95% interval and the two-sided p."""

    difference: float | None
    low: float | None
    high: float | None
    p: float | None
    n: int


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
    p = 2 * float(stdtr(n - 1, -abs(mean) / error)) if error else float(mean == 0)
    return Difference(mean, low, high, p, n)


def _standard_error(values: Sequence[float]) -> float:
    return stdev(values) / sqrt(len(values))
