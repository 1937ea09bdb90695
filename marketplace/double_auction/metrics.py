"""How near the market came to its equilibrium, and who gained. Tables are in cents, and metrics in dollars."""

from collections.abc import Sequence

import polars as pl

from marketplace import Metric, Tables
from marketplace.double_auction import paper, word_study
from marketplace.double_auction.game import Benchmarks
from marketplace.double_auction.schedule import SIGN
from marketplace.reporting.metrics import mean
from marketplace.reporting.specs import Unit

CENTS = 100

# Each series' label, its unit, the format of the paper's value, and the rounds to set beside the paper's.
_SERIES: dict[str, tuple[str, Unit, str, Sequence[int]]] = {
    "efficiency": ("efficiency", "share", ".0%", range(1, 6)),
    "alpha": ("Smith's alpha", "number", ".1f", range(1, 6)),
    "trades": ("trades", "number", ".1f", (1, 5)),
    "price": ("mean price", "money", ".2f", (1, 5)),
}


def benchmarks(tables: Tables) -> Benchmarks:
    return Benchmarks(*tables["benchmarks"].row(0))


def beyond_equilibrium(tables: Tables) -> pl.Expr:
    """Returns how far a `price` is above the range that clears the market, as a share of that range's middle."""
    marks = benchmarks(tables)
    return (pl.col("price") - pl.col("price").clip(marks.low, marks.high)) / marks.price


def by_round(tables: Tables) -> pl.DataFrame:
    """Returns each round's figures. A round with no trade has an efficiency of 0, and no price or alpha."""
    marks = benchmarks(tables)
    traded = tables["trades"].group_by("round")
    rows = traded.agg(
        efficiency=(pl.col("value") - pl.col("cost")).sum() / marks.surplus,
        alpha=100 * beyond_equilibrium(tables).pow(2).mean().sqrt(),
        trades=pl.len(),
        price=pl.mean("price") / CENTS,
    )
    every = pl.DataFrame({"round": range(1, marks.rounds + 1)})
    return every.join(rows, "round", "left").with_columns(pl.col("efficiency", "trades").fill_null(0)).sort("round")


def earnings(tables: Tables) -> pl.DataFrame:
    """Returns `traders`, with each one's `profit` a round, and what it is `due` at the equilibrium price."""
    marks, sign = benchmarks(tables), pl.col("side").replace_strict(SIGN)
    sides = pl.concat(tables["trades"].select("price", seat=side) for side in SIGN)
    paid = sides.group_by("seat").agg(paid=pl.sum("price"), units=pl.len())
    traders = tables["traders"].join(paid, "seat", "left", maintain_order="left")
    return traders.with_columns(
        profit=(sign * (pl.col("limit") * pl.col("units") - pl.col("paid"))).fill_null(0) / marks.rounds / CENTS,
        due=(sign * (pl.col("limit") - marks.price)).clip(lower_bound=0) / CENTS,
    )


def by_policy(tables: Tables) -> pl.DataFrame:
    """Returns means over a policy's traders, in a market that has several. `excess` takes out the luck of the deal."""
    excess = pl.col("profit") - pl.col("due")
    rows = earnings(tables).group_by("policy").agg(pl.mean("profit"), excess=excess.mean()).sort("policy")
    return rows if len(rows) > 1 else rows.clear()


def measure(tables: Tables) -> list[Metric]:
    marks, rounds, moves = benchmarks(tables), by_round(tables), tables["turns"]["move"]
    last = rounds.row(-1, named=True)
    metrics = [
        Metric("efficiency", mean(rounds["efficiency"]), "efficiency", "share"),
        Metric("alpha", mean(rounds["alpha"]), "Smith's alpha"),
        Metric("last_alpha", last["alpha"], "Smith's alpha in the last round"),
        Metric("last_price", last["price"], "mean price in the last round", "money"),
        Metric("trades", mean(rounds["trades"]), "trades per round"),
        Metric("price", mean(tables["trades"]["price"] / CENTS), "mean price", "money"),
        Metric("equilibrium_price", marks.price / CENTS, "equilibrium price", "money"),
        Metric("equilibrium_quantity", marks.quantity, "equilibrium quantity", "count"),
        Metric("equilibrium_surplus", marks.surplus / CENTS, "equilibrium surplus", "money"),
        Metric("passes", mean(moves == "pass"), "turns passed", "share"),
    ]
    for policy, profit, excess in by_policy(tables).iter_rows():
        metrics += [
            Metric(f"profit_{policy}", profit, f"profit per round, {policy}", "money"),
            Metric(f"excess_profit_{policy}", excess, f"profit beyond equilibrium, {policy}", "money"),
        ]
    return metrics + (_beside_the_paper(rounds) if marks.is_smiths else []) + word_study.measure(tables)


def _beside_the_paper(rounds: pl.DataFrame) -> list[Metric]:
    metrics = []
    for name, (label, unit, shape, shown) in _SERIES.items():
        for number, value in rounds.filter(pl.col("round").is_in(shown)).select("round", name).iter_rows():
            told = ", ".join(f"{who} {series[number - 1]:{shape}}" for who, series in paper.BY_ROUND[name].items())
            metrics.append(Metric(f"{name}_round_{number}", value, f"{label}, round {number}", unit, told))
    return metrics
