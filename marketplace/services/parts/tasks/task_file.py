"""A user's own tasks, from JSON Lines or a table. What is ambiguous is refused, with its line."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from marketplace.services.parts.tasks.answers import Task
from marketplace.words import MAX_WORDS, clipped
from trustlayer.documents import KEY_TWICE, read_json
from trustlayer.errors import Unreadable
from trustlayer.files import MAX_TABLE_BYTES, SHEET_ERROR, lines, quoted, read_text, reading, refuse_wide, tell_once

MAX_TASKS = 100_000
MAX_TASK = 8_000  # characters

_SEPARATORS = ",;\t|"
_MOST_TITLES = 30
_REMARKS = ("#", "//", "```")
_LONGEST_NAME = 100
_MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_SPOILT = re.compile(rf"\d[.,]\d{{5}}E\+\d\d|(\d\d?-|\d\d\. ){_MONTH}|{_MONTH}-\d\d")
"""What a spreadsheet makes of a long number, and of 1/2, 3-4 or 1/50."""

_Record: TypeAlias = tuple[int, Any, Any]
"""A line's number, its task and its answer."""


class _Column(NamedTuple):
    holds: str
    names: Sequence[str]

    def places(self, header: Sequence[str]) -> list[int]:
        if len(self.names) == 1 and self.names[0] in header:
            return [place for place, name in enumerate(header) if name == self.names[0]]
        wanted = set(map(_plain, self.names))
        return [place for place, name in enumerate(header) if _plain(name) in wanted]

    def place(self, header: Sequence[str], line: int) -> int:
        places = self.places(header)
        if len(places) > 1:
            found = " and ".join(quoted(header[place]) for place in places[:5])
            raise Unreadable(
                f"line {line} has {found}, and each could be the {self.holds}. "
                f"Name one with market.tasks.{self.holds}_column."
            )
        if not places:
            found = ", ".join(quoted(name) for name in header[:8]) or "nothing"
            raise Unreadable(
                f"line {line} names no {self.holds}: it has {found}. Call it {self.names[0]!r}, in the header of a "
                f"table or as a key in JSON, or give its name as market.tasks.{self.holds}_column."
            )
        return places[0]


_TASK = _Column("task", ("task", "question", "prompt", "problem", "input", "instruction", "query"))
_ANSWER = _Column("answer", ("answer", "expected", "expected answer", "target", "output", "solution", "label"))


def read_tasks(path: Path, task_column: str | None = None, answer_column: str | None = None) -> list[Task]:
    columns = [
        usual if name is None else _Column(usual.holds, [name])
        for usual, name in ((_TASK, task_column), (_ANSWER, answer_column))
    ]
    with reading(path):
        if path.exists() and not path.is_file():
            raise Unreadable("it is a folder or a stream. Tasks must be in a file, which each episode reads.")
        text = read_text(path, MAX_TABLE_BYTES)
        is_json = path.suffix.lower() == ".jsonl" or text[:100].lstrip().startswith("{")
        records = _objects(text, columns) if is_json else _rows(text, columns)
        tasks = [_task(*record) for record in islice(records, MAX_TASKS + 1)]
        if not tasks:
            raise Unreadable("it has no tasks")
        if len(tasks) > MAX_TASKS:
            raise _too_many()
    return tasks


def _too_many() -> Unreadable:
    return Unreadable(f"it has more than the limit of {MAX_TASKS:,} tasks")


def _task(line: int, task: Any, answer: Any) -> Task:
    text = _cell(task, line, "task")
    key = _cell(answer, line, "answer").rpartition("\n#### ")[2]  # GSM8K shows its working above that mark
    for holds, cell, limit in (("task", text, MAX_TASK), ("answer", key, MAX_WORDS)):
        if len(cell) > limit:
            raise Unreadable(f"the {holds} on line {line} has {len(cell):,} characters, and the limit is {limit:,}")
    if _SPOILT.fullmatch(key):
        raise Unreadable(
            f"the answer on line {line} is {key}, as a spreadsheet rewrites a long number or a fraction. "
            "Format that column as text and enter it again, or spell it another way if it is meant."
        )
    return Task(text, clipped(key))


def _cell(value: Any, line: int, holds: str) -> str:
    if isinstance(value, list | dict):
        raise Unreadable(f"the {holds} on line {line} is a list or an object. Give one text or number.")
    text = "" if value is None else str(value).strip()
    if not clipped(text):
        raise Unreadable(f"line {line} has no {holds}. Fill it in, or remove the line.")
    if SHEET_ERROR.fullmatch(text):
        raise Unreadable(f"the {holds} on line {line} is the spreadsheet error {text[:20]}. Mend it.")
    return text


def _objects(text: str, columns: Sequence[_Column]) -> Iterator[_Record]:
    if sum(written.startswith("{") for written in lines(text)) > MAX_TASKS:  # sooner than by parsing them
        raise _too_many()
    names, keys, problems = None, list[str](), list[str]()
    for line, written in enumerate(lines(text), 1):
        if not written.strip() or written.lstrip().startswith(_REMARKS):
            continue
        try:
            given = read_json(written.strip().removesuffix(","), problems, numbers_as_text=True)
        except Unreadable as error:
            raise Unreadable(
                f"line {line}: {error}. Put one whole object on each line, with no list round them."
            ) from None
        if not isinstance(given, dict):
            raise Unreadable(f"line {line} is not a JSON object. Put one whole object on each line.")
        if KEY_TWICE in problems:
            raise Unreadable(f"line {line} has a key twice. Remove one.")
        problems.clear()
        if list(given) != names:
            refuse_wide(line, names := list(given))
            keys = [names[column.place(names, line)] for column in columns]
        yield line, given[keys[0]], given[keys[1]]


def _rows(text: str, columns: Sequence[_Column]) -> Iterator[_Record]:
    if not text.strip():
        return
    start, separator, header = _header(text, columns)
    refuse_wide(start, header)
    task, answer = (column.place(header, start) for column in columns)
    reader = csv.reader(islice(lines(text), start, None), delimiter=separator, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            if _is_remark(cells, len(header)):
                if len(cells) > 1 and cells[0].startswith(_REMARKS):
                    tell_once(f"Line {line} of the tasks is skipped as a comment: {quoted(separator.join(cells))}.")
            elif _is_header(cells, columns):
                header, (task, answer) = cells, _repeated(cells, line, {header[task], header[answer]}, columns)
            elif "".join(cells[len(header) :]).strip():
                raise Unreadable(
                    f"line {line} has {len(cells)} cells where the header has {len(header)}. "
                    f"Put quotes round a cell that holds {separator!r}."
                )
            else:
                cells += [""] * (len(header) - len(cells))
                yield line, cells[task], cells[answer]
            line = start + reader.line_num + 1
    except csv.Error:
        raise Unreadable(
            f"line {line} has a quote that is never closed, or text after a closing one. "
            "Put the whole cell in quotes, and double those inside it."
        ) from None


def _header(text: str, columns: Sequence[_Column]) -> tuple[int, str, list[str]]:
    """Its line, separator and names. Titles may stand above it. With none, the row most like one, to be refused."""
    splits = []
    for line, written in enumerate(islice(lines(text), _MOST_TITLES), 1):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                splits.append(
                    (line, separator, next(csv.reader([written], delimiter=separator, skipinitialspace=True)))
                )
    if not splits:
        raise Unreadable("line 1 is not a row of a table")
    return max(splits, key=lambda split: (sum(bool(column.places(split[2])) for column in columns), len(split[2]) > 1))


def _is_header(cells: list[str], columns: Sequence[_Column]) -> bool:
    names = [cell for cell in cells if len(cell) <= _LONGEST_NAME]
    return all(column.places(names) for column in columns)


def _repeated(header: list[str], line: int, names: set[str], columns: Sequence[_Column]) -> list[int]:
    """The columns from here on, where files were joined. Under other names the row may as well be a task."""
    if not set(map(_plain, names)) <= set(map(_plain, header)):
        raise Unreadable(
            f"line {line} could be a second header or a task. If a header, give it the names of the first. "
            "If a task, set market.tasks.task_column and answer_column."
        )
    tell_once(f"Line {line} of the tasks is taken for a repeat of the header.")
    return [column.place(header, line) for column in columns]


def _is_remark(cells: list[str], width: int) -> bool:
    """An empty row, the rule under a Markdown header, or a comment. A task may start with # too, but has an answer."""
    is_comment = "".join(cells[:1]).startswith(_REMARKS) and (len(cells) > width or not "".join(cells[1:]).strip())
    return is_comment or not "".join(cells).strip(" \t\xa0-:")


@lru_cache
def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold().removesuffix("s")
