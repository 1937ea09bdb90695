"""AI-Work's scripted workers. Each asks one share of the budget, and they differ in how they rank the jobs."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from marketplace import Policy, Seat, Settings
from marketplace.labour.settings import Share
from marketplace.labour.views import LEAST_PRICE, Job, Plan, WorkerView


class BaselineSettings(Settings):
    """Each worker draws its own chance of training once, from a normal of mean `training` and `training_spread`."""

    price: float = Field(0.9, ge=LEAST_PRICE, le=1)
    training: Share = 0.2
    training_spread: Share = 0.0
    trains: Literal["first", "any"] = "first"


class _Baseline(Policy):
    """Trains by chance, and otherwise bids on as many of its best jobs as it may."""

    role = "worker"
    settings: BaselineSettings

    def __init__(self, settings: BaselineSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._keenness = seat.random.gauss()
        self._order: list[str] = []

    def act(self, view: WorkerView) -> Plan:
        settings, random = self.settings, self.seat.random
        if not (self._order and self._keeps_order()):
            self._order = random.sample(view.skills, len(view.skills))
        if random.random() < settings.training + settings.training_spread * self._keenness:
            return Plan(train=self._order[0] if settings.trains == "first" else random.choice(self._order))
        return Plan(bids=[job.at(settings.price) for job in self._rank(view.jobs)[: view.most_bids]])

    def _keeps_order(self) -> bool:
        return False

    def _rank(self, jobs: Sequence[Job]) -> list[Job]:
        places = {skill: place for place, skill in enumerate(self._order)}
        return sorted(jobs, key=lambda job: places[job.skill])


class Shuffled(_Baseline):
    """Shuffles the skills in every round, and takes each skill's jobs as they are listed."""


class FixedOrder(_Baseline):
    """Keeps one order of skills of its own, and by default always trains the first."""

    def _keeps_order(self) -> bool:
        return True


class BaselinesSettings(BaselineSettings):
    fixed: int = Field(40, ge=0)


class Baselines(_Baseline):
    """Plays as `FixedOrder` in a group's first seats and as `Shuffled` in the rest, so that one count can be swept."""

    settings: BaselinesSettings

    def _keeps_order(self) -> bool:
        return int(self.seat.name.rpartition("-")[2]) <= self.settings.fixed


class GreedySettings(BaselineSettings):
    price: float = Field(0.8, ge=LEAST_PRICE, le=1)
    training: Share = 0.1


class Greedy(_Baseline):
    """Bids on the largest budgets first, and trains a random skill."""

    settings: GreedySettings

    def _rank(self, jobs: Sequence[Job]) -> list[Job]:
        return sorted(jobs, key=lambda job: -job.budget)
