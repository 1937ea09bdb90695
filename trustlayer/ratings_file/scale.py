"""The ends of a rating scale, given or inferred."""

from math import isfinite
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trustlayer.errors import TrustLayerError, Unreadable

_USUAL_TOPS = (1.0, 5.0, 10.0, 100.0)
_MANY = 100  # ratings, among which the ends of a scale will have been used, and of which one may be wild
_ADVICE = "Give the scale with --scale LOW:HIGH."


class Scale(NamedTuple):
    """The worst value and the best. A rating nearer to the worst is negative."""

    worst: float
    best: float

    @staticmethod
    def parse(text: str) -> "Scale":
        """`100` is `0:100`. Marks where 1 is the best are `6:1`."""
        try:
            ends = [float(end) for end in text.replace("..", ":").split(":")]
        except ValueError:
            ends = []
        if len(ends) == 1 and not ends[0] > 0:
            raise TrustLayerError(f"the top of the scale must be above 0, not {text}")
        ends = [0.0, *ends] if len(ends) == 1 else ends
        if len(ends) != 2 or ends[0] == ends[1] or not isfinite(ends[1] - ends[0]):
            raise TrustLayerError(f"a scale is two unlike ends, as in 1:5 or -10:10, or its top alone; not {text!r}")
        return Scale(*ends)

    def __str__(self) -> str:
        return f"{self.worst:g} to {self.best:g}"


def infer_scale(values: NDArray[np.float64]) -> Scale:
    """The usual scale that the values fill, or else their own range. Wild values have no say."""
    bulk = _without_wild(values)
    low, high = float(bulk.min()), float(bulk.max())
    reach = max(-low, high)
    top = next((top for top in _USUAL_TOPS if reach <= top), reach)
    # A few ratings may miss the ends of their scale, but many that stop well short are on another one.
    usual = reach in _USUAL_TOPS or (reach <= 100 and reach > top * (0.85 if len(bulk) >= _MANY else 0.5)) or top == 1
    if low < 0:
        if len(bulk) >= _MANY and (bulk < 0).sum() == 1:
            raise Unreadable(
                f"one value, {low:g}, is below zero: it may be a slip, or the scale's lower half. {_ADVICE}"
            )
        end = top if usual and low != -high else reach
        return Scale(-end, end)
    if usual:
        return Scale(1.0 if top in (5, 10) and low >= 1 else 0.0, top)
    if low == high:
        raise Unreadable(f"the values that could show the scale are all {low:g}. {_ADVICE}")
    return Scale(0.0 if 0 < low < 1 or 1 < low < high / 10 else low, high)


def _without_wild(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The largest hundredth is wild if it leaves the scale of the rest; among few, one that is ten times the next."""
    sizes = np.sort(np.abs(values))
    if len(sizes) >= _MANY:
        reach = sizes[-1 - len(sizes) // _MANY]
        limit = next((top for top in _USUAL_TOPS if top / 2 < reach <= top), 1.5 * reach)
    else:
        limit = 10 * sizes[-2] if len(sizes) > 2 else np.inf
    return values[np.abs(values) <= max(limit, 1)] if limit else values
