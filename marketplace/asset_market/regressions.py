"""Two regressions on a forecaster's record: how good its forecasts were, and what rule they followed."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import fdtrc

from marketplace.asset_market.settings import AssetSettings
from marketplace.learning.beliefs import Array

WEIGHTS = ("fundamental_weight", "trend_weight", "own_weight")
_STILL = 1e-4  # of the level: a series that moves less is taken for constant
_MOST_INFLATION = 100  # of a weight's variance, by the other terms
_FEWEST_ROUNDS = 6


class Efficiency(NamedTuple):
    """`p` is of the F test that the intercept is 0 and the slope 1."""

    intercept: float
    slope: float
    r_squared: float
    p: float


def mincer_zarnowitz(forecasts: pl.DataFrame) -> Efficiency | None:
    """Regresses `outcome` on `forecast`. None if either is constant, or there are too few."""
    forecast, outcome = forecasts.select("forecast", "outcome").drop_nulls().to_numpy().T
    if len(forecast) < _FEWEST_ROUNDS or any(values.std() <= _STILL * values.mean() for values in (forecast, outcome)):
        return None
    slope, intercept = np.polyfit(forecast, outcome, 1)
    freedom, rounding = len(forecast) - 2, 1e-18 * outcome.var()
    free = max(np.mean((outcome - intercept - slope * forecast) ** 2), rounding)
    gain = max(np.mean((outcome - forecast) ** 2) - free, 0)
    p = fdtrc(2, freedom, gain / 2 / (free / freedom))
    return Efficiency(float(intercept), float(slope), float(1 - free / outcome.var()), float(p))


def fit_rules(prices: pl.DataFrame, forecasts: pl.DataFrame, settings: AssetSettings) -> pl.DataFrame:
    """Returns each seat's `WEIGHTS` in each round, by least squares over the `rule_window` rounds that end there:

        forecast = last + w1 (fundamental - last) + w2 (last - price before) + w3 (own previous forecast - last)

    A forecast at 0 or at `max_forecast` may not be what the rule said, and is left out.
    """
    forecast, last, fundamental = pl.col("forecast"), pl.col("last"), settings.fundamental
    known = prices.select("round", last=pl.col("price").shift(1), before=pl.col("price").shift(2))
    terms = (
        (fundamental - last).alias("gap"),
        (last - pl.col("before")).alias("change"),
        (forecast.shift(1) - last).alias("own"),
        pl.when(forecast.is_between(0, settings.max_forecast, closed="none")).then(forecast - last).alias("move"),
    )
    fits = []
    for own in forecasts.join(known, on="round", maintain_order="left").partition_by("seat"):
        weights = _rolling_fit(own.select(term / fundamental for term in terms).to_numpy(), settings.rule_window)
        fits.append(own.select("round", "seat", "group").hstack(pl.DataFrame(weights, WEIGHTS, orient="row")))
    return pl.concat(fits).fill_nan(None)


def _rolling_fit(rows: Array, window: int) -> Array:
    """Fits least squares over each window.

    `rows` holds three terms and then what they explain. A weight that a window cannot tell is NaN.

    The third term repeats the first for a fundamentalist, and for anyone among its like. Then two are fitted.
    """
    usable = np.isfinite(rows.sum(axis=1))
    padded = np.pad(np.where(usable[:, None], rows, 0), ((window - 1, 0), (0, 0)))
    windows = sliding_window_view(padded, window, axis=0)
    moments = windows @ windows.transpose(0, 2, 1) / window
    is_full = np.convolve(usable, np.ones(window))[: len(rows)] >= _FEWEST_ROUNDS

    weights = np.full((len(rows), 3), np.nan)
    for terms in (2, 3):
        told = is_full & _are_distinct(moments[:, :terms, :terms])
        weights[told, :terms] = np.linalg.solve(moments[told, :terms, :terms], moments[told, :terms, 3:])[..., 0]
    return weights


def _are_distinct(moments: Array) -> NDArray[np.bool_]:
    """Returns whether, in each window, every term moves and none is nearly a blend of the others."""
    sizes = np.sqrt(np.diagonal(moments, axis1=1, axis2=2)).clip(min=_STILL)
    cosines = moments / (sizes[:, :, None] * sizes[:, None, :])
    inflation = np.diagonal(np.linalg.inv(cosines + 1e-9 * np.eye(sizes.shape[1])), axis1=1, axis2=2)
    return np.asarray(((sizes > _STILL) & (inflation <= _MOST_INFLATION)).all(axis=1))
