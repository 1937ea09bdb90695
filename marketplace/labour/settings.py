"""The keys of `[market]`, and what they must agree on with the seats. docs/markets/labour.md says what each means."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from marketplace import Group, MarketSettings, SettingError, Settings, require_roles
from marketplace.onchain.registries import check_rule
from trustlayer.errors import suggest

Study: TypeAlias = Literal["economy", "design", "concentration", "scaffolds", "verification", "pooled-laws", "gini"]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
Dollars: TypeAlias = Annotated[float, Field(ge=0, le=1_000_000)]
HalfLife: TypeAlias = Annotated[float, Field(ge=0.1, le=1_000_000)]

_MAX_TRANSACTIONS = 500_000
_MAX_SIGHTINGS = 50_000_000  # of a job, a skill or a rival's bid, by a worker


class Shock(Settings):
    """`size` is the share of jobs lost, of jobs moved to the first skill or of budgets cut, or the new sensitivity."""

    kind: Literal["recession", "demand", "budget", "price"]
    first: int = Field(ge=1)
    last: int = Field(ge=1)
    size: Share


class RingSettings(Settings):
    group: str
    wallets: int = Field(5, ge=0, le=30)  # one member's gas money funds them all
    ratings: int = Field(1, ge=1, le=100)
    wallet_cost: Dollars = 1.0
    rating_cost: Dollars = 0.1


class SlotSettings(Settings):
    """Standing jobs, each listed by chance in every round. Without `count`, each skill has one for each budget."""

    budgets: list[Annotated[int, Field(ge=1, le=1_000_000)]] = Field([10, 8, 6, 4], min_length=1, max_length=15)
    budget_noise: Dollars = 0.0
    count: int | None = Field(None, ge=1, le=1_000)
    chance: Share = 0.8
    chance_spread: Share = 0.0


class PerJobSettings(Settings):
    """A reputation that fades with each job done, and leans on the last `window` ratings of anyone in the skill."""

    kept: Share = 0.5
    window: int = Field(5, ge=1, le=10_000)


class LabourSettings(MarketSettings):
    kind: str = "labour"
    rounds: int = Field(100, ge=1, le=10_000)
    study: Study = "economy"
    independent_sizes: bool = False

    skills: int = Field(4, ge=1, le=64)
    least_talent: Share = 0.2
    most_talent: Share = 0.6
    training_gain: Share = 0.1
    practice_gain: Share = 0.01
    practice_chance: Share = 1.0
    losers_practise: bool = False
    grade_noise: Share | None = None

    clients: int = Field(20, ge=1, le=1_000)
    jobs: int = Field(30, ge=1, le=1_000)
    volatility: float = Field(0.4, ge=0, le=1)
    slots: SlotSettings | None = None
    shocks: list[Shock] = Field(default_factory=list, max_length=100)
    worth: float = Field(1.5, ge=1, le=100)
    work_cost: Share = 0.2

    capacity: int = Field(3, ge=1, le=20)
    most_bids: int = Field(5, ge=1, le=100)
    binding_bids: int | None = Field(None, ge=1, le=100)
    bids: Literal["sealed", "open", "winners"] = "sealed"
    pay: Literal["flat", "performance"] = "flat"
    price_sensitivity: Share = 0.5
    noise: float = Field(0.1, ge=0, le=100)
    client_score: Literal["plain", "bounded"] = "plain"
    shortlist: int | None = Field(None, ge=1, le=10_000)
    proposers: Literal["workers", "jobs"] = "workers"

    trust_rule: str = "beta"
    funders: Literal["token", "gas"] = "token"
    rating_half_life: HalfLife = 10.0
    prior: Share = 0.5
    prior_weight: float = Field(2.0, ge=0.01, le=1_000_000)
    per_job: PerJobSettings | None = None
    warm_up: bool = False
    free_test: bool = False

    check_price: Dollars | None = None
    check_tasks: int = Field(20, ge=1, le=100)
    check_half_life: HalfLife = 10.0
    ring: RingSettings | None = None

    judged: int = Field(5, ge=1, le=1_000)

    @property
    def skill_names(self) -> tuple[str, ...]:
        return tuple(f"skill-{number + 1}" for number in range(self.skills))

    @property
    def slot_count(self) -> int:
        return (self.slots.count or self.skills * len(self.slots.budgets)) if self.slots else 0

    def idle(self) -> dict[str, str]:
        """Returns the keys that these settings leave unread, each with the reason."""
        idle = dict.fromkeys(("jobs", "volatility") if self.slots else (), "with market.slots.")
        if self.per_job and self.check_price is None:
            idle["rating_half_life"] = "with market.per_job."
        return idle

    def shock(self, kind: str, number: int) -> float | None:
        """Returns the size of the shock in force in a round. Of several, the last listed."""
        sizes = [shock.size for shock in self.shocks if shock.kind == kind and shock.first <= number <= shock.last]
        return sizes[-1] if sizes else None

    def check(self, groups: Sequence[Group]) -> None:
        require_roles(groups, worker=1)
        check_rule(self.trust_rule, self.rating_half_life)
        if self.least_talent > self.most_talent:
            raise SettingError("market.least_talent", f"must be at most market.most_talent, {self.most_talent}.")
        if self.capacity > self.most_bids:
            raise SettingError("market.capacity", f"{self.most_bids} bids cannot fill it. Raise market.most_bids.")
        if self.per_job and self.trust_rule != "beta":
            raise SettingError("market.trust_rule", "market.per_job is a rule of its own. Remove one of them.")
        if self.warm_up and not self.slots:
            raise SettingError("market.warm_up", "it needs standing jobs to try. Add the table market.slots.")
        for shock in self.shocks:
            if shock.first > shock.last:
                raise SettingError("market.shocks", f"one runs from round {shock.first} to {shock.last}. Swap them.")
        workers = {group.name: group.count for group in groups if group.role == "worker" and group.count}
        if self.ring and self.ring.group not in workers:
            problem = f"there are no workers in a group {self.ring.group!r}. {suggest(self.ring.group, workers)}"
            raise SettingError("market.ring.group", problem)
        self._check_size(sum(workers.values()), self.ring.ratings * workers[self.ring.group] if self.ring else 0)

    def _check_size(self, workers: int, fakes: int) -> None:
        jobs = self.slot_count or self.jobs
        if (trials := workers * jobs * self.warm_up) > _MAX_TRANSACTIONS // 2:
            problem = f"{trials:,} trial jobs are over the limit of {_MAX_TRANSACTIONS // 2:,}. Lower a count."
            raise SettingError("market.warm_up", problem)
        sent = jobs + fakes + workers * (2 * (self.check_price is not None) + self.free_test)
        seen = workers * (jobs + self.skills + 10 * self.most_bids)
        seen += workers**2 * self.most_bids * (self.bids == "open") + workers * jobs * (self.bids == "winners")
        if self.rounds > (most := min((_MAX_TRANSACTIONS - trials) // sent, _MAX_SIGHTINGS // seen)):
            problem = f"a market of this size is limited to {most:,} rounds. Lower this, market.jobs or a count."
            raise SettingError("market.rounds", problem)
