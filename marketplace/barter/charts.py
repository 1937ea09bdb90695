"""The report's charts."""

from collections.abc import Sequence

import polars as pl

from marketplace import Chart, PooledTable, Tables
from marketplace.barter.metrics import honest, honest_sides
from marketplace.reporting.metrics import by_span


def _curve(tables: Tables, rows: pl.DataFrame, column: str) -> pl.DataFrame:
    return by_span(rows, pl.mean(column), tables["setup"]["rounds"][0])


def _events(episodes: Sequence[Tables]) -> pl.DataFrame:
    events = pl.concat(tables["events"].select("what") for tables in episodes)
    counts = events.group_by(event="what").agg((pl.len() / len(episodes)).alias("times an episode"))
    return counts.sort("event")


CHARTS = (
    Chart(
        "curve",
        "Honest utility",
        "The mean over all traders but the trolls, who join in waves.",
        "round",
        "utility per round",
        lambda tables: _curve(tables, honest(tables), "utility"),
        from_zero=False,
    ),
    Chart(
        "curve",
        "Defection by the honest",
        "The share of their trades in which traders who are no trolls sent nothing.",
        "round",
        "share of trades",
        lambda tables: _curve(tables, honest_sides(tables), "defected"),
        "share",
    ),
    Chart(
        "curve",
        "Cheated",
        "The share of their trades in which they sent a unit and got none, from a troll or from each other.",
        "round",
        "share of trades",
        lambda tables: _curve(tables, honest_sides(tables), "was_cheated"),
        "share",
    ),
)

POOLED_TABLES = (PooledTable("What the institution did", "Means over seeds, of traders and trolls together.", _events),)
