"""Where episodes are played: on an engine in this process, or on a development node that a user lends."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from simulations.scenario import Scenario
from trustlayer import NodeError, TrustLayerError
from trustlayer.chain import TestChain, choose_engine
from trustlayer.chain.local import GENESIS_TIME
from trustlayer.deployments import NODE


def choose(scenario: Scenario, engine: str | None, rpc: str | None) -> str:
    """The engine's name. Raises, before anything is written, if the run cannot be played there."""
    is_open = any(scenario.arm(arm).settings.is_open for arm in scenario.arms)
    if rpc is None:
        if is_open:
            raise TrustLayerError("this scenario is open to outsiders. Start `trustlayer node`, and pass its --rpc.")
        return choose_engine(engine)
    if engine not in (None, "web3"):
        raise TrustLayerError(f"a node is reached through the web3 engine, not {engine}. Drop --engine or --rpc.")
    with borrow(rpc, keep=True) as chain:
        if is_open and not chain.code(str(NODE.warrants)):
            raise TrustLayerError("this scenario is open to outsiders, so it needs the contracts of `trustlayer node`.")
        return "web3"


@contextmanager
def borrow(rpc: str, keep: bool) -> Iterator[TestChain]:
    """Unless it is to `keep` what happens, the node is put back afterwards, so that every episode starts alike."""
    from trustlayer.chain.dev import DevChain

    chain = DevChain(rpc)
    funded = [account for account in chain.accounts if chain.balance(account)]
    # Outsiders tend to use the first accounts. And a replay deploys to the same addresses only from an unused one.
    chain.accounts = funded[::-1] if keep else [account for account in funded if not chain.nonce(account)]
    if not chain.accounts:
        raise TrustLayerError(f"{chain.rpc.name} has no funded, unused account of the test mnemonic. Start a new node.")
    if keep:
        yield chain
        return
    before = chain.snapshot()
    try:
        if (behind := GENESIS_TIME - chain.now()) > 0:  # a replay's clock starts there
            chain.advance(behind)
        yield chain
    finally:
        try:
            chain.restore(before)
        except NodeError as error:  # the episode itself is whole, or has its own failure to tell
            logging.getLogger("trustlayer").warning("%s. So it still holds this episode's blocks and clock.", error)
