"""A run as Polars frames. Each has the column `arm`, and in a sweep `base_arm` and one for each key."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from simulations.config.scenario import Scenario
from simulations.schema.base import Difference
from simulations.schema.run import RunSummary
from simulations.store.run_folder import RunFolder
from trustlayer import TrustLayerError
from trustlayer.errors import suggest

_DIFFERENCE = dict.fromkeys(("difference", "low", "high", "p", "n", "effect_size"), pl.Float64()) | {"n": pl.Int64()}
_TESTS = dict.fromkeys(("p_holm", "detectable"), pl.Float64())
_EFFECT = ("metric", "base_arm", "key", "first", "last")
_WORDS = dict.fromkeys(("unit", "label"), pl.String())


def table_names(folder: RunFolder) -> list[str]:
    one_of_each_arm = dict(folder.episodes()).items()
    return sorted({name for episode in one_of_each_arm for name in folder.tables(*episode)})


def table(folder: RunFolder, name: str) -> pl.DataFrame:
    """Returns that table of every episode."""
    if name not in (names := table_names(folder)):
        if name in ("arms", "comparisons", "drift", "effects", "metrics", "quiz"):
            raise TrustLayerError(f"{name} is not a table of the episodes: it is results/{name}.csv, or run.{name}.")
        raise TrustLayerError(f"{folder.path} has no table {name!r}. {suggest(name, names)}")
    stored = [(episode, folder.tables(*episode)) for episode in folder.episodes()]
    return _stacked(folder, {episode: tables[name] for episode, tables in stored if name in set(tables)})


def metrics(folder: RunFolder) -> pl.DataFrame:
    """Returns a row for each episode, and a column for each metric."""
    rows = {episode: {one.name: [one.value] for one in folder.metrics(*episode)} for episode in folder.episodes()}
    return _stacked(folder, {episode: pl.DataFrame(row).cast(pl.Float64) for episode, row in rows.items()})


def arms(scenario: Scenario, summary: RunSummary) -> pl.DataFrame:
    """Returns a row for each metric in each arm."""
    rows = [
        {"metric": name, "arm": arm} | _point(scenario, arm) | dict(bands[name])
        for name in summary.metrics
        for arm, bands in summary.arms.items()
    ]
    return _described(rows, summary)


def comparisons(scenario: Scenario, summary: RunSummary) -> pl.DataFrame:
    """Returns a row for each metric in each pair of arms."""
    rows = [
        _row(row, {"metric": row.metric, "arm": row.arm, "against": row.against} | _point(scenario, row.arm))
        for row in summary.comparisons
    ]
    return _described(rows, summary) if rows else _no_differences("metric", "arm", "against", **_TESTS)


def effects(summary: RunSummary) -> pl.DataFrame:
    """Returns a row for each metric and each key of a sweep."""
    rows = [_row(row, dict.fromkeys(_EFFECT)) for row in summary.effects]
    return _described(rows, summary) if rows else _no_differences(*_EFFECT)


def drift(summary: RunSummary) -> pl.DataFrame:
    """Returns a row for each headline metric in each arm."""
    rows = [_row(row, dict.fromkeys(("metric", "arm", "verdict"))) for row in summary.drift]
    return _described(rows, summary) if rows else _no_differences("metric", "arm", "verdict")


def _row(difference: Difference, first_columns: Mapping[str, Any]) -> dict[str, Any]:
    return {**first_columns, **dict.fromkeys(_DIFFERENCE), **difference.model_dump(exclude_unset=True)}


def _no_differences(*about: str, **more: pl.DataType) -> pl.DataFrame:
    """Returns an empty frame with columns, so that a script's filter finds nothing and does not fail."""
    return pl.DataFrame(schema=dict.fromkeys(about, pl.String()) | _DIFFERENCE | more | _WORDS)


def _described(rows: list[dict[str, Any]], summary: RunSummary) -> pl.DataFrame:
    whole = [row | {key: getattr(summary.metrics[row["metric"]], key) for key in _WORDS} for row in rows]
    return pl.DataFrame(whole, infer_schema_length=None, strict=False)


def _point(scenario: Scenario, arm: str) -> dict[str, Any]:
    return {"base_arm": scenario.cells[arm].base} | scenario.cells[arm].shown().point if scenario.cells else {}


def _stacked(folder: RunFolder, frames: Mapping[tuple[str, int], pl.DataFrame]) -> pl.DataFrame:
    def labelled(arm: str, seed: int) -> pl.DataFrame:
        labels = {"arm": arm, "seed": seed} | _point(folder.manifest.scenario, arm)
        return frames[arm, seed].select(*(pl.lit(value).alias(key) for key, value in labels.items()), pl.all())

    return pl.concat([labelled(*episode) for episode in frames], how="diagonal_relaxed") if frames else pl.DataFrame()
