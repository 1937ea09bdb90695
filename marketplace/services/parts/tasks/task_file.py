"""A user's own tasks, from a table with a header. What is ambiguous is refused, with its line."""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from marketplace.core.untrusted_text import MAX_WORDS, clipped
from marketplace.services.parts.tasks.answers import Task
from trustlayer._io.files import quoted, reading
from trustlayer.errors import Unreadable
from trustlayer.tables.formats import Row
from trustlayer.tables.reader import NEXT, SHEET_ERROR, Layout, plain_name, read_table

MAX_TASKS = 100_000
MAX_TASK = 8_000  # characters

_USUAL = {
    "task": {"task", "question", "prompt", "problem", "input", "instruction", "query"},
    "answer": {"answer", "expected", "expectedanswer", "target", "output", "solution", "label"},
}
_MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_SPOILT = re.compile(
    rf"\d[.,](\d{{5}}E|\d{{11,14}}e)\+\d\d|(\d\d?-|\d\d\. ){_MONTH}|{_MONTH}-\d\d|[\d-]{{10}} 00:00:00"
)
"""What a spreadsheet makes of a long number, and of 1/2, 3-4 or 1/50."""


@dataclass
class _Tasks(Layout):
    chosen: dict[str, str | None]
    prose = True
    most = MAX_TASKS

    def is_header(self, cells: list[str]) -> bool:
        return all(self._places(holds, cells) for holds in _USUAL)

    def is_remark(self, line: int, cells: list[str], width: int) -> bool:
        """Returns whether a row is a comment. A task may start with # too, but has an answer."""
        if self.is_header(cells):
            raise Unreadable(
                f"line {line} could be a second header or a task. If a header, give it the names of the first. "
                "If a task, set market.tasks.task_column and answer_column."
            )
        return cells[0].startswith(("#", "//", "```")) and (len(cells) > width or not "".join(cells[1:]).strip())

    def locate(self, sample: list[Row]) -> tuple[int, Row, dict[str, int]]:
        """Finds the header and its columns.

        Every column that could be the task or the answer has a role, as lines of JSON may differ in their keys.
        """
        line, names = header = max(sample[:30], key=lambda row: sum(bool(self._places(one, row[1])) for one in _USUAL))
        for holds in _USUAL:
            if not self._places(holds, names):
                raise Unreadable(
                    f"line {line} names no {holds}: it has {', '.join(map(quoted, names[:8]))}. Call it {holds!r}, in "
                    f"the header of a table or as a key in JSON, or give its name as market.tasks.{holds}_column."
                )
        places = {f"{holds} {place}": place for holds in _USUAL for place in self._places(holds, names)}
        if (after := self._places("answer", names)[0] + 1) < len(names) and after not in places.values():
            places[NEXT] = after
        return sample.index(header) + 1, header, places

    def _places(self, holds: str, header: list[str]) -> list[int]:
        if (name := self.chosen[holds]) in header:
            return [place for place, cell in enumerate(header) if cell == name]
        wanted = _USUAL[holds] if name is None else {plain_name(name).removesuffix("s")}
        return [place for place, cell in enumerate(header) if plain_name(cell).removesuffix("s") in wanted]


def read_tasks(path: Path, task_column: str | None = None, answer_column: str | None = None) -> list[Task]:
    with reading(path):
        if path.exists() and not path.is_file():
            raise Unreadable("it is a folder or a stream. Tasks must be in a file, which each episode reads.")
        table, names, separator = read_table(path, _Tasks({"task": task_column, "answer": answer_column}))
        if separator == "," and NEXT in names:
            _refuse_split_number(table, next(role for role in names if role.startswith("answer")))
        return [Task(_cell(row, names, "task"), _cell(row, names, "answer")) for row in table.iter_rows(named=True)]


def _refuse_split_number(table: pl.DataFrame, answer: str) -> None:
    """Raises if an unquoted comma has split a number.

    An unquoted 1,234 leaves three digits in the next column, which shows unless that column is of numbers.
    """
    is_split = table[answer].str.contains(r"^\$?-?\d{1,3}$") & table[NEXT].str.contains(r"^\d{3}(\.\d+)?$")
    others = table.filter(~is_split)[NEXT]
    if is_split.any() and not others.str.contains(r"^[\d.]+$").any() and (len(others) or len(table) < 3):
        line, start, end = table.filter(is_split).select("line", answer, NEXT).row(0)
        raise Unreadable(f"line {line} may have the answer {start},{end}. Put quotes round it, or empty the next cell.")


def _cell(row: dict[str, str], names: dict[str, str], holds: str) -> str:
    line, filled = row["line"], [role for role in names if role.startswith(holds) and clipped(row[role])]
    if not filled:
        raise Unreadable(f"line {line} has no {holds}. Give one text or number, or remove the line.")
    if len(filled) > 1:
        found = " and ".join(quoted(names[role]) for role in filled[:5])
        raise Unreadable(f"line {line} has {found}, and each could be the {holds}. Set market.tasks.{holds}_column.")
    text, limit = row[filled[0]], MAX_TASK
    if holds == "answer":
        text, limit = text.rpartition("\n#### ")[2], MAX_WORDS  # GSM8K shows its working above that mark
    if len(text) > limit:
        raise Unreadable(f"the {holds} on line {line} has {len(text):,} characters, and the limit is {limit:,}")
    if SHEET_ERROR.fullmatch(text):
        raise Unreadable(f"the {holds} on line {line} is the spreadsheet error {text[:20]}. Fix it.")
    if holds == "answer" and _SPOILT.fullmatch(text):
        raise Unreadable(
            f"the answer on line {line} is {text}, as a spreadsheet rewrites a long number or a fraction. "
            "Format that column as text and enter it again, or spell it another way if it is meant."
        )
    return clipped(text) if holds == "answer" else text
