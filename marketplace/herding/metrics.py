"""Risk, and the part of investors' orders that makes it. Amounts are in per cent of the asset's first value."""

from math import inf

import polars as pl

from marketplace import Metric, Tables
from marketplace.herding.theory import Benchmarks, Orders
from marketplace.reporting.metrics import mean, ratio, root, total

_FEWEST_ORDERS = 5
_STILL = 1e-6  # a smaller spread is rounding


def benchmarks(tables: Tables) -> Benchmarks:
    return Benchmarks(*tables["benchmarks"].row(0))


def gaps(tables: Tables) -> pl.DataFrame:
    """Returns the gap between price and fundamental in each round in which anybody traded."""
    gap = (pl.col("price") - pl.col("fundamental")) * 100 / benchmarks(tables).value
    return tables["prices"].filter(pl.col("orders") > 0).select("round", gap=gap)


def split_orders(tables: Tables) -> pl.DataFrame:
    """Regresses each investor's orders on the mispricing that it faced. The slope is its `correction`.

    The `residual` is what that line leaves, and is null for an investor whose orders are too few to fit.
    """
    estimate, fundamental, opening = pl.col("estimate"), pl.col("fundamental"), pl.col("opening")
    scale = 100 / benchmarks(tables).value
    amounts = {"order": estimate - opening, "mispricing": fundamental - opening, "error": estimate - fundamental}
    orders = tables["estimates"].drop_nulls("estimate").join(tables["prices"], on="round", maintain_order="left")
    orders = orders.select("round", "seat", **{name: amount * scale for name, amount in amounts.items()})

    x, y = (pl.col(name) - pl.mean(name) for name in ("mispricing", "order"))
    slope = pl.when(pl.len() >= _FEWEST_ORDERS, x.std() > _STILL).then((x * y).sum() / (x * x).sum())
    return orders.with_columns(correction=slope.over("seat"), residual=(y - slope * x).over("seat"))


def measured_orders(tables: Tables, orders: pl.DataFrame) -> Orders | None:
    """Returns the statistics of the orders, or None for noise traders alone, who correct nothing."""
    correction, variance = mean(orders["correction"]), mean(orders["residual"] ** 2)
    push = mean(orders["order"] - orders["correction"] * orders["mispricing"])
    covariance = _mean_product(orders, pl.col("residual"))
    if correction is None or push is None or variance is None or covariance is None:
        return None
    return None if (tables["estimates"]["policy"] == "noise").all() else Orders(correction, push, variance, covariance)


def measure(tables: Tables) -> list[Metric]:
    marks, orders, residual = benchmarks(tables), split_orders(tables), pl.col("residual")
    risk = mean(gaps(tables)["gap"] ** 2)
    against_noise = None if risk is None else risk / marks.noise_risk(len(tables["prices"]))
    spread = (residual**2).mean().sqrt()
    correlation = _mean_product(orders, pl.when(spread > _STILL).then(residual / spread).over("seat"))
    return [
        Metric("tracking_error", root(risk), "tracking error"),
        Metric(
            "against_noise",
            root(against_noise),
            "tracking error over noise traders'",
            paper="5 to 7 under shared misinformation, in a market of its own",
        ),
        Metric("own_error", root(mean(orders["error"] ** 2)), "an investor's own error"),
        Metric("bias", mean(orders["error"]), "bias of estimates"),
        Metric("correction", mean(orders["correction"]), "correction of mispricing"),
        Metric("correlation", correlation, "correlation of residuals"),
        Metric("residual_variance", mean(orders["residual"] ** 2), "variance of residuals"),
        Metric("risk", risk, "risk"),
        Metric("risk_in_theory", marks.risk(marks.orders, marks.investors), "risk in theory"),
        Metric("floor", marks.risk(measured_orders(tables, orders), inf), "risk floor"),
        Metric("floor_in_theory", marks.risk(marks.orders, inf), "risk floor in theory"),
        Metric("missing", mean(tables["estimates"]["estimate"].is_null()), "estimates missing", "share"),
    ]


def _mean_product(orders: pl.DataFrame, values: pl.Expr) -> float | None:
    """Returns the mean product over all pairs of investors in a round. It uses sums, so many pairs cost no more."""
    z = pl.col("z")
    by_round = orders.select("round", z=values).drop_nulls().group_by("round", maintain_order=True)
    sums = by_round.agg(products=z.sum() ** 2 - (z**2).sum(), pairs=pl.len().cast(pl.Int64) * (pl.len() - 1))
    return ratio(total(sums["products"]), total(sums["pairs"]))
