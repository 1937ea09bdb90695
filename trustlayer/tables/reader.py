"""Finds the table among a file's titles and comments, and keeps the columns that have a role."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from trustlayer.errors import Unreadable
from trustlayer.files import quoted, tell_once
from trustlayer.tables.formats import MAX_COLUMNS, MAX_LINES, RECORDS, SHEET, Row, read_rows, refuse_over

SHEET_ERROR = re.compile(r"#(N/A|(REF|VALUE|DIV/0|NUM|NULL)!|NAME\?|##+)")

_SAMPLE = 200  # rows that a file's layout is judged by
_BLANK = " \t\xa0-:=+"  # Markdown and psql draw a rule under the header
_LINES_NAMED = 5


class Layout(ABC):
    """What one kind of table looks like, and the `most` rows that it may have.

    Cells of `prose` may well hold the separator or a quote, so they are read more strictly.
    """

    prose = False
    most = MAX_LINES

    @abstractmethod
    def is_header(self, cells: list[str]) -> bool: ...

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
    separator, rows = read_rows(path, layout.is_header, layout.prose, layout.most)
    if separator != RECORDS:
        rows = (row for row in rows if "".join(row[1]).strip(_BLANK))
    if not (sample := list(islice(rows, _SAMPLE))):
        raise Unreadable("it has no rows")
    for line, cells in sample:
        refuse_over(len(cells), MAX_COLUMNS, "columns", f"line {line}")
    start, header, places = layout.locate(sample)
    names = header[1] if header else []
    widths = sorted(len(cells) for _, cells in sample[start:])
    width = max(len(names) or widths[(len(widths) - 1) // 2], max(places.values()) + 1)
    skipped = [row[0] for row in sample[:start] if header is None or row[0] != header[0]]

    kept = _records(chain(sample[start:], rows), layout, separator, names, width, list(places.values()), skipped)
    schema = dict.fromkeys(places, pl.String) | {"line": pl.Int64}
    chunks = [
        pl.DataFrame(list(zip(*chunk, strict=True)), schema, orient="col") for chunk in _chunks(kept, layout.most)
    ]
    if not chunks:
        raise Unreadable("it has no rows under its header")
    if skipped:
        named = ", ".join(map(str, skipped[:_LINES_NAMED])) + (" and more" if len(skipped) > _LINES_NAMED else "")
        tell_once(f"Lines of {path} skipped as titles, comments, footers or repeated headers: {named}.")
    frame = pl.concat(chunks, rechunk=True).with_columns(pl.col(pl.String).str.strip_chars())
    return Table(frame, {role: plain_name(names[at]) for role, at in places.items() if at < len(names)}, separator)


def _records(
    rows: Iterable[Row],
    layout: Layout,
    separator: str,
    header: list[str],
    width: int,
    places: list[int],
    skipped: list[int],
) -> Iterator[tuple[Any, ...]]:
    """Yields each row's cells at `places`, and its line. Where files were joined, a header may give a new order."""
    names = [name.strip().casefold() for name in header]
    firsts, pick = set(names), itemgetter(*places)
    widest, narrowest = (0, 0), (MAX_COLUMNS, 0)  # a count of cells, and the first line to have it
    for line, cells in rows:
        if separator != RECORDS:
            if cells[0].casefold() in firsts and {*(again := [c.strip().casefold() for c in cells]), ""} == {
                *names,
                "",
            }:
                pick = itemgetter(*(places if again == names else [again.index(names[place]) for place in places]))
                width, widest, narrowest = len(cells), (0, 0), (MAX_COLUMNS, 0)
                skipped.append(line)
                continue
            if layout.is_remark(line, cells, width):
                skipped.append(line)
                continue
        if len(cells) > width and separator != SHEET and "".join(cells[width:]).strip():
            raise _split_cell(line, len(cells), f"the table has {width}", separator)
        if layout.prose and separator in ",;" and len(cells) > max(places):
            # Where some rows leave out the last columns, one that fills them may as well have a cell that was split.
            narrowest = min(narrowest, (len(cells), line))
            if len(cells) > widest[0] and "".join(cells[max(places) + 1 :]).strip():
                widest = len(cells), line
            if widest[0] > narrowest[0]:
                raise _split_cell(widest[1], widest[0], f"line {narrowest[1]} has {narrowest[0]}", separator)
        yield *pick(cells if len(cells) >= width else cells + [""] * (width - len(cells))), line


def _split_cell(line: int, count: int, others: str, separator: str) -> Unreadable:
    return Unreadable(
        f"line {line} has {count} cells where {others}. "
        f"Put quotes round a cell that holds {quoted(separator)}, and give every row the same number of cells."
    )


def _chunks(records: Iterator[tuple[Any, ...]], most: int) -> Iterator[list[tuple[Any, ...]]]:
    count = 0
    while chunk := list(islice(records, 5_000)):
        refuse_over(count := count + len(chunk), most, "rows")
        yield chunk
