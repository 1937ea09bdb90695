"""Runs an audit, from a scenario to a folder with a summary, a report and the attacks to replay."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import Any

from simulations.audit import replay
from simulations.audit.call_search import CallSearch
from simulations.audit.comparison import compare
from simulations.audit.config import GROUP, Effort, subjects
from simulations.audit.contracts.result import ContractResult
from simulations.audit.evaluator import AttackEvaluator, identity
from simulations.audit.folder import AuditFolder
from simulations.audit.report import render, render_target
from simulations.audit.result import audit_subject, expected_episodes
from simulations.audit.starts import CORPUS, Corpus, Starts, read_attacks
from simulations.config.loading import as_assignments
from simulations.config.scenario import load_scenario
from simulations.config.validation import leaves
from simulations.execution import cluster
from simulations.execution.job import EpisodeJob
from simulations.execution.workers import Counter, Progress
from simulations.schema import AuditSummary, Interval, TargetSummary
from simulations.schema.audit import RuleAudit
from simulations.schema.base import FORMAT
from simulations.store.files import collect_code, kept_in, write_whole
from simulations.store.provenance import bytecode_hashes, digests, read_modules, read_plugins, source_digests, versions
from simulations.store.stored_code import open_stored_scenario
from trustlayer import TrustLayerError
from trustlayer.chain import choose_engine
from trustlayer.chain.interface import DEFAULT_HARDFORK
from trustlayer.errors import Halt

_WARRANTS = "warrant-market"


class BrokenContract(TrustLayerError):
    """A contract has violations, and no market could be played on it. `summary` has them."""

    def __init__(self, cause: TrustLayerError, summary: TargetSummary) -> None:
        super().__init__(f"{summary.contract.name} breaks the market: {cause}")
        self.summary = summary


def audit(
    scenario: str | Path = "audit",
    rules: str | Sequence[str] = (),
    *,
    contract: str | Path | None = None,
    target: str | None = None,
    attacks: str | Path | Sequence[str | Path] = (),
    arm: str | None = None,
    changes: Mapping[str, Any] | None = None,
    effort: Effort | None = None,
    out: str | Path | None = None,
    engine: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    trust_code: bool = False,
) -> AuditSummary:
    """Does what `trustlayer audit` does with a market. `changes` is `--set`, as in `{"market.warrants": "optional"}`.

    A `contract`'s calls are searched first, against the description `target`, by default that of `WarrantMarket`.

    Returns the summary with its `folder`. The entry of the most exploitable rule is repeated at the top, leaving
    out those that come from an earlier audit's folder. Such a folder's own rule is run only with `trust_code`.
    """
    if target is not None and contract is None:
        raise TrustLayerError("--target has no market to play a rule in. Leave out --rule, or add --contract.")
    open_stored_scenario(scenario, trust_code)
    loaded, changed = load_scenario(scenario, as_assignments(changes)), dict(leaves(changes or {}))
    effort, rules = effort or Effort(), [rules] if isinstance(rules, str) else rules
    chosen = subjects(loaded, arm, rules, None if contract is None else str(contract), effort, changed, trust_code)
    engine = choose_engine(engine, *(subject.table.hardfork for subject in chosen))
    given = read_attacks(attacks, chosen[0].table.agents[GROUP]["role"], trust_code)
    calls = None
    if contract is not None:
        calls = CallSearch(target or _WARRANTS, contract, chosen[0].table.hardfork, engine, effort.calls, given)
    elif given.calls:
        raise TrustLayerError(f"--attack {next(iter(given.calls))} is a sequence of calls. Add --contract or --target.")
    tables = [subject.table for subject in chosen]
    tables += [subject.playing(one.moves) for subject in chosen for one in given.against(subject).own.values()]
    plugins, modules = read_plugins(file for table in tables for file in table.files()), read_modules(*tables)
    request = _request(effort, given, plugins, source_digests(*tables), calls)
    request["subjects"] = {f"{one.rule}, {one.variant}": one.table.model_dump(mode="json") for one in chosen}
    name = replay.slug(" vs ".join(dict.fromkeys(subject.rule for subject in chosen)))
    folder = AuditFolder.first_free(name, request) if out is None else AuditFolder(out)
    starts = given.with_corpora([*map(Path, rules), *(folder.earlier() if out is None else ())])
    template = EpisodeJob("audit", 0, chosen[0].table, engine, plugins, request["versions"], request["bytecode"])
    code = collect_code(plugins | (calls.code if calls else {}), modules)
    with (
        kept_in(folder.path),
        cluster.workers_or_cluster(workers, scheduler) as play,
        folder.open_locked(request, code),
    ):
        if out is None:
            folder.borrow(chosen)
        distinct = {subject.fingerprint: subject for subject in chosen}.values()
        total = sum(expected_episodes(subject, effort) for subject in distinct) + (calls.steps if calls else 0)
        steps = Counter(total, folder.tracking(progress))
        searched = calls and calls.run(starts, workers, steps.add)
        evaluators = [AttackEvaluator(subject, effort, template, folder, play, steps.add) for subject in chosen]
        try:
            audits, corpus = _audit_each(evaluators, given, starts, folder, request["plugins"])
        except TrustLayerError as error:
            if not (searched and searched.violations) or isinstance(error, Halt):
                raise
            raise BrokenContract(error, _write_target(folder, searched, engine)) from error
        steps.add(total)
        present = [found for subject, found in zip(chosen, audits, strict=True) if not subject.is_earlier]
        summary = AuditSummary(
            **dict(max(present or audits, key=lambda one: one.exploitability.mean or 0)),
            format=FORMAT,
            scenario=loaded.name,
            arm=arm or next(iter(loaded.arms)),
            engine=engine,
            effort=effort.model_dump(),
            audits=audits,
            comparisons=compare(audits),
            violations=searched.violations if searched else [],
            contract=searched.audit if searched else None,
        )
        kept = Corpus(attacks=corpus, sequences=searched.corpus if searched else [])
        folder.write_files({CORPUS: kept.text(), **(searched.files if searched else {})})
        folder.write_summary(summary)
        folder.write_report(*render(summary))
    return summary.model_copy(update={"folder": str(folder.path)})


def audit_target(
    target: str,
    *,
    contract: str | Path | None = None,
    attacks: str | Path | Sequence[str | Path] = (),
    hardfork: str = DEFAULT_HARDFORK,
    effort: Effort | None = None,
    out: str | Path | None = None,
    engine: str | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> TargetSummary:
    """Does what `trustlayer audit --target` does: it searches a mechanism's calls, and plays no market.

    `target` is `FILE.py:Name` or "warrant-market". A compiled `contract` takes the place of the target's own.

        summary = audit_target("examples/job_escrow.py:JobEscrow", effort=Effort(quick=True))
        for violation in summary.violations:
            print(violation.claim)
    """
    effort, engine = effort or Effort(), choose_engine(engine, hardfork)
    given = read_attacks(attacks)
    if given.own:
        raise TrustLayerError("with --target, an --attack is a JSON list of calls, a corpus or an audit's folder.")
    calls = CallSearch(target, contract, hardfork, engine, effort.calls, given)
    request = _request(effort, given, {}, {}, calls) | {"effort": {"calls": effort.calls}, "subjects": {}}
    folder = AuditFolder.first_free(replay.slug(calls.name), request) if out is None else AuditFolder(out)
    with kept_in(folder.path), folder.open_locked(request, collect_code(calls.code, {})):
        starts = given.with_corpora(folder.earlier() if out is None else ())
        steps = Counter(calls.steps, folder.tracking(progress))
        searched = calls.run(starts, workers, steps.add)
        steps.add(calls.steps)
        return _write_target(folder, searched, engine)


def _audit_each(
    evaluators: Sequence[AttackEvaluator],
    given: Starts,
    starts: Starts,
    folder: AuditFolder,
    plugins: Mapping[str, str],
) -> tuple[list[RuleAudit], list[dict[str, Any]]]:
    """Returns each subject's audit, and the best attacks on all of them. An earlier rule is searched as it was then."""
    audits, finalists = list[RuleAudit](), []
    has_one_rule = len({evaluator.subject.rule for evaluator in evaluators}) == 1
    for evaluator in evaluators:
        subject = evaluator.subject
        evaluator.recheck()
        file = replay.file_name(subject, is_main=has_one_rule and not audits)
        found, best = audit_subject(evaluator, file, (given if subject.is_earlier else starts).against(subject))
        write_whole(folder.path / file, replay.scenario(subject, found.best.moves, evaluator.effort, plugins))
        folder.write_play(file, evaluator.play_whole(found.best.moves) if not found.exploitability.blocked else {})
        audits.append(found)
        finalists.append(best)
    corpus = {identity(moves): dict(moves) for rank in zip_longest(*finalists) for moves in rank if moves}
    return audits, list(corpus.values())


def _write_target(folder: AuditFolder, searched: ContractResult, engine: str) -> TargetSummary:
    taken = max((one.amount for one in searched.violations if one.property == "theft"), default=0)
    summary = TargetSummary(
        format=FORMAT,
        exploitability=Interval(mean=taken, low=taken, high=taken, n=1),
        violations=searched.violations,
        contract=searched.audit,
        engine=engine,
    )
    folder.write_files({CORPUS: Corpus(sequences=searched.corpus).text(), **searched.files})
    folder.write_summary(summary)
    folder.write_report(render_target(summary))
    return summary.model_copy(update={"folder": str(folder.path)})


def _request(
    effort: Effort, given: Starts, plugins: Mapping[str, bytes], sources: Mapping[str, str], calls: CallSearch | None
) -> dict[str, Any]:
    code = digests(calls.code) if calls else {}
    return {
        "format": FORMAT,
        "effort": effort.model_dump(),
        "attacks": digests({"all": repr(given).encode()})["all"],
        "target": calls and asdict(calls.mechanism),
        "plugins": digests(plugins) | code,
        "sources": {**sources, **code},
        "versions": versions(),
        "bytecode": bytecode_hashes(),
    }
