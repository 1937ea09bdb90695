"""A speed-up, and no more: Polars reads the bulk of a file that holds nothing but whole rows."""

import re
from collections.abc import Mapping
from itertools import islice

import polars as pl

from trustlayer.files import blocks, lines

_ODD_START = re.compile(r"\n[\s#%/`(:=+,;|-]")


def read_plain(
    text: str, line: int, separator: str, width: int, places: Mapping[str, int], header: list[str] | None
) -> pl.DataFrame | None:
    """The rows from `line` on. None if any has quotes or another width, or may be blank, a comment or a header."""
    start = sum(map(len, islice(lines(text), line - 1)))
    rest = text[start - 1 :].rstrip("\n")
    if separator not in "\t;|," or '"' in rest or _ODD_START.search(rest):
        return None
    if header and f"\n{header[0]}{separator}" in rest:
        return None
    if rest.count(separator) != (width - 1) * rest.count("\n"):  # short rows under a wide header would fill memory
        return None
    content = b"".join(block.encode() for block in blocks(text, start)).rstrip(b"\n")
    schema = {str(place): pl.String for place in range(width)}
    try:
        table = pl.read_csv(content, has_header=False, separator=separator, quote_char=None, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    if len(table) != rest.count("\n"):
        return None
    cells = {role: pl.col(str(place)).fill_null("") for role, place in places.items()}
    return table.select(**cells, line=pl.int_range(line, line + len(table)))
