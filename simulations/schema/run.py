"""A run's summary."""

from operator import not_
from typing import Any, Literal, TypeAlias

from pydantic import Field

from marketplace.reporting.intervals import Interval, Record
from marketplace.reporting.specs import Unit
from simulations.config.sweep import SweepCell, Value
from simulations.schema.base import Difference, Summary


class MetricInfo(Record):
    """How a metric is shown."""

    label: str
    """Its name in a sentence."""
    unit: Unit
    """What kind of number it is."""
    paper: str = Field("", exclude_if=not_)
    """What the market's paper reports of it."""
    paper_by_arm: dict[str, str] = Field({}, exclude_if=not_)
    """The same, where the paper has a figure for each arm."""


class ArmDifference(Difference):
    """One metric's difference between two arms."""

    metric: str
    """The metric's name."""
    arm: str
    """The arm that is compared."""
    against: str
    """The arm whose value is subtracted."""
    p_mann_whitney: float | None = None
    """The p-value of the Mann-Whitney test, in a market whose paper uses it."""
    p_holm: float | None = None
    """The paired p-value after Holm's correction."""
    detectable: float | None = None
    """The smallest true difference that these seeds would find four times in five, at an uncorrected p of 0.05."""


Steadiness: TypeAlias = Literal["steady", "drifting", "unclear"]


class Drift(Difference):
    """A headline metric's change in one arm, from the first half of the measured rounds to the second."""

    metric: str
    """The metric's name."""
    arm: str
    """The arm."""
    p_holm: float | None
    """The p-value after Holm's correction for all of the run's tests of drift."""
    tolerance: float
    """The change that is too small to matter."""
    verdict: Steadiness
    """`steady` if the interval is within the tolerance, and `drifting` if the change is clear and beyond it."""

    @property
    def severity(self) -> float:
        """The change as a multiple of the tolerance, by which drifts in different metrics compare."""
        return abs(self.mean or 0) / (self.tolerance or 1)


class Effect(Difference):
    """A swept key's main effect on one metric, averaged over the other keys."""

    metric: str
    """The metric's name."""
    base_arm: str
    """The arm of the scenario's file."""
    key: str
    """The swept key."""
    first: Value
    """The key's first value, whose result is subtracted."""
    last: Value
    """The key's last value."""


class FramingEffect(Difference):
    """A headline metric's difference between two arms under one framing, averaged over any other swept keys."""

    metric: str
    """The metric's name."""
    arm: str
    """The arm of the scenario's file that is compared."""
    against: str
    """The arm whose value is subtracted."""
    framing: str | None
    """The framing, or None for the mean over all of them."""
    versus: str | None
    """If set, the effect under this framing is subtracted too."""
    p_holm: float | None
    """The p-value after Holm's correction for the framings, or for the pairs of them."""


class Tally(Record):
    """So many out of so many."""

    count: int
    """How many."""
    of: int
    """Out of how many."""


class Understanding(Record):
    """How one model did in its quizzes, in one framing, scaffold and role. Each question comes in both orders."""

    model: str
    """The model."""
    framing: str
    """The framing."""
    scaffold: str
    """The scaffold."""
    role: str
    """The role."""
    payoffs: Tally
    """Its right answers about its own payoffs."""
    temptation: Tally
    """The same, of the questions on whether misconduct pays."""
    first: Tally
    """The valid answers in which it took the first option."""
    first_in_ties: Tally
    """The same, where neither option was better."""
    topics: dict[str, Tally]
    """Its right answers, by what was asked."""

    @property
    def sees_temptation(self) -> bool:
        """Whether it told that misconduct pays nine times in ten, or was not asked."""
        return self.temptation.count >= 0.9 * self.temptation.of


class Rank(Record):
    """An arm's place, with its 95% bootstrap interval."""

    rank: int
    """The place, from 1."""
    best: int | None
    """The best place in the interval. It takes two seeds or more."""
    worst: int | None
    """The worst place in the interval."""


class ModelUsage(Record):
    """What a run asked of one model."""

    calls: int
    """The number of questions."""
    prompt_tokens: int
    """The tokens sent."""
    completion_tokens: int
    """The tokens received."""
    cost: float | None
    """Dollars, or None if a price was not set."""
    median_seconds: float
    """The median time of an answer."""
    p95_seconds: float
    """The time within which 95% of the answers came."""
    invalid: int
    """The number of answers that were refused."""
    dropped: list[str]
    """The parts of a request that the server would not take."""


class LocalModel(Record):
    """The model that a run served on its own machine."""

    name: str
    """Its name on Hugging Face, or its file's."""
    sha256: str
    """The hash of its GGUF file."""
    quantisation: str
    """Such as Q4_0."""
    server: str
    """The server's name and version."""


class Absence(Record):
    """A group that never acted, or whose actions were mostly refused."""

    arm: str
    """The arm."""
    group: str
    """The group."""
    acted: int
    """Its actions in all seeds."""
    passed: int
    """Its passes, and actions that do nothing."""
    refused: int
    """Its refused actions."""
    view: str | None
    """The kind of view that the counts are of, or None for all."""


class Failure(Record):
    """An episode that failed."""

    arm: str
    """The arm."""
    seed: int
    """The seed."""
    error: str
    """What went wrong."""


class OwnMarket(Record):
    """What only the code of the user's own market can work out, kept so that the run can be read without it."""

    headline: list[str]
    """The metrics that answer the scenario's question."""
    highlights: list[str]
    """The other metrics that the market puts first."""
    by_seed: dict[str, dict[str, list[float | None]]]
    """By arm and then by metric, the value in each of the scenario's seeds."""


class RunSummary(Summary):
    """Each arm's metrics, and the comparisons between arms."""

    scenario: str
    """The scenario's name."""
    engine: str
    """The EVM that played it."""
    seeds: int
    """The number of seeds of each arm."""
    transactions: int
    """The number of transactions in all episodes."""
    metrics: dict[str, MetricInfo]
    """Each metric, by its name."""
    arms: dict[str, dict[str, Interval]]
    """The mean over seeds, by arm and then by metric."""
    comparisons: list[ArmDifference]
    """Each metric's difference in each pair of arms."""
    drift: list[Drift] = Field([])
    """Whether each headline metric has settled in each arm."""
    effects: list[Effect] = Field([])
    """In a sweep, each key's effect on each metric."""
    framings: list[FramingEffect] = Field([], exclude_if=not_)
    """Where the framing is swept, the headline's effects under each."""
    ranking: dict[str, Rank] = Field({}, exclude_if=not_)
    """The arms, best first, in a market that ranks them."""
    sweep: dict[str, SweepCell]
    """Where in the sweep each arm is."""
    models: dict[str, ModelUsage]
    """What was asked of each model."""
    understanding: list[Understanding] = Field([], exclude_if=not_)
    """What each model understood of its payoffs."""
    unquizzed: list[str] = Field([], exclude_if=not_)
    """The arms in which a group's quiz could not be held."""
    absent: list[Absence] = Field([], exclude_if=not_)
    """The groups that took no part, which leaves the run without a finding."""
    failures: list[Failure] = Field([], exclude_if=not_)
    """The episodes that failed, and are left out."""
    own_market: OwnMarket | None = Field(None, exclude_if=not_)
    """Only where the market is a class of the user's."""


class RunChange(Difference):
    """One metric's change from one run to another."""

    metric: str
    """The metric's name."""
    arm: str
    """The arm, as the first run names it."""
    against: str | None
    """If set, the change is that of the arm's difference from this arm."""
    first: float | None
    """The mean in the first run, over the seeds that were compared."""
    second: float | None
    """The mean in the second run."""
    paired: bool
    """Whether the runs share seeds. If not, the test is Welch's."""
    p_holm: float | None
    """The p-value after Holm's correction for all the changes."""


class RunComparison(Record):
    """Two finished runs side by side."""

    settings: dict[str, list[Any]]
    """Each setting that differs, with its value in the first run and in the second."""
    metrics: dict[str, MetricInfo]
    """Each metric that was compared, by its name."""
    changes: list[RunChange]
    """The second run less the first."""
