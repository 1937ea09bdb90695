"""The record of an episode's transactions, and its replay."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import compress, groupby
from operator import ne
from typing import NamedTuple

import polars as pl

from marketplace.core.tables import Rows
from trustlayer import TrustLayerError
from trustlayer.chain import ZERO_ADDRESS, Address, Log, Receipt, TestChain, Topics, Transaction
from trustlayer.chain.abi.artifact import artifact, function_names


class Mismatch(TrustLayerError):
    """A stored table says something that its ledger does not bear out."""


class Entry(NamedTuple):
    """`to` is None for a deployment. `value` is wei in decimal digits, as it can outgrow any column of integers."""

    round: int
    block: int
    time: int
    sender: Address
    to: Address | None
    call: str
    data: bytes
    value: str
    success: bool
    gas: int
    logs_digest: bytes
    created: Address | None


class Ledger:
    """A chain that writes down what is sent to it. It has no snapshots, since nothing may be unwritten.

    `entries` are those since the last `tidy`. `contracts` holds creation code, by name, to deploy in the place of
    this release's.
    """

    def __init__(self, chain: TestChain, contracts: Mapping[str, bytes] | None = None) -> None:
        self._chain = chain
        self._contracts = contracts or {}
        self.chain_id = chain.chain_id
        self.accounts = chain.accounts
        self.entries: list[Entry] = []
        self._earlier = Rows(Entry)
        self.round = 0

    def deploy(self, sender: Address, code: bytes, value: int = 0) -> Receipt:
        for name, replacement in self._contracts.items():
            if code.startswith(ours := artifact(name).bytecode):
                code = replacement + code.removeprefix(ours)
        return self._note(self._chain.deploy(sender, code, value), sender, None, "deploy", code, value)

    def send(self, sender: Address, to: Address, data: bytes = b"", value: int = 0) -> Receipt:
        call = function_names().get(data[:4], "unknown") if data else "fund"
        return self._note(self._chain.send(sender, to, data, value), sender, to, call, data, value)

    def call(self, to: Address, data: bytes, sender: Address = ZERO_ADDRESS) -> Receipt:
        return self._chain.call(to, data, sender)

    def logs(self, addresses: Collection[Address] | None = None, topics: Topics = (), from_block: int = 0) -> list[Log]:
        return self._chain.logs(addresses, topics, from_block)

    def log_pages(
        self, addresses: Collection[Address] | None, topics: Topics, from_block: int, to_block: int
    ) -> Iterator[tuple[int, list[Log]]]:
        return self._chain.log_pages(addresses, topics, from_block, to_block)

    def block_hash(self, number: int) -> bytes | None:
        return self._chain.block_hash(number)

    def drain(self, sender: Address) -> None:
        self._chain.drain(sender)

    def exclusive(self, sender: Address, *, pinned: bool = False) -> AbstractContextManager[None]:
        return self._chain.exclusive(sender, pinned=pinned)

    def now(self) -> int:
        return self._chain.now()

    def height(self) -> int:
        return self._chain.height()

    def new_account(self) -> Address:
        return self._chain.new_account()

    def advance(self, seconds: int) -> None:
        self._chain.advance(seconds)

    def tidy(self) -> None:
        """Frees the memory of the logs and `entries` so far. Call it once they have been read."""
        self._chain.forget_logs()
        self._earlier.extend(self.entries)
        self.entries = []

    def table(self) -> pl.DataFrame:
        return self._earlier.table(self.entries)

    def scan(self) -> pl.LazyFrame:
        return self._earlier.scan(self.entries)

    def replay(self, recorded: Sequence[Entry], rounds: int) -> Iterator[int]:
        """Sends the recorded transactions again, and yields each round's number, from 0, once it is done."""
        position = 0
        for number in range(rounds + 1):
            first = position
            while position < len(recorded) and recorded[position].round == number:
                position += 1
            self.repeat_round(number, recorded[first:position])
            yield self.round
        if position < len(recorded):
            raise Mismatch(f"block {recorded[position].block} of the ledger is in no round of the scenario")

    def repeat_round(self, number: int, recorded: Iterable[Entry]) -> None:
        """Sends some of a round's transactions again, and raises `Mismatch` unless each does what it did."""
        self.round = number
        for batch in in_batches(recorded):
            self._repeat(batch)

    def _repeat(self, batch: list[Entry]) -> None:
        try:
            receipts = send_again(self._chain, batch)
        except (TrustLayerError, TypeError, ValueError) as error:
            block = max(batch[0].block or 0, self.height() + 1)
            raise Mismatch(f"block {block} of the ledger cannot be replayed: {error}") from error
        for entry, receipt in zip(batch, receipts, strict=True):
            # `call` is only a label, and a later release may know more functions by name.
            self._note(receipt, entry.sender, entry.to, entry.call, entry.data, int(entry.value))
            if (replayed := self.entries[-1]) != entry:
                fields = ", ".join(compress(Entry._fields, map(ne, entry, replayed)))
                raise Mismatch(f"block {entry.block} of the ledger ({entry.call}) replays with other {fields}")

    def _note(
        self, receipt: Receipt, sender: Address, to: Address | None, call: str, data: bytes, value: int
    ) -> Receipt:
        success, gas, _, logs, block, created, _ = receipt
        if not block:  # a node's engine does not send what would revert
            return receipt
        logged = b""
        for log in logs:
            logged += b"".join((log.address.encode(), *log.topics, log.data))
        digest, time = hashlib.sha256(logged).digest()[:16], self._chain.now()
        self.entries.append(
            Entry(self.round, block, time, sender, to, call, data, str(value), success, gas, digest, created)
        )
        return receipt


def read_entries(ledger: pl.DataFrame) -> list[Entry]:
    return [Entry(*row) for row in ledger.select(Entry._fields).iter_rows()]


def in_batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """Yields each run of entries in consecutive blocks of one time."""
    for _, run in groupby(enumerate(entries), lambda pair: (pair[1].time, (pair[1].block or 0) - pair[0])):
        yield [entry for _, entry in run]


def send_again(chain: TestChain, batch: Sequence[Entry]) -> list[Receipt]:
    """Sends one of `in_batches` at its own time, in its own blocks."""
    chain.advance(batch[0].time - chain.now())
    chain.mine(batch[0].block - 1 - chain.height())  # on a node, moving the clock takes a block
    return chain.send_each([Transaction(one.sender, one.to, one.data, int(one.value)) for one in batch])
