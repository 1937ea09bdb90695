"""Tests between arms. A seed in which a metric is undefined is left out of it."""

from collections.abc import Mapping, Sequence
from math import hypot, inf, sqrt
from statistics import fmean

import numpy as np
from scipy.special import stdtr, stdtrit

from marketplace.reporting.intervals import interval, standard_error
from simulations.schema.base import Difference
from simulations.schema.run import Rank

_RESAMPLES = 2_000
_ROUNDING = 1e-12  # of the values compared; a smaller spread is only the arithmetic's


def paired_difference(
    arm: Sequence[float | None], against: Sequence[float | None], *, share: bool = False
) -> Difference:
    """Returns the paired t-test of two lists in order of seed. The interval of shares is cut to -1 to 1."""
    gaps = [ours - theirs for ours, theirs in zip(arm, against, strict=True) if ours is not None and theirs is not None]
    found = interval(gaps)
    mean, low, high, n = found.mean, found.low, found.high, found.n
    if mean is None or low is None or high is None:
        return Difference(**dict(found), p=None, effect_size=None)
    low, high = (max(low, -1.0), min(high, 1.0)) if share and max(map(abs, gaps)) <= 1 else (low, high)
    error = standard_error(gaps)
    error *= error > _ROUNDING * max(abs(value) for value in (*arm, *against) if value is not None)
    # Equal differences give t no spread to go by, so there the sign test stands in.
    p = 2 * float(stdtr(n - 1, -abs(mean) / error)) if error else 2.0 ** (1 - n) if mean else 1.0
    return Difference(mean=mean, low=low, high=high, n=n, p=p, effect_size=mean / (error * sqrt(n)) if error else None)


def welch_difference(arm: Sequence[float], against: Sequence[float]) -> Difference:
    """Returns Welch's t-test of two independent samples. `n` is the smaller's size."""
    n, gap = min(len(arm), len(against)), fmean(arm) - fmean(against) if arm and against else None
    if gap is None or n < 2:
        return Difference(mean=gap, low=None, high=None, n=n, p=None, effect_size=None)
    error, freedom = combined_error(arm, against)
    if not error:
        return Difference(mean=gap, low=gap, high=gap, n=n, p=None, effect_size=None)
    reach, p = float(stdtrit(freedom, 0.975)) * error, 2 * float(stdtr(freedom, -abs(gap) / error))
    return Difference(mean=gap, low=gap - reach, high=gap + reach, n=n, p=p, effect_size=None)


def combined_error(*samples: Sequence[float]) -> tuple[float, float]:
    """Returns the standard error of a sum of independent means, and its Welch-Satterthwaite degrees of freedom."""
    errors = [standard_error(one) for one in samples]
    spread = sum(error**4 / (len(one) - 1) for error, one in zip(errors, samples, strict=True))
    return hypot(*errors), hypot(*errors) ** 4 / spread if spread else inf


def mann_whitney(arm: Sequence[float | None], against: Sequence[float | None]) -> float | None:
    """Returns the two-sided p-value. It leaves the pairing of seeds unused."""
    from scipy.stats import mannwhitneyu  # slow to import, and workers never need it

    ours, theirs = ([value for value in values if value is not None] for values in (arm, against))
    if min(len(ours), len(theirs)) < 2:
        return None
    return 1.0 if len({*ours, *theirs}) == 1 else float(mannwhitneyu(ours, theirs).pvalue)


def ranks(arms: Mapping[str, Sequence[float | None]]) -> dict[str, Rank]:
    """Ranks the arms, highest mean first. Seeds are resampled whole, and one that any arm lacks is left out."""
    values = np.array(list(arms.values()), dtype=float)
    values = values[:, np.isfinite(values).all(axis=0)]
    if not (seeds := values.shape[1]):
        return {}
    weights = np.random.default_rng(0).multinomial(seeds, np.full(seeds, 1 / seeds), _RESAMPLES)
    means = np.vstack([values.mean(axis=1), weights @ values.T / seeds]).round(9)
    places = np.array([1 + (means > means[:, [arm]]).sum(axis=1) for arm in range(len(arms))])
    ends = np.quantile(places[:, 1:], [0.025, 0.975], axis=1, method="nearest").T.tolist()
    found = {
        arm: Rank(rank=int(place), best=best if seeds > 1 else None, worst=worst if seeds > 1 else None)
        for arm, place, (best, worst) in zip(arms, places[:, 0], ends, strict=True)
    }
    return dict(sorted(found.items(), key=lambda item: item[1].rank))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Returns the p-values corrected so that the chance of any false finding stays at the level tested."""
    ranked = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    corrected, highest = dict[int, float](), 0.0
    for rank, (p, place) in enumerate(ranked):
        highest = corrected[place] = min(max(highest, (len(ranked) - rank) * p), 1.0)
    return [corrected.get(place) for place in range(len(p_values))]
