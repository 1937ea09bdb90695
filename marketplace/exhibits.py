"""What a market shows of an episode: metrics, charts, pooled tables and stories. The report needs to know no more."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

Tables: TypeAlias = Mapping[str, pl.DataFrame]
Unit: TypeAlias = Literal["share", "money", "count", "number"]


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


@dataclass(frozen=True)
class Chart:
    """`data` gives one episode's `x` and `y`, and for `panels` and `scatter` also its `series`.

    A `curve` and `bars` put all arms in one plot. The rest have a plot for each arm: `panels` a curve for each series,
    `paths` a line for each seed, and `scatter` every seed's points. Curves and bars are means over seeds.

    `marks` gives what to measure them against: rows of `label` and `y` for levels, or with `x` for lines.
    """

    kind: Literal["curve", "bars", "panels", "paths", "scatter"]
    title: str
    caption: str
    x_label: str
    y_label: str
    data: Callable[[Tables], pl.DataFrame]
    unit: Unit = "number"
    marks: Callable[[Tables], pl.DataFrame] | None = None
    from_zero: bool = True


@dataclass(frozen=True)
class PooledTable:
    """A small table for each arm, for what only shows when its seeds are pooled. It is left out if it has no rows."""

    title: str
    caption: str
    rows: Callable[[Sequence[Tables]], pl.DataFrame]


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
