"""What a worker sees each round, and what it may answer. Money is in dollars."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from marketplace import Action, FrozenModel, View

Fate: TypeAlias = Literal["won", "outbid", "withdrawn"]
"""A bid is withdrawn when its worker is full with jobs that it ranked higher."""

LEAST_PRICE = 0.05
"""As a share of the budget. A free bid would have an infinite score."""


class Bid(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    job: int
    price: float


class Plan(Action):
    ranked_fields = ("bids",)

    train: str | None = None
    """The skill to train for this whole round, or null to bid."""

    bids: list[Bid] = Field(default_factory=list)
    """A list of {"job": its number, "price": dollars}, with the job you want most first. Empty if you train."""

    check: str | None = None
    """A skill to have checked, at check_price, or null."""


class Job(FrozenModel):
    job: int
    skill: str
    budget: int

    def at(self, share: float) -> Bid:
        """Returns a bid of that share of the budget, to the cent."""
        return Bid(job=self.job, price=round(share * self.budget, 2))


class PastBid(Job):
    worker: int
    price: float
    standing: float
    fate: Fate


class OwnBid(PastBid):
    round: int
    succeeded: bool | None
    paid: float


class CheckResult(FrozenModel):
    """How many of a validator's trial tasks succeeded: an outcome, like a job's."""

    round: int
    skill: str
    passed: int
    tasks: int


class Leader(FrozenModel):
    worker: int
    earnings: float
    reputation: tuple[tuple[str, float], ...]


class TopEarners(FrozenModel):
    """The leaderboard as a round left it, in whole dollars: short enough for a model to remember."""

    round: int
    earnings_by_worker: dict[int, int]


class WorkerView(View[Plan]):
    """`history` is the seat's last round. `last_bids` is everyone's, and is empty if bids are sealed."""

    action = Plan
    question = "Do you bid or train this round?"

    rounds: int
    you: int
    capacity: int
    most_bids: int
    work_cost: float
    check_price: float | None
    jobs: tuple[Job, ...]
    your_earnings: float
    your_reputation: dict[str, float]
    your_standing: dict[str, float]
    weight_of_a_new_check: dict[str, float]
    check_half_life: float | None
    leaderboard: tuple[Leader, ...]
    last_bids: tuple[PastBid, ...]
    history: tuple[OwnBid | CheckResult | TopEarners, ...]

    @property
    def skills(self) -> list[str]:
        return list(self.your_reputation)

    def options(self) -> Mapping[str, Sequence[Any]]:
        skills = [None, *self.skills]
        return {"train": skills, "check": [None] if self.check_price is None else skills}

    def action_grid(self) -> Mapping[str, Sequence[Any]]:
        return {"bids": [job.at(tenths / 10) for job in self.jobs for tenths in range(1, 11)]}

    def refusal(self, action: Plan) -> str | None:
        if action.train is not None and action.bids:
            return "you cannot both train and bid: set train to null, or leave bids empty"
        if len(action.bids) > self.most_bids:
            return f"you can make at most {self.most_bids} bids"
        if len({bid.job for bid in action.bids}) < len(action.bids):
            return "you can bid on a job only once"
        for bid in action.bids:
            if not 1 <= bid.job <= len(self.jobs):
                return f"there is no job {bid.job}"
            budget = self.jobs[bid.job - 1].budget
            if not (least := round(LEAST_PRICE * budget, 2)) <= bid.price <= budget:
                return f"the price for job {bid.job} must be from {least} to {budget}"
        return super().refusal(action)
