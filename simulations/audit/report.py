"""The audit's report, as one HTML file with nothing to fetch, and its charts and tables as SVG and CSV."""

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl
from markupsafe import Markup

from marketplace.reporting.intervals import Record
from simulations.audit.comparison import by_variant
from simulations.audit.contract_text import ContractFindings
from simulations.audit.text import AuditFindings, differences, method, named_gains, side_by_side, verdicts
from simulations.report import template
from simulations.schema.audit import AuditSummary, Gain
from simulations.schema.contracts import TargetSummary
from simulations.store.export import as_csv, file_stem

_GAIN, _LOSS, _UNCLEAR = "#d55e00", "#0072b2", "#7a7f87"
_BAND = ("mean", "low", "high", "n")
_COMPARISON = ("metric", "rule", "against", "variant", "difference", "low", "high", "p", "n")
_PRICE = ("goal", "reached", "seeds", "total", "gas", "fees", "forfeits", "locked", "rounds")


def render(summary: AuditSummary) -> tuple[str, dict[str, str]]:
    """Returns the page, and the files of `results/` by name."""
    audits = [AuditFindings(summary, found) for found in summary.audits]
    charts = {one.name: _chart(one) for one in audits}
    page = template("audit.html").render(
        summary=summary,
        audits=audits,
        method=method(summary),
        verdicts=verdicts(summary),
        differences=differences(summary),
        side_by_side=side_by_side(summary) if len({one.rule for one in summary.audits}) > 1 else [],
        charts=charts,
        heat=_heat(summary),
        contract=summary.contract and ContractFindings(summary.contract, summary.violations),
    )
    files = {f"{name}.csv": _csv(rows) for name, rows in _tables(summary).items() if rows}
    for one in audits:
        stem = file_stem(f"attacks on {one.name}", {name.rpartition(".")[0] for name in files})
        files[f"{stem}.svg"] = str(charts[one.name])
        files[f"{stem}.csv"] = _csv({"attack": name} | _only(gain, _BAND) for name, gain in _bars(one))
    return page, files


def render_target(summary: TargetSummary) -> str:
    contract = ContractFindings(summary.contract, summary.violations)
    return template("target.html").render(summary=summary, contract=contract)


def _tables(summary: AuditSummary) -> dict[str, list[dict[str, Any]]]:
    metrics, prices = [], []
    for found in summary.audits:
        subject = _only(found, ("rule", "variant"))
        bands = _only(found, ("exploitability", "honest_profit", "attacked_profit")) | found.burdens
        metrics += [subject | {"metric": name} | _only(band, _BAND) for name, band in bands.items()]
        prices += [subject | _only(price, _PRICE) for price in found.prices.values()]
    return {
        "rules": metrics,
        "prices": prices,
        "comparisons": [dict.fromkeys(_COMPARISON) | row.model_dump() for row in summary.comparisons],
    }


def _only(entry: Record, keys: Iterable[str]) -> dict[str, Any]:
    return {key: getattr(entry, key) for key in keys}


def _csv(rows: Iterable[dict[str, Any]]) -> str:
    return as_csv(pl.DataFrame(list(rows), infer_schema_length=None))


def _heat(summary: AuditSummary) -> list[dict[tuple[int, int], float]]:
    """Returns each cell's gain as a share of the report's largest, by variant and then by row and column."""
    grids = []
    for audits in by_variant(summary.audits).values():
        rows: list[Sequence[Gain | None]] = [*named_gains(audits).values(), [found.exploitability for found in audits]]
        cells = ((row, place + 1, gain) for row, gains in enumerate(rows) for place, gain in enumerate(gains))
        grids.append({(row, column): max(gain.mean or 0, 0) for row, column, gain in cells if gain})
    most = max(gain for grid in grids for gain in grid.values()) or 1
    return [{cell: gain / most for cell, gain in grid.items()} for grid in grids]


def _bars(findings: AuditFindings) -> list[tuple[str, Gain]]:
    """Returns the chart's bars from the top down. An attack that was blocked has none."""
    best = f"{findings.words.superlative} found", findings.found.exploitability
    return [(name, gain) for name, gain in (best, *findings.named) if gain.mean is not None]


def _chart(findings: AuditFindings) -> Markup:
    from matplotlib.figure import Figure  # slow to import, and workers never draw

    from simulations.report.plots import INK, as_svg

    bars = _bars(findings)[::-1]

    def fill(figure: Figure) -> None:
        axes = figure.subplots()
        for place, (_, gain) in enumerate(bars):
            colour = _UNCLEAR
            if gain.low is not None and gain.high is not None:
                colour = _GAIN if gain.low > 0 else _LOSS if gain.high < 0 else _UNCLEAR
                axes.hlines(place, gain.low, gain.high, color=INK, linewidth=1)
            axes.barh(place, gain.mean or 0, 0.7, color=colour)
        axes.set_yticks(range(len(bars)), [name for name, _ in bars])
        axes.set(xlabel=findings.words.unit, ylim=(-0.7, len(bars) - 0.3))
        axes.axvline(0, color="#9aa0a8", linewidth=0.8)
        axes.grid(axis="x")
        axes.grid(axis="y", visible=False)

    return as_svg(findings.name, (10.6, 0.7 + 0.2 * len(bars)), fill)
