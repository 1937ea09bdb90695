"""One episode of a study. It returns what each seat earned, and no table."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isfinite
from typing import NamedTuple

from marketplace import Metric, Simulation
from marketplace.core.window import after_burn_in
from simulations.execution.job import EpisodeJob
from simulations.execution.workers import Tick


class Outcome(NamedTuple):
    """`profits` are each seat's rewards per round, over the whole episode. `metrics` leave the burn-in out."""

    profits: dict[str, float]
    metrics: dict[str, Metric]


@dataclass(frozen=True)
class StudyJob:
    """`seating` gives each seat of a mixed group its place in the mix. With a `burn_in`, even of 0, it is measured."""

    episode: EpisodeJob
    seating: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    burn_in: int | None = None
    on_surrogate: bool = False

    @cached_property
    def key(self) -> str:
        played = self.episode.table.market, self.episode.table.agents, self.episode.seed
        return hashlib.sha256(json.dumps([*played, self.seating, self.burn_in, self.on_surrogate]).encode()).hexdigest()

    def __call__(self, tick: Tick) -> Outcome:
        with self.episode.opened() as arm:
            groups = [replace(group, seating=self.seating.get(group.name, ())) for group in arm.groups]
            market = arm.market.surrogate(arm.settings, groups) if self.on_surrogate else arm.market
            played = Simulation.of(market, arm.settings, groups, seed=self.episode.seed, engine=self.episode.engine)
            while not played.done:
                played.step()
                tick()
            metrics = []
            if self.burn_in is not None:
                metrics = arm.measure(after_burn_in(played.finish(), self.burn_in, arm.settings.rounds))
        return Outcome(
            {seat: float(total) / arm.settings.rounds for seat, total in played.returns.items()},
            {one.name: one._replace(value=_plain(one.value)) for one in metrics},
        )


def _plain(value: float | None) -> float | None:
    if value is None or isinstance(value, bool):
        return value
    return float(value) if isfinite(value) else None
