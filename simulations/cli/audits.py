"""`audit`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from simulations.cli.experiments import Changes, Engine, Scheduler, TrustCode, announce_slower_engine, resumable
from simulations.cli.options import FAILED, AsJson, command
from simulations.cli.terminal import progress_bar, show, show_json, show_table, tell

if TYPE_CHECKING:
    from simulations.audit.text import Table
    from simulations.schema import AuditSummary

app = typer.Typer()


def _effort(about: str, full: int, quick: int) -> Any:
    return typer.Option(help=about, show_default=f"{full}; {quick} with --quick")


@command(app, "audit --quick --rule my_rule.py:MyRule")
def audit(
    scenario: Annotated[str, typer.Argument(help="A bundled name or a TOML file.")] = "audit",
    rules: Annotated[
        list[str] | None,
        typer.Option(
            "--rule",
            metavar="RULE",
            help="A trust rule, a barter institution, your own as FILE.py:NAME, or an earlier audit's folder for the "
            "rule as it was then. Repeat it to compare several with the first.",
            show_default="the scenario's",
        ),
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="A tenth of the episodes, and shorter ones. It finds plain flaws only.")
    ] = False,
    contract: Annotated[
        str | None, typer.Option(metavar="FILE.json[:NAME]", help="Your compiled contract, in place of WarrantMarket.")
    ] = None,
    fail_above: Annotated[
        float | None,
        typer.Option(metavar="AMOUNT", help=f"Exit with {FAILED} if an attack gains, or harms, more per round."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="An unfinished one is resumed.", show_default="audits/RULE")
    ] = None,
    arm: Annotated[str | None, typer.Option(help="The scenario's arm to attack.", show_default="its first")] = None,
    changes: Changes = None,
    capital: Annotated[float, typer.Option(help="Dollars per round for backing fake ratings and buying names.")] = 200,
    tries: Annotated[int | None, _effort("Mixes of moves to try, beyond the named attacks.", 144, 16)] = None,
    seeds: Annotated[int | None, _effort("Fresh seeds on which to score the best attack.", 40, 10)] = None,
    rounds: Annotated[int | None, _effort("Rounds of attack.", 30, 15)] = None,
    warm_up: Annotated[int | None, _effort("Rounds of honest trade before them.", 40, 20)] = None,
    engine: Engine = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Episodes at a time.", show_default="one a core")] = None,
    scheduler: Scheduler = None,
    trust_code: TrustCode = False,
    as_json: AsJson = False,
) -> None:
    """Search for the most profitable attack on a trust rule or a warrant contract."""
    from marketplace import SettingError
    from simulations import audit as auditing
    from simulations.config.loading import parse_changes
    from simulations.config.validation import validate
    from trustlayer import TrustLayerError

    if ".py:" in scenario or scenario.endswith(".py"):
        raise TrustLayerError(f"{scenario} is not a scenario. Name a rule with --rule FILE.py:NAME.")
    if fail_above is not None and not math.isfinite(fail_above):
        raise TrustLayerError(f"--fail-above must be a number of dollars, not {fail_above}.")
    try:
        asked = {"capital": capital, "tries": tries, "seeds": seeds, "rounds": rounds, "warm_up": warm_up}
        effort = validate(
            auditing.Effort, {key: one for key, one in asked.items() if one is not None} | {"quick": quick}
        )
    except SettingError as error:
        raise TrustLayerError(f"--{error.key.replace('_', '-')}: {error}") from error
    if engine is None:
        announce_slower_engine()
    with resumable("audit"), progress_bar("auditing") as progress:
        summary = auditing.audit(
            scenario,
            rules or (),
            contract=contract,
            arm=arm,
            changes=parse_changes(changes or ()),
            effort=effort,
            out=out,
            engine=engine,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
            trust_code=trust_code,
        )
    if as_json:
        show_json(dict(summary))
    else:
        _show(summary)
    (tell if as_json else show)(f"Report: {Path(summary.folder, 'report.html').resolve()}")
    if fail_above is not None and (gain := summary.exploitability.mean or 0) > fail_above:
        made = f"a {summary.measures} of {gain:,.2f} per round"
        tell(f"Failed: an attack on {summary.rule} makes {made}, which is above {fail_above:g}.")
        raise typer.Exit(FAILED)


def _show(summary: "AuditSummary") -> None:
    """Prints the audit, with the verdict last."""
    from simulations.audit.text import AuditFindings, differences, method, side_by_side, verdicts

    audits = [AuditFindings(summary, found) for found in summary.audits]
    for table in side_by_side(summary) + differences(summary) if len(audits) > 1 else audits[0].tables():
        _show_table(table)
    for one in audits:
        show("\n".join([one.sentence(), *(f"  - {sentence}" for sentence in one.story)]))
        if one.story:
            saved = Path(summary.folder, one.found.best.scenario)
            show(f"{one.price()}\nReplay it: trustlayer run {saved}{one.found.best.flags}".strip())
        show("")
    if sentences := verdicts(summary):
        show("\n".join([*sentences, ""]))
    show(f"{method(summary)} It ran on {summary.engine}.")


def _show_table(table: "Table") -> None:
    show(f"{table.title}. {table.caption}")
    show_table(table.header, [[str(value) for value in row] for row in table.rows])
