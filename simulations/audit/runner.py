"""Runs an audit, from a scenario to a folder with a summary, a report and the attacks to replay."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from simulations.audit import replay
from simulations.audit.comparison import compare
from simulations.audit.config import Effort, Subject, subjects
from simulations.audit.evaluator import AttackEvaluator, Play
from simulations.audit.folder import AuditFolder
from simulations.audit.report import render
from simulations.audit.result import audit_subject, expected_episodes
from simulations.config.loading import as_assignments
from simulations.config.scenario import load_scenario
from simulations.config.validation import leaves
from simulations.execution import cluster
from simulations.execution.job import EpisodeJob
from simulations.execution.workers import Counter, Progress, WorkerPool
from simulations.schema import AuditSummary
from simulations.schema.base import FORMAT
from simulations.store.files import collect_code, halted, write_whole
from simulations.store.provenance import bytecode_hashes, digests, read_modules, read_plugins, versions
from simulations.store.stored_code import open_stored_scenario
from trustlayer.chain import choose_engine
from trustlayer.errors import Halt


def audit(
    scenario: str | Path = "audit",
    rules: str | Sequence[str] = (),
    *,
    contract: str | Path | None = None,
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
    """Does what `trustlayer audit` does. `changes` is `--set`, as in `{"market.warrants": "optional"}`.

    Returns the summary with its `folder`. The entry of the most exploitable rule is repeated at the top, leaving
    out those that come from an earlier audit's folder. Such a folder's own rule is run only with `trust_code`.
    """
    open_stored_scenario(scenario, trust_code)
    loaded, changed = load_scenario(scenario, as_assignments(changes)), dict(leaves(changes or {}))
    effort, rules = effort or Effort(), [rules] if isinstance(rules, str) else rules
    chosen = subjects(loaded, arm, rules, None if contract is None else str(contract), effort, changed, trust_code)
    engine = choose_engine(engine, *(subject.table.hardfork for subject in chosen))
    plugins = read_plugins(file for subject in chosen for file in subject.table.files())
    request, modules = _request(chosen, effort, plugins), read_modules(*(subject.table for subject in chosen))
    name = replay.slug(" vs ".join(dict.fromkeys(subject.rule for subject in chosen)))
    folder = AuditFolder.first_free(name, request) if out is None else AuditFolder(out)
    template = EpisodeJob("audit", 0, chosen[0].table, engine, plugins, request["versions"], request["bytecode"])
    try:
        with _workers(workers, scheduler) as play, folder.open_locked(request, collect_code(plugins, modules)):
            if out is None:
                folder.borrow(chosen)
            total = sum(expected_episodes(subject, effort) for subject in chosen)
            steps, audits = Counter(total, progress), []
            for subject in chosen:
                evaluator = AttackEvaluator(subject, effort, template, folder, play, steps.add)
                evaluator.recheck()
                audits.append(found := audit_subject(evaluator, replay.file_name(subject, alone=len(chosen) == 1)))
                attack = replay.scenario(subject, found.best.moves, effort, request["plugins"])
                write_whole(folder.path / found.best.scenario, attack)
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
            )
            folder.write_summary(summary)
            folder.write_report(*render(summary))
    except (Halt, OSError, sqlite3.Error) as error:
        raise halted(error, folder.path) from error
    return summary.model_copy(update={"folder": str(folder.path)})


def _request(chosen: Sequence[Subject], effort: Effort, plugins: Mapping[str, bytes]) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "effort": effort.model_dump(),
        "subjects": {f"{one.rule}, {one.variant}": one.table.model_dump(mode="json") for one in chosen},
        "plugins": digests(plugins),
        "sources": {file: digest for one in chosen for file, digest in one.sources.items()},
        "versions": versions("optuna"),
        "bytecode": bytecode_hashes(),
    }


@contextmanager
def _workers(workers: int | None, scheduler: str | None) -> Iterator[Play]:
    """Yields a way to play batches. The workers stay the same, since they hold the warmed-up markets."""
    if scheduler:
        with cluster.connected(scheduler) as client:
            yield partial(cluster.on_cluster, client=client)
    else:
        with WorkerPool.of_processes(workers) as pool:
            yield pool.run
