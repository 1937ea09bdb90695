"""From lines to rows of cells: the separator, quotes, and lines that hold nothing."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TypeAlias

from trustlayer.errors import Unreadable
from trustlayer.files import lines

Row: TypeAlias = tuple[int, list[str]]
"""The line that a row starts on, and its cells."""

SAMPLE = 200  # rows that a file's layout is judged by

_GLANCE = 5_000  # characters of a line that its separator is judged by
_SEPARATORS = "\t;|,"  # a comma last, since it also stands in numbers
_BLANK = " \t\xa0-:=+"  # Markdown and psql draw a rule under the header
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
_COMMENT = re.compile(r"\s*((#+|%+|//)(\s|$)|```|\(\d+ rows?( affected)?\)\s*$)")
_DAY_AND_CLOCK = re.compile(r"(?<!\S)([\d./-]+ \d\d?:[\d:.+Z-]+(?: [AP]M)?|date time)(?!\S)", re.IGNORECASE)


def is_comment(cell: str) -> bool:
    """A space must follow the mark, since #12 can be an id. A database's count of rows is a comment too."""
    return _COMMENT.match(cell) is not None


def split(text: str, width: int) -> tuple[str, Iterator[Row]]:
    """The separator of a table with at least `width` columns, and its rows that are not empty."""
    if declared := _DECLARED.match(text):
        if declared[1] == '"':
            raise Unreadable("line 1 names a quote as the separator")
        return declared[1], _rows(lines(text), declared[1], skip=1)
    sample = list(islice((line for line in lines(text) if line.strip() and not is_comment(line)), SAMPLE))
    separator = _likeliest([line[:_GLANCE] for line in sample], width)
    return separator, _rows(lines(text), separator)


def _likeliest(sample: list[str], width: int) -> str:
    best = max(_SEPARATORS, key=lambda one: (_count(sample, one, width), _count(sample, one, 2)))
    # Titles, names and dates have spaces too, so those separate only where nothing else does.
    for least in (width, 2):  # a table that lacks a column is still split, so that the message can say which
        marked, spaced = _count(sample, best, least), _count(sample, " ", least)
        if spaced > 3 * marked and _count(sample, best, 3) < len(sample) / 2:
            return " "
        if marked:
            break
    return best


def _count(sample: list[str], separator: str, width: int) -> int:
    """How many lines have at least `width` cells."""
    count = 0
    for line in sample:
        with suppress(Unreadable):  # a cell may run on to the next line
            count += any(len(cells) >= width for _, cells in _rows([line], separator))
    return count


def _rows(source: Iterable[str], separator: str, skip: int = 0) -> Iterator[Row]:
    source = islice(source, skip, None)
    if separator == " ":
        source = map(_spaced, source)
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    line = skip + 1
    try:
        for cells in reader:
            end = reader.line_num + skip
            if end > line or (cells and "\n" in cells[-1]):
                _refuse_swallowed_rows(line, cells, separator)
            if cells and (cells[0].strip(_BLANK) or "".join(cells).strip(_BLANK)):
                yield line, cells
            line = end + 1
    except csv.Error as error:
        raise Unreadable(f"line {line} opens a quote that is never closed, or has too long a cell") from error


def _refuse_swallowed_rows(line: int, cells: list[str], separator: str) -> None:
    """A cell may hold several lines of text, but a stray quote must not turn later ratings into text."""
    for cell in cells:
        for held in cell.split("\n")[1:]:
            parts = held.split(separator)
            if len(parts) >= max(len(cells), 2) and sum(part.strip()[-1:].isdigit() for part in parts) >= 2:
                raise Unreadable(f"line {line} opens a quote that takes in later rows. Close it or remove it.")


def _spaced(line: str) -> str:
    """Runs of spaces and tabs become one space, and a time of day stays with its date."""
    if '"' in line:
        return line.replace("\t", " ").strip() + "\n"
    return _DAY_AND_CLOCK.sub(r'"\1"', " ".join(line.split()))
