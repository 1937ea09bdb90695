"""The report's charts."""

from collections.abc import Callable
from functools import partial

import polars as pl

from marketplace import Chart, Tables
from marketplace.labour import metrics, paper
from marketplace.labour.reasons import CRITERIA
from marketplace.reporting.metrics import by_span

_MARKS = {"label": pl.String, "x": pl.Float64, "y": pl.Float64}

Rows = Callable[[Tables], pl.DataFrame]
Law = Callable[[pl.DataFrame], pl.DataFrame]


def _points(law: Law, tables: Tables) -> pl.DataFrame:
    rows = law(metrics.by_round(tables)).with_columns(series=pl.lit("a round"))
    return rows if metrics.terms(tables)["study"] == "economy" else rows.clear()


def _lines(law: Law, published_slope: float | None, tables: Tables) -> pl.DataFrame:
    rows, ends = law(metrics.by_round(tables)), []
    if line := metrics.fit(rows):
        span = sorted(rows["x"])[:: len(rows) - 1]
        ends = [("least squares", x, line.intercept + line.slope * x) for x in span]
        ends += [("the paper's slope", x, published_slope * x) for x in span] if published_slope else []
    return pl.DataFrame(ends, _MARKS, orient="row")


def _over_time(rows: Rows, y: pl.Expr, tables: Tables) -> pl.DataFrame:
    return by_span(rows(tables), y.mean(), metrics.terms(tables)["rounds"])


def _of_groups(column: str, tables: Tables) -> pl.DataFrame:
    return metrics.by_group(metrics.by_worker(tables)).select(x="group", y=column)


def _capabilities(tables: Tables) -> pl.DataFrame:
    labels = {criterion.name: label for label, criterion in CRITERIA.items()}
    series = pl.col("criterion").replace_strict(labels, return_dtype=pl.String)
    return metrics.capabilities(tables["judgements"], metrics.by_worker(tables)).select("x", "y", series=series)


def _curve(title: str, caption: str, y_label: str, rows: Rows, y: pl.Expr) -> Chart:
    return Chart("curve", title, caption, "round", y_label, partial(_over_time, rows, y), "share")


CHARTS = (
    Chart(
        "scatter",
        "The Beveridge curve",
        "Each round's workers who bid in vain, against jobs that nobody took. The line is the mean of the seeds' fits.",
        "vacancies, %",
        "unemployment, %",
        partial(_points, metrics.beveridge),
        marks=partial(_lines, metrics.beveridge, None),
    ),
    Chart(
        "scatter",
        "Okun's law",
        "Changes from one round to the next. Output is the budgets of the jobs that succeeded.",
        "change in unemployment, points",
        "change in output, log %",
        partial(_points, metrics.okun),
        marks=partial(_lines, metrics.okun, paper.OKUN_SLOPE),
    ),
    _curve("Prices", "Winning bids, as a share of the budget.", "price over budget", metrics.hires, metrics.PRICE),
    _curve("Training", "The share of turns spent training.", "training", metrics.answered, metrics.TRAINS),
    _curve("Success", "The share of jobs done that succeeded.", "success", metrics.hires, pl.col("succeeded")),
    _curve("Unemployment", "Workers who bid and got no job.", "unemployment", metrics.by_round, pl.col("unemployment")),
    Chart(
        "bars",
        "Market share by group",
        "One worker's share of the jobs done.",
        "group",
        "market share",
        partial(_of_groups, "share"),
        "share",
    ),
    Chart(
        "bars",
        "Profit by group",
        "One worker's pay less its costs.",
        "group",
        "profit per round",
        partial(_of_groups, "profit"),
        "money",
    ),
    Chart(
        "scatter",
        "Capabilities and profit",
        "A point for each worker and capability. Scores are a model's or a keyword search's, of anonymised reasons.",
        "mean score",
        "profit per round",
        _capabilities,
        "money",
    ),
)
