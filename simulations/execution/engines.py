"""Where episodes are played: on an engine in this process, or on a development node that a user lends."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from simulations.config.scenario import Scenario
from trustlayer import NodeError, TrustLayerError
from trustlayer.chain import TestChain, choose_engine
from trustlayer.chain.local.base import GENESIS_TIME
from trustlayer.clients.deployments import NODE
from trustlayer.clients.warrants import WarrantMarket
from trustlayer.rules import DAY

_log = logging.getLogger("trustlayer")


def select_engine(scenario: Scenario, engine: str | None, rpc: str | None) -> str:
    """Returns the engine's name. Raises, before anything is written, if the run cannot be played there."""
    is_open = any(scenario.arm(arm).settings.is_open for arm in scenario.arms)
    if rpc is None:
        if is_open:
            raise TrustLayerError("this scenario is open to outsiders. Start `trustlayer node`, and pass its --rpc.")
        return choose_engine(engine, *scenario.hardforks())
    if engine not in (None, "web3"):
        raise TrustLayerError(f"a node is reached through the web3 engine, not {engine}. Drop --engine or --rpc.")
    with dev_chain(rpc, keep=True) as chain:
        if is_open and not chain.code(str(NODE.warrants)):
            raise TrustLayerError("this scenario is open to outsiders, so it needs the contracts of `trustlayer node`.")
        if is_open:
            _log.info("This scenario moves the node's clock ahead by a day in each round, and does not put it back.")
        elif chain.code(str(NODE.warrants)) and _has_open_orders(chain):
            raise TrustLayerError(
                "the node has open orders, which would lapse as this run moves its clock. Start another node."
            )
        return "web3"


def under_nodes_hardfork(scenario: Scenario, rpc: str) -> Scenario:
    """Returns the scenario with the node's hardfork written in, so that `verify` replays it by the same rules."""
    from trustlayer.chain.remote.hardfork import find_hardfork
    from trustlayer.chain.remote.rpc import Rpc

    hardfork = find_hardfork(node := Rpc(rpc))
    if not scenario.takes_hardfork(hardfork):
        raise TrustLayerError(
            f"{node.name} follows the hardfork {hardfork}, and market.hardfork asks for "
            f"{' and '.join(scenario.hardforks())}. Start a node that follows it, or drop --rpc."
        )
    arms = {name: table.changed({"market": {"hardfork": hardfork}}) for name, table in scenario.arms.items()}
    return scenario.model_copy(update={"arms": arms})


def _has_open_orders(chain: TestChain) -> bool:
    market = WarrantMarket(chain, str(NODE.warrants))
    return len(list(market.find("Bought"))) > len(list(market.find("Settled")))


@contextmanager
def dev_chain(rpc: str, keep: bool) -> Iterator[TestChain]:
    """Lends the node to an episode. Unless it is to `keep` what happens, the node is put back afterwards.

    Once another program sends a transaction, the run stops, moves the clock no further and undoes nothing.
    """
    from trustlayer.chain.remote.dev import DevChain, Shared

    chain = DevChain(rpc)
    funded = [account for account in chain.accounts if chain.balance(account)]
    # Outsiders tend to use the first accounts. And a replay deploys to the same addresses only from an unused one.
    chain.accounts = funded[::-1] if keep else [account for account in funded if not chain.nonce(account)]
    if not chain.accounts:
        raise TrustLayerError(f"{chain.rpc.name} has no funded, unused account of the test mnemonic. Start a new node.")
    if keep:
        yield chain
        return
    before, ahead = chain.snapshot(), chain.now() - time.time()
    try:
        try:
            if (behind := GENESIS_TIME - chain.now()) > 0:  # a replay's clock starts there
                chain.advance(behind)
            yield chain
        finally:
            _put_back(chain, before)
    except Shared as shared:
        days = (chain.now() - time.time() - ahead) / DAY
        raise NodeError(
            f"{shared}. This run needs a node to itself, so it has stopped and undone nothing. The node keeps this "
            f"episode's blocks, and its clock is {days:.1f} days further ahead. Start another node for the run."
        ) from shared


def _put_back(chain: TestChain, snapshot: int) -> None:
    from trustlayer.chain.remote.dev import Shared

    try:
        chain.restore(snapshot)
    except Shared:
        raise
    except NodeError as error:  # the episode itself is whole, or has its own failure to tell
        _log.warning("%s. So it still holds this episode's blocks and clock.", error)
