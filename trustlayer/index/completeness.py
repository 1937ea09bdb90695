"""Checks the store against the contracts' state, since a node may give no logs for blocks that it has pruned."""

import random
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from trustlayer.chain import Chain
from trustlayer.chain.failures import RpcError
from trustlayer.chain.interface import NodeHistory
from trustlayer.clients.deployments import Deployment, candidates
from trustlayer.clients.identity import IdentityRegistry
from trustlayer.clients.reputation import ReputationRegistry
from trustlayer.clients.warrants import WarrantMarket
from trustlayer.errors import TooHeavy
from trustlayer.index.store import Store

_MOST_ENTRIES = 100  # of one agent's feedback that are read from state; for more, its clients are counted

_ID_OF = {
    "Registered": "agent",
    "Listed": "json_extract(args, '$.listingId')",
    "Bought": "json_extract(args, '$.orderId')",
}
_FEEDBACK_GAP = """
SELECT agent FROM events WHERE name = 'NewFeedback' GROUP BY agent, account
HAVING max(number) > count(*) AND agent >= ? LIMIT 1
"""
_OPEN_ORDERS = """
SELECT json_extract(args, '$.orderId') FROM events WHERE name = 'Bought'
EXCEPT SELECT json_extract(args, '$.orderId') FROM events WHERE name = 'Settled'
"""


class Completeness:
    """Looks for what the contracts hold and the store lacks. The chain must be read at the store's last block.

    Agents, listings and orders are numbered without gaps, so a few calls account for them all. Feedback and the endings
    of orders take a call each, so on a large registry they are sampled: the oldest, which go first, and some at random.
    """

    def __init__(self, chain: Chain, deployment: Deployment, store: Store) -> None:
        self._chain = chain
        self._deployment = deployment
        self._store = store
        self._identity = IdentityRegistry(chain, deployment.identity)

    def find_gap(self, sample: int, agents: Collection[int], *, thorough: bool) -> str | None:
        """Names one thing that is missing. The feedback of `agents` is checked beside that of the sample."""
        registered = self._ids("Registered")
        # A user who gives a late first block wants only what came after it.
        is_whole = registered[:1] == [0] or self._starts_before_the_first_agent()
        for agent in _missing(registered, 0, is_whole):
            if self._has_agent(agent):
                return f"the registration of agent {agent}"
        if self._deployment.warrants and (gap := self._market_gap(self._deployment.warrants, sample, is_whole)):
            return gap
        if not (self._deployment.reputation and registered):
            return None
        if thorough:
            for (agent,) in self._rows(_FEEDBACK_GAP, registered[0]):
                return f"feedback on agent {agent}"
        asked = [agent for agent in agents if registered[0] <= agent <= registered[-1]]
        checked = sorted({*_sample(registered, sample), *_sample(asked, max(sample, _MOST_ENTRIES))})
        short = self._short_of_feedback(ReputationRegistry(self._chain, self._deployment.reputation), checked)
        return next((f"feedback on agent {agent}" for agent in short), None)

    def starts_late(self) -> bool:
        """Returns whether there is an agent whose registration is not stored, as after a late first block."""
        return self._ids("Registered")[:1] != [0] and self._has_agent(0)

    def first_stored_block(self) -> int | None:
        block: int | None = self._rows("SELECT min(block) FROM events")[0][0]
        return block

    def _has_agent(self, agent: int) -> bool:
        return self._identity.read_each("ownerOf", [[agent]]) != [None]

    def _starts_before_the_first_agent(self) -> bool:
        chain, first = self._chain, self._deployment.first_block
        standard = ((one.identity, one.first_block) for one in candidates(chain.chain_id))
        if first == 0 or any(at == self._identity.address and first <= block for at, block in standard):
            return True
        if isinstance(chain, NodeHistory):
            with suppress(RpcError, TooHeavy), chain.at_block(first - 1):  # only an archive node can tell
                return not (chain.code(self._identity.address) and self._has_agent(0))
        return False

    def _market_gap(self, address: str, sample: int, is_whole: bool) -> str | None:
        market = WarrantMarket(self._chain, address)
        for listing in market.read_listings(_missing(self._ids("Listed"), 1, is_whole)):
            return f"listing {listing}"
        for order in market.read_orders(_missing(self._ids("Bought"), 1, is_whole)):
            return f"order {order}"
        still_open = sorted(order for (order,) in self._rows(_OPEN_ORDERS))
        for number, found in market.read_orders(_sample(still_open, sample // 2)).items():
            if not found.status.is_open:
                return f"the ending of order {number}"
        return None

    def _short_of_feedback(self, reputation: ReputationRegistry, agents: Sequence[int]) -> Iterator[int]:
        stored = {agent: self._feedback_counts(agent) for agent in agents}
        light = [agent for agent in agents if stored[agent][0] <= _MOST_ENTRIES]
        found = _read_what_fits(reputation, "readAllFeedback", light, [], "", "", True)
        for agent, (clients, *_, revoked) in found.items():
            if len(clients) > stored[agent][0] or sum(revoked) > stored[agent][1]:
                yield agent
        for agent, clients in _read_what_fits(reputation, "getClients", sorted(stored.keys() - found)).items():
            if len(clients) > stored[agent][2]:
                yield agent

    def _feedback_counts(self, agent: int) -> tuple[int, int, int]:
        """Returns its entries, their revocations and their clients."""
        query = "SELECT count(*), count(DISTINCT account) FROM events WHERE name = ? AND agent = ?"
        entries, clients = self._rows(query, "NewFeedback", agent)[0]
        return entries, self._rows(query, "FeedbackRevoked", agent)[0][0], clients

    def _ids(self, event: str) -> list[int]:
        query = f"SELECT DISTINCT {_ID_OF[event]} FROM events WHERE name = ? ORDER BY 1"
        return [one for (one,) in self._rows(query, event)]

    def _rows(self, query: str, *values: Any) -> list[Any]:
        return list(self._store.rows(query, values))


def _missing(ids: Sequence[int], first: int, is_whole: bool) -> list[int]:
    """Returns the lowest id that is not among these. It proves a gap if the contract has it."""
    if not (ids or is_whole):
        return []
    start = first if is_whole else ids[0]
    return [next((start + place for place, one in enumerate(ids) if one != start + place), start + len(ids))]


def _sample(ids: Sequence[int], size: int) -> list[int]:
    if len(ids) <= size:
        return list(ids)
    return [*ids[: size // 2], *random.sample(ids[size // 2 :], size - size // 2)]


def _read_what_fits(reputation: ReputationRegistry, view: str, agents: Sequence[int], *more: Any) -> dict[int, Any]:
    """Leaves out the agents for which the view is too heavy."""
    try:
        results = reputation.read_each(view, ([agent, *more] for agent in agents))
    except TooHeavy:
        if len(agents) == 1:
            return {}
        halves = agents[: len(agents) // 2], agents[len(agents) // 2 :]
        return {key: one for half in halves for key, one in _read_what_fits(reputation, view, half, *more).items()}
    return {agent: result for agent, result in zip(agents, results, strict=True) if result is not None}
