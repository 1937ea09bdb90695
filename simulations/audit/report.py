"""The audit's report: one HTML file with no script, and nothing to fetch."""

from collections.abc import Mapping
from typing import Any

from markupsafe import Markup

from simulations.audit.findings import AuditFindings, comparisons, method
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
    by_variant: dict[str, list[list[float]]] = {}
    for found in summary["audits"]:
        gains = [*found["attacks"].values(), found["exploitability"]]
        by_variant.setdefault(found["variant"], []).append([max(gain["mean"] or 0, 0) for gain in gains])
    most = max(gain for columns in by_variant.values() for column in columns for gain in column) or 1
    return [
        {(row, place + 1): gain / most for place, column in enumerate(columns) for row, gain in enumerate(column)}
        for columns in by_variant.values()
    ]


def _chart(findings: AuditFindings) -> Markup:
    from matplotlib.figure import Figure  # slow to import, and workers never draw

    from simulations.report.plots import as_svg

    named = [(name, gain) for name, gain in findings.found["attacks"].items() if gain["low"] is not None]
    bars = sorted(named, key=lambda bar: bar[1]["mean"])
    bars += [("best found", gain) for gain in [findings.found["exploitability"]] if gain["low"] is not None]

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
