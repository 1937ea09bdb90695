"""Turns delimited text, JSON Lines, Parquet and xlsx into rows of text, within the limits of docs/files.md."""

import csv
import io
import json
import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import chain, islice, product
from pathlib import Path
from typing import Any, TypeAlias
from zipfile import ZipFile

import polars as pl

from trustlayer._io.files import as_text, quoted, read_unpacked, too_large
from trustlayer.errors import Unreadable
from trustlayer.offchain.documents import KEY_TWICE, read_json

MAX_BYTES = 512 * 2**20
MAX_LINES = 10_000_000
MAX_LINE = 100_000  # characters
MAX_COLUMNS = 1_000

RECORDS, SHEET = "records", "sheet"
"""Stand for the separator where there is none. Records have their header first, and no titles or comments."""

Row: TypeAlias = tuple[int, list[str]]
"""The line that a row starts on, and its cells."""

_SEPARATORS = "\t;|,"  # a comma last, since it also stands in numbers
_BLANK = " \t\xa0-:=+"  # Markdown and psql draw a rule under the header
_REMARK = r"[ \t]*(#|//|```)"
_DAY_AND_CLOCK = re.compile(r"(?<!\S)([\d./-]+ \d\d?:[\d:.+Z-]+(?: [AP]M)?|date time)(?!\S)", re.IGNORECASE)


class Kind(ABC):
    """What a kind of table tells of its format: its header, the `least` cells of a record and the `most` rows.

    Cells of `prose` may well hold the separator or a quote, so they are read more strictly.
    """

    prose = False
    most = MAX_LINES

    @property
    def least(self) -> int:
        return 2

    @abstractmethod
    def is_header(self, cells: list[str]) -> bool: ...


def read_rows(path: Path, kind: Kind) -> tuple[str, Iterator[Row]]:
    """Returns the separator and the rows. The content tells the format, and a header the sheet or the separator."""
    content = read_unpacked(path, MAX_BYTES)
    if content.startswith(b"PAR1"):
        return RECORDS, _flattened(_parquet(content, kind.most))
    if content.startswith(b"PK\x03\x04"):
        return SHEET, _workbook(content, kind)
    text = as_text(content, path)
    refuse_over(text.count("\n"), MAX_LINES, "lines")
    if re.match(rf"(\s|{_REMARK}.*\n)*+(\[\s*)?[{{]\s*\"", text) or path.suffix.lower() == ".jsonl":
        return RECORDS, _flattened(islice(_json_lines(text), kind.most + 1))
    if re.match(r"\s*<(\?xml|!|html)", text):
        raise Unreadable("it is markup, not a table. Save it as CSV or xlsx.")
    if declared := re.match(r'(?i)"?sep=([^"\n])"?[,;\t ]*(?=\n)', text):
        return declared[1], _delimited(_lines(text[declared.end() :]), declared[1], kind.prose)
    separator = _separator(list(islice(_lines(text), 60)), kind)
    return separator, _delimited(_lines(text), separator, kind.prose)


def refuse_over(count: int, limit: int, unit: str, holder: str = "it") -> None:
    if count > limit:
        raise Unreadable(f"{holder} has more than the limit of {limit:,} {unit}")


def _lines(text: str) -> Iterator[str]:
    """Splits a block at a time, since a list of all the lines would double the memory."""
    start = 0
    while start < len(text):
        end = len(text) if len(text) - start <= MAX_LINE else text.rfind("\n", start, start + MAX_LINE + 1) + 1
        if not end:
            line = text.count("\n", 0, start) + 1
            raise Unreadable(f"line {line} is longer than the limit of {MAX_LINE:,} characters")
        yield from io.StringIO(text[start:end])
        start = end


def _separator(lines: list[str], kind: Kind) -> str:
    """Returns the separator that makes a header, or else that gives most lines the cells of a record."""
    for line, separator in product(lines, _SEPARATORS):
        if kind.is_header(_split(line, separator)):
            return separator
    lines = [line for line in lines if line.strip() and not re.match(_REMARK, line)]

    def count(separator: str, cells: int) -> int:
        return sum(len(_split(line, separator)) >= cells for line in lines)

    best = max(_SEPARATORS, key=lambda one: (count(one, kind.least), count(one, 2)))
    # Titles, names and dates have spaces too, so those separate only where nothing else does.
    spaced = sum(len(line.split()) >= kind.least for line in lines) > 3 * count(best, kind.least) or not count(best, 2)
    return " " if spaced and count(best, 3) < len(lines) / 2 else best


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _delimited(lines: Iterable[str], separator: str, strict: bool) -> Iterator[Row]:
    if separator == " ":  # runs of spaces and tabs are one, and a time of day stays with its date
        spaced = (" ".join(line.split()) for line in lines)
        lines = (line + "\n" if '"' in line else _DAY_AND_CLOCK.sub(r'"\1"', line) for line in spaced)
    if strict and separator == ",":
        lines = _refuse_mixed_commas(lines)
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict), 1
    try:
        for cells in reader:
            if not strict and cells and (reader.line_num > line or "\n" in cells[-1]):
                _refuse_swallowed_rows(line, cells, separator)
            if cells and (cells[0].strip(_BLANK) or "".join(cells).strip(_BLANK)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise Unreadable(
            f"line {line} has a quote that is never closed, or text after a closing one. "
            "Put the whole cell in quotes, and double those inside it."
        ) from None


def _refuse_mixed_commas(lines: Iterable[str]) -> Iterator[str]:
    """Raises if some commas part cells and others words.

    Where a row's other commas have no space after them, one before a word in lower case is a part of a sentence.
    """
    is_quoted = False
    for line, text in enumerate(lines, 1):
        bare = "" if is_quoted else "_".join(text.split('"')[::2])
        if re.search(r"\w, [a-z].*,\w", bare) and not re.match(_REMARK, text):
            raise Unreadable(f"line {line} has a comma within a sentence. Put quotes round that cell.")
        is_quoted ^= text.count('"') % 2 == 1
        yield text


def _refuse_swallowed_rows(line: int, cells: list[str], separator: str) -> None:
    """Raises if a stray quote has swallowed rows.

    A cell may hold several lines of text, but a stray quote must not turn later rows of figures into text.
    """
    for held in chain.from_iterable(cell.split("\n")[1:] for cell in cells):
        parts = held.split(separator)
        if len(parts) >= len(cells) and sum(part.strip()[-1:].isdigit() for part in parts) >= 2:
            raise Unreadable(f"line {line} opens a quote that takes in later rows. Close it or remove it.")


def _json_lines(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, written in enumerate(_lines(text), 1):
        if written.strip() and not re.match(_REMARK, written):
            try:  # numbers stay as written, since a float would round a long id
                record = read_json(written.strip().removesuffix(","), problems := list[str](), numbers_as_text=True)
            except Unreadable as error:
                raise Unreadable(f"line {line}: {error}. Put one whole object on each line, in no list.") from None
            if not isinstance(record, dict):
                raise Unreadable(f"line {line} is not a JSON object. Put one whole object on each line.")
            if KEY_TWICE in problems:
                raise Unreadable(f"line {line} has a key twice. Remove one.")
            yield line, record


def _parquet(content: bytes, most: int) -> Iterator[tuple[int, dict[str, Any]]]:
    try:
        frame = pl.scan_parquet(content)
        refuse_over(frame.select(pl.len()).collect().item(), most, "rows")
        yield from enumerate(chain.from_iterable(part.iter_rows(named=True) for part in frame.collect_batches()), 1)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise Unreadable(f"it is Parquet, and damaged or cut short ({quoted(str(error))})") from None


def _flattened(records: Iterable[tuple[int, dict[str, Any]]]) -> Iterator[Row]:
    """Yields a header of every key that occurs, and then the rows. An inner object's keys are like `agent.id`."""
    names, rows, size = dict[str, None](), list[Row](), 0
    for line, record in records:
        cells = dict[str, str]()
        for key, value in record.items():
            if isinstance(value, dict):
                cells |= {f"{key}.{inner}": _spelt(cell) for inner, cell in value.items()}
            else:
                cells[f"{key} list" if isinstance(value, list) else key] = _spelt(value)
        names |= dict.fromkeys(cells)
        refuse_over(len(names), MAX_COLUMNS, "columns", f"line {line}")
        rows.append((line, [cells.get(name, "") for name in names]))
        if (size := size + len(names) + sum(map(len, cells.values()))) > MAX_BYTES:
            raise too_large(MAX_BYTES)
    yield from [(rows[0][0], list(names)), *rows] if rows else []


def _workbook(content: bytes, kind: Kind) -> Iterator[Row]:
    from openpyxl import load_workbook

    try:
        if sum(member.file_size for member in ZipFile(io.BytesIO(content)).infolist()) > MAX_BYTES:
            raise too_large(MAX_BYTES)
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions, which are not read
            book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        tops = {one.title: list(islice(_sheet(one), 60)) for one in book.worksheets if one.sheet_state == "visible"}
        headed = [title for title, rows in tops.items() if any(kind.is_header(cells) for _, cells in rows)]
        titles = headed or [title for title, rows in tops.items() if rows]
        if len(titles) > 1:
            raise Unreadable(f"the sheets {' and '.join(map(quoted, titles[:5]))} could each be the table. Keep one.")
        yield from _sheet(book[titles[0]]) if titles else ()
    except Unreadable:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        raise Unreadable(f"it is a zip archive, but no whole xlsx workbook ({quoted(str(error))})") from None


def _sheet(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state them wrongly, which would hide rows
    for line, cells in enumerate(sheet.iter_rows(), 1):
        refuse_over(line, MAX_LINES, "lines")
        if "".join(shown := [_shown(cell) for cell in cells]).strip(_BLANK):
            yield line, shown


def _shown(cell: Any) -> str:
    """Spells a number with the 15 digits that a spreadsheet keeps, and as it shows a percentage or an id like 007."""
    if type(cell.value) not in (int, float):
        return _spelt(cell.value).strip()
    if cell.number_format.endswith("%"):
        return f"{cell.value * 100:.15g}%"
    return f"{cell.value:.15g}".zfill(0 if cell.number_format.strip("0") else len(cell.number_format))


def _spelt(value: Any) -> str:
    if isinstance(value, list):
        return json.dumps(value, default=str, ensure_ascii=False)
    if isinstance(value, bytes):
        return f"0x{value.hex()}"
    return "" if value is None else str(value)
