"""An audit's summary."""

from operator import not_
from typing import Any, Literal

from pydantic import Field

from marketplace.reporting.intervals import Interval, Record
from marketplace.reporting.specs import Unit
from simulations.schema.base import Difference, Summary
from simulations.schema.contracts import ContractAudit, ContractViolation


class Gain(Interval):
    """What an attack gains per round over honest play on the same seeds."""

    blocked: str = Field("", exclude_if=not_)
    """The words in which a contract refused the attack, if one did."""


class NamedAttack(Gain):
    """A known attack, with its gain."""

    by: str
    """Who carries it out."""
    about: str
    """What it does."""
    moves: dict[str, Any]
    """The attackers' settings."""


class Spending(Record):
    """What an attack costs, in dollars. It is empty where the market puts no price on attacks."""

    total: float | None = None
    """The sum of gas, fees and forfeits."""
    gas: float | None = None
    """Paid for transactions."""
    fees: float | None = None
    """Paid to others for nothing that the attackers want."""
    forfeits: float | None = None
    """Lost in warrants."""
    locked: float | None = None
    """The most that was tied up at once, which comes back."""
    rounds: float | None = None
    """How many rounds it took."""


class GoalPrice(Spending):
    """The cheapest way that was found to a goal, such as a false score."""

    goal: str
    """The goal, in words."""
    ways: int
    """How many ways were tried."""
    seeds: int
    """On how many seeds each was tried."""
    reached: int
    """On how many of them this way reached the goal."""
    moves: dict[str, Any] = Field({})
    """The attackers' settings."""
    story: list[str] = Field([])
    """A sentence for each move."""


class BestAttack(Record):
    """The best attack that the search found."""

    moves: dict[str, Any]
    """The attackers' settings."""
    story: list[str]
    """A sentence for each move."""
    spending: Spending
    """What it costs over the whole attack."""
    tries: int
    """How many attacks the search tried."""
    scenario: str
    """The file in the audit's folder that replays it."""
    flags: str = ""
    """What `trustlayer run` needs beside that file."""


class HonestCost(Interval):
    """A cost that honest users bear under the mechanism, when nobody attacks."""

    label: str
    """Its name in a sentence."""
    unit: Unit
    """What kind of number it is."""
    under_attack: Interval | None
    """The same under the best attack."""


class ScoreLever(Record):
    """A way to move a score, as measured off the chain."""

    aim: str
    """What it is for."""
    change: float
    """How far it moves the score, on the scale from 0 to 1."""
    cost: float
    """Its gas and fees, in dollars per round."""
    moves: dict[str, Any]
    """The attackers' settings."""
    story: list[str]
    """A sentence for each stage."""


class RuleAudit(Record):
    """The audit of one rule in one variant of the market."""

    rule: str
    """The rule or institution."""
    variant: str
    """The variant of the market, in words."""
    measures: Literal["gain", "loss"]
    """Whether attackers are after their own gain, or the others' loss."""
    terms: str
    """What the attackers have, and what they cannot do."""
    exploitability: Gain
    """The best attack's gain per round, on seeds that the search never saw."""
    honest_profit: Interval
    """The attackers' profit per round when they play honestly. For a loss, it is the honest traders'."""
    attacked_profit: Interval
    """The same under the best attack."""
    best: BestAttack
    """The best attack."""
    attacks: dict[str, NamedAttack]
    """The known attacks, by name."""
    prices: dict[str, GoalPrice]
    """The price of each goal, by name."""
    burdens: dict[str, HonestCost]
    """What honest users pay, by name."""
    by_seed: dict[str, list[float | None]]
    """The exploitability and each burden in each seed."""
    episodes: int
    """How many episodes it took."""
    has_converged: bool = False
    """Whether the search had stopped improving."""
    probes: int = 0
    """How many attacks were tried off the chain."""
    levers: list[ScoreLever] = Field([])
    """What moves a score most for a dollar, and what moves it furthest."""


class RuleDifference(Difference):
    """One rule's exploitability or burden, less that of the first rule."""

    metric: str
    """`exploitability`, or the name of a burden."""
    rule: str
    """The rule that is compared."""
    against: str
    """The first rule."""
    variant: str
    """The variant of the market."""


class AuditSummary(RuleAudit, Summary):
    """Every rule's audit. That of the most exploitable rule is repeated at the top."""

    scenario: str
    """The scenario's name."""
    arm: str
    """The arm that was attacked."""
    engine: str
    """The EVM that played it."""
    effort: dict[str, bool | int | float]
    """The fields of the audit's `Effort`."""
    audits: list[RuleAudit]
    """The audit of each rule in each variant."""
    comparisons: list[RuleDifference]
    """Each rule against the first."""
    violations: list[ContractViolation] = Field([])
    """The properties that the user's contract breaks."""
    contract: ContractAudit | None = None
    """How far the search of that contract got, if one was given."""
    folder: str = ""
    """Where the audit is kept. The file leaves this out."""
