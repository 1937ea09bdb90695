"""Risk against the number of traders, and the price's gap over time."""

from math import inf, sqrt

import numpy as np
import polars as pl

from marketplace.exhibits import Chart, Tables
from marketplace.herding.figures import gaps, has_noise_traders, measured_errors, split_orders, terms_of

_SIZES = 8
_POINTS = {"x": pl.Int64, "y": pl.Float64}


def _sizes(traders: int, count: int) -> list[int]:
    return sorted({round(size) for size in np.geomspace(1, traders, count)})


def _by_size(tables: Tables) -> pl.DataFrame:
    """Plays the price again on the estimates of the first few traders alone."""
    terms, points = terms_of(tables), []
    estimates = tables["estimates"]["estimate"].to_numpy().reshape(-1, terms.traders)
    for size in [] if has_noise_traders(tables) else _sizes(terms.traders, _SIZES):
        price, squares = terms.value, []
        means = np.ma.masked_invalid(estimates[:, :size]).mean(axis=1).tolist()
        for estimate, fundamental in zip(means, tables["prices"]["fundamental"], strict=True):
            if estimate is not None:
                price += terms.impact * (estimate - price)
                squares.append((price - fundamental) ** 2)
        if squares:
            points.append((size, sqrt(np.mean(squares)) * 100 / terms.value))
    return pl.DataFrame(points, _POINTS, orient="row").with_columns(series=pl.lit("measured"))


def _closed_form(tables: Tables) -> pl.DataFrame:
    terms, rows = terms_of(tables), []
    if errors := terms.errors or measured_errors(tables, split_orders(tables)):
        rows += [(size, sqrt(terms.risk(errors, size)), "closed form") for size in _sizes(terms.traders, 4 * _SIZES)]
        rows += [(size, sqrt(terms.risk(errors, inf)), "floor") for size in (1, terms.traders)]
    return pl.DataFrame(rows, _POINTS | {"label": pl.String}, orient="row")


CHARTS = (
    Chart(
        "panels",
        "More traders remove only the errors that they do not share",
        "The root of risk, had only so many of the traders set the price with the same estimates. The closed form is "
        "from the settings for scripted traders, and from measured errors for any others.",
        "traders",
        "tracking error, % of value",
        _by_size,
        marks=_closed_form,
    ),
    Chart(
        "paths",
        "The price against the fundamental",
        "A line for each seed.",
        "round",
        "gap, % of value",
        lambda tables: gaps(tables).select(x="round", y="gap"),
        marks=lambda tables: pl.DataFrame({"label": "fundamental", "y": 0.0}),
    ),
)
