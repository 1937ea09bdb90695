"""What a feedback tag measures: its scale, and which way is better. A node and a file both go by this."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from math import isfinite
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from trustlayer.errors import TrustLayerError, printable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Values = TypeVar("Values", float, NDArray[np.float64])

STARRED = "starred"
"""The standard's tag for a rating from 0 to 100."""

_NAMED = 8  # tags in one message


class Scale(NamedTuple):
    """The worst value and the best. A rating nearer to the worst is negative."""

    worst: float
    best: float

    @staticmethod
    def parse(text: str) -> "Scale":
        """Reads a scale. `100` is `0:100`. Marks where 1 is the best are `6:1`."""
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

    @staticmethod
    def of(given: tuple[float, float] | str | None) -> "Scale | None":
        """Checks a scale that a caller gave as its two ends or as text."""
        if given is None:
            return None
        return Scale.parse(given if isinstance(given, str) else f"{given[0]}:{given[1]}")

    def grade(self, value: "Values") -> "Values":
        """Puts values on the scale that rules read, where 0 is the worst and 1 the best."""
        return (value - self.worst) / (self.best - self.worst)

    def __str__(self) -> str:
        return f"{self.worst:g} to {self.best:g}"


class Curve(NamedTuple):
    """A scale with an open end. A value of 0 has the grade `start`, and `half` is halfway from there to `limit`."""

    start: float
    limit: float
    half: float
    unit: str

    def grade(self, value: "Values") -> "Values":
        """Puts values on the scale that rules read, where 0 is the worst and 1 the best."""
        return self.start + (self.limit - self.start) * value / (self.half + abs(value))

    def __str__(self) -> str:
        better = "more" if self.limit > self.start else "less"
        return f"{self.unit}, where {better} is better and {self.half:g} scores {self.grade(self.half):g}"


PERCENT = Scale(0.0, 100.0)
SCALES: Mapping[str, Scale | Curve] = {
    STARRED: PERCENT,
    "reachable": Scale(0.0, 1.0),
    "ownerVerified": Scale(0.0, 1.0),
    "uptime": PERCENT,
    "successRate": PERCENT,
    "responseTime": Curve(1.0, 0.0, 1000.0, "milliseconds"),
    "blocktimeFreshness": Curve(1.0, 0.0, 10.0, "blocks"),
    "revenues": Curve(0.0, 1.0, 1000.0, "dollars"),
    "tradingYield": Curve(0.5, 1.0, 10.0, "percent"),
}
"""The tags that the standard names. It gives their units; where a curve passes its middle is our choice."""

_PER_PERIOD = {"revenues", "tradingYield"}


class Selection(NamedTuple):
    """The feedback that one ranking reads. A `tag2` of None is any. `left_out` counts the rest, by first tag."""

    tag: str
    tag2: str | None
    left_out: Counter[str]


def unit_of(tag: str, tag2: str) -> tuple[str, ...]:
    """Returns the tags that decide a value's unit. A second tag can, as from a day's yield to a year's."""
    return (tag, tag2) if tag2 and (tag not in SCALES or tag in _PER_PERIOD) else (tag,)


def select(counts: Mapping[tuple[str, str], int], tag: str | None, tag2: str | None) -> Selection:
    """Chooses feedback of one unit, given how many entries stand under each pair of tags.

    With no `tag` it is the only one there is, or else `starred`.
    """
    if tag is None:
        firsts = {first for first, second in counts if tag2 in (None, second)}
        tag = firsts.pop() if len(firsts) == 1 else STARRED
    seconds = Counter({second: count for (first, second), count in counts.items() if first == tag})
    if tag2 is None and len({unit_of(tag, second) for second in seconds}) > 1:
        raise TrustLayerError(
            f"{_quoted(tag)} comes with second tags whose units may differ: {list_tags(seconds)}. "
            "Choose one with --tag2 (tag2= in Python)."
        )
    left_out = Counter[str]()
    for (first, _), count in counts.items():
        if first != tag:
            left_out[first] += count
    return Selection(tag, tag2, left_out)


def scale_of(tag: str, tag2: str | None, given: Scale | None, values: Iterable[float]) -> Scale | Curve:
    """Returns the scale that was given, or else the standard's for the tag.

    Any other tag is refused, unless a `tag2` has picked out `values` that are whole, from 0 to 100, and reach 100.
    """
    if known := given or SCALES.get(tag):
        return known
    if not (seen := set(values)):
        return PERCENT
    if tag2 is not None and PERCENT.best in seen and seen <= set(range(101)):
        logging.getLogger("trustlayer").warning(
            f"the values of {_quoted(tag2)} are taken as marks out of 100. If they are not, pass --scale WORST:BEST."
        )
        return PERCENT
    raise TrustLayerError(
        f"the standard gives the tag {_quoted(tag)} no scale, and its values run from {min(seen):g} to {max(seen):g}. "
        "Give the worst and the best with --scale (scale= in Python), as in 0:100, or 5000:0 if less is better."
    )


def list_tags(counts: Counter[str]) -> str:
    """Names the commonest tags with their counts, for a message."""
    named = ", ".join(f"{_quoted(tag)} ({count:,})" for tag, count in counts.most_common(_NAMED))
    return f"{named} and {len(counts) - _NAMED:,} more" if len(counts) > _NAMED else named


def _quoted(tag: str) -> str:
    return f"'{printable(tag, 30)}'"
