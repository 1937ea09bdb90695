"""`run`, `scenarios`, `conformance`, `report` and `verify`."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from simulations.cli.options import AsJson, command
from simulations.cli.terminal import (
    progress_bar,
    show,
    show_cells,
    show_file,
    show_json,
    show_prose,
    show_table,
    tell,
    where_to_look,
)
from simulations.local_model import DEFAULT_MODEL

if TYPE_CHECKING:
    from simulations.config.scenario import Scenario
    from simulations.models.dispatcher import ModelOptions
    from simulations.store.run_folder import RunFolder

app = typer.Typer()

_TERMINATIONS = [one for one in signal.Signals if one.name in ("SIGTERM", "SIGHUP")]
_PAPER_FIGURES_SHOWN = 6
_EFFECTS_SHOWN = 6

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]
Engine = Annotated[str | None, typer.Option(help="revm, pyrevm or py-evm.", show_default="the fastest installed")]
Scheduler = Annotated[str | None, typer.Option(metavar="URL", help="Play on this Dask cluster.")]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the scenario. Repeatable.")
]
Seeds = Annotated[
    str | None, typer.Option(help="How many for each arm, or which: 3,5,8 or 100-109.", show_default="the scenario's")
]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Run the Python that a folder holds or names, with your rights.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Episodes at a time.", show_default="one a core; 8 with LLM agents")
]


@dataclass
class Asking:
    local_model: Annotated[
        str | None,
        typer.Option(
            metavar="[NAME]",
            help="Serve an open model on this machine: a GGUF file or a Hugging Face model.",
            show_default=f"with no NAME, {DEFAULT_MODEL}",
        ),
    ] = None
    base_url: Annotated[
        str | None, typer.Option(help="The endpoint of groups that name none.", show_default="OPENAI_BASE_URL")
    ] = None
    concurrency: Annotated[int, typer.Option(min=1, help="The most questions to models at once.")] = 32
    budget: Annotated[float | None, typer.Option(min=0, metavar="DOLLARS", help="For the whole experiment.")] = None
    token_budget: Annotated[int | None, typer.Option(min=0, help="For the whole experiment.")] = None
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only estimate the calls, tokens and cost.")] = False

    def models(self, model: str | None = None, replay: str | None = None) -> "ModelOptions":
        from simulations.models.dispatcher import ModelOptions

        return ModelOptions(model, self.base_url, self.concurrency, self.budget, self.token_budget, replay)


@contextmanager
def resumable(noun: str) -> Iterator[None]:
    """Takes a request to terminate as Ctrl-C, so that a borrowed node is put back."""
    heeded = [number for number in _TERMINATIONS if signal.getsignal(number) == signal.SIG_DFL]  # not under nohup
    usual = {number: signal.signal(number, signal.default_int_handler) for number in heeded}
    try:
        yield
    except KeyboardInterrupt:
        tell(f"Stopped. The same command finishes the {noun}.")
        os._exit(130)  # a plain exit would wait for any thread that still awaits a model
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


@command(app, "run warrants --seeds 3 --set market.trust_rule=paid --out runs/paid")
def run(
    asking: Asking,
    scenario: Annotated[
        str | None, typer.Argument(help="A bundled name or a TOML file.", show_default="warrants")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The run folder. An unfinished one is resumed.", show_default="runs/NAME"),
    ] = None,
    seeds: Seeds = None,
    changes: Changes = None,
    engine: Engine = None,
    rpc: Annotated[
        str | None, typer.Option(metavar="URL", help="Play on this development node: anvil or `trustlayer node`.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    model: Annotated[str | None, typer.Option(help="The model for all LLM agents.")] = None,
    replay: Annotated[
        str | None, typer.Option(metavar="DIR", help="Ask no model: take the answers of this run, or of llm-warrants.")
    ] = None,
    trust_code: TrustCode = False,
    as_json: AsJson = False,
) -> None:
    """Run a scenario, and write its tables, summary and report to a folder."""
    from simulations.api import choose_scenario
    from simulations.execution import runner

    loaded = choose_scenario(
        scenario, changes or [], seeds, may_shrink=not (engine or rpc), replay=replay, trust_code=trust_code
    )
    if asking.dry_run:
        show_estimate([loaded], model or asking.local_model, as_json)
        return
    if not (engine or rpc):
        _announce_fallback(loaded)
    try:
        with (
            resumable("run"),
            asking.models(model, replay).serving(asking.local_model, [loaded], progress_bar) as models,
            progress_bar(f"{loaded.name}: {len(loaded.episodes())} episodes") as progress,
        ):
            folder = runner.run(
                loaded,
                out,
                engine=engine,
                rpc=rpc,
                workers=workers,
                scheduler=scheduler,
                models=models,
                progress=progress,
            )
    except runner.Incomplete as incomplete:
        if incomplete.has_results:
            _close(incomplete.folder, as_json)
        raise
    _close(folder, as_json)


@app.command(epilog="Example: trustlayer scenarios deterrence > mine.toml")
def scenarios(
    name: Annotated[str | None, typer.Argument(help="The scenario to print.")] = None, as_json: AsJson = False
) -> None:
    """List the bundled scenarios, or print one to copy."""
    from simulations.config.loading import BUNDLED, locate, read

    if name is not None and as_json:
        show_json(read(locate(name)))
    elif name is not None:
        show(locate(name).read_text("utf-8", errors="replace").rstrip())
    else:
        files = {key: read(path) for key, path in BUNDLED.items()}
        found = [(key, file["description"], _needs(file)) for key, file in files.items()]
        if as_json:
            show_json([dict(zip(("name", "description", "needs"), row, strict=True)) for row in found])
        else:
            show_table(["name", "asks", "needs"], found)


def _needs(scenario: dict[str, Any]) -> str:
    """Returns what a scenario needs beyond this machine. It reads the file only, as loading all would take seconds."""
    from simulations.config.validation import leaves

    keys = {(key.rpartition(".")[2], str(value)) for key, value in leaves(scenario)}
    if ("policy", "llm") in keys:
        return "a model"
    return "a node" if any(key == "outsider_wait" for key, _ in keys) else ""


@app.command(epilog="Example: trustlayer conformance lake.toml --set market.rounds=20")
def conformance(
    scenario: Annotated[str, typer.Argument(help="A bundled name or a TOML file.")],
    arm: Annotated[str | None, typer.Option(help="The arm to play.", show_default="the first")] = None,
    changes: Changes = None,
    engine: Engine = None,
    trust_code: TrustCode = False,
    as_json: AsJson = False,
) -> None:
    """Test a scenario's market: its seeds repeat, copies agree, rewards add up, and views hold nothing hidden."""
    from simulations.config.loading import parse_changes
    from simulations.conformance import check_market

    covered = check_market(scenario, arm, parse_changes(changes or ()), engine=engine, trust_code=trust_code)
    show_json(covered) if as_json else show("\n".join(covered.values()))


@app.command(epilog="Example: trustlayer report runs/warrants")
def report(path: Folder, trust_code: TrustCode = False, as_json: AsJson = False) -> None:
    """Rebuild a finished run's report, and its charts and tables in results/."""
    from simulations.certify import report as certification
    from simulations.certify.folder import CertificationFolder
    from simulations.report import rebuild
    from simulations.store.run_folder import RunFolder

    if (certified := CertificationFolder(path)).request_file.is_file():
        certification.rebuild(certified)
        show_json(dict(certified.summary())) if as_json else show(where_to_look(certified.path))
        return
    folder = RunFolder(path, trust_code=trust_code)
    rebuild(folder)
    _close(folder, as_json)


@app.command(epilog="Example: trustlayer export runs/warrants trades > trades.csv")
def export(path: Folder, table: Annotated[str, typer.Argument(help="Such as trades, rounds or ledger.")]) -> None:
    """Print one table of all a run's episodes as CSV. The metrics and charts are already in DIR/results."""
    from simulations.analysis import frames
    from simulations.store.export import as_csv
    from simulations.store.run_folder import RunFolder

    show_file(as_csv(frames.table(RunFolder(path), table)))


@app.command(epilog="Example: trustlayer verify runs/warrants --engine py-evm")
def verify(
    path: Folder, engine: Engine = None, workers: Workers = None, trust_code: TrustCode = False, as_json: AsJson = False
) -> None:
    """Replay a run's ledgers and recompute its metrics. Fails if the folder was edited."""
    from simulations.certify.folder import CertificationFolder
    from simulations.config.unopened import HOW_TO_TRUST, name_code
    from simulations.verify import verify

    if CertificationFolder(path).request_file.is_file():
        _verify_certification(path, engine, workers, as_json)
        return
    with progress_bar("replaying") as progress:
        covered = verify(path, engine=engine, workers=workers, progress=progress, trust_code=trust_code)
    if as_json:
        show_json({"verified": covered.metrics > 0, "whole": not covered.unrun, **covered._asdict()})
        return
    show(f"{path} is verified as far as it can be without its own code." if covered.unrun else f"{path} is verified.")
    show(f"  {covered.files:,} files match their checksums.")
    if covered.transactions:
        show(
            f"  All {covered.transactions:,} transactions of {covered.episodes} episodes replay on {covered.engine} "
            "with the same status, gas and logs."
        )
    if covered.open_episodes:
        show(f"  Not replayed: {covered.open_episodes} open to outsiders, whose transactions are only on the node.")
    if covered.sample:
        show(f"  {covered.cross_checked:,} do so on py-evm too: the first of {', '.join(covered.sample)}.")
    elif covered.transactions and covered.engine != "py-evm":
        show("  Not checked on a second engine, since py-evm lacks this run's hardfork.")
    if covered.tables:
        show(f"  The replay gives the same tables {', '.join(covered.tables)}.")
    if covered.inputs:
        show(f"  The tables {', '.join(covered.inputs)} were not rebuilt from the chain, and are taken as recorded.")
    if covered.metrics:
        show(f"  {covered.metrics:,} metrics and comparisons in the summary follow from the tables.")
    else:
        show("  Not checked: that the summary and the report follow from the tables.")
    if covered.other_contracts:
        show("  Note: the run deployed contracts other than this release's.")
    if covered.rescored:
        names = ", ".join(covered.rescored)
        cause = "Its own rule was not run" if covered.unrun else "The release that made this run scored otherwise"
        show(f"  {cause}, so these are taken as recorded: {names}.")
    if covered.unrun:
        show(f"  Not run: {name_code(covered.unrun)}. {HOW_TO_TRUST}")
    if covered.redrawn:
        names = ", ".join(covered.redrawn)
        show(f"  Warning: not what this release makes of the tables: {names}. `trustlayer report` writes them anew.")


def _verify_certification(path: Path, engine: str | None, workers: int | None, as_json: bool) -> None:
    from simulations.certify.text import sentence
    from simulations.certify.verification import verify_certification

    with progress_bar("replaying") as progress:
        summary = verify_certification(path, engine=engine, workers=workers, progress=progress)
    if as_json:
        show_json({"verified": True, **summary})
    else:
        show(f"{path} is verified: each run is whole, and the verdicts follow from its tables.")
        show(f"  {sentence(summary)}\n  A certificate of it has the evidence hash {summary.evidence_hash}.")


def announce_slower_engine(*hardforks: str) -> None:
    from trustlayer.chain.engines import BUILD_REVM, choose_engine

    if (engine := choose_engine(None, *hardforks)) != "revm":
        tell(f"This runs on the {'far ' if engine == 'py-evm' else ''}slower engine {engine}. {BUILD_REVM}")


def _announce_fallback(scenario: "Scenario") -> None:
    announce_slower_engine(*scenario.hardforks())
    if scenario.shrunk:
        rounds = max(arm.market["rounds"] for arm in scenario.arms.values())
        tell(f"The run shrinks to {scenario.seeds} seeds of {rounds} rounds. Pass --engine py-evm to run all of it.")


def show_estimate(scenarios: list["Scenario"], model: str | None, as_json: bool) -> None:
    from simulations.models.dry_run import estimate
    from simulations.report.formatting import dollars

    found = estimate(*scenarios, model=model)
    if as_json:
        show_json(found)
    elif found["models"]:
        header = ["model", "calls", "prompt tokens", "answer tokens", "at most", "cost", "at most"]
        rows = [
            [name, *(dollars(value) if "cost" in key else f"{value:,}" for key, value in row.items())]
            for name, row in found["models"].items()
        ]
        show_table(header, rows)
        show(f"An estimate for {found['episodes']:,} episodes. Repairs and hidden reasoning come on top.")
    else:
        rounds = sum(one.seeds * arm.market["rounds"] for one in scenarios for arm in one.arms.values())
        show(f"{found['episodes']:,} episodes, of {rounds:,} rounds in all. None asks a model.")


def _close(folder: "RunFolder", as_json: bool) -> None:
    from simulations.report.models import understanding_table
    from simulations.report.text import Findings
    from simulations.report.warnings import cautions
    from simulations.store.export import RESULTS, file_stem

    summary = folder.summary()
    hardforks = " and ".join(folder.manifest.scenario.hardforks())
    sent = f"{summary.transactions:,} transactions under {hardforks}" if summary.transactions else "no transactions"
    where = f"Engine: {summary.engine}, {sent}\nCharts (SVG) and tables (CSV): {folder.path / RESULTS}"
    where += f"\n{where_to_look(folder.path)}"
    if as_json:
        show_json(dict(summary))
        tell(where)
        return
    findings = Findings(folder.manifest.scenario, summary)
    is_brief = 0 < len(findings.published) <= _PAPER_FIGURES_SHOWN
    tables = [findings.at_a_glance()]
    if summary.framings:
        tables = [findings.by_cell(findings.highlights[:3])]
    elif findings.scenario.sweep and 1 < len(effects := findings.effects(findings.headline)) <= _EFFECTS_SHOWN + 1:
        tables.append(effects)
    if (
        len(findings.scenario.compare) > 1 and len({row.arm for row in summary.framings}) != 1
    ):  # a single pair is in the closing sentences
        tables.append(findings.differences())
    if is_brief:
        tables.append(findings.beside_the_paper())
    for table in [] if findings.absent else tables:
        show_cells(table)
    for title in (one.title for one in folder.market.pooled_tables if findings.scenario.sweep):
        if (file := folder.path / RESULTS / f"{file_stem(title)}.csv").is_file():
            show(f"{title}, over the whole sweep: {file}\n")
    if findings.published and not is_brief:
        show(f"The report sets {len(findings.published)} metrics beside the paper's.\n")
    if summary.understanding:
        show_cells(understanding_table(summary.understanding))
    if summary.models:
        show_table(findings.usage()[0], findings.usage()[1:])
    for sentences in filter(None, [findings.sentence(), findings.answer(), findings.method(), *cautions(findings)]):
        show_prose(sentences)
    show(f"\n{where}")
