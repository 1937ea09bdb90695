"""The service market's charts."""

import polars as pl

from marketplace import Chart, Tables
from marketplace.reporting.metrics import by_span
from marketplace.services.metrics import honesty_by_seller, last_round, profit_by_policy


def over_time(tables: Tables, y: pl.Expr, rows: pl.DataFrame | None = None) -> pl.DataFrame:
    """Returns a chart's points over the rounds, by default from the table `rounds`."""
    return by_span(tables["rounds"] if rows is None else rows, y, last_round(tables))


CHARTS = (
    Chart(
        "curve",
        "Fraud over time",
        "The share of units sold below their claim.",
        "round",
        "fraud rate",
        lambda tables: over_time(tables, pl.col("counterfeits").sum() / pl.col("trades").sum()),
        "share",
    ),
    Chart(
        "curve",
        "Welfare over time",
        "Buyers' value less production cost, gas and identity fees. Read it beside fraud: a dead market has no fraud.",
        "round",
        "welfare per round",
        lambda tables: over_time(tables, pl.col("welfare").mean()),
        "money",
    ),
    Chart(
        "bars",
        "Profit by policy",
        "What one seller of each policy earns, after production cost, forfeits, fees and gas.",
        "policy",
        "profit per round",
        lambda tables: profit_by_policy(tables).select(x="policy", y="profit"),
        "money",
    ),
    Chart(
        "scatter",
        "Score against true honesty",
        "One point for each seller and seed. Far above the diagonal, a seller looked better than it was.",
        "share of sales that met their claim",
        "mean score at sale",
        lambda tables: honesty_by_seller(tables).select(x="honesty", y="score", series="policy", seat="seller"),
        "share",
        marks=lambda tables: pl.DataFrame({"label": "", "x": [0, 1], "y": [0, 1]}),
    ),
)
