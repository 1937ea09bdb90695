"""How a designer describes a mechanism: its deployment, its parties, honest use, and what each is owed."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

from trustlayer.chain import Address

DOLLAR = 10**6
"""In units of the audit's token."""

ANYONE = ""
TOKEN = "token"


class Call(NamedTuple):
    """A call of a contract's function. A party's or a contract's name stands for its address.

    A call with no `sender` is open to anyone. The search sets the rest: it is sent no sooner than `time` seconds after
    the deployment, the sender of `reentry` makes that call when it is called back, and `refuser` reverts if it is paid.
    """

    contract: str
    function: str
    args: tuple[Any, ...]
    sender: str = ANYONE
    value: int = 0
    time: int = 0
    reentry: "Call | None" = None
    refuser: str = ""

    def by(self, sender: str, value: int = 0) -> "Call":
        """Returns the call as this party makes it, with `value` wei."""
        return self._replace(sender=sender, value=value)


@dataclass(frozen=True)
class Contract:
    """A deployed contract. `escrow.fund(1)` makes a `Call`, and so does `escrow["fund(uint256)"](1)`."""

    _name: str

    def __str__(self) -> str:
        return self._name

    def __getitem__(self, function: str) -> Callable[..., Call]:
        return lambda *args: Call(self._name, function, args)

    def __getattr__(self, function: str) -> Callable[..., Call]:
        if function.startswith("__"):  # as pickle asks
            raise AttributeError(function)
        return self[function]


class Forbidden(Exception):
    """The contract allowed a call that the description does not."""


class Stage(Protocol):
    """The chain, as a description sees it."""

    def create(self, reference: str, args: Sequence[Any]) -> Contract: ...
    def send(self, call: Call) -> Any: ...
    def read(self, call: Call) -> Any: ...
    def address(self, name: str | Contract) -> Address: ...


@dataclass(frozen=True)
class Context:
    """The call that a description is told of."""

    sender: str
    value: int
    result: Any


class Target(ABC):
    """A mechanism to audit. Subclass it, and name the class as `--target FILE.py:Name`.

    For each function that matters, write a method such as `on_claim_refund(self, job_id)`. It is told of each call that
    the contract allowed. It first says who may make that call and when, with `only` and `require`, and then what money
    that moves, with `lock` and `release`. A function with no method must move none.

    Keep plain data in attributes: the search copies them with the chain. examples/job_escrow.py is a whole target.
    """

    contract: ClassVar[str]
    """The contract under audit, as `FILE.json[:Name]` from this file's folder. `--contract` takes its place."""

    parties: ClassVar[Sequence[str]]
    """Their names. Each has more money than it can spend, which every contract may take."""

    in_ether: ClassVar[bool] = False
    """Whether the money is ether, and not `token`."""

    token_calls_back: ClassVar[bool] = True
    """Whether `token` calls those who pay and are paid, as ERC-777 does, so that they can re-enter."""

    token = Contract(TOKEN)

    now: int
    """The chain's time, in Unix seconds."""
    call: Context
    """The `sender`, `value` and `result` of the call that an `on_` method is told of."""

    def __init__(self, stage: Stage, now: int) -> None:
        self.stage, self.now = stage, now
        self.owed: Counter[str] = Counter()

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("stage", "call")}

    @abstractmethod
    def deploy(self) -> None:
        """Sets the mechanism up, with `create` and `send`."""

    @abstractmethod
    def offers(self) -> Iterable[Call]:
        """Yields honest calls that start a deal or put money into one. The contract may refuse them."""

    @abstractmethod
    def rights(self) -> Iterable[Call]:
        """Yields every call that the protocol now promises to allow. In the end they must pay out all the money."""

    def withdrawals(self) -> Iterable[Call]:
        """Yields the calls by which any party collects what it is owed, if the contract does not send it."""
        return ()

    def create(self, reference: str, *args: Any) -> Contract:
        """Deploys `FILE.json[:Name]`, or one of our contracts by its name."""
        return self.stage.create(reference, args)

    def send(self, call: Call) -> Any:
        """Makes a call as a part of the deployment, and returns its result. No `on_` method is told of it."""
        return self.stage.send(call)

    def read(self, call: Call) -> Any:
        """Returns a view's result, as it was before the call. Read only contracts that are not under audit."""
        return self.stage.read(call)

    def address(self, name: str | Contract) -> Address:
        """Returns the address of a party or a contract, for a hash. In a call, the name itself will do."""
        return self.stage.address(name)

    def only(self, party: str, role: str) -> None:
        """Says that the call is open only to this party. `role` is what it is to the deal, as in "the job's client"."""
        self.require(self.call.sender == party, f"only {role} may")

    def require(self, condition: object, rule: str) -> None:
        """Says that the call is allowed only on this condition. `rule` says so in words."""
        if not condition:
            raise Forbidden(rule)

    def lock(self, party: str, amount: int) -> None:
        """Says that the party puts this much into the mechanism."""
        self.owed[party] -= amount

    def release(self, party: str, amount: int) -> None:
        """Says that this much is the party's from now on, whether it is sent or waits to be withdrawn."""
        self.owed[party] += amount
