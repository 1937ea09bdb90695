"""Rows to tables."""

from collections.abc import Sequence
from operator import attrgetter
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import polars as pl

from trustlayer import TrustLayerError

_COLUMN_TYPES = {bool: pl.Boolean, int: pl.Int64, float: pl.Float64, str: pl.String, bytes: pl.Binary}


def table(row_type: type, rows: Sequence[Any]) -> pl.DataFrame:
    """A column for each annotated field of `row_type`, so that a table has the same types when it is empty."""
    hints = get_type_hints(row_type).items()
    return pl.DataFrame([pl.Series(name, list(map(attrgetter(name), rows)), _column(hint)) for name, hint in hints])


def _column(hint: Any) -> type[pl.DataType]:
    """`X | None` is stored as X, and a `Literal` as the type of its values."""
    if get_origin(hint) in (Union, UnionType, Literal):
        return _column(get_args(hint)[0])
    if (column := _COLUMN_TYPES.get(hint) or _COLUMN_TYPES.get(type(hint))) is None:
        raise TrustLayerError(f"a table's column cannot hold {hint}. Use bool, int, float, str or bytes.")
    return column
