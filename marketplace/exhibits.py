"""What a market shows of an episode: figures, charts and stories. The report draws them without knowing the market."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

Tables: TypeAlias = Mapping[str, pl.DataFrame]
Unit: TypeAlias = Literal["share", "money", "count", "number"]


class Figure(NamedTuple):
    """One metric of one episode; None where it is undefined. `label` is in lower case, to fit in a sentence.

    `paper` is what the market's paper reports of it, in words to stand beside ours.
    """

    name: str
    value: float | None
    label: str
    unit: Unit = "number"
    paper: str = ""


@dataclass(frozen=True)
class Chart:
    """`data` gives one episode's `x` and `y`. Curves and bars are averaged over seeds; a scatter also has `series`."""

    kind: Literal["curve", "bars", "scatter"]
    title: str
    caption: str
    x_label: str
    y_label: str
    data: Callable[[Tables], pl.DataFrame]
    unit: Unit = "number"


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
