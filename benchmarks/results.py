"""Writes the result tables of the docs, or checks them. `make results` runs it.

A table stands between two comments. The first gives the command, and the columns to take from its summary:

    <!-- results: trustlayer run deterrence; columns: late_fraud_rate welfare -->
    <!-- end -->

`rows` names the arms to show, and by default it is all of them. Of a sensitivity analysis, it names the settings whose
levels are shown in place of the drivers. Of a run with models, `table` may ask for `quiz` or `framings` instead.
"""

import argparse
import difflib
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

from simulations.config.sweep import FRAMING
from simulations.equilibrium import text as equilibria
from simulations.report import models
from simulations.report.formatting import as_cell, dollars
from simulations.schema import AuditSummary, EquilibriumSummary, RunSummary, SensitivitySummary
from simulations.schema.audit import RuleAudit
from simulations.sensitivity import text as sensitivities

Rows: TypeAlias = list[list[str]]

ROOT = Path(__file__).parents[1]
_BLOCK = re.compile(r"(<!-- (results: .*?) -->\n).*?(<!-- end -->)", re.DOTALL)
_AUDIT_LABELS = {
    "exploitability": "best attack found",
    "honest_profit": "without an attack",
    "attacked_profit": "under that attack",
}


def rewrite(page: str, play: Callable[[str], Mapping[str, Any]], only: Sequence[str] = ()) -> str:
    """Returns a page with its tables made anew. With `only`, it makes those of these scenarios or subcommands alone."""

    def replace(block: re.Match[str]) -> str:
        spec = dict(part.strip().split(": ", 1) for part in block[2].split(";"))
        words = spec["results"].split()
        if only and not {words[1], words[2 + (words[2] == "--replay")] if words[1] == "run" else ""} & set(only):
            return block[0]
        summary = play(spec["results"])
        if "table" in spec:
            rows, method = _models_table(RunSummary(**summary), spec["table"])
        elif words[1] == "run":
            rows, method = _run_table(RunSummary(**summary), spec)
        elif words[1] == "equilibrium":
            rows, method = _equilibrium_table(EquilibriumSummary(**summary), spec)
        elif words[1] == "sensitivity":
            rows, method = _sensitivity_table(SensitivitySummary(**summary), spec)
        else:
            rows, method = _audit_table(AuditSummary(**summary), spec["columns"].split())
        header = [cell[:1].upper() + cell[1:] for cell in rows[0]]
        lines = ["| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows[1:])]
        return "\n".join([block[1], *lines, "", f"{method} From `{spec['results']}`.", block[3]])

    return _BLOCK.sub(replace, page)


def _run_table(summary: RunSummary, spec: Mapping[str, str]) -> tuple[Rows, str]:
    metrics = {name: summary.metrics[name] for name in spec["columns"].split()}
    rows = [["arm", *(about.label for about in metrics.values())]]

    def label(arm: str) -> str:
        if (cell := summary.sweep.get(arm)) is None:
            return f"`{arm}`"
        has_several = len({one.base for one in summary.sweep.values()}) > 1
        point = f"`{cell.point[FRAMING]}`" if list(cell.point) == [FRAMING] else str(cell)
        return f"`{cell.base}`, {point}" if has_several else point

    for arm in spec.get("rows", "").split() or summary.ranking or summary.arms:
        rows.append([label(arm), *(str(as_cell(summary.arms[arm][name], one.unit)) for name, one in metrics.items())])
    return rows, f"Means over {summary.seeds} seeds, with 95% intervals."


def _models_table(summary: RunSummary, table: str) -> tuple[Rows, str]:
    if table == "quiz":
        return models.understanding_table(summary.understanding), "Guessing gets half right."
    rows = [[str(cell) for cell in row] for row in models.framings_table(summary)]
    return rows, f"Paired over {summary.seeds} seeds, with 95% intervals."


def _equilibrium_table(summary: EquilibriumSummary, spec: Mapping[str, str]) -> tuple[Rows, str]:
    header, *rows = ([str(cell) for cell in row] for row in equilibria.overview(summary))
    shown = [row for row in rows if row[0].split()[0] in spec.get("rows", row[0]).split()]
    named = [[re.sub(r"^(\S+)", r"`\1`", first), *rest] for first, *rest in shown]
    return [["arm", *header[1:]], *named], f"Means over {summary.seeds} seeds, with 95% intervals."


def _sensitivity_table(summary: SensitivitySummary, spec: Mapping[str, str]) -> tuple[Rows, str]:
    shown = [driver for driver in summary.drivers if driver.key in spec.get("rows", "").split()]
    table = sensitivities.levels(summary, shown) if shown else sensitivities.drivers(summary)
    return [[str(cell) for cell in row] for row in table], sensitivities.headline(summary)


def _audit_table(summary: AuditSummary, columns: Sequence[str]) -> tuple[Rows, str]:
    cells = [dict(_audit_cell(audit, column) for column in columns) for audit in summary.audits]
    rows = [["rule", *cells[0]]]
    for audit, found in zip(summary.audits, cells, strict=True):
        rows.append([f"`{audit.rule}`, {audit.variant}".removesuffix(", as set"), *found.values()])
    return rows, f"Means per round over {summary.effort['seeds']} fresh seeds, with 95% intervals."


def _audit_cell(audit: RuleAudit, column: str) -> tuple[str, str]:
    """Returns a column's heading and its value for one rule."""
    if column in _AUDIT_LABELS:
        return _AUDIT_LABELS[column], str(as_cell(getattr(audit, column), "money"))
    if burden := audit.burdens.get(column):
        return burden.label, as_cell(burden, burden.unit).value
    if price := audit.prices.get(column):
        return f"cost to {price.goal}", dollars(price.total) if price.reached else "no way found"
    if column == "named":
        name, gain = max(audit.attacks.items(), key=lambda attack: attack[1].mean or 0)
        return "best named attack", f"`{name}`, {as_cell(gain, 'money').value}"
    raise KeyError(f"an audit has no column {column}")


@cache
def _play(summaries: Path | None, command: str) -> dict[str, Any]:
    """Returns what a command prints as JSON. A folder of `summaries` keeps that, and is read first."""
    with tempfile.TemporaryDirectory() as scratch:
        kept = Path(summaries or scratch, re.sub(r"\W+", "-", command.removeprefix("trustlayer "))[:200] + ".json")
        if not kept.exists():
            print(command, flush=True)
            arguments = [sys.executable, "-m", "simulations.cli", *shlex.split(command)[1:], "--json"]
            kept.write_bytes(subprocess.run(arguments, cwd=scratch, stdout=subprocess.PIPE, check=True).stdout)
        return dict(json.loads(kept.read_bytes()))


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes the result tables of the docs.")
    parser.add_argument("only", nargs="*", help="a scenario's name, or a subcommand; by default all")
    parser.add_argument("--check", action="store_true", help="change nothing, and fail if a table is out of date")
    parser.add_argument("--summaries", type=Path, help="a folder that keeps each command's JSON, and is read first")
    given, stale = parser.parse_args(), list[str]()
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]:
        old = page.read_text("utf-8")
        new = rewrite(old, partial(_play, given.summaries), given.only)
        if given.check:
            stale += difflib.unified_diff(old.splitlines(), new.splitlines(), page.name, "measured", n=0, lineterm="")
        elif new != old:
            page.write_text(new, "utf-8")
    sys.exit("\n".join([*stale, "Run `make results`, and read the text round each table again."]) if stale else 0)


if __name__ == "__main__":
    main()
