"""Plays every arm with every seed into a run folder."""

import logging
from collections.abc import Generator
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from simulations.analysis.summary import check_metrics, summarise
from simulations.config.scenario import Scenario
from simulations.execution import cluster, engines
from simulations.execution.job import EpisodeJob
from simulations.execution.quizzes import hold_quizzes
from simulations.execution.workers import Counter, Progress, Tick, in_processes, in_threads
from simulations.models.dispatcher import Dispatcher, ModelOptions
from simulations.report import render
from simulations.schema.run import Failure
from simulations.store.files import collect_code, halted
from simulations.store.provenance import bytecode_hashes, digests, read_modules, read_plugins, source_digests, versions
from simulations.store.run_folder import Manifest, RunFolder
from trustlayer import NodeError, TrustLayerError
from trustlayer.errors import Halt

_FAILURES_TOLD = 3


class Incomplete(TrustLayerError):
    """Some episodes failed. The rest are in `folder`, with a summary and a report of them if there are any."""

    def __init__(self, folder: RunFolder, failures: list[Failure]) -> None:
        total, more = len(folder.manifest.scenario.episodes()), len(failures) - _FAILURES_TOLD
        lines = [f"  arm {one.arm}, seed {one.seed}: {one.error}" for one in failures[:_FAILURES_TOLD]]
        lines += [f"  and {more:,} more"] * (more > 0)
        kept = f"The others are kept in {folder.path}. " * (len(failures) < total)
        super().__init__(
            "\n".join([f"{len(failures):,} of {total:,} episodes failed:", *lines, f"{kept}The same command retries."])
        )
        self.folder = folder
        self.has_results = len(failures) < total


def run(
    scenario: Scenario,
    out: str | Path | None = None,
    *,
    engine: str | None = None,
    rpc: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    models: ModelOptions | None = None,
    progress: Progress | None = None,
) -> RunFolder:
    """Plays the episodes that `out` lacks. By default `out` is the first folder under `runs/` that can take the run.

    With `rpc` they are played one after another on that development node, and with `scheduler` on a Dask cluster.
    """
    if rpc and scheduler:
        raise TrustLayerError("a node plays one episode at a time, so --rpc and --scheduler do not go together.")
    dispatcher = Dispatcher(models or ModelOptions())
    scenario = dispatcher.restore_policies(dispatcher.name_models(scenario))
    plugins, sources = read_plugins(scenario.files()), source_digests(*scenario.arms.values())
    contracts = dispatcher.read_contracts()
    engine = engines.select_engine(scenario, engine, rpc)
    if rpc:
        scenario = engines.under_nodes_hardfork(scenario, rpc)
    manifest = Manifest(
        scenario=scenario,
        engine=engine,
        versions=versions(),
        bytecode=bytecode_hashes() | digests(contracts),
        plugins=digests(plugins),
        sources={file: digest for file, digest in sources.items() if file not in plugins},
        local_model=dispatcher.local_model,
    )
    request, modules = manifest.model_dump(mode="json"), read_modules(*scenario.arms.values())
    if out is None:
        out = RunFolder.first_free(scenario.name, request).path
    folder = RunFolder(out, is_own=True)  # it takes no scenario but this one
    if folder.finished and folder.resume_conflict(request) is None:
        folder.check_files()  # before they are read
        check_metrics(RunFolder(out, is_own=True), scenario.primary)  # while a refusal still leaves it finished
        logging.getLogger("trustlayer").info("%s keeps its episodes, and gets a new summary and report.", out)
    try:
        with (
            cluster.connected(scheduler) if scheduler else nullcontext() as client,
            folder.open_locked(request, collect_code(plugins, modules)),
        ):
            dispatcher.open(folder)
            hold_quizzes(folder, dispatcher)
            shared = manifest.engine, plugins, manifest.versions, bytecode_hashes(), rpc, contracts
            work = [
                EpisodeJob(arm, seed, scenario.arms[arm], *shared)
                for arm, seed in scenario.episodes()
                if not folder.has_episode(arm, seed)
            ]
            failures = _play(work, folder, dispatcher, 1 if rpc else workers, client, progress)
            if folder.episodes():
                summary = summarise(folder, failures=failures)
                folder.write_summary(summary)
                folder.write_report(*render(folder, summary))
            if failures:
                raise Incomplete(folder, failures)
            folder.write_checksums()
    except (Halt, NodeError, OSError) as error:
        raise halted(error, folder.path) from error
    return folder


def _play(
    work: list[EpisodeJob],
    folder: RunFolder,
    dispatcher: Dispatcher,
    workers: int | None,
    client: Any,
    progress: Progress | None,
) -> list[Failure]:
    """Stores each episode as it comes, and returns the failures. What would fail them all is raised."""
    failures = []
    check_metrics(folder, folder.manifest.scenario.primary)
    with closing(_outcomes(work, folder, dispatcher, workers, client, progress)) as outcomes:
        for (arm, seed), outcome in outcomes:
            if isinstance(outcome, Halt | NodeError | OSError):
                raise outcome
            if isinstance(outcome, Exception):
                failures.append(Failure(arm=arm, seed=seed, error=str(outcome) or repr(outcome)))
            else:
                folder.write_episode(arm, seed, outcome)
                folder.metrics(arm, seed)  # now, while the workers play on
                if seed == folder.manifest.scenario.seed_values[0]:
                    check_metrics(folder, folder.manifest.scenario.primary)
    return sorted(failures, key=lambda failure: (failure.seed, failure.arm))


def _outcomes(
    work: list[EpisodeJob],
    folder: RunFolder,
    dispatcher: Dispatcher,
    workers: int | None,
    client: Any,
    progress: Progress | None,
) -> Generator[tuple[tuple[str, int], dict[str, bytes] | Exception], None, None]:
    """Yields each episode's tables or error.

    Episodes that ask models stay in this process, whatever the workers: they wait far more than they compute.
    """
    scenario = folder.manifest.scenario
    asks = {arm for arm in scenario.arms if scenario.arm(arm).llm_groups()}
    plain, asking = ([one for one in work if (one.arm in asks) == wanted] for wanted in (False, True))
    earlier = sum(scenario.arms[arm].market["rounds"] for arm, _ in folder.episodes())
    steps = Counter(sum(one.table.market["rounds"] for one in work), folder.tracking(progress, earlier))

    def with_models(one: EpisodeJob, tick: Tick) -> dict[str, bytes]:
        return one(tick, dispatcher.consult(folder, one.arm, one.seed))

    with closing(cluster.on_cluster(plain, client) if client else in_processes(plain, workers, steps.add)) as outcomes:
        for place, outcome in outcomes:
            steps.add(plain[place].table.market["rounds"] if client else 0)
            yield (plain[place].arm, plain[place].seed), outcome
    jobs = [partial(with_models, one) for one in asking]
    with closing(in_threads(jobs, workers or dispatcher.episodes_at_once, steps.add, dispatcher.close)) as outcomes:
        for place, outcome in outcomes:
            yield (asking[place].arm, asking[place].seed), outcome
