"""Risk against the number of investors, and the price's gap over time."""

from math import inf, sqrt

import numpy as np
import polars as pl

from marketplace import Chart, Tables
from marketplace.herding.metrics import benchmarks, gaps, measured_orders, split_orders
from marketplace.herding.theory import Orders
from marketplace.reporting.charts import levels

_SIZES = 8
_POINTS = {"x": pl.Int64, "y": pl.Float64}


def _sizes(investors: int, count: int) -> list[int]:
    return sorted({round(size) for size in np.geomspace(1, investors, count)})


def _orders(tables: Tables) -> Orders | None:
    """Returns the statistics of the orders, or None if there are several groups, as one is no sample of the rest."""
    if tables["estimates"]["group"].n_unique() > 1:
        return None
    return benchmarks(tables).orders or measured_orders(tables, split_orders(tables))


def _by_size(tables: Tables) -> pl.DataFrame:
    """Plays the price again with the first few investors alone, whose orders follow it by their `correction`."""
    marks, points = benchmarks(tables), []
    estimates = tables["estimates"]["estimate"].to_numpy().reshape(-1, marks.investors)
    rounds = tables["prices"].select("opening", "fundamental").rows()
    if (orders := _orders(tables)) and marks.risk(orders, inf) is not None:
        for size in _sizes(marks.investors, _SIZES):
            price, squares = marks.value, []
            means = np.ma.masked_invalid(estimates[:, :size]).mean(axis=1).tolist()
            for estimate, (opening, fundamental) in zip(means, rounds, strict=True):
                if estimate is not None:
                    price += marks.impact * (estimate - opening + orders.correction * (opening - price))
                    squares.append((price - fundamental) ** 2)
            if squares:
                points.append((size, sqrt(np.mean(squares)) * 100 / marks.value))
    return pl.DataFrame(points, _POINTS, orient="row").with_columns(series=pl.lit("measured"))


def _closed_form(tables: Tables) -> pl.DataFrame:
    marks, orders = benchmarks(tables), _orders(tables)
    risks = [(size, marks.risk(orders, size), "closed form") for size in _sizes(marks.investors, 4 * _SIZES)]
    risks += [(size, marks.risk(orders, inf), "floor") for size in (1, marks.investors)]
    rows = [(size, sqrt(risk), label) for size, risk, label in risks if risk is not None]
    return pl.DataFrame(rows, _POINTS | {"label": pl.String}, orient="row")


CHARTS = (
    Chart(
        "panels",
        "More investors remove only the errors that they do not share",
        "The root of risk, had only so many of the investors set the price, leaning on it as much as they did. The "
        "closed form is from the settings for scripted investors, and from measured orders for any others.",
        "investors",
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
        marks=lambda tables: levels({"fundamental": 0}),
    ),
)
