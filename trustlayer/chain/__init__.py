"""One narrow interface to a chain, and the engines behind it."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from trustlayer.chain.abi.artifact import Event
from trustlayer.chain.accounts import mnemonic_account
from trustlayer.chain.interface import ZERO_ADDRESS, ZERO_HASH, Address, Chain, Log, Receipt, TestChain, Topics
from trustlayer.errors import TrustLayerError, suggest

if TYPE_CHECKING:
    from trustlayer.chain.remote.chain import Web3Chain

__all__ = [
    "ZERO_ADDRESS",
    "ZERO_HASH",
    "Address",
    "Chain",
    "Event",
    "Log",
    "Receipt",
    "TestChain",
    "Topics",
    "Web3Chain",
    "local_chain",
    "mnemonic_account",
]

ENGINES = ("revm", "py-evm")
"""Those that run in this process. The third, `web3`, is `Web3Chain`."""


def choose_engine(wanted: str | None = None) -> str:
    """Returns `wanted` if it can run here; by default the fastest engine that can."""
    has_revm = find_spec("pyrevm") is not None
    if wanted is None:
        return "revm" if has_revm else "py-evm"
    if wanted == "web3":
        raise TrustLayerError("the web3 engine needs a node: give its URL, as with --rpc.")
    if wanted not in ENGINES:
        raise TrustLayerError(f"there is no engine {wanted!r}. {suggest(wanted, ENGINES)}")
    if wanted == "revm" and not has_revm:
        raise TrustLayerError("the revm engine needs pyrevm, which has wheels for Python 3.11 and 3.12. Use py-evm.")
    return wanted


def local_chain(engine: str | None = None) -> TestChain:
    """Returns a new, empty chain in this process."""
    if choose_engine(engine) == "revm":
        from trustlayer.chain.local.revm import RevmChain

        return RevmChain()
    from trustlayer.chain.local.pyevm import PyEvmChain

    return PyEvmChain()


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports `Web3Chain` late, since it brings in an HTTP client that a simulation never needs."""
        if name != "Web3Chain":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from trustlayer.chain.remote.chain import Web3Chain

        return Web3Chain
