"""Plays a study's episodes on the runner's workers or a cluster, each only once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic

from simulations.config.arm import ArmTable
from simulations.config.scenario import Scenario
from simulations.execution.cluster import Play, workers_or_cluster
from simulations.execution.job import EpisodeJob
from simulations.schema.base import FORMAT
from simulations.store.files import collect_code, kept_in
from simulations.store.folder import AnySummary
from simulations.store.provenance import bytecode_hashes, digests, read_modules, read_plugins, source_digests, versions
from simulations.studies.folder import StudyFolder
from simulations.studies.job import Outcome, StudyJob
from trustlayer import TrustLayerError
from trustlayer.chain import choose_engine
from trustlayer.errors import Halt


class EpisodeFailed(TrustLayerError):
    """`place` is the job's in its batch."""

    def __init__(self, place: int, cause: Exception) -> None:
        super().__init__(str(cause) or repr(cause))
        self.place = place


class Player(Generic[AnySummary]):
    """`episodes` holds the key of each one that the study has used."""

    def __init__(self, folder: StudyFolder[AnySummary], template: EpisodeJob, play: Play) -> None:
        self.folder = folder
        self.template = template
        self.episodes: set[str] = set()
        self._play = play

    def episode(self, table: ArmTable, seed: int) -> EpisodeJob:
        return replace(self.template, table=table, seed=seed)

    def outcomes(self, jobs: Sequence[StudyJob], advance: Callable[[int], None] = lambda done: None) -> list[Outcome]:
        """Plays what is not yet stored, and returns all outcomes in order. The first failure is raised."""
        keys = [job.key for job in jobs]
        known = {key: stored for key in keys if (stored := self.folder.outcome(key))}
        missing = [place for key, place in {key: place for place, key in enumerate(keys)}.items() if key not in known]
        advance(len(jobs) - len(missing))
        with closing(self._play([jobs[place] for place in missing])) as finished:
            for number, outcome in finished:
                if isinstance(outcome, Halt | OSError):
                    raise outcome
                if isinstance(outcome, Exception):
                    raise EpisodeFailed(missing[number], outcome) from outcome
                self.folder.keep(keys[missing[number]], outcome)
                known[keys[missing[number]]] = outcome
                advance(1)
        self.episodes.update(keys)
        return [known[key] for key in keys]


def require_scripted(scenario: Scenario, command: str) -> None:
    """Raises for a scenario that cannot be played hundreds of times for nothing."""
    for name in scenario.arms:
        arm = scenario.arm(name)
        if asking := arm.llm_groups():
            fix = f"Give it another policy, with --set agents.{asking[0].name}.policy=NAME."
            raise TrustLayerError(f"{command} plays hundreds of episodes, and {asking[0].name} asks a model. {fix}")
        if arm.settings.is_open:
            raise TrustLayerError(f"{command} cannot wait for outsiders. Set market.outsider_wait = 0.")


@contextmanager
def open_study(
    kind: type[StudyFolder[AnySummary]],
    scenario: Scenario,
    tables: Sequence[ArmTable],
    request: Mapping[str, Any],
    *,
    out: str | Path | None,
    engine: str | None,
    workers: int | None,
    scheduler: str | None,
) -> Iterator[Player[AnySummary]]:
    """Locks the study's folder, and yields its player. `tables` must name every file of the user's that is played."""
    plugins = read_plugins(file for table in tables for file in table.files())
    engine = choose_engine(engine, *sorted({table.hardfork for table in tables}))
    whole = {
        "format": FORMAT,
        "scenario": scenario.model_dump(mode="json"),
        "burn_in_rounds": [scenario.rounds_left_out(arm) for arm in scenario.arms],
        **request,
        "engine": engine,
        "versions": versions(),
        "bytecode": bytecode_hashes(),
        "sources": source_digests(*tables) | digests(plugins),
    }
    folder = kind.first_free(scenario.name, whole) if out is None else kind(out)
    template = EpisodeJob(kind.noun, 0, tables[0], engine, plugins, versions(), bytecode_hashes())
    with (
        kept_in(folder.path),
        workers_or_cluster(workers, scheduler) as play,
        folder.open_locked(whole, collect_code(plugins, read_modules(*tables))),
    ):
        yield Player(folder, template, play)
