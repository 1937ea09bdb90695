"""The audit's jobs for any worker: some attacks on one seed, and a search off the chain."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any, TypeAlias

from marketplace import Simulation, Snapshot
from marketplace.core.simulation import SnapshotCache
from marketplace.evaluation.attack_space import Means, Moves
from simulations.audit.config import GROUP, attack_space_of
from simulations.config.arm import Arm
from simulations.execution.job import EpisodeJob
from simulations.execution.workers import Tick
from trustlayer import Reverted, TrustLayerError
from trustlayer.errors import Halt

Outcome: TypeAlias = dict[str, Any]
"""`profit`, `spending`, `burdens` and `goals`; or only `blocked`, with the words in which a contract refused."""

_SNAPSHOTS_KEPT = 32


class _WarmedUp(threading.local):
    """Markets after their warm-up. A Dask worker's threads must not share a chain."""

    def __init__(self) -> None:
        self.snapshots = SnapshotCache(_SNAPSHOTS_KEPT)


_cache = _WarmedUp()


@dataclass(frozen=True)
class AttackBatchJob:
    """Plays each attack from the end of the episode's warm-up to the round `until`.

    If the episode `has_own_policy`, a fault in that only blocks the attack: the search varies its settings.
    """

    episode: EpisodeJob
    warm_up: int
    until: int
    attacks: Sequence[Moves]
    prices_goals: bool
    has_own_policy: bool = False

    def __call__(self, tick: Tick) -> list[Outcome]:
        try:
            return self._play_each(tick)
        except TrustLayerError as error:
            if not self.has_own_policy or isinstance(error, Halt):
                raise
            return [{"blocked": str(error)}]

    def _play_each(self, tick: Tick) -> list[Outcome]:
        with self.episode.opened() as arm:
            warm, outcomes = _warmed_up(arm, self.episode, self.warm_up), []
            for moves in self.attacks:
                outcomes.append(self._play(arm, warm.resume(), moves))
                tick()
            return outcomes

    def _play(self, arm: Arm, simulation: Simulation, moves: Moves) -> Outcome:
        simulation.change_settings(GROUP, moves)
        try:
            tables = simulation.finish(self.until)
        except Reverted as error:
            if not moves:
                raise
            return {"blocked": str(error)}
        attack_space = attack_space_of(arm)
        return {
            "profit": attack_space.profit(tables),
            "spending": attack_space.spending(tables),
            "burdens": attack_space.honest_costs(tables),
            "goals": {goal: attack_space.spending(tables, goal) for goal in attack_space.goals() if self.prices_goals},
        }


@dataclass(frozen=True)
class ProbeJob:
    """Searches off the chain, from the warm-ups of some seeds. The result is a `Probe`, as plain data."""

    episode: EpisodeJob
    warm_up: int
    seeds: Sequence[int]
    means: Means
    probes: int

    def __call__(self, tick: Tick) -> list[Outcome]:
        with self.episode.opened() as arm:
            warm = [_warmed_up(arm, replace(self.episode, seed=seed), self.warm_up) for seed in self.seeds]
            markets = [snapshot.resume().market for snapshot in warm]
            return [attack_space_of(arm).probe(markets, self.means, self.probes, Random(self.seeds[0]), tick)._asdict()]


def _warmed_up(arm: Arm, job: EpisodeJob, rounds: int) -> Snapshot:
    def play() -> Simulation:
        simulation = arm.start(job.seed, job.engine)
        while simulation.round < rounds:
            simulation.step()
        return simulation

    return _cache.snapshots.get(
        (job.table.model_dump_json(), job.seed, job.engine, rounds, *job.plugins.values()), play
    )
