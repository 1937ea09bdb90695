"""What commands print. Results go to standard output, and everything else to standard error."""

import json
import logging
import shlex
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import Any

_ROOMY = 7  # columns; with more, words would break
_PIPE_WIDTH = 120


def show(text: str) -> None:
    print(_harmless(text), flush=True)


def show_prose(text: str) -> None:
    """Breaks lines between words on a terminal, which would break them anywhere."""
    show(
        textwrap.fill(text, shutil.get_terminal_size().columns, break_on_hyphens=False) if sys.stdout.isatty() else text
    )


def tell(text: str) -> None:
    print(_harmless(text), file=sys.stderr)


def show_json(data: Any, indent: int | None = 2) -> None:
    print(json.dumps(data, indent=indent), flush=True)


def show_file(text: str) -> None:
    """Prints a file's content exactly, in UTF-8, unless it goes to a terminal."""
    if sys.stdout.isatty():
        show(text.removeprefix("\ufeff").rstrip("\n"))
    else:
        sys.stdout.buffer.write(text.encode())


def where_to_look(folder: str | Path) -> str:
    """Returns the lines that end a command's output: its report, and how to browse its folder."""
    return f"Browse: {shlex.join(['trustlayer', 'view', str(folder)])}\nReport: {Path(folder, 'report.html').resolve()}"


def one_line(text: str, width: int) -> str:
    """Returns a stranger's text on one line, so that it cannot pass for lines of our own."""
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
        console.width = _PIPE_WIDTH
    names, *cells = ([_harmless(text) for text in row] for row in (header, *rows))
    gap = 2 if len(names) > _ROOMY else 3
    widths = _widths([names, *cells], console.width - gap * len(names) - 1)
    columns = (Column(name, overflow="fold", width=width) for name, width in zip(names, widths, strict=True))
    table = Table(*columns, box=box.SIMPLE_HEAD, padding=(0, 1, 0, gap - 2))
    for row in cells:
        table.add_row(*row)
    console.print(table)


def show_cells(table: Sequence[Sequence[str | tuple[str, str]]]) -> None:
    """Prints a header and rows, with each interval below its mean."""
    header, *rows = ([one if isinstance(one, str) else "\n".join(one).strip() for one in row] for row in table)
    show_table(header, rows)


def _widths(rows: Sequence[Sequence[str]], room: int) -> Sequence[int | None]:
    """Narrows the widest column that can wrap between words until all fit. Rich would narrow it within a word."""
    from rich.cells import cell_len

    columns = ["\n".join(texts) for texts in zip_longest(*rows, fillvalue="")]
    widths = [min(max(map(cell_len, text.split("\n"))), room) for text in columns]
    words = [max(map(cell_len, text.split()), default=0) for text in columns]
    if sum(words) > room:
        return [None] * len(columns)
    while sum(widths) > room:
        widths[max((place for place, word in enumerate(words) if widths[place] > word), key=widths.__getitem__)] -= 1
    return widths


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
    """Spells out control characters, with which others' text could drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)
