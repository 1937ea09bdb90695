"""Rows to tables."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, get_args, get_type_hints

import polars as pl

_COLUMN_TYPES = {bool: pl.Boolean, int: pl.Int64, float: pl.Float64, str: pl.String, bytes: pl.Binary}


def table(row_type: type, rows: Sequence[Any]) -> pl.DataFrame:
    """A column for each annotated field of `row_type`, so that a table has the same types when it is empty."""
    hints = get_type_hints(row_type).items()
    return pl.DataFrame([pl.Series(name, list(map(attrgetter(name), rows)), _column(hint)) for name, hint in hints])


def _column(hint: Any) -> type[pl.DataType]:
    """`X | None` is stored as X, and a `Literal` as the type of its values."""
    if parts := get_args(hint):
        return _column(parts[0])
    return _COLUMN_TYPES[hint if isinstance(hint, type) else type(hint)]
