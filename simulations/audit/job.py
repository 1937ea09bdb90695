"""Some attacks on one seed, as a job for any worker."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from marketplace import Simulation, Snapshot
from marketplace.core.simulation import SnapshotCache
from marketplace.evaluation.attack_space import Moves
from simulations.audit.config import GROUP
from simulations.config.arm import Arm
from simulations.execution.job import EpisodeJob
from simulations.execution.workers import Tick
from trustlayer import Reverted

Outcome: TypeAlias = dict[str, Any]
"""`profit`, `spending`, `burdens` and `goals`; or only `blocked`, with the words in which a contract refused."""

_SNAPSHOTS_KEPT = 12


class _WarmedUp(threading.local):
    """Markets after their warm-up. A Dask worker's threads must not share a chain."""

    def __init__(self) -> None:
        self.snapshots = SnapshotCache(_SNAPSHOTS_KEPT)


_cache = _WarmedUp()


@dataclass(frozen=True)
class AttackBatchJob:
    """Plays each attack from the end of the episode's warm-up to the round `until`."""

    episode: EpisodeJob
    warm_up: int
    until: int
    attacks: Sequence[Moves]
    prices_goals: bool

    def __call__(self, tick: Tick) -> list[Outcome]:
        with self.episode.opened() as arm:
            warm, outcomes = self._warm_up(arm), []
            for moves in self.attacks:
                outcomes.append(self._play(arm, warm.resume(), moves))
                tick()
            return outcomes

    def _warm_up(self, arm: Arm) -> Snapshot:
        job = self.episode
        key = (job.table.model_dump_json(), job.seed, job.engine, self.warm_up, *job.plugins.values())

        def play() -> Simulation:
            simulation = arm.start(job.seed, job.engine)
            while simulation.round < self.warm_up:
                simulation.step()
            return simulation

        return _cache.snapshots.get(key, play)

    def _play(self, arm: Arm, simulation: Simulation, moves: Moves) -> Outcome:
        simulation.change_settings(GROUP, moves)
        try:
            tables = simulation.finish(self.until)
        except Reverted as error:
            if not moves:
                raise
            return {"blocked": str(error)}
        assert arm.market.threats is not None  # or there would be no target
        attack_space = arm.market.threats(arm.settings)
        return {
            "profit": attack_space.profit(tables),
            "spending": attack_space.spending(tables),
            "burdens": attack_space.honest_costs(tables),
            "goals": {goal: attack_space.spending(tables, goal) for goal in attack_space.goals() if self.prices_goals},
        }
