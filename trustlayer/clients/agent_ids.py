"""Agents' ids in the forms that people write them."""

import re
from collections.abc import Callable
from typing import TypeAlias

from trustlayer.chain import Address
from trustlayer.chain.accounts import checksummed, describe
from trustlayer.errors import TrustLayerError

AgentLike: TypeAlias = int | str
"""An agent's number, or text: `7`, `8453:7`, or `eip155:8453:REGISTRY:7` with the Identity Registry's address."""

_WRITTEN = re.compile(
    "(?:(?:eip155:)?(?P<chain>[0-9]{1,32}):(?:(?P<registry>0x[0-9a-f]{40}):)?)?(?P<number>[0-9]{1,78})", re.IGNORECASE
)


def agent_number(agent: AgentLike, chain_id: int, registry: Callable[[], Address]) -> int:
    """Returns an agent's number in this chain's `registry`, which is asked for only if the id names one.

    An id of another chain or registry is refused, since the same number there is another agent.
    """
    if not isinstance(agent, str):
        return agent
    if (found := _WRITTEN.fullmatch(agent.strip())) is None:
        raise TrustLayerError(
            f"{describe(agent)} is not an agent's id: expected a number such as 7, CHAIN:ID such as {chain_id}:7, "
            "or eip155:CHAIN:REGISTRY:ID"
        )
    if found["chain"] and int(found["chain"]) != chain_id:
        raise TrustLayerError(f"{found[0]} is an agent on chain {int(found['chain'])}, and this is chain {chain_id}")
    if found["registry"] and (named := checksummed(found["registry"])) != (own := registry()):
        raise TrustLayerError(f"{found[0]} is an agent in the registry {named}, and this registry is {own}")
    return int(found["number"])
