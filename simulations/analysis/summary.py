"""`summary.json`: each arm's metrics and the comparisons, from a run's tables alone."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import Any, TypeAlias

import polars as pl

from marketplace import Metric, table
from marketplace.core.model_calls import Call
from marketplace.reporting.intervals import Interval, binomial, interval
from simulations.analysis.drift import measure_drift
from simulations.analysis.framings import framing_effects, swept_means
from simulations.analysis.power import detectable
from simulations.analysis.statistics import holm, mann_whitney, paired_difference, ranks
from simulations.analysis.understanding import mark_quizzes, unquizzed
from simulations.config.arm import RUNS_COLUMNS
from simulations.config.scenario import Scenario
from simulations.config.sweep import FRAMING, as_shown
from simulations.schema.base import FORMAT
from simulations.schema.run import (
    Absence,
    ArmDifference,
    Effect,
    Failure,
    MetricInfo,
    ModelUsage,
    OwnMarket,
    RunSummary,
)
from simulations.store.run_folder import QUIZ, RunFolder
from trustlayer.errors import Halt, suggest

_BySeed: TypeAlias = defaultdict[tuple[str, str], list[float | None]]
"""By arm and metric, the value in each seed."""


def summarise(folder: RunFolder, only: Container[str] | None = None, failures: Sequence[Failure] = ()) -> RunSummary:
    """Returns the summary of the episodes that are there, with all metrics or `only` some."""
    scenario = folder.manifest.scenario
    metrics: dict[str, Metric] = {}
    by_seed: _BySeed = defaultdict(lambda: [None] * scenario.seeds)
    papers: defaultdict[str, dict[str, str]] = defaultdict(dict)
    places = {seed: place for place, seed in enumerate(scenario.seed_values)}
    transactions, calls, answers = 0, [], []
    for arm, seed in folder.episodes():
        tables = folder.tables(arm, seed)
        transactions += tables.length("ledger")
        calls += [tables["calls"]] if "calls" in set(tables) else []
        if "participation" in set(tables):  # runs of 0.1.0 lack it
            answers.append(tables["participation"].with_columns(arm=pl.lit(arm)))
        for metric in (one for one in folder.metrics(arm, seed) if only is None or one.name in only):
            metrics.setdefault(metric.name, metric)
            papers[metric.name][arm] = metric.paper
            if metric.is_defined:
                by_seed[arm, metric.name][places[seed]] = metric.value

    calls += filter(len, (_quiz_calls(folder, arm) for arm in scenario.arms))
    ranked_by = folder.market.ranked_by
    ranking = ranks({arm: by_seed[arm, ranked_by] for arm in scenario.arms}) if ranked_by and scenario.compare else {}

    summary = RunSummary(
        format=FORMAT,
        scenario=scenario.name,
        engine=folder.manifest.engine,
        seeds=scenario.seeds,
        transactions=transactions,
        metrics={name: _describe(metric, papers[name]) for name, metric in metrics.items()},
        arms={arm: {name: band(by_seed[arm, name], one) for name, one in metrics.items()} for arm in scenario.arms},
        comparisons=_comparisons(scenario, metrics, by_seed, folder.market.rank_test),
        ranking=ranking,
        sweep={arm: cell.shown() for arm, cell in scenario.cells.items()},
        models=_usage(pl.concat(calls)) if calls else {},
        understanding=mark_quizzes(quiz := folder.quiz()),
        unquizzed=unquizzed(scenario, quiz),
        absent=_absent(pl.concat(answers)) if answers else [],
        failures=list(failures),
    )
    headline = headline_metrics(scenario, summary.metrics)
    more: dict[str, Any] = {"effects": list(_effects(scenario, metrics, by_seed))} if scenario.sweep else {}
    more["framings"] = framing_effects(scenario, [metrics[name] for name in headline], by_seed)
    if any(arm.has_own_market for arm in scenario.arms.values()):
        more["own_market"] = OwnMarket(
            headline=headline,
            highlights=[*folder.market.headline, *folder.market.highlights],
            by_seed={arm: {name: by_seed[arm, name] for name in metrics} for arm in scenario.arms},
        )
    return summary.model_copy(update={"drift": measure_drift(folder, summary, headline), **more})


def run_headline(scenario: Scenario, summary: RunSummary) -> list[str]:
    """Returns a summarised run's headline metrics, which needs none of the user's code."""
    return summary.own_market.headline if summary.own_market else headline_metrics(scenario, summary.metrics)


def headline_metrics(scenario: Scenario, measured: Collection[str]) -> list[str]:
    """Returns the metrics that answer the scenario's question: its primary ones, or else the market's usual."""
    first = scenario.arm()
    primary = [name for name in scenario.primary if name in measured]
    return primary or [name for name in first.market.headline_of(first.settings) if name in measured] or [*measured][:1]


def _absent(answers: pl.DataFrame) -> list[Absence]:
    """Returns the groups that never acted or were mostly refused, in all of an arm's seeds together.

    Refusals are counted for each kind of view that is a tenth of a group's turns, or its other actions would hide them.
    """
    acted, passed, refused = pl.col("acted"), pl.col("passed"), pl.col("refused")
    views = answers.group_by("arm", "group", "view", maintain_order=True).sum()
    totals = views.drop("view").group_by("arm", "group", maintain_order=True).sum()
    is_common = refused >= 0.1 * (acted + passed + refused).sum().over("arm", "group")
    found = [
        totals.filter((refused > acted) | ((acted == 0) & (passed > 0))),
        views.filter(is_common & (refused > acted)),
    ]
    rows = pl.concat(found, how="diagonal").unique(["arm", "group"], keep="first", maintain_order=True)
    return [Absence(**row) for row in rows.to_dicts()]


def check_metrics(folder: RunFolder, primary: Iterable[str]) -> None:
    """Raises for an unknown primary or headline metric, once each arm has an episode to name its metrics."""
    scenario = folder.manifest.scenario
    seed = scenario.seed_values[0]
    if not all(folder.has_episode(arm, seed) for arm in scenario.arms):
        return
    names = {metric.name for arm in scenario.arms for metric in folder.metrics(arm, seed)}
    first = folder.arm(next(iter(scenario.arms)))
    for key, wanted in (("primary", primary), ("headline", first.market.headline_of(first.settings))):
        if unknown := [name for name in wanted if name not in names]:
            fix = f"{suggest(unknown[0], sorted(names))} Fix that first."
            raise Halt(f"{key}: this market has no metric {unknown[0]!r}. {fix}")
    if taken := sorted(names & RUNS_COLUMNS):
        raise Halt(f"this market has a metric {taken[0]}, which is a column that a run adds itself. Rename it.")


def _comparisons(
    scenario: Scenario, metrics: Mapping[str, Metric], by_seed: _BySeed, rank_test: bool
) -> list[ArmDifference]:
    """Compares the arms. Primary metrics are corrected among themselves, and the others for every test."""
    rows: list[dict[str, Any]] = []
    for pair, (name, metric) in product(scenario.compare, metrics.items()):
        both = by_seed[pair.arm, name], by_seed[pair.against, name]
        paired = paired_difference(*both, share=metric.unit == "share")
        difference = dict(paired) | {"detectable": detectable(paired)}
        ranked = {"p_mann_whitney": mann_whitney(*both)} if rank_test else {}
        rows.append({"metric": name, "arm": pair.arm, "against": pair.against} | difference | ranked)
    for family in (rows, [row for row in rows if row["metric"] in scenario.primary]):
        for row, p in zip(family, holm([row["p"] for row in family]), strict=True):
            row["p_holm"] = p
    return [ArmDifference(**row) for row in rows]


def _effects(scenario: Scenario, metrics: Mapping[str, Metric], by_seed: _BySeed) -> Iterator[Effect]:
    """Yields each swept key's effect from its first value to its last, averaged over the other keys in a seed.

    Framings have no order, so each is set against each other.
    """
    bases = dict.fromkeys(cell.base for cell in scenario.cells.values())
    for base, (key, values) in product(bases, scenario.sweep.items()):
        steps = combinations(values if key == FRAMING else values[:: max(len(values) - 1, 1)], 2)
        for (first, last), (name, metric) in product(steps, metrics.items()):
            ends = (swept_means(scenario, by_seed, name, base, {key: value}) for value in (last, first))
            difference = dict(paired_difference(*ends, share=metric.unit == "share"))
            yield Effect(
                **difference, metric=name, base_arm=base, key=key, first=as_shown(key, first), last=as_shown(key, last)
            )


def band(values: Iterable[float | None], metric: Metric) -> Interval:
    """Returns the mean over seeds with its interval, which for a yes or no is Clopper and Pearson's."""
    known = [value for value in values if value is not None]
    if len(known) > 1 and all(isinstance(value, bool) for value in known):
        return binomial(sum(known), len(known))
    return interval(known, share=metric.unit == "share")


def _describe(metric: Metric, papers: Mapping[str, str]) -> MetricInfo:
    """Describes a metric. `papers` holds the paper's figure for each arm, which is often the same for all."""
    by_arm = {arm: text for arm, text in papers.items() if text} if len(set(papers.values())) > 1 else {}
    return MetricInfo(label=metric.label, unit=metric.unit, paper="" if by_arm else metric.paper, paper_by_arm=by_arm)


def _quiz_calls(folder: RunFolder, arm: str) -> pl.DataFrame:
    exchanges = folder.recording(arm, QUIZ).read().values()
    return table(Call, [Call(**{key: one.get(key, "quiz") for key in Call._fields}) for one in exchanges])


def _usage(calls: pl.DataFrame) -> dict[str, ModelUsage]:
    """Returns each model's usage. Its cost is unknown if any call's price is."""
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
    return {row.pop("model"): ModelUsage(**row | {"dropped": list(filter(None, row["dropped"]))}) for row in rows}
