"""The rows of an episode's tables. Money is in dollars."""

from typing import Literal, NamedTuple, TypeAlias

from marketplace.labour.views import Fate

Activity: TypeAlias = Literal["bid", "train", "idle", "none"]
"""`none` is an answer that was refused or never given."""


class Terms(NamedTuple):
    """The one row of `terms`."""

    study: str
    rounds: int
    skills: int
    capacity: int
    bids: str
    pay: str
    worth: float
    has_checks: bool
    ring: str | None
    validator: str
    most_bids: int
    binding_bids: int | None
    shortlist: int | None
    grade_noise: float | None


class Registered(NamedTuple):
    """A row of `workers`. `dues` are its share of a ring's wallets, and `ability` its best skill at the end."""

    seat: str
    group: str
    scaffold: str | None
    agent: int
    dues: float
    ability: float


class Listed(NamedTuple):
    """A row of `rounds`."""

    round: int
    jobs: int
    budgets: int
    is_recession: bool


class ScoredBid(NamedTuple):
    """A row of `bids`. A worker's are in its order of preference, and `score` is the logarithm of the client's.

    Only a binding bid has a row. `grade` is null unless the job was done and jobs are graded.
    """

    round: int
    job: int
    skill: str
    budget: int
    client: str
    agent: int
    price: float
    reputation: float
    standing: float
    ability: float
    score: float
    fate: Fate = "outbid"
    succeeded: bool | None = None
    paid: float = 0.0
    grade: float | None = None


class Turn(NamedTuple):
    """A row of `turns`. `costs` are of work, checks and fake ratings."""

    round: int
    seat: str
    activity: Activity
    trained: str | None
    jobs: int
    paid: float
    costs: float
    reason: str
