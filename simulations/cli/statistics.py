"""`compare` and `power`, which put further questions to finished runs."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from simulations.cli.experiments import Folder, TrustCode
from simulations.cli.options import AsJson
from simulations.cli.terminal import one_line, show, show_cells, show_json, show_prose, show_table

app = typer.Typer()

_VALUE_WIDTH = 60


@app.command(epilog="Example: trustlayer compare runs/warrants runs/warrants-2")
def compare(
    first: Annotated[Path, typer.Argument(metavar="FIRST", help="A run folder.")],
    second: Annotated[Path, typer.Argument(metavar="SECOND", help="Another, with arms of the same names.")],
    metric: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Repeatable.", show_default="the headline's")
    ] = None,
    trust_code: TrustCode = False,
    as_json: AsJson = False,
) -> None:
    """Compare two finished runs: what differs in their settings, their arms and their effects."""
    from simulations.analysis.two_runs import compare_runs
    from simulations.report.two_runs import comparison_method, comparison_tables
    from simulations.store.run_folder import RunFolder

    before, after = (RunFolder(path, trust_code=trust_code) for path in (first, second))
    found = compare_runs(before, after, metric or ())
    if as_json:
        show_json(found.model_dump(mode="json"))
        return
    show(f"first:  {first}")  # as headers, long paths would crowd out the numbers
    show(f"second: {second}")
    if found.settings:
        rows = [
            [key, *(one_line(json.dumps(one), _VALUE_WIDTH) for one in both)] for key, both in found.settings.items()
        ]
        show_table(["setting", "first", "second"], rows)
    for table in comparison_tables(found, "first", "second"):
        show_cells(table)
    show_prose(comparison_method(found))


@app.command(epilog="Example: trustlayer power runs/warrants --effect 0.02")
def power(
    path: Folder,
    effect: Annotated[
        float | None,
        typer.Option(help="A true difference. 0.02 is two points of a share.", show_default="the one measured"),
    ] = None,
    metric: Annotated[str | None, typer.Option(metavar="NAME", show_default="the headline's first")] = None,
    wanted: Annotated[float, typer.Option("--power", help="The chance of finding it.")] = 0.8,
    alpha: Annotated[float, typer.Option(help="The p-value that counts as finding it.")] = 0.05,
    as_json: AsJson = False,
) -> None:
    """Say what difference a run's seeds could detect, and how many seeds a difference needs."""
    from simulations.analysis.power import detectable, differences_in, seeds_needed
    from simulations.report.formatting import UNDEFINED, as_size
    from simulations.report.text import Findings
    from simulations.store.run_folder import RunFolder
    from trustlayer import TrustLayerError

    folder = RunFolder(path)
    findings = Findings(folder.manifest.scenario, folder.summary())
    differences = differences_in(findings.summary, metric := metric or findings.headline[0])
    unit, rows = findings.unit(metric), list[dict[str, Any]]()
    if unit == "share" and abs(effect or 0) >= 1:
        raise TrustLayerError(
            f"{metric} is a share from 0 to 1, so write {effect:g} points as {(effect or 0) / 100:g}."
        )
    for row in differences:
        size = effect if effect is not None else row.mean or None
        needed = None if size is None else seeds_needed(row, size, wanted, alpha)
        found = {"seeds": row.n, "detectable": detectable(row, wanted, alpha), "effect": size, "seeds_needed": needed}
        rows.append({"arm": row.arm, "against": row.against} | found)
    if as_json:
        show_json({"metric": metric, "power": wanted, "alpha": alpha, "comparisons": rows})
        return
    table = [[findings.label(metric), "seeds", "could detect", "a difference of", "needs seeds"]]
    for pair, one in zip(findings.scenario.compare, rows, strict=True):
        sizes = (UNDEFINED if one[key] is None else as_size(abs(one[key]), unit) for key in ("detectable", "effect"))
        needs = UNDEFINED if one["seeds_needed"] is None else f"{one['seeds_needed']:,}"
        table.append([findings.pair(pair), str(one["seeds"]), *sizes, needs])
    show_cells(table)
    show_prose(f"With {wanted:.0%} power at an uncorrected p of {alpha:g}, if new seeds vary as these did.")
