"""The summary of a search for equilibria."""

from typing import Any

from pydantic import ConfigDict, Field

from marketplace.reporting.intervals import Interval, Record
from simulations.schema.base import Summary
from simulations.schema.run import MetricInfo


class StrategyInfo(Record):
    """A strategy, and how much of a population plays it."""

    share: float
    """The chance that a seat plays it, which is 0 for a deviation."""
    keys: dict[str, Any]
    """Its policy, with the settings that differ from the defaults."""
    words: str
    """What it does, as an end for "it ..."."""


class PopulationResult(Record):
    """Seats of one role that have the same choices."""

    role: str
    """Their role."""
    seats: int
    """How many there are."""
    mix: list[StrategyInfo]
    """What they play, the largest share first."""
    profit: Interval
    """A seat's reward per round."""
    regret: Interval
    """What one seat gains per round by the best deviation that a fresh search found, on fresh seeds."""
    tolerance: float
    """The regret that counts as none."""
    deviation: StrategyInfo
    """That best deviation."""


class Equilibrium(Record):
    """A population at which a search ended. Each of the market's metrics is a further field, under its own name."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Interval] = Field(init=False)

    start: str
    """The population that the search began from."""
    iterations: int
    """How many searches for best responses it took."""
    reached: bool
    """Whether each population's mean regret is within its tolerance. If not, this is no equilibrium."""
    regret: dict[str, Interval]
    """By role, the largest regret among its populations. A role that is held has none."""
    profit: dict[str, Interval]
    """By role, a seat's reward per round."""
    populations: dict[str, PopulationResult]
    """Each population that could change its strategy."""
    others: list["Equilibrium"] = Field([])
    """The other equilibria that were reached in this arm, from other starts."""

    @property
    def metrics(self) -> dict[str, Interval]:
        return self.__pydantic_extra__


class EquilibriumSummary(Summary):
    """For each arm, a population in which nobody gains much by switching."""

    scenario: str
    """The scenario's name."""
    engine: str
    """The EVM that played it."""
    seeds: int
    """The number of seeds behind each metric and profit."""
    rounds: dict[str, int]
    """The length of an episode in each arm."""
    held: list[str]
    """The groups that kept the scenario's policy."""
    episodes: int
    """How many episodes the search played."""
    failed: dict[str, str]
    """The error of each strategy that could not be played, and so was not counted."""
    headline: list[str]
    """The metrics that answer the scenario's question."""
    metrics: dict[str, MetricInfo]
    """Each metric, by its name."""
    arms: dict[str, Equilibrium]
    """Each arm's first equilibrium, or where its search ended if it reached none."""
