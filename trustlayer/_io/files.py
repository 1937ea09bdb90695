"""From a user's file to its bytes and its text, within limits. docs/files.md lists them."""

import bz2
import codecs
import gzip
import io
import logging
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from charset_normalizer import from_bytes

from trustlayer.errors import Unreadable

_BLOCK = 2**20
# With more code pages to choose from, most short Western files are misread.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be", "cp1252", "cp1251"]
_OPENERS: dict[bytes, Callable[[io.BufferedReader], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY&SY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


@contextmanager
def reading(path: str | Path) -> Iterator[None]:
    """Names the file in any failure to read it."""
    try:
        yield
    except (Unreadable, OSError) as error:
        raise Unreadable(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def read_file(path: str | Path, limit: int) -> bytes:
    """Returns the bytes as they are, `limit` of them at most."""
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


def read_unpacked(path: Path, limit: int) -> bytes:
    """Returns the file's bytes, out of gzip, bzip2 or xz if it is packed. Call it within `reading`."""
    with path.open("rb") as file:
        opener = next((opener for start, opener in _OPENERS.items() if file.peek().startswith(start)), None)
        if opener is None:
            return read_stream(file, limit)
        try:
            with opener(file) as packed:
                return read_stream(packed, limit)
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise Unreadable(f"it is compressed, and damaged or cut short ({error})") from error


def as_text(content: bytes, path: Path) -> str:
    """Decodes the content of a file, with plain line ends. Shows how a code page came out, as that is a guess."""
    text, encoding = decode(content)
    if encoding == "binary" or "\0" in text or text.startswith("{\\rtf"):
        cause = "it has a NUL, so it is not text" if "\0" in text else "it is not text in an encoding known here"
        raise Unreadable(f"{cause}. Save it as plain UTF-8, or a table as CSV or xlsx.")
    # Files that were joined have a mark at each seam, and DOS ends a file with Ctrl-Z.
    text = text.replace("\ufeff", "").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    if not encoding.startswith("utf") and (guessed := re.search(r"[^\0-\x7f].{0,30}", text)):
        line = text.count("\n", 0, guessed.start()) + 1
        tell_once(f"{path} is read as {encoding}: line {line} has {quoted(guessed[0])}. If wrong, save it as UTF-8.")
    return text


def read_text(path: Path, limit: int) -> str:
    return as_text(read_unpacked(path, limit), path)


def quoted(text: str) -> str:
    """Returns others' text, short and with its control characters spelt out."""
    return repr(text if len(text) <= 50 else f"{text[:47]}...")


@cache
def tell_once(message: str) -> None:
    """Logs a message once, since a file of tasks is read for every arm and episode."""
    logging.getLogger("trustlayer").info(message)


def user_cache() -> Path:
    """Returns the folder for what is safe to delete, since a node can give it again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "trustlayer")


def user_state() -> Path:
    """Returns the folder for what must outlast a program, and that no node can give again."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "trustlayer")
