"""The audit's report: one HTML file with no script, and nothing to fetch."""

from collections.abc import Mapping
from typing import Any

from markupsafe import Markup

from simulations.audit.findings import AuditFindings, comparisons, method, named_gains
from simulations.report import template

_GAIN, _LOSS, _UNCLEAR = "#d55e00", "#0072b2", "#7a7f87"


def render(summary: Mapping[str, Any]) -> str:
    audits = [AuditFindings(summary, found) for found in summary["audits"]]
    compared = comparisons(summary) if len(audits) > 1 else []
    charts = {one.name: _chart(one) for one in audits}
    return template("audit.html").render(
        summary=summary, audits=audits, method=method(summary), comparisons=compared, charts=charts, heat=_heat(summary)
    )


def _heat(summary: Mapping[str, Any]) -> list[dict[tuple[int, int], float]]:
    """For each comparison, by row and column: a gain as a share of the largest in the report."""
    grids = []
    for variant in dict.fromkeys(found["variant"] for found in summary["audits"]):
        audits = [found for found in summary["audits"] if found["variant"] == variant]
        rows = [*named_gains(audits).values(), [found["exploitability"] for found in audits]]
        cells = ((row, place + 1, gain) for row, gains in enumerate(rows) for place, gain in enumerate(gains))
        grids.append({(row, column): max(gain["mean"] or 0, 0) for row, column, gain in cells if gain})
    most = max(gain for grid in grids for gain in grid.values()) or 1
    return [{cell: gain / most for cell, gain in grid.items()} for grid in grids]


def _chart(findings: AuditFindings) -> Markup:
    from matplotlib.figure import Figure  # slow to import, and workers never draw

    from simulations.report.plots import as_svg

    named = [(name, gain) for name, gain in findings.found["attacks"].items() if gain["low"] is not None]
    bars = sorted(named, key=lambda bar: bar[1]["mean"])
    label = f"{findings.words.superlative} found"
    bars += [(label, gain) for gain in [findings.found["exploitability"]] if gain["low"] is not None]

    def fill(figure: Figure) -> None:
        axes = figure.subplots()
        for place, (_, gain) in enumerate(bars):
            axes.barh(
                place, gain["mean"], 0.7, color=_GAIN if gain["low"] > 0 else _LOSS if gain["high"] < 0 else _UNCLEAR
            )
            axes.hlines(place, gain["low"], gain["high"], color="#1c2330", linewidth=1)
        axes.set_yticks(range(len(bars)), [name for name, _ in bars])
        axes.set(xlabel=findings.words.unit, ylim=(-0.7, len(bars) - 0.3))
        axes.axvline(0, color="#9aa0a8", linewidth=0.8)
        axes.grid(axis="x")
        axes.grid(axis="y", visible=False)

    return as_svg(findings.name, (10.6, 0.7 + 0.2 * len(bars)), fill)
