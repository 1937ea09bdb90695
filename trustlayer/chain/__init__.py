"""One narrow interface to a chain, and the engines behind it."""

from typing import TYPE_CHECKING

from trustlayer.chain.abi.artifact import Event
from trustlayer.chain.accounts import mnemonic_account
from trustlayer.chain.engines import choose_engine, local_chain
from trustlayer.chain.interface import (
    ZERO_ADDRESS,
    ZERO_HASH,
    Address,
    Chain,
    Log,
    Receipt,
    TestChain,
    Topics,
    Transaction,
)
from trustlayer.chain.local.base import LocalChain
from trustlayer.chain.local.trace import Branch, Comparison, Trace

if TYPE_CHECKING:
    from trustlayer.chain.remote.chain import Web3Chain

__all__ = [
    "ZERO_ADDRESS",
    "ZERO_HASH",
    "Address",
    "Branch",
    "Chain",
    "Comparison",
    "Event",
    "LocalChain",
    "Log",
    "Receipt",
    "TestChain",
    "Topics",
    "Trace",
    "Transaction",
    "Web3Chain",
    "choose_engine",
    "local_chain",
    "mnemonic_account",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports `Web3Chain` late, since it brings in an HTTP client that a simulation never needs."""
        if name != "Web3Chain":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from trustlayer.chain.remote.chain import Web3Chain

        return Web3Chain
