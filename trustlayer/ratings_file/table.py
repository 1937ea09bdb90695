"""Finds the table in a file, among titles and comments, and keeps the columns that have a role."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

import polars as pl

from trustlayer.errors import Unreadable
from trustlayer.files import MAX_TABLE_BYTES, SHEET_ERROR, quoted, read_text, refuse_wide
from trustlayer.ratings_file.cells import is_number
from trustlayer.ratings_file.columns import Layout, assign, is_header
from trustlayer.ratings_file.plain import read_plain
from trustlayer.ratings_file.rows import SAMPLE, Row, is_comment, split
from trustlayer.ratings_file.times import is_time

_log = logging.getLogger("trustlayer")
_CHUNK = 5_000
_LINES_NAMED = 5
_MOST_TITLES = 30
_TOTALS = {"Total", "TOTAL", "total", "Grand Total", "Sum", "Average"}


def read_table(path: Path, layout: Layout, chosen: Mapping[str, str]) -> tuple[pl.DataFrame, dict[str, str], str]:
    """A column of text for each role and the `line` of each row; each role's heading; and the separator."""
    text = read_text(path, MAX_TABLE_BYTES)
    if text[:100].lstrip().startswith(('{"', "[{", "{\n", "[\n", "<?xml", "<!")):
        raise Unreadable("it is JSON or markup, not a table. Save it as CSV.")
    separator, rows = split(text, len(layout.required))
    sample = list(islice(rows, SAMPLE))
    for row in sample:
        refuse_wide(*row)
    start, header = _find_start(sample, layout, chosen)
    body = [cells for _, cells in sample[start:] if not is_comment(cells[0])]
    if not body:
        raise Unreadable("it has no rows" + (" under its header" if header else ""))
    places, by_order = assign(header and header[1], body, layout, chosen)
    _log.info(f"Columns of {path.name}: {_described(places, by_order, header)}")

    skipped = [row[0] for row in sample[:start] if row != header]
    width = len(header[1]) if header else sorted(map(len, body))[(len(body) - 1) // 2]
    width = max(width, *(place + 1 for place in places.values()))
    plain = None
    if len(sample) == SAMPLE > start:
        plain = read_plain(text, sample[-1][0], separator, width, places, header and header[1])
    kept = _records(chain(sample[start:], rows) if plain is None else sample[start:-1], places, width, header, skipped)
    schema = dict.fromkeys(places, pl.String) | {"line": pl.Int64}
    chunks = [pl.DataFrame(dict(zip(schema, zip(*chunk, strict=True), strict=True)), schema) for chunk in _chunks(kept)]
    chunks += [] if plain is None else [plain]
    if skipped:
        named = ", ".join(map(str, skipped[:_LINES_NAMED])) + (" and more" if len(skipped) > _LINES_NAMED else "")
        _log.info(f"Lines of {path.name} skipped as titles, comments, footers or repeated headers: {named}.")
    if not chunks:
        raise Unreadable("it has no rows under its header")
    names = {role: header[1][place] for role, place in places.items() if header and place < len(header[1])}
    return pl.concat(chunks, rechunk=True).with_columns(pl.col(pl.String).str.strip_chars()), names, separator


def _described(places: Mapping[str, int], by_order: list[str], header: Row | None) -> str:
    """Always told, since a wrong guess would give a ranking that looks right."""
    names = dict(enumerate(header[1])) if header else {}
    told = ", ".join(
        f"{role} = {quoted(names[place].strip()) if place in names else place + 1}" for role, place in places.items()
    )
    guessed = f" Taken from the usual order: {', '.join(by_order)}." if by_order else ""
    return f"{told}.{guessed}" + (f" Line {header[0]} is the header." if header and by_order else "")


def _find_start(sample: list[Row], layout: Layout, chosen: Mapping[str, str]) -> tuple[int, Row | None]:
    """Where the data starts, and the header. Nothing that looks like a record is passed over."""
    needed = len(layout.required)
    header, start = None, len(sample)
    headed = any(is_header(cells, layout, chosen) for _, cells in sample[:_MOST_TITLES] if not is_comment(cells[0]))
    for place, (line, cells) in enumerate(sample):
        filled = [cell for cell in cells if cell.strip()]
        if is_comment(cells[0]):
            names = [*filter(None, cells[0].split(maxsplit=1)[1:]), *cells[1:]]
            below = next((row for _, row in sample[place:] if not is_comment(row[0])), [])
            names = cells if len(names) < len(below) else names  # a column of row numbers may be headed #
            if header is None and len(names) == len(below) and is_header(names, layout, chosen):
                header = line, names
        elif is_header(cells, layout, chosen) and (len(filled) >= needed or len(cells) >= len(sample[-1][1])):
            return place + 1, (line, cells)
        elif place == 0 and len(filled) >= needed and filled == list(map(str, range(len(filled)))):
            return 1, (line, cells)  # as pandas heads columns that have no names
        elif _could_be_record(filled, needed, headed) or (not headed and _shares_an_id(cells, sample)):
            start = place
            break
        elif len(filled) >= needed and len(cells) == len(sample[-1][1]):
            header = line, cells  # of names that we do not know
    if start == len(sample) and header is None:
        return 0, None
    return start, header


def _could_be_record(filled: list[str], needed: int, headed: bool) -> bool:
    """Above a header a title may hold a figure. With no header to come, that row may be a damaged record."""
    if needed == 2:  # a wallet and its funder are just two names
        return len(filled) >= 2 or filled[0].lower().startswith("0x")
    figures = sum(is_number(cell) or is_time(cell) for cell in filled)
    return len(filled) >= needed - 1 and (figures >= 2 or (figures == 1 and not headed))


def _shares_an_id(cells: list[str], sample: list[Row]) -> bool:
    """A title or a header does not name those who are rated below it."""
    ids = {cell.strip() for _, row in sample if row != cells for cell in row[:2]} - {""}
    return len(cells) > 1 and any(cell.strip() in ids for cell in cells[:2])


def _records(
    rows: Iterable[Row], places: Mapping[str, int], width: int, header: Row | None, skipped: list[int]
) -> Iterator[tuple[str | int, ...]]:
    pick, last = itemgetter(*places.values()), max(places.values())
    names = header and header[1]
    for line, cells in rows:
        if cells == names or (cells[0][:1] in "#%/`(" and _is_remark(cells, line)) or _is_total(cells):
            skipped.append(line)
            continue
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                raise Unreadable(
                    f"line {line} has {len(cells)} cells where the table has {width}. "
                    "Put quotes round a cell that holds the separator."
                )
            cells += [""] * (last + 1 - len(cells))
        yield *pick(cells), line


def _is_total(cells: list[str]) -> bool:
    """As a spreadsheet adds one. A rater of that name would have someone rated beside it."""
    return cells[0] in _TOTALS and not "".join(cells[1:2]).strip()


def _is_remark(cells: list[str], line: int) -> bool:
    if is_comment(cells[0]) or (cells[0].startswith(("#", "%", "//")) and _all_words(cells)):
        return True
    if (
        cells[0].startswith("#")
        and not SHEET_ERROR.fullmatch(cells[0])
        and not "".join(cells[1:2]).lstrip().startswith("#")
    ):
        raise Unreadable(
            f"line {line} starts with {quoted(cells[0])}, which could be a comment or an id. "
            "Put a space after the # of a comment, or take it off the id."
        )
    return False


def _all_words(cells: list[str]) -> bool:
    return not any(is_number(cell) or is_time(cell) for cell in cells)


def _chunks(records: Iterator[tuple[str | int, ...]]) -> Iterator[list[tuple[str | int, ...]]]:
    while chunk := list(islice(records, _CHUNK)):
        yield chunk
