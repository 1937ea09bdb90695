"""What a market shows of an episode: metrics, charts, pooled tables and stories. The report needs to know no more."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Literal, NamedTuple, SupportsFloat, TypeAlias, get_args

import polars as pl

from trustlayer.errors import TrustLayerError, suggest

Tables: TypeAlias = Mapping[str, pl.DataFrame]
Unit: TypeAlias = Literal["share", "money", "count", "number"]
ChartKind: TypeAlias = Literal["curve", "bars", "panels", "paths", "scatter"]


class Metric(NamedTuple):
    """One metric of one episode; None where it is undefined. `label` is in lower case, to fit in a sentence.

    A value that is a `bool` says whether something happened, and is summed up as a share of the seeds. `paper` is
    what the market's paper reports of it, in words to stand beside ours.
    """

    name: str
    value: float | None
    label: str
    unit: Unit = "number"
    paper: str = ""

    @property
    def is_defined(self) -> bool:
        return self.value is not None and isfinite(self.value)

    def checked(self) -> "Metric":
        if not isinstance(self.value, SupportsFloat | None):
            raise TrustLayerError(f"the metric {self.name} is a {type(self.value).__name__}. Give a number or None.")
        _require_among(Unit, self.unit, f"the metric {self.name} has no known unit")
        return self


@dataclass(frozen=True)
class Chart:
    """`data` gives one episode's `x` and `y`, and for `panels` and `scatter` also its `series`.

    A `curve` and `bars` put all arms in one plot. The rest have a plot for each arm: `panels` a curve for each series,
    `paths` a line for each seed, and `scatter` every seed's points. Curves and bars are means over seeds.

    With a column `seat`, a point leads to that agent in the viewer. It is empty without the table that it `needs`.

    `marks` gives what to measure them against: rows of `label` and `y` for levels, or with `x` for lines.
    """

    kind: ChartKind
    title: str
    caption: str
    x_label: str
    y_label: str
    data: Callable[[Tables], pl.DataFrame]
    unit: Unit = "number"
    marks: Callable[[Tables], pl.DataFrame] | None = None
    from_zero: bool = True
    needs: str = ""

    def __post_init__(self) -> None:
        _require_among(ChartKind, self.kind, f"the chart {self.title!r} is of no known kind")
        _require_among(Unit, self.unit, f"the chart {self.title!r} has no known unit")

    def points(self, tables: Tables) -> pl.DataFrame:
        """Returns what `data` gives, if that can be drawn."""
        needed = ["x", "y", *["series"] * (self.kind in ("panels", "scatter"))]
        found = pl.DataFrame(schema=needed) if self.needs and self.needs not in set(tables) else self.data(tables)
        if not (isinstance(found, pl.DataFrame) and set(needed) <= set(found.columns)):
            raise TrustLayerError(f"the chart {self.title!r} needs a frame with the columns {', '.join(needed)}.")
        return found


@dataclass(frozen=True)
class PooledTable:
    """A small table for each arm, for what only shows when its seeds are pooled. It is left out if it has no rows."""

    title: str
    caption: str
    rows: Callable[[Sequence[Tables]], pl.DataFrame]


@dataclass(frozen=True)
class SweepTable:
    """A small table for each arm of a scenario's file, for what only shows when the points of its sweep are pooled.

    `rows` is given a list for each seed, of that seed's episodes. Without a sweep, each list has one episode. The table
    is left out if it has no rows.
    """

    title: str
    caption: str
    rows: Callable[[Sequence[Sequence[Tables]]], pl.DataFrame]


class Step(NamedTuple):
    """`block` points into the ledger. `reason` is the agent's own text."""

    block: int
    actor: str
    text: str
    reason: str = ""


class Story(NamedTuple):
    """A few transactions that belong together. The report shows one story for each distinct title."""

    title: str
    outcome: str
    steps: Sequence[Step]


def _require_among(choices: object, given: str, fault: str) -> None:
    if given not in get_args(choices):
        raise TrustLayerError(f"{fault}: {given!r}. {suggest(str(given), get_args(choices))}")
