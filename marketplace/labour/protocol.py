"""What AI-Work takes from one market: points for its pooled fits, and Gini coefficients of pay."""

import polars as pl

from marketplace import Metric, Tables
from marketplace.reporting.metrics import gini, mean

_BLOCK = (pl.col("round") - 1) // 5
_FOLD = (pl.col("round") - 1) % 10  # rounds t, t + 10 and so on make one point


def beveridge_points(rounds: pl.DataFrame) -> pl.DataFrame:
    """Returns jobless bidders `x` and unfilled jobs `y`, both over bidders, as means of five rounds of `by_round`."""
    rows = rounds.drop_nulls("unemployment").with_columns(unfilled=pl.col("jobs") - pl.col("filled").fill_null(0))
    blocks = rows.group_by(block=_BLOCK).agg(
        x=pl.mean("unemployment"), y=(pl.col("unfilled") / pl.col("bidders")).mean()
    )
    return blocks.sort("block").drop("block")


def okun_points(rounds: pl.DataFrame) -> pl.DataFrame:
    """Folds `by_round` into ten points, and returns unemployment's changes `x` in points and output's `y` in per cent.

    Output here is the sum of the jobs' grades.
    """
    folded = rounds.group_by(fold=_FOLD).agg(pl.mean("unemployment"), pl.col("grades").fill_null(0).mean()).sort("fold")
    changes = folded.select(x=100 * pl.col("unemployment").diff(), y=100 * pl.col("grades").pct_change())
    return changes.drop_nulls().filter(pl.col("y").is_finite())


def measure_ginis(tables: Tables) -> list[Metric]:
    """Returns how unevenly each worker's own pay comes over time, and how unequal workers' pay is."""
    turns = tables["turns"].sort("round", "seat")
    folded = turns.group_by("seat", _FOLD, maintain_order=True).agg(pl.mean("paid"))
    so_far = turns.with_columns(pl.col("paid").cum_sum().over("seat"))
    within, across = _ginis(folded, "seat"), _ginis(so_far, "round")
    return [
        Metric("gini_within", mean(within.fill_null(0)), "the Gini within a worker"),
        Metric("gini_within_paid", mean(within), "the Gini within a worker that was ever paid"),
        Metric("gini_across", mean(across), "the Gini across workers"),
    ]


def _ginis(rows: pl.DataFrame, by: str) -> pl.Series:
    """Returns the Gini coefficient of `paid` for each value of a column, or null where nothing was paid."""
    return pl.Series(
        [gini(paid) for paid in rows.group_by(by, maintain_order=True).agg("paid")["paid"]], dtype=pl.Float64
    )
