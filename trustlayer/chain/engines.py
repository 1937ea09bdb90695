"""The engines that run in this process: which are installed, and which hardforks each can run."""

from collections.abc import Collection
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from trustlayer.chain.interface import DEFAULT_HARDFORK, HARDFORKS, Hardfork
from trustlayer.errors import TrustLayerError, suggest

if TYPE_CHECKING:
    from trustlayer.chain.local.base import LocalChain

BUILD_REVM = "Install Rust, and then install Trustlayer again: that builds the revm engine."


class _Engine(NamedTuple):
    needs: str | None
    module: str
    chain: str
    hardforks: Collection[str]


_ENGINES = {
    "revm": _Engine("trustlayer.chain.local._revm", "revm", "RevmChain", HARDFORKS),
    "pyrevm": _Engine("pyrevm", "pyrevm", "PyrevmChain", ("cancun",)),
    "py-evm": _Engine(None, "pyevm", "PyEvmChain", ("cancun", "prague")),
}

ENGINES = tuple(_ENGINES)
"""The fastest first. A node is reached through another, `web3`, which is `Web3Chain`."""


def can_run(engine: str, *hardforks: str) -> bool:
    """Returns whether the engine loads here, and has all these hardforks."""
    try:
        if needs := _ENGINES[engine].needs:
            import_module(needs)
    except ImportError:
        return False
    return set(hardforks) <= set(_ENGINES[engine].hardforks)


def choose_engine(wanted: str | None = None, *hardforks: str) -> str:
    """Returns `wanted` if it can run these hardforks here; by default the fastest engine that can.

    Where our binding of revm was not built, `revm` stands for the other binding, pyrevm.
    """
    if wanted == "web3":
        raise TrustLayerError("the web3 engine needs a node: give its URL, as with --rpc.")
    if wanted is not None and wanted not in ENGINES:
        raise TrustLayerError(f"there is no engine {wanted!r}. {suggest(str(wanted), ENGINES)}")
    for hardfork in hardforks:
        if hardfork not in HARDFORKS:
            raise TrustLayerError(f"there is no hardfork {hardfork!r}. {suggest(str(hardfork), HARDFORKS)}")
        if wanted and hardfork not in _ENGINES[wanted].hardforks:
            raise TrustLayerError(f"the {wanted} engine cannot run the hardfork {hardfork}. Use revm.")
    candidates = ENGINES if wanted is None else ("revm", "pyrevm") if wanted == "revm" else (wanted,)
    for engine in candidates:
        if can_run(engine, *hardforks):
            return engine
    if wanted == "pyrevm":
        raise TrustLayerError("pyrevm is not installed: it has wheels for Python 3.11 and 3.12 only.")
    newest = max(hardforks, key=HARDFORKS.index, default="cancun")
    purpose = "" if newest == "cancun" else f", which the hardfork {newest} needs,"
    raise TrustLayerError(f"the revm engine{purpose} was not built. {BUILD_REVM}")


def local_chain(engine: str | None = None, *, hardfork: Hardfork = DEFAULT_HARDFORK) -> "LocalChain[Any]":
    """Returns a new, empty chain in this process, which follows the rules of `hardfork`."""
    chosen = _ENGINES[choose_engine(engine, hardfork)]
    chain: LocalChain[Any] = getattr(import_module(f"trustlayer.chain.local.{chosen.module}"), chosen.chain)(hardfork)
    return chain
