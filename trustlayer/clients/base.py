"""What the typed clients share: sending, reading, and turning a revert into an exception."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar

from trustlayer.chain import ZERO_ADDRESS, Address, Chain, Receipt, Topics
from trustlayer.chain.abi.artifact import Event, EventType, Function, artifact, revert_reason
from trustlayer.chain.accounts import checksummed
from trustlayer.chain.failures import pruned
from trustlayer.chain.history import FirstLog, logs_back
from trustlayer.chain.interface import NodeHistory
from trustlayer.chain.local.base import LocalChain
from trustlayer.clients.agent_ids import AgentLike, agent_number
from trustlayer.errors import Reverted, TooHeavy, TrustLayerError, suggest

Member = TypeVar("Member")

_NOT_CONTROLLER = "the sender is not the agent's owner or operator: is that the right key?"
_HINTS = {
    "ERC721NonexistentToken": "there is no such agent",
    "Not authorized": _NOT_CONTROLLER,
    "ERC721InsufficientApproval": _NOT_CONTROLLER,
    "ERC20InsufficientAllowance": "the sender must first approve the market on its token, as approve=True does",
    "ERC20InsufficientBalance": "the sender holds too little of the market's token",
    "index out of bounds": "that client has given the agent no such feedback",
    "NotController": _NOT_CONTROLLER,
    "NotSeller": "only the order's seller may: is that the right key?",
    "NotBuyer": "only the order's buyer may: is that the right key?",
    "NotOnSale": "that listing is sold out or closed, or never was",
    "NotWarranted": "an order with no warrant cannot be challenged",
    "ValidatorHasNoWallet": "a validator is named by its agent id, and no agent has that id or its wallet is unset",
    "ValidatorChanged": "the validator has changed its wallet, so the seller must list again",
    "Validator is tied to the seller": "the two share an owner, a wallet or an operator: name another validator",
    "Validator is tied to the buyer": "the validator's owner, wallet or operator cannot buy what it would judge",
    "not validator": "only the validator that the request names may answer: is that the right key?",
    "Self-feedback not allowed": "the sender is the agent's owner or operator",
    "unknown": "no request has that hash",
}


class Contract:
    """A deployed contract. `send` and `read` reach any function by its Solidity name or signature.

    No search of its logs starts before `first_block`. A search of all its logs raises if the node has pruned some.
    """

    name: ClassVar[str]

    def __init__(self, chain: Chain, address: Address, first_block: int = 0) -> None:
        self.chain = chain
        self.address = checksummed(address, chain.chain_id)
        self.first_block = first_block
        self.artifact = artifact(self.name)

    @classmethod
    def deploy(cls, chain: Chain, *arguments: Any, bytecode: bytes | None = None, sender: Address) -> Self:
        """Deploys the contract. `bytecode` is that of another contract with the same interface."""
        compiled = artifact(cls.name)
        try:
            encoded = compiled.constructor.encode(arguments)
        except ValueError as error:
            raise TrustLayerError(f"deploying {cls.name}: {error}") from error
        receipt = chain.deploy(sender, (bytecode or compiled.bytecode) + encoded)
        if receipt.created is None:
            raise Reverted(f"deploying {cls.name}", revert_reason(receipt.output), receipt.output)
        return cls(chain, receipt.created, receipt.block)

    def send(self, function: str, *arguments: Any, suffix: bytes = b"", sender: Address) -> Receipt:
        """Sends a call. The contract ignores a `suffix`, which follows the arguments in the transaction's data."""
        called = self._member(self.artifact.functions, function)
        receipt = self.chain.send(sender, self.address, self._calldata(called, arguments) + suffix)
        if not receipt.success:
            raise self._reverted(called, receipt)
        return receipt

    def read(self, function: str, *arguments: Any, sender: Address = ZERO_ADDRESS) -> Any:
        """Returns a function's one result, or a list of its several. Nothing changes."""
        called = self._member(self.artifact.functions, function)
        return self._result(called, self.chain.call(self.address, self._calldata(called, arguments), sender))

    def read_each(self, function: str, arguments: Iterable[Sequence[Any]]) -> list[Any]:
        """Reads a function for many lists of arguments, in few requests. None stands for a call that reverts."""
        called = self._member(self.artifact.functions, function)
        calls = [self._calldata(called, tuple(one)) for one in arguments]
        if isinstance(self.chain, NodeHistory | LocalChain):
            receipts = self.chain.call_each(self.address, calls)
        else:
            receipts = [self.chain.call(self.address, call) for call in calls]
        return [None if one.output and not one.success else self._result(called, one) for one in receipts]

    def find(self, event: str, from_block: int | None = None, /, **indexed: Any) -> Iterator[Event]:
        """Yields one kind of event, by the values of its indexed fields. Reads no further than it is asked to."""
        yield from self.find_between(event, from_block or 0, None, **indexed)
        if not from_block:
            self.require_all_logs()

    def find_between(self, event: str, first: int, last: int | None, /, **indexed: Any) -> Iterator[Event]:
        """Yields one kind of event within these blocks, by default up to the latest. It does not check for pruning."""
        kind, topics = self._filter(event, indexed)
        last = self.chain.height() if last is None else last
        for _, page in self.chain.log_pages([self.address], topics, self._start(first), last):
            yield from map(kind.decode, page)

    def find_back(self, event: str, from_block: int | None = None, /, **indexed: Any) -> Iterator[Event]:
        """Yields one kind of event, newest first, which finds a recent one on a long chain in a few requests."""
        kind, topics = self._filter(event, indexed)
        first = max(from_block or 0, self.first_block)
        yield from map(kind.decode, logs_back(self.chain, self.address, topics, first, self.chain.height()))
        if not from_block:
            self.require_all_logs()

    def events(self, from_block: int = 0) -> list[Event]:
        logs = self.chain.logs([self.address], from_block=self._start(from_block))
        if not from_block:
            self.require_all_logs()
        return [event for log in logs if (event := self.artifact.decode_log(log))]

    def _start(self, from_block: int) -> int:
        return max(from_block, self.first_block)

    def require_all_logs(self) -> None:
        """Raises if the node has pruned logs, unless only those from before the contract's first event."""
        is_pruned = isinstance(self.chain, NodeHistory) and self.chain.has_pruned(self.first_block)
        if is_pruned and (self._first_log is None or self._first_log.block(self.first_block) is None):
            raise pruned("the node", self.first_block)

    @cached_property
    def _first_log(self) -> FirstLog | None:
        """The first agent's registration, before which nothing happens in any of the registries."""
        if "getIdentityRegistry" in self.artifact.functions:
            registry = self.read("getIdentityRegistry")
        elif self.name == "IdentityRegistry":
            registry = self.address
        else:
            return None
        return FirstLog(self.chain, registry, artifact("IdentityRegistry").events["Registered"].topics(agentId=0))

    def _filter(self, event: str, indexed: Mapping[str, Any]) -> tuple[EventType, Topics]:
        kind = self._member(self.artifact.events, event)
        try:
            return kind, kind.topics(**indexed)
        except ValueError as error:
            raise TrustLayerError(f"{self.name}.{event}: {error}") from error

    def _result(self, called: Function, receipt: Receipt) -> Any:
        if not (receipt.success or receipt.output):  # our contracts give a reason whenever they refuse
            raise TooHeavy(f"{self.name}.{called.name} at {self.address} ran out of gas, or is no such function")
        if not receipt.success:
            raise self._reverted(called, receipt)
        try:
            results = called.outputs.decode(receipt.output)
        except ValueError as error:
            raise self._stranger(called.name) from error
        return results[0] if len(results) == 1 else results

    def _emitted(self, receipt: Receipt, name: str, field: str) -> int:
        """Returns an id from a receipt's event.

        Results come from logs, since a public chain's receipts carry no return data.
        """
        event = self.artifact.events[name]
        for log in receipt.logs:
            if log.address == self.address and log.topics[:1] == (event.topic,):
                return event.integer(log, field)
        raise self._stranger(name)

    def _member(self, members: Mapping[str, Member], name: str) -> Member:
        if name not in members:
            raise TrustLayerError(f"{self.name} has no {name!r}. {suggest(name, members)}")
        return members[name]

    def _calldata(self, function: Function, arguments: tuple[Any, ...]) -> bytes:
        try:
            return function.selector + function.inputs.encode(arguments)
        except ValueError as error:
            raise TrustLayerError(f"{self.name}.{function.signature}: {error}") from error

    def _reverted(self, function: Function, receipt: Receipt) -> Reverted:
        error = Reverted(f"{self.name}.{function.name}", revert_reason(receipt.output), receipt.output)
        error.hint = _HINTS.get(error.reason.partition("(")[0], "")
        return error

    def _stranger(self, expected: str) -> TrustLayerError:
        return TrustLayerError(
            f"there is no {self.name} at {self.address} on chain {self.chain.chain_id}: it gave no proper {expected}"
        )


class AgentContract(Contract):
    """A contract whose calls name the agents of one Identity Registry."""

    @cached_property
    def identity_address(self) -> Address:
        return Address(self.read("getIdentityRegistry"))

    def agent_id(self, agent: AgentLike) -> int:
        """Returns the number in an id such as `8453:7`. An id of another chain or registry is refused."""
        return agent_number(agent, self.chain.chain_id, lambda: self.identity_address)


def count_ids(has_at_least: Callable[[int], bool], known: int = 0) -> int:
    """Counts something that is numbered without gaps, by exponential search from a `known` least."""
    step = 1
    while has_at_least(known + step):
        known, step = known + step, 2 * step
    while step > 1:
        step //= 2
        if has_at_least(known + step):
            known += step
    return known
