"""`run`, `scenarios`, `report` and `verify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simulations.cli.options import AsJson
from simulations.cli.terminal import progress_bar, show, show_json, show_table, tell

if TYPE_CHECKING:
    from simulations.folder import RunFolder
    from simulations.scenario import Scenario

app = typer.Typer()

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]
Engine = Annotated[str | None, typer.Option(help="revm or py-evm.", show_default="the fastest installed")]
Workers = Annotated[int | None, typer.Option(min=1, help="Processes to use.", show_default="one a core")]


@app.command(epilog="Example: trustlayer run warrants --seeds 3 --set market.trust_rule=paid --out runs/paid")
def run(
    scenario: Annotated[str, typer.Argument(help="A bundled name or a TOML file.")] = "warrants",
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The run folder. An unfinished one is resumed.", show_default="runs/NAME"),
    ] = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="Seeds for each arm.", show_default="the scenario's")] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the scenario. Repeatable.")
    ] = None,
    engine: Engine = None,
    rpc: Annotated[
        str | None, typer.Option(metavar="URL", help="Play on this development node: anvil or `trustlayer node`.")
    ] = None,
    workers: Workers = None,
    model: Annotated[str | None, typer.Option(help="The model for LLM agents.")] = None,
    base_url: Annotated[str | None, typer.Option(help="Its endpoint.", show_default="OPENAI_BASE_URL")] = None,
    as_json: AsJson = False,
) -> None:
    """Run a scenario, and write its tables, summary and report to a folder."""
    from marketplace.endpoint import Endpoint
    from simulations import runner

    loaded = _load(scenario, [*(changes or ()), *([f"seeds={seeds}"] if seeds else ())], engine or rpc)
    try:
        with progress_bar(f"{loaded.name}: {len(loaded.episodes())} episodes") as progress:
            endpoint = Endpoint(base_url, model)
            folder = runner.run(
                loaded, out, engine=engine, rpc=rpc, workers=workers, endpoint=endpoint, progress=progress
            )
    except KeyboardInterrupt:
        tell("Stopped. The same command finishes the run.")
        raise
    _close(folder, as_json)


@app.command(epilog="Example: trustlayer scenarios deterrence > mine.toml")
def scenarios(
    name: Annotated[str | None, typer.Argument(help="The scenario to print.")] = None, as_json: AsJson = False
) -> None:
    """List the bundled scenarios, or print one to copy."""
    from simulations.scenario_file import BUNDLED, locate, read

    if name is not None and as_json:
        show_json(read(locate(name)))
    elif name is not None:
        show(locate(name).read_text("utf-8", errors="replace").rstrip())
    elif as_json:
        show_json([{"name": key, "description": read(path)["description"]} for key, path in BUNDLED.items()])
    else:
        show_table(["name", "asks"], [[key, read(path)["description"]] for key, path in BUNDLED.items()])


@app.command(epilog="Example: trustlayer report runs/warrants")
def report(path: Folder, as_json: AsJson = False) -> None:
    """Rebuild a finished run's report from its tables."""
    from simulations.folder import RunFolder
    from simulations.report import rebuild

    folder = RunFolder(path)
    rebuild(folder)
    _close(folder, as_json)


@app.command(epilog="Example: trustlayer verify runs/warrants --engine py-evm")
def verify(path: Folder, engine: Engine = None, workers: Workers = None, as_json: AsJson = False) -> None:
    """Replay a run's ledgers and recompute its figures. Fails if the folder was edited."""
    from simulations.verify import verify

    with progress_bar("replaying") as progress:
        covered = verify(path, engine=engine, workers=workers, progress=progress)
    if as_json:
        show_json({"verified": True, **covered._asdict()})
        return
    show(f"{path} is verified.")
    show(f"  {covered.files:,} files match their checksums.")
    if covered.episodes:
        show(
            f"  All {covered.transactions:,} transactions of {covered.episodes} episodes replay on {covered.engine} "
            "with the same status, gas and logs."
        )
    if covered.open_episodes:
        show(f"  Not replayed: {covered.open_episodes} open to outsiders, whose transactions are only on the node.")
    if covered.sample:
        show(f"  {covered.cross_checked:,} do so on py-evm too: the first of {', '.join(covered.sample)}.")
    if covered.tables:
        show(f"  The replay gives the same tables {', '.join(covered.tables)}.")
    if covered.inputs:
        show(f"  The tables {', '.join(covered.inputs)} hold what is not on the chain, and are taken as recorded.")
    show(f"  {covered.figures:,} figures and comparisons in the summary follow from the tables.")
    if covered.other_contracts:
        show("  Note: the run deployed contracts other than this release's.")
    if covered.other_report:
        show("  Warning: report.html is not what this release draws from the tables. `trustlayer report` redraws it.")


def _load(source: str, changes: list[str], engine: str | None) -> "Scenario":
    """Only a fallback that nobody asked for shrinks a run: the same command must mean the same on both engines."""
    from simulations.scenario import load_scenario
    from trustlayer.chain import choose_engine

    whole = load_scenario(source, changes)
    if engine is not None or choose_engine() == "revm":
        return whole
    tell("pyrevm is not installed (it has wheels for Python 3.11 and 3.12), so this runs on the much slower py-evm.")
    small = load_scenario(source, changes, shrink=True)
    if (small.seeds, small.arms) == (whole.seeds, whole.arms):
        return whole
    rounds = max(arm.market["rounds"] for arm in small.arms.values())
    tell(f"The run shrinks to {small.seeds} seeds of {rounds} rounds. Pass --engine py-evm to run all of it.")
    return small


def _close(folder: "RunFolder", as_json: bool) -> None:
    from simulations.findings import Findings

    scenario, summary = folder.manifest.scenario, folder.summary()
    where = f"Report: {folder.report_file.resolve()}"
    if as_json:
        show_json(summary)
        tell(where)
        return
    findings = Findings(scenario, summary)
    rows = [
        [findings.label(metric), *("\n".join(findings.cell(arm, metric)).strip() for arm in scenario.arms)]
        for metric in findings.highlights
    ]
    show_table(["", *scenario.arms], rows)
    show("\n".join([findings.sentence(), findings.method(), *findings.cautions(), "", where]))
