"""Finds the table among a file's titles and comments, and keeps the columns that have a role."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, repeat
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple

import polars as pl

from trustlayer._io.files import quoted, tell_once
from trustlayer.errors import Unreadable
from trustlayer.tables.formats import MAX_COLUMNS, RECORDS, SHEET, Kind, Row, read_rows, refuse_over

SHEET_ERROR = re.compile(r"#(N/A|(REF|VALUE|DIV/0|NUM|NULL)!|NAME\?|##+)")

NEXT = "next"
"""A last role, for a column that is read only to see whether a cell has spilt into it."""

_SAMPLE = 200  # rows that a file's layout is judged by
_CHUNK = 5_000
_LINES_NAMED = 5


class Layout(Kind):
    """Where the data lies in one kind of table."""

    @abstractmethod
    def is_remark(self, line: int, cells: list[str], width: int) -> bool:
        """Returns whether a row is a comment or a footer. Refuses one that may or may not be."""

    @abstractmethod
    def locate(self, sample: list[Row]) -> tuple[int, Row | None, dict[str, int]]:
        """Returns where the data starts among the first rows, the header if there is one, and each role's column."""


class Table(NamedTuple):
    """`cells` has a column of text for each role, and each row's `line`. `names` are the roles' plain headings."""

    cells: pl.DataFrame
    names: dict[str, str]
    separator: str


def plain_name(name: str) -> str:
    """Returns a heading without its case, punctuation, unit, or the wrapper of an event's arguments."""
    return re.sub(r"^(args|returnValues)\.|\(.*\)|\[.*\]|[\W_]", "", name[:100]).casefold()


def read_table(path: Path, layout: Layout) -> Table:
    """Reads a table in any format. Call it within `reading`, which names the file in a refusal."""
    separator, rows = read_rows(path, layout)
    if not (sample := list(islice(rows, _SAMPLE))):
        raise Unreadable("it has no rows")
    for line, cells in sample:
        refuse_over(len(cells), MAX_COLUMNS, "columns", f"line {line}")
    start, header, places = layout.locate(sample)
    names = header[1] if header else []
    width = max(len(names) or median_low(len(cells) for _, cells in sample[start:]), max(places.values()) + 1)
    body = _Body(layout, separator, [name.strip().casefold() for name in names], width, list(places.values()))
    body.needed = len(places.keys() - {NEXT})
    body.skipped += [line for line, _ in sample[:start] if header is None or line != header[0]]

    rows, frame = chain(sample[start:], rows), pl.DataFrame()
    while chunk := list(islice(rows, _CHUNK)):
        if columns := body.columns(chunk):
            frame = frame.vstack(pl.DataFrame(dict(zip([*places, "line"], columns, strict=True))))
        refuse_over(len(frame), layout.most, "rows")
    if frame.is_empty():
        raise Unreadable("it has no rows under its header")
    if skipped := body.skipped:
        named = ", ".join(map(str, skipped[:_LINES_NAMED])) + (" and more" if len(skipped) > _LINES_NAMED else "")
        tell_once(f"Lines of {path} skipped as titles, comments, footers or repeated headers: {named}.")
    frame = frame.rechunk().with_columns(pl.col(pl.String).str.strip_chars())
    return Table(frame, {role: plain_name(names[at]) for role, at in places.items() if at < len(names)}, separator)


@dataclass
class _Body:
    """The rows under the header. `shortest` and `fullest` are a count of cells, and the first line to have it."""

    layout: Layout
    separator: str
    header: list[str]
    width: int
    places: list[int]
    needed: int = 0  # of the places, from the first
    skipped: list[int] = field(default_factory=list)
    shortest: tuple[int, int] = (MAX_COLUMNS, 0)
    fullest: tuple[int, int] = (0, 0)

    def columns(self, chunk: list[Row]) -> list[tuple[Any, ...]]:
        """Returns the columns at `places`, and the lines. Most chunks need no look at each row."""
        lines, rows = zip(*chunk, strict=True)
        if not self.layout.prose and self.separator != RECORDS and set(map(len, rows)) == {self.width}:
            columns = list(zip(*rows, strict=True))
            has_header = not set(self.header).isdisjoint(map(str.casefold, map(str.strip, columns[0])))
            if not has_header and not any(map(self.layout.is_remark, lines, rows, repeat(self.width))):
                return [*(columns[place] for place in self.places), lines]
        return list(zip(*self._records(chunk), strict=True))

    def _records(self, rows: Iterable[Row]) -> Iterator[tuple[Any, ...]]:
        has_remarks, may_split = self.separator != RECORDS, self.layout.prose and self.separator in (",", ";")
        for line, cells in rows:
            if has_remarks and (self._follow_header(cells) or self.layout.is_remark(line, cells, self.width)):
                self.skipped.append(line)
                continue
            if self.separator != SHEET and "".join(cells[self.width :]).strip():  # a sheet may have notes beside it
                raise self._split_cell(len(cells), line, f"the table has {self.width}")
            if may_split:
                self._refuse_ragged(line, cells)
            yield *(cells[place] if place < len(cells) else "" for place in self.places), line

    def _follow_header(self, cells: list[str]) -> bool:
        """Returns whether a row repeats the header, as where files were joined. Its order holds from there on."""
        if cells[0].strip().casefold() not in self.header:
            return False
        again = [cell.strip().casefold() for cell in cells]
        if {*again, ""} != {*self.header, ""}:
            return False
        if again != self.header:
            if any(again.count(self.header[place]) != 1 for place in self.places):
                return False
            self.places = [again.index(self.header[place]) for place in self.places]
        self.header, self.width = again, max(len(again), max(self.places) + 1)
        self.shortest, self.fullest = (MAX_COLUMNS, 0), (0, 0)
        return True

    def _refuse_ragged(self, line: int, cells: list[str]) -> None:
        """Raises if rows differ in length ambiguously.

        Where some rows leave out the last columns, one that fills them may as well have a cell that was split.
        """
        if len(cells) > (last := max(self.places[: self.needed])):
            self.shortest = min(self.shortest, (len(cells), line))
            if len(cells) > self.fullest[0] and "".join(cells[last + 1 :]).strip():
                self.fullest = len(cells), line
            if self.fullest[0] > self.shortest[0]:
                raise self._split_cell(*self.fullest, f"line {self.shortest[1]} has {self.shortest[0]}")

    def _split_cell(self, count: int, line: int, others: str) -> Unreadable:
        return Unreadable(
            f"line {line} has {count} cells where {others}. "
            f"Put quotes round a cell that holds {quoted(self.separator)}, and give every row the same number of cells."
        )
