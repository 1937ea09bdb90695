"""The report: one HTML file with no script, and nothing to fetch. Its charts and tables are also files of their own."""

import json
import logging
from collections.abc import Iterator
from functools import cache
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup, escape

from marketplace import PooledTable, Story, SweepTable, Tables
from simulations.analysis import frames
from simulations.config.unopened import HOW_TO_TRUST, name_code
from simulations.report import models
from simulations.report.formatting import Cell
from simulations.report.text import Findings
from simulations.report.warnings import cautions
from simulations.schema import RunSummary
from simulations.store.export import as_csv, file_stem, spelt_out
from simulations.store.run_folder import RunFolder

_MAX_STORIES = 5
_SEEDS_SEARCHED = 3
_MAX_SEARCHED = 40


class Report(NamedTuple):
    """`results` holds the text of each file to take away, by its name."""

    page: str
    results: dict[str, str]


class _Trace(NamedTuple):
    """A story, with the ledger's row for each block in it."""

    arm: str
    seed: int
    story: Story
    transactions: dict[int, dict[str, Any]]


def render(folder: RunFolder, summary: RunSummary) -> Report:
    with folder.arm(next(iter(folder.manifest.scenario.arms))).blamed("charts, pooled tables or stories"):
        return _render(folder, summary)


def _render(folder: RunFolder, summary: RunSummary) -> Report:
    from simulations.report import charts, plots  # Matplotlib is slow to import, and workers never draw

    scenario = folder.manifest.scenario
    colours, findings = plots.arm_colours(list(scenario.arms)), Findings(scenario, summary)
    tables = {
        "arms": frames.arms(scenario, summary),
        "comparisons": frames.comparisons(scenario, summary),
        "drift": frames.drift(summary),
        "effects": frames.effects(summary),
        "metrics": frames.metrics(folder),
        "quiz": folder.quiz(),
    }
    if scenario.sweep:
        drawn = charts.of_swept_pairs(findings, tables["comparisons"]) + charts.of_sweep(findings, tables["arms"])
        compared = charts.of_effects(findings, tables["effects"])
    else:
        drawn = charts.of_market(folder, colours)
        compared = charts.of_comparisons(findings, tables["arms"], tables["comparisons"], colours)
    pooled_tables: list[tuple[PooledTable | SweepTable, dict[str, pl.DataFrame]]]
    pooled_tables = [*([] if scenario.sweep else _pooled_tables(folder)), *_sweep_tables(folder, findings)]

    galleries: dict[str, dict[str, charts.Drawn]] = {"charts": {}, "compared": {}}
    pictures = {}
    for gallery, members in zip(galleries.values(), (drawn, compared), strict=True):
        for chart in members:
            stem = file_stem(chart.title, tables)
            gallery[stem], tables[stem], pictures[f"{stem}.svg"] = chart, chart.numbers, str(chart.svg)
    for pooled, by_arm in pooled_tables:
        rows = [one.select(pl.lit(arm).alias("arm"), pl.exclude("arm")) for arm, one in by_arm.items()]
        tables[file_stem(pooled.title, tables)] = pl.concat(rows, how="diagonal_relaxed")

    page = template("report.html").render(
        manifest=folder.manifest,
        scenario=scenario,
        summary=summary,
        findings=findings,
        models=models,
        headline=Markup(findings.sentence(_marked_up, escape)),
        answer=Markup(findings.answer(_marked_up, escape)),
        cautions=cautions(findings),
        colours=colours,
        many=plots.are_many(colours),
        **galleries,
        pooled_tables=pooled_tables,
        traces=_traces(folder),
        settings=_settings(folder, plots.are_many(colours)),
    )
    return Report(page, pictures | {f"{stem}.csv": as_csv(rows) for stem, rows in tables.items() if len(rows)})


@cache
def template(name: str, package: str = __name__) -> Template:
    return Environment(
        loader=PackageLoader(package, ""),
        autoescape=True,
        finalize=lambda value: Markup(spelt_out(escape(value))),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template(name)


def code_to_draw(folder: RunFolder) -> list[str]:
    """Returns the untrusted classes that the report needs: a market, or any in a sweep, which draws their theory."""
    scenario = folder.manifest.scenario
    return scenario.unrun(policies=True) if scenario.sweep or not folder.is_opened else []


def rebuild(folder: RunFolder) -> None:
    """Writes the report anew. One that needs untrusted code is left as it is, since a new one would lack charts."""
    folder.check_files(report=False)
    if code := code_to_draw(folder):
        logging.getLogger("trustlayer").warning(
            f"The report was not rebuilt, as it needs the run's own code: {name_code(code)}. {HOW_TO_TRUST}"
        )
    else:
        folder.write_report(*render(folder, folder.summary()))


def _pooled_tables(folder: RunFolder) -> Iterator[tuple[PooledTable, dict[str, pl.DataFrame]]]:
    arms, episodes = folder.manifest.scenario.arms, folder.episodes()
    for pooled in (one for one in folder.market.pooled_tables if isinstance(one, PooledTable)):
        played = ((name, [folder.measured_tables(arm, seed) for arm, seed in episodes if arm == name]) for name in arms)
        if by_arm := {name: rows for name, tables in played if tables and len(rows := pooled.rows(tables))}:
            yield pooled, by_arm


def _sweep_tables(folder: RunFolder, findings: Findings) -> Iterator[tuple[SweepTable, dict[str, pl.DataFrame]]]:
    for pooled in (one for one in folder.market.pooled_tables if isinstance(one, SweepTable)):
        played: dict[str, dict[int, list[Tables]]] = {}
        for arm, seed in folder.episodes():
            played.setdefault(findings.base(arm), {}).setdefault(seed, []).append(folder.measured_tables(arm, seed))
        # Each arm's tables are let go once it is done, since a sweep's would fill the memory.
        if by_arm := {arm: rows for arm in list(played) if len(rows := pooled.rows(list(played.pop(arm).values())))}:
            yield pooled, by_arm


def _marked_up(cell: Cell) -> Markup:
    return Markup("<b>{}</b> <small>({})</small>" if cell.interval else "<b>{}</b>").format(*cell)


def _traces(folder: RunFolder) -> list[_Trace]:
    scenario, traces = folder.manifest.scenario, {}
    for arm, seed in folder.episodes()[: min(_SEEDS_SEARCHED * len(scenario.arms), _MAX_SEARCHED)]:
        tables = folder.tables(arm, seed)
        for story in scenario.arm(arm).market.stories(tables):
            if story.title not in traces:
                rows = tables.where("ledger", pl.col("block").is_in([step.block for step in story.steps]))
                traces[story.title] = _Trace(arm, seed, story, rows.rows_by_key("block", named=True, unique=True))
    return list(traces.values())[:_MAX_STORIES]


def _settings(folder: RunFolder, are_many: bool) -> dict[str, list[str]]:
    """Returns each key's value in each arm, or its one value if they all agree.

    A file goes by its name, wherever it now is.
    """
    tables = folder.manifest.scenario.arms.values()
    arms = [
        {f"market.{key}": value for key, value in arm.market.items()}
        | {f"agents.{name}": group for name, group in arm.agents.items()}
        for arm in (table.with_files({file: PureWindowsPath(file).name for file in table.files()}) for table in tables)
    ]
    rows = {key: [json.dumps(arm.get(key), ensure_ascii=False) for arm in arms] for arm in arms for key in arm}
    if folder.manifest.scenario.sweep or are_many:  # too many arms for a column each
        return {key: [" | ".join(dict.fromkeys(values))] for key, values in rows.items()}
    return {key: values[:1] if len(set(values)) == 1 else values for key, values in rows.items()}
