"""The course of an audit, from a scenario to a folder with a summary, a report and the attacks to replay."""

import json
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from simulations import cluster
from simulations.assignment import Assignment, bytecode_hashes, digests, read_plugins, versions
from simulations.audit import replay
from simulations.audit.examination import examine, expected_episodes
from simulations.audit.folder import FORMAT, AuditFolder
from simulations.audit.report import render
from simulations.audit.request import Effort, Subject, subjects
from simulations.audit.rig import Play, Rig
from simulations.folder import halted, write_whole
from simulations.scenario import load_scenario
from simulations.workers import Counter, Crew, Progress
from trustlayer.chain import choose_engine
from trustlayer.errors import Halt
from trustlayer.plugins import source_files

_PYTHON_OBJECT = re.compile(r"(.+\.py|[\w.]+(?<!\.json)):[^\W\d]\w*")


def audit(
    scenario: str | Path = "audit",
    rules: str | Sequence[str] = (),
    *,
    contract: str | Path | None = None,
    arm: str | None = None,
    changes: Sequence[str] = (),
    effort: Effort | None = None,
    out: str | Path | None = None,
    engine: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Returns `summary.json` with its `folder`. The entry of the most exploitable subject is repeated at the top."""
    effort, loaded, engine = effort or Effort(), load_scenario(scenario, changes), choose_engine(engine)
    rules = [rules] if isinstance(rules, str) else rules
    chosen = subjects(loaded, arm, rules, None if contract is None else str(contract), effort)
    plugins = read_plugins(file for subject in chosen for file in subject.table.files())
    request: dict[str, Any] = {
        "format": FORMAT,
        "effort": effort.model_dump(),
        "subjects": {f"{one.rule}, {one.variant}": one.table.model_dump(mode="json") for one in chosen},
        "plugins": digests(plugins),
        "sources": digests({str(file): file.read_bytes() for file in _sources(chosen)}),
        "versions": versions("optuna"),
        "bytecode": bytecode_hashes(),
    }
    name = replay.slug(chosen[0].rule) if len(chosen) == 1 else "table"
    folder = AuditFolder.free(name, request) if out is None else AuditFolder(out)
    template = Assignment("audit", 0, chosen[0].table, engine, plugins, request["versions"], request["bytecode"])
    try:
        with _workers(workers, scheduler) as play, folder.begun(request, plugins):
            total = sum(expected_episodes(subject, effort) for subject in chosen)
            steps, audits = Counter(total, progress), []
            for subject in chosen:
                found = examine(Rig(subject, effort, template, folder, play, steps.add))
                found["best"]["scenario"] = file = replay.file_name(subject, alone=len(chosen) == 1)
                write_whole(
                    folder.path / file, replay.scenario(subject, found["best"]["moves"], effort, request["plugins"])
                )
                audits.append(found)
            steps.add(total)
            worst = max(audits, key=lambda one: one["exploitability"]["mean"] or 0)
            about = {"format": FORMAT, "scenario": loaded.name, "arm": arm or next(iter(loaded.arms)), "engine": engine}
            summary = about | {"effort": effort.model_dump()} | worst | {"audits": audits}
            write_whole(folder.summary_file, json.dumps(summary, indent=2, allow_nan=False))
            write_whole(folder.report_file, render(summary))
    except (Halt, OSError, sqlite3.Error) as error:
        raise halted(error, folder.path) from error
    return summary | {"folder": str(folder.path)}


def _sources(chosen: Sequence[Subject]) -> list[Path]:
    """The user's own code, so that no edit to it is judged by episodes from before."""
    tables = [table for one in chosen for table in (one.table.market, *one.table.agents.values())]
    names = {value for table in tables for value in table.values() if _PYTHON_OBJECT.fullmatch(str(value))}
    return sorted({file for name in names for file in source_files(name)})


@contextmanager
def _workers(workers: int | None, scheduler: str | None) -> Iterator[Play]:
    """The same ones for every batch, since they hold the warmed-up markets."""
    if scheduler:
        with cluster.connected(scheduler) as client:
            yield partial(cluster.on_cluster, client=client)
    else:
        with Crew.of_processes(workers) as crew:
            yield crew.run
