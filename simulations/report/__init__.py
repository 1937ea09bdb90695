"""The report: one HTML file with no script, and nothing to fetch."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup, escape

from marketplace import PooledTable, Story
from simulations.findings import Cell, Findings
from simulations.folder import RunFolder
from simulations.scenario import Scenario

_MAX_STORIES = 5
_MAX_SWEEP_CHARTS = 6
_SEEDS_SEARCHED = 3
_MAX_SEARCHED = 40


class _Drawn(NamedTuple):
    title: str
    caption: str
    kind: str
    svg: Markup


class _Trace(NamedTuple):
    """A story, with the ledger's row for each block in it."""

    arm: str
    seed: int
    story: Story
    transactions: dict[int, dict[str, Any]]


def render(folder: RunFolder, summary: Mapping[str, Any]) -> str:
    from simulations.report.plots import colours  # Matplotlib is slow to import, and workers never draw

    scenario = folder.manifest.scenario
    arms, findings = colours(list(scenario.arms)), Findings(scenario, summary)
    return template("report.html").render(
        manifest=folder.manifest,
        scenario=scenario,
        summary=summary,
        findings=findings,
        headline=Markup(findings.sentence(_marked_up, escape)),
        colours=arms,
        charts=_sweep_charts(scenario, summary, findings) if scenario.sweep else _charts(folder, arms),
        pooled_tables=[] if scenario.sweep else list(_pooled_tables(folder)),
        traces=_traces(folder),
        settings=_settings(folder),
    )


def template(name: str) -> Template:
    loader = PackageLoader(__name__, "")
    return Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    ).get_template(name)


def rebuild(folder: RunFolder) -> None:
    folder.check_files(report=False)
    folder.replace_report(render(folder, folder.summary()))


def _charts(folder: RunFolder, arms: Mapping[str, str]) -> list[_Drawn]:
    from simulations.report.plots import draw

    charts = folder.arm(next(iter(arms))).market.charts
    points: list[tuple[list[pl.DataFrame], list[pl.DataFrame]]] = [([], []) for _ in charts]
    for arm, seed in folder.episodes():
        tables, whose = folder.tables(arm, seed), {"arm": pl.lit(arm), "seed": pl.lit(seed)}
        for (data, marks), chart in zip(points, charts, strict=True):
            data.append(chart.data(tables).with_columns(pl.col("y").cast(pl.Float64), **whose))
            if chart.marks and len(data[-1]):
                marks.append(chart.marks(tables).with_columns(**whose))
    drawn = []
    for chart, (data, marks) in zip(charts, points, strict=True):
        if len(stacked := pl.concat(data, how="diagonal_relaxed").drop_nulls()):
            svg = draw(chart, stacked, pl.concat(marks, how="diagonal_relaxed") if marks else None, arms)
            drawn.append(_Drawn(chart.title, chart.caption, "curve" if chart.kind == "curve" else "wide", svg))
    return drawn


def _pooled_tables(folder: RunFolder) -> Iterator[tuple[PooledTable, dict[str, pl.DataFrame]]]:
    arms, episodes = folder.manifest.scenario.arms, folder.episodes()
    for pooled in folder.arm(next(iter(arms))).market.pooled_tables:
        played = ((name, [folder.tables(arm, seed) for arm, seed in episodes if arm == name]) for name in arms)
        if by_arm := {name: rows for name, tables in played if tables and len(rows := pooled.rows(tables))}:
            yield pooled, by_arm


def _sweep_charts(scenario: Scenario, summary: Mapping[str, Any], findings: Findings) -> list[_Drawn]:
    from simulations.report.sweeps import draw_sweep

    caption = "Means over seeds" + (", with 95% intervals." if len(scenario.sweep) == 1 else ".")
    # Beyond the headline, a metric that hardly moves or that repeats another is not worth a chart.
    shown: dict[tuple[float, ...], str] = {}
    for metric in findings.highlights:
        means = tuple(mean for arm in summary["arms"].values() if (mean := arm[metric]["mean"]) is not None)
        if means and (metric in findings.headline or max(means) - min(means) > 0.01 * max(map(abs, means))):
            shown.setdefault(means, metric)
    return [
        _Drawn(findings.label(metric).capitalize(), caption, *draw_sweep(scenario, summary, metric))
        for metric in list(shown.values())[:_MAX_SWEEP_CHARTS]
    ]


def _marked_up(cell: Cell) -> Markup:
    return Markup("<b>{}</b> <small>({})</small>" if cell.interval else "<b>{}</b>").format(*cell)


def _traces(folder: RunFolder) -> list[_Trace]:
    scenario, traces = folder.manifest.scenario, {}
    for arm, seed in folder.episodes()[: min(_SEEDS_SEARCHED * len(scenario.arms), _MAX_SEARCHED)]:
        tables = folder.tables(arm, seed)
        for story in scenario.arm(arm).market.stories(tables):
            if story.title not in traces:
                rows = tables["ledger"].filter(pl.col("block").is_in([step.block for step in story.steps]))
                traces[story.title] = _Trace(arm, seed, story, rows.rows_by_key("block", named=True, unique=True))
    return list(traces.values())[:_MAX_STORIES]


def _settings(folder: RunFolder) -> dict[str, list[str]]:
    """Each key's value in each arm, or its one value if they all agree."""
    arms = [
        {f"market.{key}": value for key, value in arm.market.items()}
        | {f"agents.{name}": group for name, group in arm.agents.items()}
        for arm in folder.manifest.scenario.arms.values()
    ]
    rows = {key: [json.dumps(arm.get(key), ensure_ascii=False) for arm in arms] for arm in arms for key in arm}
    if folder.manifest.scenario.sweep:  # too many arms for a column each
        return {key: [" | ".join(dict.fromkeys(values))] for key, values in rows.items()}
    return {key: values[:1] if len(set(values)) == 1 else values for key, values in rows.items()}
