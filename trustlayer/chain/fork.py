"""A fork of a live chain: it starts from the state at one block, and what is sent to it stays in this process."""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple

from trustlayer.chain.accounts import HashLike, to_hash
from trustlayer.chain.failures import Pruned
from trustlayer.chain.interface import Address, Hardfork, Log, NodeHistory, Receipt, Topics
from trustlayer.chain.local import _revm
from trustlayer.chain.local.base import GAS_LIMIT
from trustlayer.chain.local.revm import RevmChain
from trustlayer.chain.remote.chain import Web3Chain
from trustlayer.chain.remote.pinned import PinnedState


class _Sent(NamedTuple):
    """A receipt and all before it, in a list that copies share."""

    receipt: Receipt
    earlier: "_Sent | None"


class ForkedChain(RevmChain, NodeHistory):
    """Reads the state of `origin` as it is needed, and its older logs when they are asked for. It never writes there.

    Any address can send, a contract's too. The test accounts lose their code, since on public chains thieves have
    delegated them (EIP-7702). A transaction's hash is that of its block, so that it can serve as a proof of payment.
    """

    def __init__(self, origin: Web3Chain, block: int | None, hardfork: Hardfork | None, cache: Path | None) -> None:
        self.origin = origin
        self._sent: _Sent | None = None
        self.chain_id = origin.chain_id
        self._pinned = PinnedState(origin, block, cache)
        self.block = self._pinned.number
        super().__init__(hardfork or self._pinned.hardfork())
        self._height, self._time = self.block, self._pinned.time

    def new_account(self) -> Address:
        self._reset(account := super().new_account(), 0)
        return account

    def logs(self, addresses: Collection[Address] | None = None, topics: Topics = (), from_block: int = 0) -> list[Log]:
        return [log for _, page in self.log_pages(addresses, topics, from_block, self._height) for log in page]

    def log_pages(
        self, addresses: Collection[Address] | None, topics: Topics, from_block: int, to_block: int
    ) -> Iterator[tuple[int, list[Log]]]:
        for page in self.origin.log_pages(addresses, topics, from_block, min(to_block, self.block)):
            self._pinned.require_standing()
            yield page
        yield from super().log_pages(addresses, topics, max(from_block, self.block + 1), to_block)

    def block_hash(self, number: int) -> bytes | None:
        return self._pinned.block_hash(number) if 0 <= number <= self.block else super().block_hash(number)

    def receipt(self, transaction: HashLike) -> Receipt | None:
        transaction, sent = to_hash(transaction, "the transaction's hash"), self._sent
        while sent:
            if sent.receipt.transaction == transaction:
                return sent.receipt
            sent = sent.earlier
        found = self.origin.receipt(transaction)
        return found if found and found.block <= self.block else None

    def restore(self, snapshot: int) -> None:
        super().restore(snapshot)
        while self._sent and self._sent.receipt.block > self._height:
            self._sent = self._sent.earlier

    def has_pruned(self, block: int) -> bool:
        return block <= self.block and self.origin.has_pruned(block)

    def at_block(self, number: int) -> AbstractContextManager[None]:
        if number != self._height:
            raise Pruned(f"a fork keeps only its latest state, and not that of block {number:,}")
        return nullcontext()

    def _mined(self, receipt: Receipt) -> Receipt:
        name = self._own_hash(receipt.block)
        logs = tuple(log._replace(transaction=name, position=place) for place, log in enumerate(receipt.logs))
        self._sent = _Sent(receipt._replace(transaction=name, logs=logs), self._sent)
        return super()._mined(self._sent.receipt)

    def _new_evm(self) -> _revm.Evm:
        return _revm.Evm(self.hardfork, self.chain_id, GAS_LIMIT, self._pinned)
