"""The extension that `engine/` builds. Addresses are hex text in any letter case, and come out checksummed."""

from typing import Protocol, final, type_check_only

from trustlayer.chain.interface import Address, Receipt
from trustlayer.chain.local.trace import Operator

__all__ = ["Evm", "InvalidTransaction"]

@type_check_only
class Origin(Protocol):
    """The chain that a fork starts from. It is asked for each thing once, and its exceptions pass through."""

    def account(self, address: Address, /) -> tuple[int, int, bytes]:
        """Returns a balance, a nonce and code."""
    def storage(self, address: Address, slot: int, /) -> int: ...
    def block_hash(self, number: int, /) -> bytes | None:
        """Returns None for a block after the one that was forked."""

class InvalidTransaction(Exception):
    """No block could include the transaction. Nothing has changed."""

@final
class Evm:
    """A state, and the rules by which transactions change it. Gas is metered but free, and nothing is signed."""

    def __new__(cls, hardfork: str, chain_id: int, gas_limit: int, origin: Origin | None = None) -> Evm:
        """`gas_limit` is a block's. A transaction may use all of it, up to the hardfork's cap."""
    def copy(self) -> Evm:
        """Returns a copy that is not being traced, in constant time."""
    def restore(self, copy: Evm) -> None:
        """Takes on a copy's state, in constant time."""
    def execute(
        self, transaction: tuple[Address, Address | None, bytes, int], number: int, time: int, keep: bool
    ) -> Receipt:
        """Runs a sender, recipient, data and value in a block of that number and time. No recipient means deploy."""
    def execute_each(
        self,
        transactions: list[tuple[Address, Address | None, bytes, int]],
        number: int,
        time: int,
        keep: bool,
        receipts: list[Receipt],
    ) -> None:
        """Runs each in turn, in a block of its own if it is kept. `receipts` grows, and so survives an exception."""
    def account(self, address: Address) -> tuple[int, int, bytes]:
        """Returns a balance, a nonce and code."""
    def set_account(self, address: Address, balance: int, nonce: int, code: bytes) -> None:
        """Leaves the account's storage as it is."""
    def storage(self, address: Address, slot: int) -> int: ...
    def start_trace(self) -> None: ...
    def end_trace(self) -> tuple[list[tuple[Address, int, bool, int]], list[tuple[Address, int, Operator, int, int]]]:
        """Returns each branch with its count, and each distinct comparison, since `start_trace`."""
