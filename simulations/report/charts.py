"""Which charts a run gets, each with the numbers that it shows."""

from collections.abc import Mapping
from itertools import product
from textwrap import fill
from typing import Literal, NamedTuple

import polars as pl
from markupsafe import Markup

from marketplace import Chart
from simulations.report import plots
from simulations.report.intervals import draw_intervals
from simulations.report.sweeps import Measured, draw_sweep
from simulations.report.text import Findings
from simulations.store.export import file_stem
from simulations.store.run_folder import RunFolder

_MAX_SWEEP_CHARTS = 6
_NAME_WIDTH = 24  # characters
_MAX_INTERVALS = 24  # in a chart; with more, the table reads better


class Drawn(NamedTuple):
    title: str
    caption: str
    width: Literal["half", "wide"]
    svg: Markup
    numbers: pl.DataFrame


def of_market(folder: RunFolder, colours: Mapping[str, str]) -> list[Drawn]:
    charts = folder.market.charts
    points: list[tuple[list[pl.DataFrame], list[pl.DataFrame]]] = [([], []) for _ in charts]
    for arm, seed in folder.episodes():
        tables, whose = folder.tables(arm, seed), {"arm": pl.lit(arm), "seed": pl.lit(seed)}
        for (data, marks), chart in zip(points, charts, strict=True):
            data.append(chart.points(tables).with_columns(pl.col("y").cast(pl.Float64).fill_nan(None), **whose))
            if chart.marks and len(data[-1]):
                marks.append(chart.marks(tables).with_columns(**whose))
    drawn = []
    for chart, (data, marks) in zip(charts, points, strict=True):
        if len(stacked := pl.concat(data, how="diagonal_relaxed").drop_nulls()):
            numbers = plots.plotted(chart, stacked, list(colours))
            svg = plots.draw(chart, numbers, pl.concat(marks, how="diagonal_relaxed") if marks else None, colours)
            named = _with_axes_named(numbers, chart)
            is_half = chart.kind == "curve" and not plots.are_many(colours)
            drawn.append(Drawn(chart.title, chart.caption, "half" if is_half else "wide", svg, named))
    return drawn


def of_comparisons(
    findings: Findings, arms: pl.DataFrame, pairs: pl.DataFrame, colours: Mapping[str, str]
) -> list[Drawn]:
    """Draws each headline metric's level in each arm, and its difference in each pair."""
    scenario, drawn = findings.scenario, []
    if not 0 < len(scenario.compare) <= _MAX_INTERVALS or len(scenario.arms) > _MAX_INTERVALS:
        return []
    for metric in findings.headline:
        label, unit = findings.label(metric), findings.unit(metric)
        levels = arms.filter(metric=metric).drop_nulls("mean")
        gaps = pairs.filter(metric=metric).drop_nulls("difference")
        if len(gaps):
            title, height = _title(label), max(len(levels), len(gaps))
            level = draw_intervals(levels, list(levels["arm"]), label, unit, colours, height)
            gap = draw_intervals(gaps, list(gaps["arm"] + "\nagainst " + gaps["against"]), label, unit, colours, height)
            drawn.append(Drawn(f"{title} by arm", "Means over seeds, with 95% intervals.", "half", level, levels))
            drawn.append(Drawn(f"Differences in {label}", "Paired by seed, with 95% intervals.", "half", gap, gaps))
    return drawn


def of_effects(findings: Findings, effects: pl.DataFrame) -> list[Drawn]:
    """Draws each swept key's main effect on each headline metric."""
    drawn = []
    for metric in findings.headline if len(effects) else ():
        label, rows = findings.label(metric), effects.filter(metric=metric).drop_nulls("difference")
        if 0 < len(rows) <= _MAX_INTERVALS:
            tested = (row for row in findings.summary.effects if row.metric == metric and row.n)
            names = [fill(findings.step(row), _NAME_WIDTH, max_lines=2) for row in tested]
            svg = draw_intervals(rows, names, label, findings.unit(metric), {}, max(len(rows), 3))
            drawn.append(Drawn(f"Effects on {label}", "Paired by seed, with 95% intervals.", "half", svg, rows))
    return drawn


def of_sweep(findings: Findings, arms: pl.DataFrame) -> list[Drawn]:
    scenario, summary = findings.scenario, findings.summary
    caption = "Means over seeds" + (", with 95% intervals." if len(scenario.sweep) == 1 else ".")
    # Beyond the headline, a metric that hardly moves or that repeats another is not worth a chart.
    shown: dict[tuple[float, ...], str] = {}
    for metric in findings.highlights:
        means = tuple(mean for arm in summary.arms.values() if (mean := arm[metric].mean) is not None)
        if means and (metric in findings.headline or max(means) - min(means) > 0.01 * max(map(abs, means))):
            shown.setdefault(means, metric)
    drawn = []
    for name in list(shown.values())[:_MAX_SWEEP_CHARTS]:
        bands = {arm: row[name] for arm, row in summary.arms.items()}
        chart = draw_sweep(scenario, name, Measured(findings.label(name), findings.unit(name), bands))
        drawn.append(Drawn(_title(findings.label(name)), caption, *chart, arms.filter(metric=name)))
    return drawn


def of_swept_pairs(findings: Findings, comparisons: pl.DataFrame) -> list[Drawn]:
    """Draws the headline's differences against the swept values, for each pair of the file's arms."""
    scenario, drawn = findings.scenario, list[Drawn]()
    caption = "Paired by seed" + (", with 95% intervals." if len(scenario.sweep) == 1 else ".")
    for ((arm, against), pairs), metric in product(findings.swept_pairs().items(), findings.headline):
        found = {pair.arm: findings.comparison(pair, metric) for pair in pairs}
        if any(row.n for row in found.values()) and len(drawn) < _MAX_SWEEP_CHARTS:
            label, unit = findings.label(metric), findings.unit(metric)
            title = f"{_title(label)}: {arm} against {against}"
            axis = "difference, points" if unit == "share" else "difference"
            chart = draw_sweep(scenario, title, Measured(axis, unit, found, are_gaps=True))
            rows = comparisons.filter(
                pl.col("arm").is_in(list(found)), pl.col("against").is_in([one.against for one in pairs]), metric=metric
            )
            drawn.append(Drawn(title, caption, *chart, rows))
    return drawn


def _title(label: str) -> str:
    """Capitalises the first letter only, since the rest may hold a name or an acronym."""
    return label[:1].upper() + label[1:]


def _with_axes_named(numbers: pl.DataFrame, chart: Chart) -> pl.DataFrame:
    for axis, label in (("x", chart.x_label), ("y", chart.y_label)):
        numbers = numbers.rename({axis: file_stem(label, numbers.columns).replace("-", "_")}, strict=False)
    return numbers
