"""The fast engine: revm, through our own binding."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from trustlayer.chain.accounts import checksummed
from trustlayer.chain.interface import Address, Hardfork, Receipt
from trustlayer.chain.local import _revm
from trustlayer.chain.local.base import GAS_LIMIT, STARTING_ETHER, Checked, LocalChain, as_word
from trustlayer.chain.local.trace import Branch, Comparison, Trace
from trustlayer.errors import TrustLayerError


class RevmChain(LocalChain[_revm.Evm]):
    """A snapshot or a copy shares all the state, and later writes copy only what they touch."""

    engine = "revm"

    def __init__(self, hardfork: Hardfork) -> None:
        super().__init__(hardfork)
        self._evm = self._new_evm()
        self._is_traced = False
        for account in self.accounts:
            self._reset(account, STARTING_ETHER)

    def balance(self, address: Address) -> int:
        return self._evm.account(checksummed(address, self.chain_id))[0]

    def nonce(self, address: Address) -> int:
        return self._evm.account(checksummed(address, self.chain_id))[1]

    def code(self, address: Address) -> bytes:
        return self._evm.account(checksummed(address, self.chain_id))[2]

    def storage(self, address: Address, slot: int) -> int:
        return self._evm.storage(checksummed(address, self.chain_id), as_word(slot, "a slot"))

    def copy(self) -> Self:
        twin = super().copy()
        twin._is_traced = False
        return twin

    @contextmanager
    def trace(self) -> Iterator[Trace]:
        if self._is_traced:
            raise TrustLayerError("this chain is already being traced. End that trace first.")
        trace, self._is_traced = Trace(), True
        self._evm.start_trace()
        try:
            yield trace
        finally:
            self._is_traced = False
            branches, comparisons = self._evm.end_trace()
            trace.branches.update({Branch(code, pc, taken): count for code, pc, taken, count in branches})
            trace.comparisons += map(Comparison._make, comparisons)

    def _new_evm(self) -> _revm.Evm:
        return _revm.Evm(self.hardfork, self.chain_id, GAS_LIMIT)

    def _reset(self, account: Address, balance: int) -> None:
        """Makes it a plain account with that balance."""
        self._evm.set_account(account, balance, self.nonce(account), b"")

    def _execute(self, transaction: Checked, keep: bool) -> Receipt:
        try:
            return self._evm.execute(transaction, self._height + 1, self._time, keep)
        except _revm.InvalidTransaction as error:
            raise self._refusal(transaction, error) from None

    def _execute_each(self, transactions: list[Checked], keep: bool) -> list[Receipt]:
        receipts: list[Receipt] = []
        try:
            self._evm.execute_each(transactions, self._height + 1, self._time, keep, receipts)
        except _revm.InvalidTransaction as error:
            raise self._refusal(transactions[len(receipts)], error) from None
        finally:
            if keep:
                receipts = list(map(self._mined, receipts))
        return receipts

    def _save(self) -> _revm.Evm:
        return self._evm.copy()

    def _load(self, state: _revm.Evm) -> None:
        self._evm.restore(state)

    def _detach(self) -> None:
        self._evm = self._evm.copy()
