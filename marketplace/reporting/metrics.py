"""The arithmetic that markets' metrics share. A metric with nothing behind it is None, never zero."""

from collections.abc import Iterable, Sequence
from math import ceil, inf, sqrt
from statistics import fmean, stdev
from typing import Any, NamedTuple

import polars as pl
from scipy.special import betaincinv, stdtrit

_POINTS = 25  # on a curve; single rounds have too few events to give a rate


class Interval(NamedTuple):
    """A mean with its 95% Student-t interval, which takes two seeds or more."""

    mean: float | None
    low: float | None
    high: float | None
    n: int


def total(column: pl.Series) -> float:
    summed: Any = column.sum()
    return float(summed)


def mean(column: pl.Series) -> float | None:
    """Of the values that are not null."""
    return ratio(total(column), column.count()) if column.count() else None


def mean_over(rows: pl.DataFrame, value: pl.Expr) -> float | None:
    return mean(rows.select(value).to_series())


def root(square: float | None) -> float | None:
    return None if square is None else sqrt(square)


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def gini(values: Iterable[float]) -> float | None:
    """Undefined unless the sum is positive. It can pass 1 if some values are negative."""
    ranked = sorted(values)
    spread = sum((2 * place - len(ranked) + 1) * value for place, value in enumerate(ranked))
    return spread / (len(ranked) * sum(ranked)) if sum(ranked) > 0 else None


def interval(values: Iterable[float | None], *, share: bool = False) -> Interval:
    """A share's interval is cut to 0 to 1, unless a value itself lies outside, as a share of a benchmark may."""
    known = [value for value in values if value is not None]
    if len(known) < 2:
        return Interval(fmean(known) if known else None, None, None, len(known))
    centre, reach = fmean(known), float(stdtrit(len(known) - 1, 0.975)) * standard_error(known)
    floor, ceiling = (0.0, 1.0) if share and 0 <= min(known) <= max(known) <= 1 else (-inf, inf)
    return Interval(centre, max(centre - reach, floor), min(centre + reach, ceiling), len(known))


def binomial(hits: float, cases: int) -> Interval:
    """Clopper and Pearson's 95% interval, which has a width even where all cases agree."""
    low = float(betaincinv(hits, cases - hits + 1, 0.025)) if hits else 0.0
    high = float(betaincinv(hits + 1, cases - hits, 0.975)) if hits < cases else 1.0
    return Interval(hits / cases, low, high, cases)


def standard_error(values: Sequence[float]) -> float:
    return stdev(values) / sqrt(len(values))


def by_span(rows: pl.DataFrame, y: pl.Expr, last_round: int, *by: str) -> pl.DataFrame:
    """A curve's points: `y` over the rows of each span of rounds, and of each value of the columns `by`."""
    span = ceil(last_round / _POINTS)
    first = (pl.col("round") - 1) // span * span + 1
    middle = (first + (first + span - 1).clip(upper_bound=last_round)) / 2  # the same in every seed
    return rows.filter(pl.col("round") > 0).group_by(*by, x=middle).agg(y=y.fill_nan(None)).sort(*by, "x")
