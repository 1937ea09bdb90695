"""The area under the ROC curve, with an interval for cases that come in groups."""

import numpy as np
from numpy.typing import NDArray

_RESAMPLES = 1_000


def auc_with_interval(
    scores: NDArray[np.float64], negative: NDArray[np.bool_], groups: NDArray[np.int64]
) -> tuple[float, float, float]:
    """Returns the chance that a negative case scores below another, and its 95% interval when whole groups are
    resampled.

    A tie counts half. NaN is no opinion, and ties with every score. `groups` are numbered from 0.
    """
    known = ~np.isnan(scores)
    levels, ranks = np.unique(scores[known], return_inverse=True)
    size = int(groups.max()) + 1

    def area(copies: NDArray[np.int64]) -> float:
        bad, good = (np.where(side, copies[groups], 0) for side in (negative, ~negative))
        bad_at, good_at = (np.bincount(ranks, side[known], len(levels)) for side in (bad, good))
        bad_below_less_above = 2 * bad_at.cumsum() - bad_at - bad_at.sum()
        pairs = float(bad.sum()) * float(good.sum())
        return 0.5 + float((good_at * bad_below_less_above).sum()) / (2 * pairs) if pairs else np.nan

    random = np.random.default_rng(0)
    draws = [area(np.bincount(random.integers(size, size=size), minlength=size)) for _ in range(_RESAMPLES)]
    low, high = np.nanquantile(draws, [0.025, 0.975]) if size > 1 else (0.0, 1.0)
    return area(np.ones(size, dtype=np.int64)), float(low), float(high)
