"""From a file's bytes to its lines: compression, encodings and the limits of size."""

import bz2
import codecs
import gzip
import io
import logging
import lzma
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from trustlayer.errors import Unreadable

MAX_BYTES = 512 * 2**20
MAX_LINES = 10_000_000
MAX_LINE = 100_000  # characters
MAX_COLUMNS = 1_000

_log = logging.getLogger("trustlayer")
_OPENERS: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY&SY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_NOT_TEXT = {b"PK\x03\x04": "a workbook or a zip archive", b"\xd0\xcf\x11\xe0": "a workbook", b"PAR1": "Parquet"}
_MARKS = {  # UTF-32 first, as its mark starts with that of UTF-16
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_text(path: Path) -> str:
    content = _unpacked(path)
    for start, kind in _NOT_TEXT.items():
        if content.startswith(start):
            raise Unreadable(f"it is {kind}, not text. Save the table as CSV.")
    # Files that were joined have a mark at each seam, and DOS ends a file with Ctrl-Z.
    text = _decoded(content).replace("\ufeff", "").removesuffix("\x1a")
    if "\0" in text:
        raise Unreadable("it is not text. Save the table as CSV.")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > MAX_LINES:
        raise Unreadable(f"it has more than the limit of {MAX_LINES:,} lines")
    return text


def lines(text: str) -> Iterator[str]:
    """A block at a time, since a list of them all would double the memory."""
    return chain.from_iterable(map(io.StringIO, blocks(text)))


def blocks(text: str, start: int = 0) -> Iterator[str]:
    """Runs of whole lines."""
    while start < len(text):
        end = len(text) if len(text) - start <= MAX_LINE else text.rfind("\n", start, start + MAX_LINE) + 1
        if not end:
            number = text.count("\n", 0, start) + 1
            raise Unreadable(f"line {number} is longer than the limit of {MAX_LINE:,} characters")
        yield text[start:end]
        start = end


def _unpacked(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Unreadable(error.strerror) from error
    opener = next((opener for start, opener in _OPENERS.items() if content.startswith(start)), None)
    if opener and len(content) <= MAX_BYTES:
        try:
            with opener(io.BytesIO(content)) as packed:
                content = packed.read(MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise Unreadable(f"it is compressed, and damaged or cut short ({error})") from error
    if len(content) > MAX_BYTES:
        raise Unreadable(f"it holds more than the limit of {MAX_BYTES // 2**20} MiB of text")
    return content


def _decoded(content: bytes) -> str:
    encoding = next((name for mark, name in _MARKS.items() if content.startswith(mark)), None)
    head = content[:400]
    if encoding is None and head.count(0) > len(head) / 4:  # unmarked UTF-16, where ASCII has a zero in every pair
        encoding = "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    for attempt in [encoding] if encoding else ["utf-8", "cp1252"]:
        try:
            text = content.decode(attempt)
        except UnicodeDecodeError:
            continue
        if attempt == "cp1252" and "\0" not in text:
            _log.info("The text is not UTF-8, and is read as Windows-1252. If names look wrong, save it as UTF-8.")
        return text
    raise Unreadable("it is not text in UTF-8, UTF-16 or Windows-1252. Save the table as CSV in UTF-8.")
