"""The course of an audit, from a scenario to a folder with a summary, a report and the attacks to replay."""

import json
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
from simulations.audit.folder import FORMAT, AuditFolder
from simulations.audit.report import render
from simulations.audit.result import examine, expected_episodes
from simulations.config.loading import as_assignments
from simulations.config.scenario import load_scenario
from simulations.config.validation import leaves
from simulations.execution import cluster
from simulations.execution.job import EpisodeJob
from simulations.execution.workers import Counter, Progress, WorkerPool
from simulations.store.base import halted, write_whole
from simulations.store.export import write_results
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
) -> dict[str, Any]:
    """Does what `trustlayer audit` does. `changes` is `--set`, as in `{"market.warrants": "optional"}`.

    Returns `summary.json` with its `folder`. The entry of the most exploitable rule is repeated at the top, leaving
    out those that come from an earlier audit's folder. Such a folder's own rule is run only with `trust_code`.
    """
    open_stored_scenario(scenario, trust_code)
    loaded, changed = load_scenario(scenario, as_assignments(changes)), dict(leaves(changes or {}))
    effort, engine, rules = effort or Effort(), choose_engine(engine), [rules] if isinstance(rules, str) else rules
    chosen = subjects(loaded, arm, rules, None if contract is None else str(contract), effort, changed, trust_code)
    plugins = read_plugins(file for subject in chosen for file in subject.table.files())
    request, modules = _request(chosen, effort, plugins), read_modules(*(subject.table for subject in chosen))
    name = replay.slug(" vs ".join(dict.fromkeys(subject.rule for subject in chosen)))
    folder = AuditFolder.free(name, request) if out is None else AuditFolder(out)
    template = EpisodeJob("audit", 0, chosen[0].table, engine, plugins, request["versions"], request["bytecode"])
    try:
        with _workers(workers, scheduler) as play, folder.begun(request, plugins, modules):
            if out is None:
                folder.borrow(chosen)
            total = sum(expected_episodes(subject, effort) for subject in chosen)
            steps, audits = Counter(total, progress), []
            for subject in chosen:
                rig = AttackEvaluator(subject, effort, template, folder, play, steps.add)
                rig.recheck()
                found = examine(rig)
                found["best"]["scenario"] = file = replay.file_name(subject, alone=len(chosen) == 1)
                found["best"]["flags"] = " --trust-code" if subject.table.code() else ""
                write_whole(
                    folder.path / file, replay.scenario(subject, found["best"]["moves"], effort, request["plugins"])
                )
                audits.append(found)
            steps.add(total)
            present = [found for subject, found in zip(chosen, audits, strict=True) if not subject.is_earlier]
            worst = max(present or audits, key=lambda one: one["exploitability"]["mean"] or 0)
            about = {"format": FORMAT, "scenario": loaded.name, "arm": arm or next(iter(loaded.arms)), "engine": engine}
            summary = about | {"effort": effort.model_dump()} | worst | {"audits": audits}
            summary["comparisons"] = compare(audits)
            _write(folder, summary)
    except (Halt, OSError, sqlite3.Error) as error:
        raise halted(error, folder.path) from error
    return summary | {"folder": str(folder.path)}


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


def _write(folder: AuditFolder, summary: Mapping[str, Any]) -> None:
    write_whole(folder.summary_file, json.dumps(summary, indent=2, allow_nan=False))
    report, results = render(summary)
    write_whole(folder.report_file, report)
    write_results(folder.path, results)


@contextmanager
def _workers(workers: int | None, scheduler: str | None) -> Iterator[Play]:
    """The same ones for every batch, since they hold the warmed-up markets."""
    if scheduler:
        with cluster.connected(scheduler) as client:
            yield partial(cluster.on_cluster, client=client)
    else:
        with WorkerPool.of_processes(workers) as crew:
            yield crew.run
