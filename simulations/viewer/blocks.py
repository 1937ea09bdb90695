"""What pages are made of. They hold plain text and data, which only the template turns into HTML."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import polars as pl

from marketplace.reporting.specs import Unit
from simulations.report.formatting import Cell
from simulations.schema import Interval
from simulations.store.export import file_stem
from simulations.viewer.address import Address

Row: TypeAlias = Mapping[str, Any]
Linker: TypeAlias = Callable[[str, Row], Address | None]
"""Where a row's cell in a column leads."""

_MOST_LINKS = 12


def unlinked(column: str, row: Row) -> None:
    return None


class Link(NamedTuple):
    """`key` is the one that follows it."""

    text: str
    to: Address
    is_current: bool = False
    key: str = ""


@dataclass(kw_only=True)
class Block:
    """Blocks that are `half` stand side by side in a wide window."""

    title: str = ""
    caption: str = ""
    half: bool = False

    @property
    def name(self) -> str:
        """What stands for it in an address."""
        return file_stem(self.title)


@dataclass
class Text(Block):
    lines: Sequence[str]
    style: Literal["plain", "soft", "caution", "list"] = "plain"


@dataclass
class Links(Block):
    label: str
    links: Sequence[Link]


class Quote(NamedTuple):
    """Words that are not ours. `fault` says why they were refused."""

    who: str
    text: str
    fault: str = ""
    is_folded: bool = False


@dataclass
class Quotes(Block):
    quotes: Sequence[Quote]


@dataclass
class Facts(Block):
    facts: Row
    link: Linker = unlinked


@dataclass
class Table(Block):
    """It is paged, so only the rows that are shown are read. Columns that start with `_` are not shown.

    `finish` does to those rows what would be too slow for all. `marked` names a column that is true in rows to stress,
    and `numbers` is what to export where the rows are formatted.
    """

    rows: pl.LazyFrame
    link: Linker = unlinked
    finish: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    marked: str = ""
    numbers: pl.DataFrame | None = None
    is_sortable: bool = True
    page_size: int = 25
    if_empty: str = ""
    """What to say if it has no rows. With nothing to say, it is left out."""

    @classmethod
    def of_cells(cls, grid: Sequence[Sequence[str | Cell]], **options: Any) -> "Table":
        """Makes one of a header and rows, as reports have them."""
        header: list[str] = []
        for name in map(str, grid[0]):
            header.append(name + " " * sum(one.rstrip() == name for one in header))  # labels may repeat
        rows = pl.LazyFrame([list(map(str, row)) for row in grid[1:]], dict.fromkeys(header, pl.String), orient="row")
        return cls(rows, is_sortable=False, page_size=100, **options)


@dataclass
class Figure(Block):
    """`points` has `series`, `x` and `y`, and may have `low` and `high`. Where `x` is text, each is a row of dots."""

    points: pl.DataFrame
    x_label: str
    y_label: str
    link: Callable[[Row], Address | None]
    unit: Unit = "number"
    is_joined: bool = True
    spans: Sequence[float] = ()
    """Values of `y` that the axis must take in."""
    cursor: float | None = None
    """An `x` to draw a line at."""
    menu: Block | None = None
    """What chooses another in its place."""


class Field(NamedTuple):
    """With `choices`, by their values, it is a menu."""

    name: str
    label: str
    choices: Mapping[str, str] | None = None


@dataclass
class Form(Block):
    """Its fields become parameters of `to`."""

    to: Address
    fields: Sequence[Field]
    button: str


@dataclass
class Column(Block):
    """Blocks one below the other, to stand beside another block."""

    blocks: Sequence[Block]


@dataclass
class Deferred(Block):
    """The blocks of another view, which is slow, and so is fetched once this one shows."""

    to: Address


@dataclass
class Page:
    """It is fetched again every few seconds if it `is_live`."""

    title: str
    trail: Sequence[Link] = ()
    blocks: list[Block] = field(default_factory=list)
    is_live: bool = False

    def add(self, *blocks: Block | None) -> "Page":
        self.blocks += filter(None, blocks)
        return self

    def parts(self) -> Iterator[Block]:
        """Yields its blocks, with those of a column in the column's place."""
        for block in self.blocks:
            yield from block.blocks if isinstance(block, Column) else [block]


def intervals(
    bands: Mapping[str, Interval],
    label: str,
    unit: Unit,
    link: Callable[[Row], Address | None] = lambda point: None,
    **options: Any,
) -> Figure:
    """Returns a figure with a row for each named mean."""
    columns = {"series": pl.String, "x": pl.String} | dict.fromkeys(("y", "low", "high"), pl.Float64)
    rows = [("", name, one.mean, one.low, one.high) for name, one in bands.items() if one.mean is not None]
    return Figure(pl.DataFrame(rows, columns, orient="row"), "", label, link, unit, spans=[0], half=True, **options)


def chooser(at: Address, label: str, name: str, choices: Mapping[str, str], chosen: str) -> Block | None:
    """Returns links to this view with each value of a parameter, or a menu where they are many."""
    if len(choices) > _MOST_LINKS:
        return Form(at, [Field(name, label, {chosen: choices[chosen], **choices})], "Show")
    links = [Link(text, at.changed(**{name: value}), value == chosen) for value, text in choices.items()]
    return Links(label, links) if len(links) > 1 else None


def stepper(
    at: Address, name: str, here: int, first: int, last: int, beside: tuple[int | None, int | None] | None = None
) -> Links:
    """Returns links to the views before and after this one. `beside` gives the nearest, where numbers have gaps."""
    previous, following = beside or (here - 1, here + 1)
    steps = ("First", first, ""), ("Previous", previous, "["), ("Next", following, "]"), ("Last", last, "")
    own = Address(at.view, {key: value for key, value in at.params.items() if not key.endswith(".page")})
    links = [
        Link(text, own.changed(**{name: to}), key=key)
        for text, to, key in steps
        if to is not None and first <= to <= last and to != here
    ]
    return Links(f"{name.capitalize()} {here:,} of {last:,}", links)


def cautions(lines: Iterable[str]) -> Text | None:
    return Text(said, "caution") if (said := [line for line in lines if line]) else None
