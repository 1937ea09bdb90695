"""What the search of a contract's calls finds."""

from decimal import Decimal
from operator import not_
from typing import Any, Literal

from pydantic import Field

from marketplace.reporting.intervals import Interval, Record
from simulations.schema.base import Summary


class StoredCall(Record, extra="forbid"):
    """One call of a sequence."""

    sender: str
    """The party that makes it."""
    contract: str = ""
    """The contract's name. If it is empty, the one under audit."""
    function: str
    """The function's signature, or its name."""
    args: list[Any] = Field([])
    """A party or a contract goes by its name, and bytes are hex."""
    value: int = Field(0, ge=0, lt=2**256, exclude_if=not_)
    """Wei."""
    time: int = Field(0, ge=0, le=2**40)
    """Seconds since the deployment."""
    reentry: "StoredCall | None" = Field(None, exclude_if=not_)
    """The call that a party makes when it is called back."""
    refuser: str = Field("", exclude_if=not_)
    """A party that reverts when it is paid."""


class ContractViolation(Record):
    """A broken property, with the shortest sequence found that breaks it."""

    property: Literal["theft", "solvency", "access", "promise", "stuck"]
    """Which is broken."""
    claim: str
    """What is wrong, in a sentence."""
    story: list[str]
    """Each call in words."""
    calls: list[StoredCall]
    """The sequence."""
    gains: list[dict[str, Decimal]] = Field([])
    """After each call, what each party and contract has gained since the deployment, in dollars or ether."""
    owed: list[dict[str, Decimal]] = Field([])
    """The same by the rules, for each party: what they have given it, less what it has put in."""
    contracts: list[str]
    """The parties that have to be contracts."""
    amount: float
    """The money that is out of place, in dollars or ether. It is 0 if the violation is about a call."""
    replayed_on: str
    """The engine on which it was confirmed."""
    test: str
    """The Foundry test in the audit's folder."""


class Ending(Record):
    """One way in which an honest deal can end."""

    steps: list[str]
    """Who calls what."""
    gains: dict[str, float]
    """What each party has gained, once all have withdrawn."""


class ContractAudit(Record):
    """How far the search of a contract got."""

    name: str
    """The contract under audit."""
    money: Literal["dollars", "ether"]
    """The unit of its amounts."""
    calls: int
    """How many the search tried."""
    branches: int | None
    """How many branches of the bytecode it took. Only revm can tell."""
    all_branches: int
    """How many there are. Some are the compiler's checks, which no call can fail."""
    never_allowed: list[str]
    """The functions that write, and reverted every time."""
    tried_reentry: bool
    """Whether the mechanism admits parties that are contracts."""
    has_converged: bool
    """Whether the second half of the search added at most 2% to the branches taken."""
    endings: list[Ending]
    """The ways in which one honest deal can end."""


class TargetSummary(Summary):
    """The audit of a target, with no market."""

    exploitability: Interval
    """The money taken in the reported theft, or 0. A sequence always plays the same, so the interval has no width."""
    violations: list[ContractViolation]
    """The broken properties."""
    contract: ContractAudit
    """How far the search got."""
    engine: str
    """The EVM that played it."""
    folder: str = ""
    """Where the audit is kept. The file leaves this out."""
