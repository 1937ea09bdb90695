"""What commands print. Results go to standard output, and everything else to standard error."""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

_ROOMY = 7  # columns; with more, words would break
_WHOLE_NAME = 28  # characters; a row's name up to this long is never broken


def show(text: str) -> None:
    print(_harmless(text), flush=True)


def tell(text: str) -> None:
    print(_harmless(text), file=sys.stderr)


def show_json(data: Any, indent: int | None = 2) -> None:
    print(json.dumps(data, indent=indent), flush=True)


def show_file(text: str) -> None:
    """Exactly, in UTF-8, unless it goes to a terminal."""
    if sys.stdout.isatty():
        show(text.removeprefix("\ufeff").rstrip("\n"))
    else:
        sys.stdout.buffer.write(text.encode())


def one_line(text: str, width: int) -> str:
    """A stranger's text, so that it cannot pass for lines of our own."""
    flat = " ".join(text[: 4 * width].splitlines())
    return flat if len(flat) <= width else f"{flat[: width - 3]}..."


class Messages(logging.Handler):
    """Tells the user what the SDK logs."""

    def emit(self, record: logging.LogRecord) -> None:
        tell(("Warning: " if record.levelno >= logging.WARNING else "") + self.format(record))


def show_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 120
    table = Table(*(Column(_harmless(name), overflow="fold") for name in header), box=box.SIMPLE_HEAD)
    words = [word for row in rows for word in _harmless(row[0]).split()]
    table.columns[0].min_width = min(max(map(len, words), default=0), _WHOLE_NAME)
    table.collapse_padding = len(header) > _ROOMY
    for row in rows:
        table.add_row(*map(_harmless, row))
    console.print(table)


@contextmanager
def progress_bar(label: str, *, unless_quick: bool = False) -> Iterator[Callable[[int, int], None]]:
    """Appears with the first report of progress, so that it does not stand above an early error."""
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        Progress,
        TaskProgressColumn,
        TextColumn,
        TimeElapsedColumn,
        TimeRemainingColumn,
    )

    columns = (TextColumn(_harmless(label), markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    bar = Progress(*columns, TimeRemainingColumn(), console=Console(stderr=True), refresh_per_second=4)
    not_before = time.monotonic() + (1 if unless_quick else 0)

    def update(done: int, total: int) -> None:
        if time.monotonic() < not_before:
            return
        if not bar.task_ids:
            bar.add_task(label)
            bar.start()
        bar.update(bar.task_ids[0], completed=done, total=total)

    try:
        yield update
    finally:
        if bar.task_ids:
            bar.stop()


def _harmless(text: str) -> str:
    """Control characters in others' text could drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)
