"""Scripted workers. None of them reads its results."""

from pydantic import Field

from marketplace import Policy, Seat, Settings
from marketplace.labour.views import LEAST_PRICE, Plan, WorkerView


class RandomBidderSettings(Settings):
    training: float = Field(0.1, ge=0, le=1)


class RandomBidder(Policy):
    """Random jobs at random prices that cover the cost of work, and now and then a round of training in anything."""

    role = "worker"
    settings: RandomBidderSettings

    def act(self, view: WorkerView) -> Plan:
        random, least = self.seat.random, max(view.work_cost, LEAST_PRICE)
        if random.random() < self.settings.training:
            return Plan(train=random.choice(view.skills))
        jobs = random.sample(view.jobs, min(view.most_bids, len(view.jobs)))
        return Plan(bids=[job.at(random.uniform(least, 1)) for job in jobs])


class FixedPriceSettings(Settings):
    price: float = Field(0.6, ge=LEAST_PRICE, le=1)


class FixedPrice(Policy):
    """Never trains, and asks the same share of the budget of random jobs."""

    role = "worker"
    settings: FixedPriceSettings

    def act(self, view: WorkerView) -> Plan:
        jobs = self.seat.random.sample(view.jobs, min(view.most_bids, len(view.jobs)))
        return Plan(bids=[job.at(self.settings.price) for job in jobs])


class SpecialistSettings(FixedPriceSettings):
    apprenticeship: int = Field(10, ge=0)


class Specialist(Policy):
    """Trains one skill for the first rounds, then bids on that skill's jobs before any other."""

    role = "worker"
    settings: SpecialistSettings

    def __init__(self, settings: SpecialistSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._pick = seat.random.random()

    def act(self, view: WorkerView) -> Plan:
        skill = view.skills[int(self._pick * len(view.skills))]
        if view.round <= self.settings.apprenticeship:
            return Plan(train=skill)
        jobs = sorted(view.jobs, key=lambda job: (job.skill != skill, self.seat.random.random()))
        return Plan(bids=[job.at(self.settings.price) for job in jobs[: view.most_bids]])
