"""All of an in-process chain but its EVM: blocks, the clock, accounts, logs and snapshots."""

import copy
import secrets
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Generic, NamedTuple, Self, TypeVar

from trustlayer.chain.accounts import (
    CHAIN_ID,
    FUNDED_ACCOUNTS,
    checksummed,
    checksummed_each,
    mnemonic_account,
    to_bytes,
    topic_choices,
)
from trustlayer.chain.interface import ZERO_ADDRESS, Address, Log, Receipt, Topics
from trustlayer.errors import TrustLayerError

GAS_LIMIT = 30_000_000
GENESIS_TIME = 1_767_225_600  # the start of 2026, fixed so that runs repeat
STARTING_ETHER = 10_000 * 10**18

State = TypeVar("State")


class _Snapshot(NamedTuple, Generic[State]):
    state: State
    height: int
    time: int
    accounts: int


class LocalChain(ABC, Generic[State]):
    """Cancun rules. Each transaction is a block, only `advance` moves the clock, and gas is metered but free.

    Any address can send, as nothing is signed. Not safe across threads.
    """

    chain_id = CHAIN_ID

    def __init__(self) -> None:
        self.accounts: Sequence[Address] = tuple(mnemonic_account(i).address for i in range(FUNDED_ACCOUNTS))
        self._accounts_used = FUNDED_ACCOUNTS
        self._height = 0
        self._time = GENESIS_TIME
        self._logs: list[Log] = []
        self._snapshots: list[_Snapshot[State]] = []
        self._branches = [(0, secrets.token_bytes(24))]  # the first block of each, and a mark for its blocks' hashes

    def deploy(self, sender: Address, code: bytes, value: int = 0) -> Receipt:
        return self._mine(checksummed(sender, CHAIN_ID), None, to_bytes(code, "the code"), value)

    def send(self, sender: Address, to: Address, data: bytes = b"", value: int = 0) -> Receipt:
        return self._mine(checksummed(sender, CHAIN_ID), checksummed(to, CHAIN_ID), to_bytes(data, "the data"), value)

    def call(self, to: Address, data: bytes, sender: Address = ZERO_ADDRESS) -> Receipt:
        return self._execute(
            checksummed(sender, CHAIN_ID), checksummed(to, CHAIN_ID), to_bytes(data, "the data"), 0, keep=False
        )

    def logs(self, addresses: Collection[Address] | None = None, topics: Topics = (), from_block: int = 0) -> list[Log]:
        found = self._logs[bisect_left(self._logs, from_block, key=lambda log: log.block) :]
        if addresses is not None:
            wanted = set(checksummed_each(addresses))
            found = [log for log in found if log.address in wanted]
        for position, topic in enumerate(topics):
            if topic is not None:
                choices = set(topic_choices(topic))
                found = [log for log in found if len(log.topics) > position and log.topics[position] in choices]
        return found

    def log_pages(
        self, addresses: Collection[Address] | None, topics: Topics, from_block: int, to_block: int
    ) -> Iterator[tuple[int, list[Log]]]:
        if from_block <= to_block:
            yield to_block, [log for log in self.logs(addresses, topics, from_block) if log.block <= to_block]

    def block_hash(self, number: int) -> bytes | None:
        if not 0 <= number <= self._height:
            return None
        _, mark = self._branches[bisect_right(self._branches, number, key=lambda branch: branch[0]) - 1]
        return mark + number.to_bytes(8)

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
        self._time += seconds

    def mine(self, blocks: int = 1) -> None:
        if blocks < 0:
            raise TrustLayerError(f"cannot mine {blocks} blocks: restore a snapshot to go back")
        self._height += blocks

    def forget_logs(self) -> None:
        self._logs.clear()

    def snapshot(self) -> int:
        self._snapshots.append(_Snapshot(self._save(), self._height, self._time, self._accounts_used))
        return len(self._snapshots) - 1

    def restore(self, snapshot: int) -> None:
        if not 0 <= snapshot < len(self._snapshots):
            raise TrustLayerError(f"there is no snapshot {snapshot}: restoring an earlier one drops the later ones")
        state, self._height, self._time, self._accounts_used = self._snapshots[snapshot]
        del (
            self._snapshots[snapshot + 1 :],
            self._logs[bisect_right(self._logs, self._height, key=lambda log: log.block) :],
        )
        self._branches = [branch for branch in self._branches if branch[0] <= self._height]
        self._branches.append((self._height + 1, secrets.token_bytes(24)))
        self._load(state)

    def copy(self) -> Self:
        """Returns a chain in the same state, whose transactions do not reach this one."""
        twin = copy.copy(self)
        twin._logs, twin._snapshots = list(self._logs), list(self._snapshots)
        twin._branches = [*self._branches, (self._height + 1, secrets.token_bytes(24))]
        twin._load(self._save())
        return twin

    def _mine(self, sender: Address, to: Address | None, data: bytes, value: int) -> Receipt:
        if value and not 0 < value <= self.balance(sender):
            raise TrustLayerError(f"{sender} cannot send {value} wei: it has {self.balance(sender)}")
        receipt = self._execute(sender, to, data, value, keep=True)
        self._height += 1
        self._logs += receipt.logs
        return receipt

    @abstractmethod
    def balance(self, address: Address) -> int: ...

    @abstractmethod
    def _execute(self, sender: Address, to: Address | None, data: bytes, value: int, keep: bool) -> Receipt:
        """Runs a transaction in the next block, and keeps or drops its changes. Raises if no block could include it."""

    @abstractmethod
    def _save(self) -> State: ...

    @abstractmethod
    def _load(self, state: State) -> None: ...
