"""Price paths, fitted rules, pay, and the table of Mincer-Zarnowitz regressions."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from statistics import fmean, median

import polars as pl

from marketplace import Chart, PooledTable, Tables
from marketplace.asset_market.metrics import SIGNIFICANCE, benchmarks
from marketplace.asset_market.regressions import Efficiency, mincer_zarnowitz
from marketplace.reporting.charts import fixed_or_drawn, levels
from marketplace.reporting.metrics import by_span

_WEIGHTS_SHOWN = (-1, 2)


def _prices(tables: Tables) -> pl.DataFrame:
    return tables["prices"].select(x="round", y="price").drop_nulls()


def _relative_prices(tables: Tables) -> pl.DataFrame:
    return _prices(tables).with_columns(pl.col("y") / benchmarks(tables).fundamental)


def _fundamental(tables: Tables) -> pl.DataFrame:
    return levels({"fundamental": benchmarks(tables).fundamental})


def _weights(term: str, tables: Tables) -> pl.DataFrame:
    """Returns the fitted weights to draw.

    Where prices move no more than forecasts' noise, single fits are wild enough to set the axis for every arm.
    """
    fitted = tables["rules"].drop_nulls(term).rename({"group": "series"})
    return by_span(fitted, pl.median(term).clip(*_WEIGHTS_SHOWN), len(tables["prices"]), "series")


def _pay(tables: Tables) -> pl.DataFrame:
    return tables["forecasts"].group_by(x="group").agg(y=pl.mean("pay")).drop_nulls().sort("x")


def _regressions(episodes: Sequence[Tables]) -> pl.DataFrame:
    fits: defaultdict[str, list[Efficiency]] = defaultdict(list)
    for own in (own for tables in episodes for own in tables["forecasts"].partition_by("seat")):
        if fit := mincer_zarnowitz(own):
            fits[own["group"][0]].append(fit)
    return pl.DataFrame(
        {
            "group": group,
            "fits": len(own),
            "intercept": median(fit.intercept for fit in own),
            "slope": median(fit.slope for fit in own),
            "R²": median(fit.r_squared for fit in own),
            "rejected": f"{fmean(fit.p < SIGNIFICANCE for fit in own):.0%}",
        }
        for group, own in fits.items()
    )


CHARTS = (
    *fixed_or_drawn(
        Chart(
            "paths",
            "Prices",
            "A line for each seed. A bubble is a price above five times the fundamental.",
            "round",
            "price",
            _prices,
            marks=_fundamental,
        ),
        Chart(
            "paths",
            "Prices over the fundamental",
            "A line for each seed, which has an asset of its own.",
            "round",
            "price, in fundamentals",
            _relative_prices,
            marks=lambda tables: levels({"fundamental": 1}),
        ),
    ),
    Chart(
        "panels",
        "Who follows the trend",
        "The share of the last price change that a forecast carries forward, fitted to each seat over a rolling "
        "window. Each seed gives its group's median, held between -1 and 2. A window whose prices cannot tell one "
        "rule from another is left out.",
        "round",
        "weight on the trend",
        partial(_weights, "trend_weight"),
    ),
    Chart(
        "panels",
        "Who expects the fundamental",
        "From the same fit: the share of the way from the last price to the fundamental that a forecast goes.",
        "round",
        "weight on the fundamental",
        partial(_weights, "fundamental_weight"),
    ),
    Chart("bars", "Pay", "It falls with the squared error.", "group", "pay per forecast", _pay, "money"),
)

POOLED_TABLES = (
    PooledTable(
        "Mincer-Zarnowitz regressions",
        "Price on forecast, for each seat and seed: medians, and how often an intercept of 0 with a slope of 1 is "
        "rejected at 5%. A constant forecast has no fit.",
        _regressions,
    ),
)
