"""What everything above an engine knows of a chain. Bytes go in; gas, logs and revert data come out."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol, TypeAlias, get_args, runtime_checkable

Address: TypeAlias = str
"""Forty hex digits after `0x`. Any letter case goes in; the checksummed form comes out."""

ZERO_ADDRESS: Address = "0x" + "00" * 20
ZERO_HASH = bytes(32)

Topics: TypeAlias = Sequence[bytes | Sequence[bytes] | None]
"""What a log's topics must be, by position. None matches any, and a list any of its members."""

Hardfork: TypeAlias = Literal["cancun", "prague", "osaka"]
"""A version of the EVM's rules."""

HARDFORKS: tuple[Hardfork, ...] = get_args(Hardfork)
DEFAULT_HARDFORK: Hardfork = "cancun"  # the newest that every engine runs


class Transaction(NamedTuple):
    """`to` is None for a deployment, whose `data` is the creation code."""

    sender: Address
    to: Address | None
    data: bytes = b""
    value: int = 0


# engine/src/convert.rs makes logs and receipts by the order of their fields.
class Log(NamedTuple):
    """`transaction` is its hash, and `position` its place among its block's logs.

    Both are zero on a new chain in this process, where nothing is signed and a block has one transaction.
    """

    address: Address
    topics: tuple[bytes, ...]
    data: bytes
    block: int
    time: int
    transaction: bytes = ZERO_HASH
    position: int = 0


class Receipt(NamedTuple):
    """How a transaction ended. `output` is its revert data if it failed, or else its return data if that is known."""

    success: bool
    gas: int
    output: bytes
    logs: tuple[Log, ...]
    block: int
    created: Address | None
    transaction: bytes = ZERO_HASH

    def __repr__(self) -> str:
        """Leaves out the logs, which would fill a screen."""
        name = f" 0x{self.transaction.hex()}" if any(self.transaction) else ""
        return f"<Receipt{name}: {'succeeded' if self.success else 'failed'} in block {self.block}, {self.gas:,} gas>"


class Chain(Protocol):
    """A revert is not an exception here: it is a receipt whose `success` is false."""

    @property
    def chain_id(self) -> int: ...

    def deploy(self, sender: Address, code: bytes, value: int = 0) -> Receipt: ...

    def send(self, sender: Address, to: Address, data: bytes = b"", value: int = 0) -> Receipt: ...

    def call(self, to: Address, data: bytes, sender: Address = ZERO_ADDRESS) -> Receipt:
        """Returns how the transaction would end, and changes nothing."""

    def logs(self, addresses: Collection[Address] | None = None, topics: Topics = (), from_block: int = 0) -> list[Log]:
        """Returns logs in the order they were made."""

    def log_pages(
        self, addresses: Collection[Address] | None, topics: Topics, from_block: int, to_block: int
    ) -> Iterator[tuple[int, list[Log]]]:
        """Yields logs in stretches of whole blocks, each with the number of its last block."""

    def block_hash(self, number: int) -> bytes | None:
        """Returns a block's hash, or None if there is no such block. It changes if an earlier block is replaced."""

    def drain(self, sender: Address) -> None:
        """Waits until no transaction of the sender's is pending, such as one that a crashed program left."""

    def exclusive(self, sender: Address, *, pinned: bool = False) -> AbstractContextManager[None]:
        """Keeps other threads from sending as `sender`, for steps that must not be interleaved.

        If `pinned`, it drains first, and the first send raises `Overtaken` if any other program has sent since.
        """

    def now(self) -> int:
        """Returns the chain's clock, in Unix seconds."""

    def height(self) -> int:
        """Returns the number of the latest block."""


@runtime_checkable
class KeepsReceipts(Protocol):
    """A chain whose transactions have hashes, which a new one in this process lacks."""

    def receipt(self, transaction: bytes) -> Receipt | None:
        """Returns a transaction's receipt, or None if it is unknown: nodes forget old ones, and replicas lack new ones.

        Raises `TooHeavy` if the node cannot hand over so large a one.
        """


class NodeHistory(ABC):
    """A chain whose past is read from a node, which is slow, may lag and may have pruned it. A fork is one."""

    @abstractmethod
    def call_each(self, to: Address, calls: Sequence[bytes]) -> list[Receipt]:
        """Makes many calls at one block, in batches."""

    @abstractmethod
    def at_block(self, number: int) -> AbstractContextManager[None]:
        """Makes this thread's reads of state be of that block. Most nodes keep only the last 128."""

    @abstractmethod
    def code(self, address: Address) -> bytes: ...

    @abstractmethod
    def has_pruned(self, block: int) -> bool:
        """Returns whether the node is seen to lack the logs of that block or of those just after it."""


class RemoteChain(NodeHistory):
    """A chain behind a node, which takes signed transactions from any number of threads."""

    @abstractmethod
    def displacing(self, sender: Address) -> AbstractContextManager[None]:
        """Makes this thread's sends outbid and replace the sender's pending transactions, whatever those are."""

    @abstractmethod
    def secret(self, sender: Address, label: str) -> bytes:
        """Returns 32 bytes that only the holder of the key can work out, and that are the same each time."""

    @abstractmethod
    def calldata(self, transaction: bytes, block: int) -> bytes | None:
        """Returns the data of a transaction that was mined in this block, or None if the node has forgotten it."""


class TestChain(Chain, Protocol):
    """A chain of one's own, with accounts to send from, a clock to move and snapshots to return to."""

    @property
    def accounts(self) -> Sequence[Address]:
        """Accounts that start with ether."""

    def send_each(self, transactions: Iterable[Transaction]) -> list[Receipt]:
        """Sends a batch, each in a block of its own. If one cannot be sent it raises, and sends no more."""

    def new_account(self) -> Address:
        """Returns an account that has not been used, with no ether.

        Every new chain hands out the same ones in one order.
        """

    def advance(self, seconds: int) -> None: ...

    def mine(self, blocks: int = 1) -> None:
        """Adds empty blocks."""

    def forget_logs(self) -> None:
        """Says that the logs so far will not be asked for again, which lets a long run free their memory."""

    def snapshot(self) -> int: ...

    def restore(self, snapshot: int) -> None:
        """Returns to a snapshot, which stays valid. Later snapshots are dropped."""

    def balance(self, address: Address) -> int: ...

    def nonce(self, address: Address) -> int: ...

    def code(self, address: Address) -> bytes: ...

    def storage(self, address: Address, slot: int) -> int: ...
