"""Tests between arms. A seed in which a figure is undefined is left out of it."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

from scipy.special import stdtr

from marketplace.figures import interval, standard_error

_ROUNDING = 1e-12  # of the values compared; a smaller spread is only the arithmetic's


class Difference(NamedTuple):
    """A paired t-test: the mean difference, its 95% interval, the two-sided p, and Cohen's d for pairs."""

    difference: float | None
    low: float | None
    high: float | None
    p: float | None
    n: int
    effect_size: float | None = None


def paired_difference(arm: Sequence[float | None], against: Sequence[float | None]) -> Difference:
    """Both are in order of seed."""
    gaps = [ours - theirs for ours, theirs in zip(arm, against, strict=True) if ours is not None and theirs is not None]
    mean, low, high, n = interval(gaps)
    if mean is None or n < 2:
        return Difference(mean, None, None, None, n)
    error = standard_error(gaps)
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
