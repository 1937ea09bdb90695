"""`audit`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from simulations.cli.experiments import Changes, Engine, Scheduler
from simulations.cli.options import FAILED, AsJson
from simulations.cli.terminal import progress_bar, show, show_json, show_table, tell

if TYPE_CHECKING:
    from simulations.audit.findings import Table

app = typer.Typer()


@app.command(epilog="Example: trustlayer audit --rule my_rule.py:MyRule --fail-above 2")
def audit(
    scenario: Annotated[str, typer.Argument(help="A bundled name or a TOML file.")] = "audit",
    rules: Annotated[
        list[str] | None,
        typer.Option(
            "--rule",
            help="A trust rule, a barter institution, or your own as FILE.py:NAME. Several are compared.",
            show_default="the scenario's",
        ),
    ] = None,
    contract: Annotated[
        str | None, typer.Option(metavar="FILE.json[:NAME]", help="Your compiled contract, in place of WarrantMarket.")
    ] = None,
    fail_above: Annotated[
        float | None,
        typer.Option(metavar="AMOUNT", help=f"Exit with {FAILED} if an attack gains, or harms, more a round."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="An unfinished one is resumed.", show_default="audits/RULE")
    ] = None,
    arm: Annotated[str | None, typer.Option(help="The scenario's arm to attack.", show_default="its first")] = None,
    changes: Changes = None,
    capital: Annotated[float, typer.Option(help="Dollars a round for backing fake ratings and buying names.")] = 200,
    trials: Annotated[int, typer.Option(help="Mixes of moves to try, beyond the named attacks.")] = 144,
    seeds: Annotated[int, typer.Option(help="Fresh seeds on which to score the best attack.")] = 40,
    rounds: Annotated[int, typer.Option(help="Rounds of attack.")] = 30,
    warm_up: Annotated[int, typer.Option(help="Rounds of honest trade before them.")] = 40,
    engine: Engine = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Episodes at a time.", show_default="one a core")] = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Search for the most profitable attack on a trust rule or a warrant contract."""
    from marketplace import SettingError
    from simulations import audit as auditing
    from simulations.checks import validate
    from trustlayer import TrustLayerError
    from trustlayer.chain import choose_engine

    if fail_above is not None and not math.isfinite(fail_above):
        raise TrustLayerError(f"--fail-above must be a number of dollars, not {fail_above}.")
    try:
        asked = {"capital": capital, "trials": trials, "seeds": seeds, "rounds": rounds, "warm_up": warm_up}
        effort = validate(auditing.Effort, asked)
    except SettingError as error:
        raise TrustLayerError(f"--{error.key.replace('_', '-')}: {error}") from error
    if engine is None and choose_engine() != "revm":
        tell("pyrevm is not installed, and on py-evm an audit takes hours. Use Python 3.11 or 3.12, or ask for less.")
    try:
        with progress_bar("auditing") as progress:
            summary = auditing.audit(
                scenario,
                rules or (),
                contract=contract,
                arm=arm,
                changes=changes or (),
                effort=effort,
                out=out,
                engine=engine,
                workers=workers,
                scheduler=scheduler,
                progress=progress,
            )
    except KeyboardInterrupt:
        tell("Stopped. The same command finishes the audit.")
        raise typer.Exit(130) from None
    if as_json:
        show_json(summary)
    else:
        _show(summary)
    (tell if as_json else show)(f"Report: {Path(summary['folder'], 'report.html').resolve()}")
    if fail_above is not None and (gain := summary["exploitability"]["mean"] or 0) > fail_above:
        made = f"a {summary['measures']} of {gain:,.2f} a round"
        tell(f"Failed: an attack on {summary['rule']} makes {made}, which is above {fail_above:g}.")
        raise typer.Exit(FAILED)


def _show(summary: dict[str, Any]) -> None:
    """The verdict comes last, where the eye is."""
    from simulations.audit.findings import AuditFindings, comparisons, method

    audits = [AuditFindings(summary, found) for found in summary["audits"]]
    for table in comparisons(summary) if len(audits) > 1 else audits[0].tables():
        _show_table(table)
    for one in audits:
        show("\n".join([one.sentence(), *(f"  - {sentence}" for sentence in one.story)]))
        if one.story:
            saved = Path(summary["folder"], one.found["best"]["scenario"])
            show(f"{one.price()}\nReplay it: trustlayer run {saved}".strip())
        show("")
    show(method(summary))


def _show_table(table: "Table") -> None:
    show(f"{table.title}. {table.caption}")
    show_table(table.header, [[str(value) for value in row] for row in table.rows])
