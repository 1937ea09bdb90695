"""Risk, and the part of traders' orders that makes it. Amounts are in per cent of the asset's first value."""

from math import inf, sqrt

import polars as pl

from marketplace.exhibits import Metric, Tables
from marketplace.herding.theory import Orders, Terms
from marketplace.metrics import mean, ratio, total

_FEWEST_ORDERS = 5
_STILL = 1e-6  # a smaller spread is rounding


def terms_of(tables: Tables) -> Terms:
    return Terms(*tables["terms"].row(0))


def gaps(tables: Tables) -> pl.DataFrame:
    """Of the rounds in which anybody traded."""
    gap = (pl.col("price") - pl.col("fundamental")) * 100 / terms_of(tables).value
    return tables["prices"].filter(pl.col("orders") > 0).select("round", gap=gap)


def split_orders(tables: Tables) -> pl.DataFrame:
    """Regresses each trader's orders on the mispricing that it faced. The slope is its `correction`.

    The `residual` is what that line leaves, and is null for a trader whose orders are too few to fit.
    """
    estimate, fundamental, opening = pl.col("estimate"), pl.col("fundamental"), pl.col("opening")
    scale = 100 / terms_of(tables).value
    amounts = {"order": estimate - opening, "mispricing": fundamental - opening, "error": estimate - fundamental}
    orders = tables["estimates"].drop_nulls("estimate").join(tables["prices"], on="round", maintain_order="left")
    orders = orders.select("round", "seat", **{name: amount * scale for name, amount in amounts.items()})

    x, y = (pl.col(name) - pl.mean(name) for name in ("mispricing", "order"))
    slope = pl.when(pl.len() >= _FEWEST_ORDERS, x.std() > _STILL).then((x * y).sum() / (x * x).sum())
    return orders.with_columns(correction=slope.over("seat"), residual=(y - slope * x).over("seat"))


def measured_orders(tables: Tables, orders: pl.DataFrame) -> Orders | None:
    """None for noise traders alone: they correct nothing, and chance would give them a long run in half the seeds."""
    correction, variance = mean(orders["correction"]), mean(orders["residual"] ** 2)
    push = mean(orders["order"] - orders["correction"] * orders["mispricing"])
    covariance = _mean_product(orders, pl.col("residual"))
    if correction is None or push is None or variance is None or covariance is None:
        return None
    return None if (tables["estimates"]["policy"] == "noise").all() else Orders(correction, push, variance, covariance)


def measure(tables: Tables) -> list[Metric]:
    terms, orders, residual = terms_of(tables), split_orders(tables), pl.col("residual")
    risk = mean(gaps(tables)["gap"] ** 2)
    against_noise = None if risk is None else risk / terms.noise_risk(len(tables["prices"]))
    spread = (residual**2).mean().sqrt()
    correlation = _mean_product(orders, pl.when(spread > _STILL).then(residual / spread).over("seat"))
    estimates = tables["estimates"]["estimate"]
    return [
        Metric("tracking_error", _root(risk), "tracking error"),
        Metric(
            "against_noise",
            _root(against_noise),
            "tracking error over noise traders'",
            paper="5 to 7 under shared misinformation, in a market of its own",
        ),
        Metric("own_error", _root(mean(orders["error"] ** 2)), "a trader's own error"),
        Metric("bias", mean(orders["error"]), "bias of estimates"),
        Metric("correction", mean(orders["correction"]), "correction of mispricing"),
        Metric("correlation", correlation, "correlation of residuals"),
        Metric("residual_variance", mean(orders["residual"] ** 2), "variance of residuals"),
        Metric("risk", risk, "risk"),
        Metric("risk_in_theory", terms.risk(terms.orders, terms.traders), "risk in theory"),
        Metric("floor", terms.risk(measured_orders(tables, orders), inf), "risk floor"),
        Metric("floor_in_theory", terms.risk(terms.orders, inf), "risk floor in theory"),
        Metric("missing", ratio(estimates.null_count(), len(estimates)), "estimates missing", "share"),
    ]


def _mean_product(orders: pl.DataFrame, values: pl.Expr) -> float | None:
    """Over every pair of traders in the same round, by way of sums, which take no time in the number of pairs."""
    z = pl.col("z")
    by_round = orders.select("round", z=values).drop_nulls().group_by("round", maintain_order=True)
    sums = by_round.agg(products=z.sum() ** 2 - (z**2).sum(), pairs=pl.len().cast(pl.Int64) * (pl.len() - 1))
    return ratio(total(sums["products"]), total(sums["pairs"]))


def _root(square: float | None) -> float | None:
    return None if square is None else sqrt(square)
