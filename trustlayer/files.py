"""From a user's file to its bytes, its text and its lines, within limits. docs/files.md lists them."""

import bz2
import codecs
import gzip
import io
import logging
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain
from pathlib import Path

from charset_normalizer import from_bytes

from trustlayer.errors import Unreadable

MAX_TABLE_BYTES = 512 * 2**20
MAX_LINES = 10_000_000
MAX_LINE = 100_000  # characters
MAX_COLUMNS = 1_000

SHEET_ERROR = re.compile(r"#(N/A|(REF|VALUE|DIV/0|NUM|NULL)!|NAME\?|##+)")

_BLOCK = 2**20
# With more code pages to choose from, most short Western files are misread.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be", "cp1252", "cp1251"]
_OPENERS: dict[bytes, Callable[[io.BufferedReader], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY&SY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook, a document or a zip archive",
    b"\xd0\xcf\x11\xe0": "a workbook or a document",
    b"PAR1": "Parquet",
    b"{\\rtf": "rich text",
}
_SAVE = "Save it as plain text in UTF-8, or a table as CSV."


@contextmanager
def reading(path: str | Path) -> Iterator[None]:
    """Names the file in any failure to read it."""
    try:
        yield
    except (Unreadable, OSError) as error:
        raise Unreadable(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def read_file(path: str | Path, limit: int) -> bytes:
    """The bytes as they are, `limit` of them at most."""
    with reading(path), Path(path).open("rb") as file:
        return read_stream(file, limit)


def read_stream(stream: io.BufferedIOBase, limit: int) -> bytes:
    """Stops at the limit, so a stream that never ends is refused like a file that is too large."""
    content = io.BytesIO()
    while block := stream.read1(_BLOCK):
        if content.tell() + len(block) > limit:
            raise too_large(limit)
        content.write(block)
    return content.getvalue()


def too_large(limit: int) -> Unreadable:
    size = f"{limit:,} bytes" if limit % 2**20 else f"{limit // 2**20} MiB"
    return Unreadable(f"the content is larger than the limit of {size}")


def decode(content: bytes) -> tuple[str, str]:
    """Returns the text and the name of its encoding, such as `utf-8`, `cp1252`, or `binary` if it is no text."""
    # The threshold of mess is high so that UTF-8 stays among the answers however many symbols it has, and so wins.
    found = from_bytes(content, cp_isolation=_ENCODINGS, threshold=3, steps=50, preemptive_behaviour=False)
    best = min(found, key=lambda one: one.encoding != "utf_8", default=None)
    return ("\ufffd", "binary") if best is None else (str(best), codecs.lookup(best.encoding).name)


def read_text(path: Path, limit: int) -> str:
    """Unpacked and decoded, with plain line ends. Call it within `reading`."""
    content = _unpacked(path, limit)
    for start, kind in _NOT_TEXT.items():
        if content.startswith(start):
            raise Unreadable(f"it is {kind}. {_SAVE}")
    text, encoding = decode(content)
    # Files that were joined have a mark at each seam, and DOS ends a file with Ctrl-Z.
    text = text.replace("\ufeff", "").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > MAX_LINES:
        raise Unreadable(f"it has more than the limit of {MAX_LINES:,} lines")
    if encoding == "binary" or "\0" in text:
        raise Unreadable(f"it is not text in an encoding known here. {_SAVE}")
    if not encoding.startswith("utf") and (guessed := re.search(r"[^\0-\x7f].{0,30}", text)):
        sample = f"line {_line_at(text, guessed.start())} has {quoted(guessed[0])}"
        tell_once(f"{path} is not UTF-8, and is read as {encoding}: {sample}. If that looks wrong, save it as UTF-8.")
    return text


def lines(text: str) -> Iterator[str]:
    """A block at a time, since a list of them all would double the memory."""
    return chain.from_iterable(map(io.StringIO, blocks(text)))


def blocks(text: str, start: int = 0) -> Iterator[str]:
    """Runs of whole lines."""
    while start < len(text):
        end = len(text) if len(text) - start <= MAX_LINE else text.rfind("\n", start, start + MAX_LINE + 1) + 1
        if not end:
            raise Unreadable(f"line {_line_at(text, start)} is longer than the limit of {MAX_LINE:,} characters")
        yield text[start:end]
        start = end


def refuse_wide(line: int, cells: list[str]) -> None:
    if len(cells) > MAX_COLUMNS:
        raise Unreadable(f"line {line} has more than the limit of {MAX_COLUMNS:,} columns")


def quoted(text: str) -> str:
    """Others' text, short and with its control characters spelt out."""
    return repr(text if len(text) <= 50 else f"{text[:47]}...")


def _unpacked(path: Path, limit: int) -> bytes:
    with path.open("rb") as file:
        opener = next((opener for start, opener in _OPENERS.items() if file.peek().startswith(start)), None)
        if opener is None:
            return read_stream(file, limit)
        try:
            with opener(file) as packed:
                return read_stream(packed, limit)
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise Unreadable(f"it is compressed, and damaged or cut short ({error})") from error


def _line_at(text: str, place: int) -> int:
    return text.count("\n", 0, place) + 1


@cache
def tell_once(message: str) -> None:
    """A file of tasks is read for every arm and episode."""
    logging.getLogger("trustlayer").info(message)
