"""Some attacks on one seed, as a parcel of work for any worker."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from marketplace.evaluation.attack_space import Moves
from simulations.audit.config import GROUP
from simulations.audit.warm import WarmMarket
from simulations.config.arm import Arm
from simulations.config.validation import settings_model
from simulations.execution.job import EpisodeJob
from simulations.execution.workers import Tick
from trustlayer import Reverted

Outcome: TypeAlias = dict[str, Any]
"""`profit`, `spending`, `burdens` and `goals`; or only `blocked`, with the words in which a contract refused."""

_KEPT_WARM = 12


class _Stock(threading.local):
    """A Dask worker's threads must not share a chain."""

    def __init__(self) -> None:
        self.markets: dict[tuple[object, ...], WarmMarket] = {}


_stock = _Stock()


@dataclass(frozen=True)
class AttackBatchJob:
    assignment: EpisodeJob
    warm_up: int
    until: int
    attacks: Sequence[Moves]
    prices_goals: bool

    def __call__(self, tick: Tick) -> list[Outcome]:
        with self.assignment.opened() as arm:
            warm, outcomes = self._warm(arm), []
            for moves in self.attacks:
                outcomes.append(self._play(arm, warm, moves))
                tick()
            return outcomes

    def _warm(self, arm: Arm) -> WarmMarket:
        job, markets = self.assignment, _stock.markets
        key = (job.table.model_dump_json(), job.seed, job.engine, self.warm_up, *job.plugins.values())
        markets[key] = markets.pop(key) if key in markets else WarmMarket(arm.begin(job.seed, job.engine), self.warm_up)
        if len(markets) > _KEPT_WARM:
            del markets[next(iter(markets))]
        return markets[key]

    def _play(self, arm: Arm, warm: WarmMarket, moves: Moves) -> Outcome:
        market, group = warm.copy(), next(group for group in arm.groups if group.name == GROUP)
        seats = [seat for seat in market.episode.seats(group.role) if seat.group == GROUP]
        market.episode.retune(seats, settings_model(group.policy)(**group.settings.model_dump() | dict(moves)))
        market.episode.until = self.until
        try:
            tables = market.play()
        except Reverted as error:
            if not moves:
                raise
            return {"blocked": str(error)}
        assert arm.market.threats is not None  # or there would be no subject
        threats = arm.market.threats(arm.settings)
        return {
            "profit": threats.profit(tables),
            "spending": threats.spending(tables),
            "burdens": threats.burdens(tables),
            "goals": {goal: threats.spending(tables, goal) for goal in threats.goals() if self.prices_goals},
        }
