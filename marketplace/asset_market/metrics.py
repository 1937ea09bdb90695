"""Bubble measures, the quality of forecasts, and what each group earned."""

from collections.abc import Iterator
from itertools import groupby

import polars as pl

from marketplace import Metric, Tables
from marketplace.asset_market.game import Benchmarks
from marketplace.asset_market.regressions import mincer_zarnowitz
from marketplace.reporting.metrics import mean, root

SIGNIFICANCE = 0.05
_BUBBLE = 5  # times the fundamental
_BOOM = 1.01  # a price that only creeps down to the fundamental is not booming for ever
_PUBLISHED = "Qwen3-14B 20 of 20, o3 6 of 6, GPT-5-mini 0 of 6, Qwen2.5-7B 0 of 20"


def benchmarks(tables: Tables) -> Benchmarks:
    return Benchmarks(*tables["benchmarks"].row(0))


def measure(tables: Tables) -> list[Metric]:
    return [*_bubbles(tables), *_efficiency(tables["forecasts"]), *_by_group(tables)]


def _bubbles(tables: Tables) -> Iterator[Metric]:
    relative = tables["prices"]["price"] / benchmarks(tables).fundamental
    known: list[float] = relative.drop_nulls().to_list()
    booms = [len(list(run)) for is_boom, run in groupby(known, lambda price: price > _BOOM) if is_boom]
    yield Metric("rad", mean((relative - 1).abs()), "relative absolute deviation")
    yield Metric("rd", mean(relative - 1), "relative deviation")
    yield Metric("amplitude", max(known) - min(known) if known else None, "amplitude, in fundamentals")
    yield Metric("peak", max(known, default=None), "peak price, in fundamentals")
    yield Metric("boom", max(booms, default=0) if known else None, "rounds of the longest boom", "count")
    has_bubbled = max(known) > _BUBBLE if known else None
    yield Metric("bubble", has_bubbled, "episodes with a bubble", "share", _PUBLISHED)


def _efficiency(forecasts: pl.DataFrame) -> Iterator[Metric]:
    """Yields the Mincer-Zarnowitz test of the mean forecast. Pooling the seats would count each price many times."""
    fit = mincer_zarnowitz(forecasts.group_by("round", maintain_order=True).agg(pl.mean("forecast", "outcome")))
    yield Metric("mz_intercept", fit.intercept if fit else None, "Mincer-Zarnowitz intercept")
    yield Metric("mz_slope", fit.slope if fit else None, "Mincer-Zarnowitz slope")
    yield Metric("mz_r_squared", fit.r_squared if fit else None, "Mincer-Zarnowitz R²")
    yield Metric("mz_rejected", fit.p < SIGNIFICANCE if fit else None, "episodes with biased forecasts", "share")


def _by_group(tables: Tables) -> Iterator[Metric]:
    forecasts, rules = tables["forecasts"], tables["rules"]
    yield Metric("pay", mean(forecasts["pay"]), "pay per forecast", "money")
    yield Metric("missing", mean(forecasts["forecast"].is_null()), "forecasts missing", "share")
    for (group,), own in forecasts.group_by("group", maintain_order=True):
        squared, fitted = mean((own["outcome"] - own["forecast"]) ** 2), rules.filter(group=group)
        yield Metric(f"pay_{group}", mean(own["pay"]), f"pay per forecast: {group}", "money")
        yield Metric(f"error_{group}", root(squared), f"forecast error: {group}")
        for term in ("trend", "fundamental"):
            yield Metric(f"{term}_weight_{group}", mean(fitted[f"{term}_weight"]), f"weight on the {term}: {group}")
