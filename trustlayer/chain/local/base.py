"""All of an in-process chain but its EVM: blocks, the clock, accounts, logs and snapshots."""

import copy
import operator
import secrets
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import ClassVar, Generic, NamedTuple, Self, TypeAlias, TypeVar

from trustlayer.chain.accounts import (
    CHAIN_ID,
    FUNDED_ACCOUNTS,
    checksummed,
    checksummed_each,
    describe,
    mnemonic_account,
    to_bytes,
    topic_choices,
)
from trustlayer.chain.interface import ZERO_ADDRESS, Address, Hardfork, Log, Receipt, Topics, Transaction
from trustlayer.chain.local.trace import Trace
from trustlayer.errors import TrustLayerError

GAS_LIMIT = 30_000_000
GENESIS_TIME = 1_767_225_600  # the start of 2026, fixed so that runs repeat
STARTING_ETHER = 10_000 * 10**18

_LAST = 2**63 - 1  # block and second, so that both fit every engine and a table's column

State = TypeVar("State")

Checked: TypeAlias = tuple[Address, Address | None, bytes, int]
"""A `Transaction` with checksummed addresses, plain bytes and a value in range."""


class _PastLogs(NamedTuple):
    """A stretch of logs that snapshots and copies share. It is never empty, and never changes."""

    logs: list[Log]
    earlier: "_PastLogs | None"


class _Snapshot(NamedTuple, Generic[State]):
    state: State
    logs: _PastLogs | None
    height: int
    time: int
    accounts: int


class LocalChain(ABC, Generic[State]):
    """Each transaction is a block, only `advance` moves the clock, and gas is metered but free.

    Any address but a contract's can send, as nothing is signed. Not safe across threads.
    """

    engine: ClassVar[str]
    chain_id = CHAIN_ID

    def __init__(self, hardfork: Hardfork) -> None:
        self.hardfork = hardfork
        self.accounts: Sequence[Address] = tuple(mnemonic_account(i).address for i in range(FUNDED_ACCOUNTS))
        self._accounts_used = FUNDED_ACCOUNTS
        self._height = 0
        self._time = GENESIS_TIME
        self._logs: list[Log] = []
        self._past_logs: _PastLogs | None = None
        self._snapshots: list[_Snapshot[State]] = []
        self._branches = [(0, secrets.token_bytes(24))]  # the first block of each, and a mark for its blocks' hashes

    def deploy(self, sender: Address, code: bytes, value: int = 0) -> Receipt:
        return self._mined(self._execute(self._checked(sender, None, code, value), True))

    def send(self, sender: Address, to: Address, data: bytes = b"", value: int = 0) -> Receipt:
        # Here None is no address, though in a `Transaction` it means a deployment.
        return self._mined(self._execute(self._checked(sender, to or checksummed(to), data, value), True))

    def call(self, to: Address, data: bytes, sender: Address = ZERO_ADDRESS) -> Receipt:
        return self._execute(self._checked(sender, to or checksummed(to), data, 0), False)

    def send_each(self, transactions: Iterable[Transaction]) -> list[Receipt]:
        checked: list[Checked] = []
        try:
            for one in transactions:
                if not (isinstance(one, tuple | list) and 2 <= len(one) <= len(Transaction._fields)):
                    raise TrustLayerError(f"a batch is a list of `Transaction`s, and {describe(one)} is none")
                checked.append(self._checked(*one))
        except TrustLayerError as error:
            error.hint = f"that is transaction {len(checked) + 1} of the batch, and nothing was sent"
            raise
        height = self._height
        try:
            return self._execute_each(checked, True)
        except TrustLayerError as error:
            error.hint = error.hint or f"the batch's first {self._height - height} were sent, and stand"
            raise

    def call_each(self, to: Address, calls: Sequence[bytes], sender: Address = ZERO_ADDRESS) -> list[Receipt]:
        """Makes a batch of calls to one contract. None sees another's changes."""
        to = checksummed(to, self.chain_id)
        return self._execute_each([self._checked(sender, to, data, 0) for data in calls], False)

    def trace(self) -> AbstractContextManager[Trace]:
        """Records the branches and comparisons of all that runs in a `with` block. The trace is filled at its end."""
        raise TrustLayerError(f"the {self.engine} engine cannot trace. Use revm.")

    def logs(self, addresses: Collection[Address] | None = None, topics: Topics = (), from_block: int = 0) -> list[Log]:
        return self._own_logs(addresses, topics, from_block)

    def log_pages(
        self, addresses: Collection[Address] | None, topics: Topics, from_block: int, to_block: int
    ) -> Iterator[tuple[int, list[Log]]]:
        if from_block <= to_block:
            yield to_block, [log for log in self._own_logs(addresses, topics, from_block) if log.block <= to_block]

    def block_hash(self, number: int) -> bytes | None:
        return self._own_hash(number) if 0 <= number <= self._height else None

    def drain(self, sender: Address) -> None:
        """Does nothing, since no transaction is ever pending here."""
        return

    def exclusive(self, sender: Address, *, pinned: bool = False) -> AbstractContextManager[None]:
        return nullcontext()

    def now(self) -> int:
        return self._time

    def height(self) -> int:
        return self._height

    def new_account(self) -> Address:
        self._accounts_used += 1
        return mnemonic_account(self._accounts_used - 1).address

    def advance(self, seconds: int) -> None:
        if seconds < 0:
            raise TrustLayerError(f"the clock cannot go back ({seconds} seconds): restore a snapshot instead")
        self._time += _whole(seconds, _LAST - self._time, "the number of seconds")

    def mine(self, blocks: int = 1) -> None:
        if blocks < 0:
            raise TrustLayerError(f"cannot mine {blocks} blocks: restore a snapshot to go back")
        self._height += _whole(blocks, _LAST - self._height, "the number of blocks")

    def forget_logs(self) -> None:
        self._logs, self._past_logs = [], None

    def snapshot(self) -> int:
        self._share_logs()
        self._snapshots.append(_Snapshot(self._save(), self._past_logs, self._height, self._time, self._accounts_used))
        return len(self._snapshots) - 1

    def restore(self, snapshot: int) -> None:
        if not 0 <= snapshot < len(self._snapshots):
            raise TrustLayerError(f"there is no snapshot {snapshot}: restoring an earlier one drops the later ones")
        state, self._past_logs, self._height, self._time, self._accounts_used = self._snapshots[snapshot]
        self._logs = []
        del self._snapshots[snapshot + 1 :]
        del self._branches[bisect_right(self._branches, self._height, key=lambda branch: branch[0]) :]
        self._branches.append((self._height + 1, secrets.token_bytes(24)))
        self._load(state)

    def copy(self) -> Self:
        """Returns a chain in the same state, whose transactions do not reach this one."""
        self._share_logs()
        twin = copy.copy(self)
        twin._logs, twin._snapshots = [], list(self._snapshots)
        twin._branches = [*self._branches, (self._height + 1, secrets.token_bytes(24))]
        twin._detach()
        return twin

    def _checked(self, sender: Address, to: Address | None, data: bytes = b"", value: int = 0) -> Checked:
        return (
            checksummed(sender, self.chain_id),
            None if to is None else checksummed(to, self.chain_id),
            data if type(data) is bytes else to_bytes(data, "the code" if to is None else "the data"),
            as_word(value, "the value in wei") if value else 0,
        )

    def _refusal(self, transaction: Checked, cause: object) -> TrustLayerError:
        """Returns the error for a transaction that no block could include."""
        sender, _, _, value = transaction
        if value > self.balance(sender):
            return TrustLayerError(f"{sender} cannot send {value} wei: it has {self.balance(sender)}")
        return TrustLayerError(f"the transaction is invalid: {cause}")

    def _mined(self, receipt: Receipt) -> Receipt:
        self._height += 1
        self._logs += receipt.logs
        return receipt

    def _own_hash(self, block: int) -> bytes:
        _, mark = self._branches[bisect_right(self._branches, block, key=lambda branch: branch[0]) - 1]
        return mark + block.to_bytes(8)

    def _share_logs(self) -> None:
        if self._logs:
            self._logs, self._past_logs = [], _PastLogs(self._logs, self._past_logs)

    def _own_logs(self, addresses: Collection[Address] | None, topics: Topics, from_block: int) -> list[Log]:
        stretches, past = [self._logs], self._past_logs
        while past and past.logs[-1].block >= from_block:
            stretches.append(past.logs)
            past = past.earlier
        found: list[Log] = []
        for logs in reversed(stretches):
            found += logs[bisect_left(logs, from_block, key=operator.attrgetter("block")) :]
        if addresses is not None:
            wanted = set(checksummed_each(addresses))
            found = [log for log in found if log.address in wanted]
        for position, topic in enumerate(topics):
            if topic is not None:
                choices = set(topic_choices(topic))
                found = [log for log in found if len(log.topics) > position and log.topics[position] in choices]
        return found

    def _execute_each(self, transactions: list[Checked], keep: bool) -> list[Receipt]:
        receipts = (self._execute(one, keep) for one in transactions)
        return list(map(self._mined, receipts) if keep else receipts)

    def _detach(self) -> None:
        """Gives a shallow copy of a chain a state of its own."""
        self._load(self._save())

    @abstractmethod
    def balance(self, address: Address) -> int: ...

    @abstractmethod
    def nonce(self, address: Address) -> int: ...

    @abstractmethod
    def code(self, address: Address) -> bytes: ...

    @abstractmethod
    def storage(self, address: Address, slot: int) -> int: ...

    @abstractmethod
    def _execute(self, transaction: Checked, keep: bool) -> Receipt:
        """Runs a transaction in the next block, and keeps or drops its changes. Raises if no block could include it."""

    @abstractmethod
    def _save(self) -> State: ...

    @abstractmethod
    def _load(self, state: State) -> None: ...


def as_word(number: int, what: str) -> int:
    """Returns a number that the EVM can hold, or raises. `what` names it."""
    return _whole(number, 2**256 - 1, what)


def _whole(number: int, most: int, what: str) -> int:
    with suppress(TypeError):
        if 0 <= (whole := operator.index(number)) <= most:
            return whole
    raise TrustLayerError(f"{what} must be a whole number from 0 to {most:.3g}, not {describe(number)}")
