"""The report's charts and its table of words."""

from functools import partial

import polars as pl

from marketplace import Chart, PooledTable, Tables
from marketplace.double_auction import paper, word_study
from marketplace.double_auction.metrics import CENTS, benchmarks, beyond_equilibrium, by_policy, by_round
from marketplace.reporting.charts import fixed_or_drawn, levels

_MARKS = {"label": pl.String, "x": pl.Float64, "y": pl.Float64}
_ORDER = pl.int_range(pl.len()).over("round") + 0.5  # the middle of a trade's unit, within its round


def _series(name: str, tables: Tables) -> pl.DataFrame:
    return by_round(tables).select(x="round", y=name, series=pl.lit("this run"))


def _published(name: str, tables: Tables) -> pl.DataFrame:
    marks = benchmarks(tables)
    known = paper.BY_ROUND[name] if marks.is_smiths else {}
    rows = [(who, x, y) for who, series in known.items() for x, y in enumerate(series[: marks.rounds], 1)]
    return pl.DataFrame(rows, _MARKS, orient="row")


def _steps(label: str, heights: list[float], start: float = 0) -> pl.DataFrame:
    rows = [(label, start + place + edge, height) for place, height in enumerate(heights) for edge in (0, 1)]
    return pl.DataFrame(rows, _MARKS, orient="row")


def _cents_a_unit(tables: Tables) -> float:
    marks = benchmarks(tables)
    return marks.price if marks.is_drawn else CENTS


def _demand_and_supply(tables: Tables) -> pl.DataFrame:
    unit = _cents_a_unit(tables)
    values, costs = (tables["traders"].filter(side=side)["limit"] / unit for side in ("buyer", "seller"))
    return pl.concat([_steps("demand", sorted(values, reverse=True)), _steps("supply", sorted(costs))])


def _first_and_last_trades(tables: Tables) -> pl.DataFrame:
    names = {benchmarks(tables).rounds: "last round", 1: "first round"}
    trades = tables["trades"].filter(pl.col("round").is_in(list(names)))
    series = pl.col("round").replace_strict(names, return_dtype=pl.String)
    apart = pl.when(round=1).then(-0.15).otherwise(0.15)  # so that neither round hides the other
    return trades.select(x=_ORDER + apart, y=pl.col("price") / _cents_a_unit(tables), series=series)


def _prices(tables: Tables) -> pl.DataFrame:
    x = pl.col("round") - 0.5 + _ORDER / pl.len().over("round")
    y = beyond_equilibrium(tables) if benchmarks(tables).is_drawn else pl.col("price") / CENTS
    return tables["trades"].select(x=x, y=y)


def _equilibrium(tables: Tables) -> pl.DataFrame:
    marks = benchmarks(tables)
    ends = {"lowest equilibrium": marks.low, "highest equilibrium": marks.high}
    shown = ends if marks.low < marks.high else {"equilibrium": marks.low}
    return levels({label: cents / CENTS for label, cents in shown.items()})


def _published_words(tables: Tables) -> pl.DataFrame:
    shares = [group.shares[move] for group in paper.WORD_GROUPS.values() for move in word_study.MOVES]
    return _steps("the paper", shares, start=-0.5)


CHARTS = (
    Chart(
        "panels",
        "Efficiency",
        "The share of the possible gains that were made. On Smith's schedule, the paper's line is drawn too.",
        "round",
        "efficiency",
        partial(_series, "efficiency"),
        "share",
        partial(_published, "efficiency"),
    ),
    Chart(
        "panels",
        "Smith's alpha",
        "How far prices lie from equilibrium, in per cent of it. On Smith's schedule, published lines are drawn too.",
        "round",
        "alpha",
        partial(_series, "alpha"),
        marks=partial(_published, "alpha"),
    ),
    *fixed_or_drawn(
        Chart(
            "scatter",
            "Demand, supply and trades",
            "The schedule, which no trader sees, and the first and last rounds' trades in the order they were made.",
            "units",
            "price",
            _first_and_last_trades,
            "money",
            _demand_and_supply,
        ),
        Chart(
            "scatter",
            "Demand, supply and trades, over the equilibrium price",
            "The first and last rounds' trades in the order they were made. Each seed has a schedule of its own, "
            "and the lines are their mean.",
            "units",
            "price over equilibrium price",
            _first_and_last_trades,
            "share",
            _demand_and_supply,
        ),
    ),
    *fixed_or_drawn(
        Chart(
            "paths",
            "Prices in order",
            "Every trade, with a line for each seed.",
            "round",
            "price",
            _prices,
            "money",
            _equilibrium,
            from_zero=False,
        ),
        Chart(
            "paths",
            "Prices in order, against the equilibrium",
            "Every trade, with a line for each seed. Any price that clears the seed's own schedule is at 0.",
            "round",
            "price above equilibrium",
            _prices,
            "share",
            lambda tables: levels({"equilibrium": 0}),
        ),
    ),
    Chart(
        "bars",
        "Who gains in a mixed market",
        "A trader's profit per round, less what its limit would earn at the equilibrium price.",
        "policy",
        "profit beyond equilibrium",
        lambda tables: by_policy(tables).select(x="policy", y="excess"),
        "money",
    ),
    Chart(
        "bars",
        "Words at crossings and at improvements",
        "The share of traders' own reasons that use a word of each group. The paper chose the groups from the "
        "reasons it counted, so its contrast is partly built in.",
        "word group and move",
        "share of reasons",
        word_study.shares,
        "share",
        _published_words,
    ),
)

POOLED_TABLES = (
    PooledTable(
        "Distinctive words",
        "The words that most set reasons for crossing apart from reasons for improving, over all seeds. z is the "
        "weighted log-odds ratio, and takes each use of a word as independent.",
        word_study.distinctive_words,
    ),
)
