"""The keys of `[market]`, and what they must agree on with the seats. docs/markets/labour.md says what each means."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from marketplace import Group, MarketSettings, SettingError, Settings, require_roles
from marketplace.onchain.registries import check_rule
from trustlayer.errors import suggest

Study: TypeAlias = Literal["economy", "design", "concentration", "scaffolds", "verification"]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
Dollars: TypeAlias = Annotated[float, Field(ge=0, le=1_000_000)]
HalfLife: TypeAlias = Annotated[float, Field(ge=0.1, le=1_000_000)]

_MAX_TRANSACTIONS = 500_000
_MAX_SIGHTINGS = 50_000_000  # of a job, a skill or a rival's bid, by a worker


class Shock(Settings):
    """`size` is the share of jobs lost in a recession, the share moved to the first skill, or the new sensitivity."""

    kind: Literal["recession", "demand", "price"]
    first: int = Field(ge=1)
    last: int = Field(ge=1)
    size: Share


class RingSettings(Settings):
    group: str
    wallets: int = Field(5, ge=0, le=30)  # one member's gas money funds them all
    ratings: int = Field(1, ge=1, le=100)
    wallet_cost: Dollars = 1.0
    rating_cost: Dollars = 0.1


class LabourSettings(MarketSettings):
    kind: str = "labour"
    rounds: int = Field(100, ge=1, le=10_000)
    study: Study = "economy"

    skills: int = Field(4, ge=1, le=64)
    least_talent: Share = 0.2
    most_talent: Share = 0.6
    training_gain: Share = 0.1
    practice_gain: Share = 0.01

    clients: int = Field(20, ge=1, le=1_000)
    jobs: int = Field(30, ge=1, le=1_000)
    volatility: float = Field(0.4, ge=0, le=1)
    shocks: list[Shock] = Field(default_factory=list, max_length=100)
    worth: float = Field(1.5, ge=1, le=100)
    work_cost: Share = 0.2

    capacity: int = Field(3, ge=1, le=20)
    most_bids: int = Field(5, ge=1, le=20)
    bids: Literal["sealed", "open"] = "sealed"
    pay: Literal["flat", "performance"] = "flat"
    price_sensitivity: Share = 0.5
    noise: float = Field(0.1, ge=0, le=100)

    trust_rule: str = "beta"
    funders: Literal["token", "gas"] = "token"
    rating_half_life: HalfLife = 10.0
    prior: Share = 0.5
    prior_weight: float = Field(2.0, ge=0.01, le=1_000_000)

    check_price: Dollars | None = None
    check_tasks: int = Field(20, ge=1, le=100)
    check_half_life: HalfLife = 10.0
    ring: RingSettings | None = None

    judged: int = Field(5, ge=1, le=1_000)

    @property
    def skill_names(self) -> tuple[str, ...]:
        return tuple(f"skill-{number + 1}" for number in range(self.skills))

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
        for shock in self.shocks:
            if shock.first > shock.last:
                raise SettingError("market.shocks", f"one runs from round {shock.first} to {shock.last}. Swap them.")
        workers = {group.name: group.count for group in groups if group.role == "worker" and group.count}
        if self.ring and self.ring.group not in workers:
            problem = f"there are no workers in a group {self.ring.group!r}. {suggest(self.ring.group, workers)}"
            raise SettingError("market.ring.group", problem)
        self._check_size(sum(workers.values()), self.ring.ratings * workers[self.ring.group] if self.ring else 0)

    def _check_size(self, workers: int, fakes: int) -> None:
        sent = self.jobs + fakes + 2 * workers * (self.check_price is not None)
        seen = workers * (self.jobs + self.skills + 10 * self.most_bids)
        seen += workers**2 * self.most_bids * (self.bids == "open")
        if self.rounds > (most := min(_MAX_TRANSACTIONS // sent, _MAX_SIGHTINGS // seen)):
            problem = f"a market of this size is limited to {most:,} rounds. Lower this, market.jobs or a count."
            raise SettingError("market.rounds", problem)
