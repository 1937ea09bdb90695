"""Rows to tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from types import NoneType, UnionType
from typing import Any, Generic, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import polars as pl

from marketplace.core.sharing import Shared
from trustlayer import TrustLayerError

_COLUMN_TYPES = {bool: pl.Boolean, int: pl.Int64, float: pl.Float64, str: pl.String, bytes: pl.Binary}
_PACKED_AT = 2_000  # rows
_FRAMES_COMPRESSED = 8  # together, so that an ordinary episode never pays for it

Row = TypeVar("Row")


@dataclass(frozen=True)
class _Finished(Shared):
    """Rows from the oldest to the newest: compressed, then in columns, and then as they came."""

    compressed: tuple[bytes, ...] = ()
    frames: tuple[pl.DataFrame, ...] = ()
    batches: tuple[list[Any], ...] = ()
    loose: int = 0


class Rows(Generic[Row]):
    """A table that grows by finished rows. They are compressed as they gather, and copies share them."""

    def __init__(self, row_type: type[Row]) -> None:
        self._row_type = row_type
        self._finished = _Finished()

    def extend(self, rows: Iterable[Row]) -> None:
        """Adds rows, which must not change from now on."""
        if not (batch := list(rows)):
            return
        compressed, frames = self._finished.compressed, self._finished.frames
        batches, loose = (*self._finished.batches, batch), self._finished.loose + len(batch)
        if loose >= _PACKED_AT:
            frames, batches, loose = (*frames, table(self._row_type, list(chain(*batches)))), (), 0
        if len(frames) >= _FRAMES_COMPRESSED:
            # A scan unpacks many batches at once, so small ones keep its peak of memory down.
            file = pl.concat(frames).write_ipc(None, compression="zstd", record_batch_size=_PACKED_AT)
            compressed, frames = (*compressed, file.getvalue()), ()
        self._finished = _Finished(compressed, frames, batches, loose)

    def table(self, unfinished: Iterable[Row] = ()) -> pl.DataFrame:
        """Returns the finished rows, and then these."""
        return self.scan(unfinished).collect().rechunk()  # a sum's last digits depend on the chunks

    def scan(self, unfinished: Iterable[Row] = ()) -> pl.LazyFrame:
        """Returns the same, to be written out without ever being whole in memory."""
        finished = self._finished
        oldest = [pl.scan_ipc(list(finished.compressed))] if finished.compressed else []
        newest = table(self._row_type, list(chain(*finished.batches, unfinished)))
        return pl.concat([*oldest, pl.concat([*finished.frames, newest]).lazy()])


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
