"""`summary.json`: each arm's metrics and the comparisons, from a run's tables alone."""

from collections import defaultdict
from math import isfinite
from typing import Any

import polars as pl

from marketplace import Market, Metric, Tables
from marketplace.metrics import Interval, binomial, interval
from simulations.folder import FORMAT, RunFolder
from simulations.statistics import holm, mann_whitney, paired_difference, ranks


def measure(market: type[Market], tables: Tables) -> list[Metric]:
    metrics = [
        *market.measure(tables),
        Metric("refused_actions", len(tables["refusals"]), "refused actions", "count"),
    ]
    if "calls" in set(tables):
        steps, invalid = tables["calls"]["step"], tables["calls"]["problem"].is_not_null()
        decisions, lost = int((steps == "answer").sum()), int((invalid & (steps == "repair")).sum())
        metrics.append(
            Metric(
                "lost_decisions", lost / decisions if decisions else None, "decisions lost to invalid answers", "share"
            )
        )
    return metrics


def summarise(folder: RunFolder) -> dict[str, Any]:
    """Of the episodes that are there."""
    scenario = folder.manifest.scenario
    metrics: dict[str, Metric] = {}
    by_seed: defaultdict[tuple[str, str], list[float | None]] = defaultdict(lambda: [None] * scenario.seeds)
    papers: defaultdict[str, dict[str, str]] = defaultdict(dict)
    transactions, calls = 0, []
    for arm, seed in folder.episodes():
        tables = folder.tables(arm, seed)
        transactions += tables.length("ledger")
        calls += [tables["calls"]] if "calls" in set(tables) else []
        for metric in measure(folder.arm(arm).market, tables):
            metrics.setdefault(metric.name, metric)
            papers[metric.name][arm] = metric.paper
            if metric.value is not None and isfinite(metric.value):
                by_seed[arm, metric.name][seed] = metric.value

    comparisons: list[dict[str, Any]] = []
    for pair in scenario.compare:
        for name in metrics:
            both = by_seed[pair.arm, name], by_seed[pair.against, name]
            difference = paired_difference(*both, share=metrics[name].unit == "share")
            row = {"metric": name, "arm": pair.arm, "against": pair.against} | difference._asdict()
            comparisons.append(
                row | ({"p_mann_whitney": mann_whitney(*both)} if folder.arm(pair.arm).market.rank_test else {})
            )
    corrected = holm([row["p"] for row in comparisons])
    ranked_by = folder.arm(next(iter(scenario.arms))).market.ranked_by
    ranking = ranks({arm: by_seed[arm, ranked_by] for arm in scenario.arms}) if ranked_by and scenario.compare else {}

    return {
        "format": FORMAT,
        "scenario": scenario.name,
        "engine": folder.manifest.engine,
        "seeds": scenario.seeds,
        "transactions": transactions,
        "metrics": {
            name: {"label": metric.label, "unit": metric.unit} | _paper(papers[name])
            for name, metric in metrics.items()
        },
        "arms": {
            arm: {name: _band(by_seed[arm, name], metric)._asdict() for name, metric in metrics.items()}
            for arm in scenario.arms
        },
        "comparisons": [row | {"p_holm": p} for row, p in zip(comparisons, corrected, strict=True)],
        **({"ranking": {arm: rank._asdict() for arm, rank in ranking.items()}} if ranking else {}),
        "sweep": {arm: cell.model_dump() for arm, cell in scenario.cells.items()},
        "models": _usage(pl.concat(calls)) if calls else {},
    }


def _band(values: list[float | None], metric: Metric) -> Interval:
    known = [value for value in values if value is not None]
    if len(known) > 1 and all(isinstance(value, bool) for value in known):
        return binomial(sum(known), len(known))
    return interval(known, share=metric.unit == "share")


def _paper(by_arm: dict[str, str]) -> dict[str, Any]:
    """One text, or one for each arm that the paper has a figure of its own for."""
    if len(texts := set(by_arm.values())) > 1:
        return {"paper_by_arm": {arm: text for arm, text in by_arm.items() if text}}
    return {"paper": text} if (text := texts.pop()) else {}


def _usage(calls: pl.DataFrame) -> dict[str, Any]:
    """By model. The cost is unknown if any call's price is."""
    usage = calls.group_by("model").agg(
        pl.len().alias("calls"),
        pl.sum("prompt_tokens", "completion_tokens"),
        cost=pl.when(pl.col("cost").null_count() == 0).then(pl.col("cost").sum().round(8)),
        median_seconds=pl.median("seconds"),
        p95_seconds=pl.quantile("seconds", 0.95),
        invalid=pl.col("problem").count(),
        dropped=pl.col("dropped").str.split(", ").explode().unique().sort(),
    )
    rows = usage.sort("model").iter_rows(named=True)
    return {row.pop("model"): row | {"dropped": list(filter(None, row["dropped"]))} for row in rows}
