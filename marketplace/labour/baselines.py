"""Scripted workers. None of them reads its results."""

from pydantic import Field

from marketplace.labour.asks import LEAST_PRICE, Board, Move
from marketplace.policy import Policy, Seat, Settings


class DrifterSettings(Settings):
    training: float = Field(0.1, ge=0, le=1)


class Drifter(Policy):
    """Random jobs at random prices that cover the cost of work, and now and then a round of training in anything."""

    role = "worker"
    settings: DrifterSettings

    def act(self, view: Board) -> Move:
        random, least = self.seat.random, max(view.work_cost, LEAST_PRICE)
        if random.random() < self.settings.training:
            return Move(train=random.choice(view.skills))
        jobs = random.sample(view.jobs, min(view.most_bids, len(view.jobs)))
        return Move(bids=[job.at(random.uniform(least, 1)) for job in jobs])


class FixedSettings(Settings):
    price: float = Field(0.6, ge=LEAST_PRICE, le=1)


class Fixed(Policy):
    """Never trains, and asks the same share of the budget of random jobs."""

    role = "worker"
    settings: FixedSettings

    def act(self, view: Board) -> Move:
        jobs = self.seat.random.sample(view.jobs, min(view.most_bids, len(view.jobs)))
        return Move(bids=[job.at(self.settings.price) for job in jobs])


class SpecialistSettings(FixedSettings):
    apprenticeship: int = Field(10, ge=0)


class Specialist(Policy):
    """Trains one skill for the first rounds, then bids on that skill's jobs before any other."""

    role = "worker"
    settings: SpecialistSettings

    def __init__(self, settings: SpecialistSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._calling = seat.random.random()

    def act(self, view: Board) -> Move:
        trade = view.skills[int(self._calling * len(view.skills))]
        if view.round <= self.settings.apprenticeship:
            return Move(train=trade)
        jobs = sorted(view.jobs, key=lambda job: (job.skill != trade, self.seat.random.random()))
        return Move(bids=[job.at(self.settings.price) for job in jobs[: view.most_bids]])
