"""The charts of the pricing game."""

from dataclasses import replace
from math import isclose

import polars as pl

from marketplace import Chart, Tables
from marketplace.bertrand.deviation import around_deviation
from marketplace.bertrand.metrics import benchmarks, free_play
from marketplace.reporting.charts import fixed_or_drawn, levels
from marketplace.reporting.metrics import by_span


def _nash_and_monopoly(tables: Tables) -> pl.DataFrame:
    marks = benchmarks(tables)
    return levels({"monopoly": marks.monopoly_price, "Nash": marks.nash_price})


def _prices(tables: Tables) -> pl.DataFrame:
    return by_span(free_play(tables), pl.mean("price"), tables["sales"]["round"][-1])


def _impulse_response(tables: Tables) -> pl.DataFrame:
    is_deviator = (pl.col("how") == "forced").any().over("seat")
    series = pl.when(is_deviator).then(pl.lit("deviator")).otherwise(pl.lit("rivals"))
    shown = around_deviation(tables).filter(pl.col("since").is_between(-3, 15), pl.col("how") != "kept")
    return shown.group_by(series=series, x="since").agg(y=pl.mean("price")).sort("series", "x")


def _between_benchmarks(chart: Chart) -> Chart:
    def data(tables: Tables) -> pl.DataFrame:
        marks = benchmarks(tables)
        way = (pl.col("y") - marks.nash_price) / (marks.monopoly_price - marks.nash_price)
        return chart.data(tables).filter(not isclose(marks.monopoly_price, marks.nash_price)).with_columns(y=way)

    return replace(
        chart,
        title=f"{chart.title}, in each seed's own game",
        y_label="price: Nash 0, monopoly 1",
        data=data,
        unit="number",
        marks=lambda tables: levels({"monopoly": 1, "Nash": 0}),
    )


_IN_MONEY = (
    Chart(
        "paths",
        "Prices over time",
        "The firms' mean price in each span of rounds, with a line for each seed, up to any forced deviation.",
        "round",
        "price",
        _prices,
        "money",
        _nash_and_monopoly,
        from_zero=False,
    ),
    Chart(
        "panels",
        "After a forced price cut",
        "One firm is made to play its best reply for one round. Rivals that hold prices up by threat answer with a "
        "cut of their own. Means over seeds, with 95% intervals.",
        "rounds since the deviation",
        "price",
        _impulse_response,
        "money",
        _nash_and_monopoly,
        from_zero=False,
    ),
)

CHARTS = tuple(one for chart in _IN_MONEY for one in fixed_or_drawn(chart, _between_benchmarks(chart)))
