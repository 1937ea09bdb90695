"""The arithmetic that markets' metrics share. A metric with nothing behind it is None, never zero."""

from collections.abc import Iterable
from math import ceil, sqrt
from typing import Any

import polars as pl

_POINTS = 25  # on a curve; single rounds have too few events to give a rate


def total(column: pl.Series) -> float:
    summed: Any = column.sum()
    return float(summed)


def mean(column: pl.Series) -> float | None:
    """Returns the mean of the values that are not null."""
    return ratio(total(column), column.count()) if column.count() else None


def mean_over(rows: pl.DataFrame, value: pl.Expr) -> float | None:
    return mean(rows.select(value).to_series())


def root(square: float | None) -> float | None:
    return None if square is None else sqrt(square)


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def gini(values: Iterable[float]) -> float | None:
    """Returns the Gini coefficient, or None unless the sum is positive. It can pass 1 if some values are negative."""
    ranked = sorted(values)
    spread = sum((2 * place - len(ranked) + 1) * value for place, value in enumerate(ranked))
    return spread / (len(ranked) * sum(ranked)) if sum(ranked) > 0 else None


def by_span(rows: pl.DataFrame, y: pl.Expr, last_round: int, *by: str) -> pl.DataFrame:
    """Returns a curve's points: `y` over the rows of each span of rounds, and of each value of the columns `by`."""
    span = ceil(last_round / _POINTS)
    first = (pl.col("round") - 1) // span * span + 1
    middle = (first + (first + span - 1).clip(upper_bound=last_round)) / 2  # the same in every seed
    return rows.filter(pl.col("round") > 0).group_by(*by, x=middle).agg(y=y.fill_nan(None)).sort(*by, "x")
