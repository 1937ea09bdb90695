"""Infers the scale of ratings that have no tag."""

import logging
from math import log10

import numpy as np
from numpy.typing import NDArray

from trustlayer.errors import Unreadable
from trustlayer.rules.tags import Scale

_log = logging.getLogger("trustlayer")
_USUAL_TOPS = (1.0, 5.0, 10.0, 100.0)
_MANY = 100  # ratings, among which the ends of a scale will have been used, and of which one may be wild
_ADVICE = "Give the scale with --scale LOW:HIGH."
_RARE = 0.05
_PLACEHOLDER = "it may stand for no rating. Remove its rows, or give the scale with --scale LOW:HIGH."


def infer_scale(values: NDArray[np.float64], shown: int) -> Scale:
    """Returns the scale that the first `shown` values suggest, or all of them if that is 0."""
    scale = _filled_scale(values[: shown or None])
    in_lower_half = (values > 0) & (values < sum(scale) / 2)
    if shown and scale.worst >= 0 and (values[shown:] < 0).sum() > max(len(values) / 100, 1) and in_lower_half.any():
        raise Unreadable(f"values below zero come only after the 70% mark. {_ADVICE}")
    source = "the first 70% of the ratings" if shown else "the values"
    _log.info(f"The scale is taken to be {scale}, from {source}. If it is not, pass --scale LOW:HIGH.")
    return scale


def _filled_scale(values: NDArray[np.float64]) -> Scale:
    """Returns the usual scale that the values fill, or else their own range. Wild values have no say.

    The middle decides each rating's sign, so a scale is refused if a likely other one has another middle.
    """
    bulk = _without_wild(values)
    low, high, many = float(bulk.min()), float(bulk.max()), len(bulk) >= _MANY
    reach = max(-low, high)
    top = next((top for top in _USUAL_TOPS if reach <= top), reach)
    # A few ratings may miss the ends of their scale, but many that stop well short are on another one.
    usual = top in _USUAL_TOPS and (top == 1 or (reach > top * 0.85 if many else top <= 10 or reach > top / 2))
    if low < 0:
        lopsided = (bulk[bulk < 0] == low).all() and (bulk[bulk > 0] != -low).any()
        if lopsided and (many or low == -1):
            raise Unreadable(f"one value, {low:g}, is below zero: {_PLACEHOLDER}")
        end = top if usual and low != -high else reach
        return Scale(-end, end)
    if 1 < top <= 10 and low == 0 and (bulk < 1).sum() == (bulk == 0).sum() <= len(bulk) * _RARE:
        raise Unreadable(f"the value 0 is rare, and the others start at 1 or more: {_PLACEHOLDER}")
    if usual:
        return Scale(1.0 if top in (5, 10) and low >= 1 else 0.0, top)
    if low == high:
        raise Unreadable(f"the values that could show the scale are all {low:g}. {_ADVICE}")
    if low > max(1, high / 10) or not (high <= 20 or log10(high).is_integer()):
        raise Unreadable(f"the values run from {low:g} to {high:g}, which fills no usual scale. {_ADVICE}")
    return Scale(1.0 if low == 1 else 0.0, high)


def _without_wild(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Drops wild values.

    The largest hundredth is wild if it leaves the scale of the rest; among few, one that is ten times the next.
    """
    sizes = np.sort(np.abs(values))
    if len(sizes) >= _MANY:
        reach = sizes[-1 - len(sizes) // _MANY]
        limit = next((top for top in _USUAL_TOPS if top / 2 < reach <= top), 1.5 * reach)
    else:
        limit = 10 * sizes[-2] if len(sizes) > 2 else np.inf
    return values[np.abs(values) <= max(limit, 1)] if limit else values
