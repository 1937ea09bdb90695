"""Rows to tables."""

from collections.abc import Sequence
from operator import attrgetter
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import polars as pl

from trustlayer import TrustLayerError

_COLUMN_TYPES = {bool: pl.Boolean, int: pl.Int64, float: pl.Float64, str: pl.String, bytes: pl.Binary}


def table(row_type: type, rows: Sequence[Any]) -> pl.DataFrame:
    """Returns the rows as a table, with a column for each annotated field of `row_type`, even when it is empty."""
    columns = []
    for name, hint in get_type_hints(row_type).items():
        try:
            columns.append(pl.Series(name, list(map(attrgetter(name), rows)), _column(hint)))
        except TypeError as error:
            found = str(error).partition("\n")[0]
            raise TrustLayerError(f"{row_type.__name__}.{name} holds what its annotation rules out: {found}") from error
    return pl.DataFrame(columns)


def _column(hint: Any) -> type[pl.DataType]:
    """Returns the column type for an annotation.

    `X | None` is stored as X, and a `Literal` as the type of its values.
    """
    if get_origin(hint) in (Union, UnionType, Literal):
        return _column(next(member for member in get_args(hint) if member not in (None, NoneType)))
    if (column := _COLUMN_TYPES.get(hint) or _COLUMN_TYPES.get(type(hint))) is None:
        raise TrustLayerError(f"a table's column cannot hold {hint}. Use bool, int, float, str or bytes.")
    return column
