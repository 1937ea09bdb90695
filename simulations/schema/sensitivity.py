"""The summary of a sensitivity analysis."""

from marketplace.reporting.intervals import Record
from simulations.schema.base import Difference, Summary
from simulations.schema.run import MetricInfo


class Level(Record):
    """The samples in one part of a setting's range."""

    values: str
    """That part: a choice, or a third of a span."""
    difference: Difference
    """The mean of the arms' difference there."""
    sign_holds: float | None
    """The share of those samples in which it has its usual sign."""


class Driver(Record):
    """A setting that was varied."""

    key: str
    """Its dotted key."""
    effect: float
    """The share of the difference's variance that it explains alone: its first-order index by RBD-FAST, cut at 0."""
    range: str
    """The values that it took."""
    levels: list[Level]
    """The difference in each part of that range."""


class SensitivitySummary(Summary):
    """How one metric's difference between two arms stands up when the settings vary."""

    scenario: str
    """The scenario's name."""
    engine: str
    """The EVM that played it."""
    metric: str
    """The metric's name."""
    about: MetricInfo
    """How it is shown."""
    arm: str
    """The arm that is compared."""
    against: str
    """The arm whose value is subtracted."""
    usual: Difference
    """The difference at the scenario's own settings and seeds. Its sign is the usual one."""
    samples: int
    """The number of sampled settings in which the difference is defined. Each has one seed of its own."""
    left_out: dict[str, int]
    """The number of other samples, by the reason for leaving them out."""
    sign_holds: float
    """The share of the samples in which the difference has its usual sign."""
    sign_reversed: float
    """The share in which it has the opposite sign. In the rest it is exactly 0."""
    overall: Difference
    """The mean difference over the samples."""
    noise_floor: float
    """The `effect` that chance alone would give some setting one time in twenty."""
    drivers: list[Driver]
    """The settings, the one that explains most first."""
