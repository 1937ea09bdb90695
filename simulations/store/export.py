"""A folder's `results/`: charts as SVG and tables as CSV, for a paper, a spreadsheet or another language."""

import json
import re
from collections.abc import Container, Mapping
from itertools import chain
from pathlib import Path

import polars as pl
import polars.selectors as cs

from trustlayer import TrustLayerError

RESULTS = "results"

# Where a spreadsheet would begin a formula: at a cell's start, or at what some locales take for one.
_FORMULA = r'(^|[;\t\r\n])([ "]*[=+\-@\uff1d\uff0b\uff0d\uff20])'  # the last four are the full-width forms
_AS_TEXT = "${1}'${2}"
_HEX = ("0x" + cs.binary().bin.encode("hex")).name.keep()
_LONGEST_NAME = 80

# What drives a terminal, is illegal in SVG, or turns the text after it around. Tabs and line ends stay.
_CONTROLS = "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff"


def spelt_out(text: str) -> str:
    return re.sub(f"[{_CONTROLS}]", lambda found: found[0].encode("unicode_escape").decode(), text)


def as_csv(frame: pl.DataFrame) -> str:
    """Returns a frame as CSV.

    Text that a spreadsheet would run gets an apostrophe before it, bytes are in hex, and lists in JSON.

    Only a file that is not all ASCII gets a byte order mark: Excel needs it there, and LaTeX trips over it.
    """
    nested = [pl.Series(one.name, map(_as_json, one.to_list()), pl.String) for one in frame if one.dtype.is_nested()]
    frame = frame.with_columns((cs.categorical() | cs.enum()).cast(pl.String), *nested)
    safe = frame.with_columns(cs.string().str.replace_all(_FORMULA, _AS_TEXT), _HEX)
    safe.columns = pl.Series(frame.columns, dtype=pl.String).str.replace_all(_FORMULA, _AS_TEXT).to_list()
    text = spelt_out(safe.write_csv())
    return text if text.isascii() else f"\ufeff{text}"


def _as_json(value: object) -> str | None:
    return None if value is None else json.dumps(value, ensure_ascii=False, default=str)


def file_stem(title: str, taken: Container[str] = ()) -> str:
    """Returns a title as lower-case ASCII words and dashes, so that it can neither leave the folder nor upset LaTeX."""
    stem = "-".join(re.findall(r"[a-z0-9]+", title.lower().replace("'", "")))[:_LONGEST_NAME] or "untitled"
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    return name


def refuse_links(folder: Path, *names: str) -> None:
    """Raises if one of these entries is or holds a link, through which a write would land outside the folder."""
    for entry in (folder / name for name in names):
        if link := next((path for path in chain([entry], entry.rglob("*")) if path.is_symlink()), None):
            raise TrustLayerError(f"{link} is a symbolic link, and nothing is written through one. Remove it.")


def write_results(folder: Path, files: Mapping[str, str]) -> None:
    """Writes each file of `results/`, given its name and text."""
    refuse_links(folder, RESULTS)
    (folder / RESULTS).mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / RESULTS / name).write_bytes(text.encode())
