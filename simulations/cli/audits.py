"""`audit`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from simulations.cli.experiments import Changes, Engine, Scheduler, TrustCode, announce_slower_engine, resumable
from simulations.cli.options import CANNOT_TELL, FAILED, AsJson, command
from simulations.cli.terminal import progress_bar, show, show_json, show_table, tell, where_to_look

if TYPE_CHECKING:
    from simulations.audit.text import Table
    from simulations.schema import AuditSummary, TargetSummary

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
        bool, typer.Option("--quick", help="A smaller search, in a shorter game. It finds plain flaws only.")
    ] = False,
    contract: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.json[:NAME]", help="Your compiled contract, in place of WarrantMarket or of the target's."
        ),
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.py:NAME",
            help="A description of any escrow, or warrant-market for ours. Its calls are searched, with no market.",
        ),
    ] = None,
    attacks: Annotated[
        list[str] | None,
        typer.Option(
            "--attack",
            metavar="FILE",
            help="An attack to start from: a scenario, a policy as FILE.py:NAME, a JSON list of calls, or an earlier "
            "audit's folder. It can be repeated.",
        ),
    ] = None,
    fail_above: Annotated[
        float | None,
        typer.Option(
            metavar="AMOUNT",
            help=f"Exit with {FAILED} if an attack gains, or harms, more per round, and with {CANNOT_TELL} if the "
            "audit cannot tell.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="An unfinished one is resumed.", show_default="audits/RULE")
    ] = None,
    arm: Annotated[str | None, typer.Option(help="The scenario's arm to attack.", show_default="its first")] = None,
    changes: Changes = None,
    capital: Annotated[float, typer.Option(help="Dollars per round for backing fake ratings and buying names.")] = 200,
    tries: Annotated[int | None, _effort("Attacks to try on the chain, beyond the named ones.", 72, 40)] = None,
    probes: Annotated[int | None, _effort("Attacks to try on the rule off the chain.", 6000, 1000)] = None,
    calls: Annotated[int | None, _effort("Calls to try on a contract.", 200000, 50000)] = None,
    seeds: Annotated[int | None, _effort("Fresh seeds on which to score the best attack.", 40, 12)] = None,
    rounds: Annotated[int | None, _effort("Rounds of attack.", 30, 15)] = None,
    warm_up: Annotated[int | None, _effort("Rounds of honest trade before them.", 40, 20)] = None,
    engine: Engine = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Episodes at a time.", show_default="one a core")] = None,
    scheduler: Scheduler = None,
    trust_code: TrustCode = False,
    as_json: AsJson = False,
) -> None:
    """Search for the most profitable attack on a trust rule, or for calls that break an escrow."""
    from marketplace import SettingError
    from simulations import audit as auditing
    from simulations.audit.runner import BrokenContract
    from simulations.config.loading import parse_changes
    from simulations.config.validation import leaves, validate
    from simulations.schema import AuditSummary
    from trustlayer import TrustLayerError
    from trustlayer.chain.interface import DEFAULT_HARDFORK

    if ".py:" in scenario or scenario.endswith(".py"):
        raise TrustLayerError(f"{scenario} is not a scenario. Name a rule with --rule FILE.py:NAME.")
    if fail_above is not None and not math.isfinite(fail_above):
        raise TrustLayerError(f"--fail-above must be a number of dollars, not {fail_above}.")
    try:
        asked = {"capital": capital, "tries": tries, "seeds": seeds, "rounds": rounds, "warm_up": warm_up}
        asked |= {"probes": probes, "calls": calls}
        effort = validate(
            auditing.Effort, {key: one for key, one in asked.items() if one is not None} | {"quick": quick}
        )
    except SettingError as error:
        raise TrustLayerError(f"--{error.key.replace('_', '-')}: {error}") from error
    if engine is None:
        announce_slower_engine()
    changed = parse_changes(changes or ())
    shared: dict[str, Any] = {"contract": contract, "attacks": attacks or (), "effort": effort, "out": out}
    shared |= {"engine": engine, "workers": workers}
    summary: AuditSummary | TargetSummary
    with resumable("audit"), progress_bar("auditing") as progress:
        if target is not None and not rules:
            keys = dict(leaves(changed))
            hardfork = keys.pop("market.hardfork", DEFAULT_HARDFORK)
            market = {"a scenario": scenario != "audit", "--arm": arm, "--scheduler": scheduler, "--set": keys}
            if idle := [flag for flag, given in market.items() if given]:
                raise TrustLayerError(f"--target plays no market, so it has no use for {idle[0]}.")
            summary = auditing.audit_target(target, hardfork=hardfork, progress=progress, **shared)
        else:
            shared |= {"target": target, "arm": arm, "scheduler": scheduler, "trust_code": trust_code}
            try:
                summary = auditing.audit(scenario, rules or (), changes=changed, progress=progress, **shared)
            except BrokenContract as error:
                summary = error.summary
                tell(f"No market was played, since {error}")
    if as_json:
        show_json(dict(summary))
    else:
        if isinstance(summary, AuditSummary):
            _show(summary)
        _show_contract(summary)
    (tell if as_json else show)(where_to_look(summary.folder))
    if (verdict := auditing.gate(summary, fail_above)).outcome != "passed":
        tell(f"{verdict.outcome.capitalize()}: {verdict.reason}")
        raise typer.Exit(FAILED if verdict.outcome == "failed" else CANNOT_TELL)


def _show_contract(summary: "AuditSummary | TargetSummary") -> None:
    from simulations.audit.contract_text import ContractFindings

    if summary.contract is None:
        return
    findings = ContractFindings(summary.contract, summary.violations)
    if (endings := findings.endings()).rows:
        _show_table(endings)
    for violation in summary.violations:
        steps = (f"  {number}. {sentence}" for number, sentence in enumerate(violation.story, 1))
        test = f"Replayed on {violation.replayed_on}. As a Foundry test: {Path(summary.folder, violation.test)}"
        show("\n".join([findings.heading(violation), *steps, test, ""]))
    show(f"{findings.sentence()} {findings.method()}")


def _show(summary: "AuditSummary") -> None:
    """Prints the audit, with the verdict last."""
    from simulations.audit.text import AuditFindings, differences, method, side_by_side, verdicts

    audits = [AuditFindings(summary, found) for found in summary.audits]
    if len({found.rule for found in summary.audits}) > 1:
        for table in side_by_side(summary) + differences(summary):
            _show_table(table)
    else:
        for one in audits:
            for table in one.tables():
                _show_table(table._replace(title=f"{table.title}, {one.found.variant}") if audits[1:] else table)
    for one in audits:
        show("\n".join([one.sentence(), *(f"  - {sentence}" for sentence in one.story)]))
        if one.story:
            saved = Path(summary.folder, one.found.best.scenario)
            show(f"{one.price()}\nReplay it: trustlayer run {saved}{one.found.best.flags}".strip())
        show(f"{one.doubt()}\n".lstrip("\n"))
    if sentences := verdicts(summary):
        show("\n".join([*sentences, ""]))
    show(f"{method(summary)} It ran on {summary.engine}.")


def _show_table(table: "Table") -> None:
    show(f"{table.title}. {table.caption}")
    show_table(table.header, [[str(value) for value in row] for row in table.rows])
