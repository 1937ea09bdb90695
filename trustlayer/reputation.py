"""The Reputation Registry: feedback from anyone but the agent's controllers."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from trustlayer.amounts import Amount, from_units, to_fixed_point
from trustlayer.chain import ZERO_ADDRESS, ZERO_HASH, Address, Receipt
from trustlayer.chain.accounts import checksummed
from trustlayer.contract import Contract

STARRED = "starred"
"""The standard's tag for a rating from 0 to 100."""


class Feedback(NamedTuple):
    client: Address
    feedback_index: int
    value: Decimal
    tag: str
    tag2: str
    revoked: bool


class Summary(NamedTuple):
    """The registry's own mean, cut toward zero. None when there is nothing to average."""

    entries: int
    mean: Decimal | None


class ReputationRegistry(Contract):
    """In every filter an empty tag matches all tags."""

    name = "ReputationRegistry"

    def give(
        self,
        agent: int,
        value: Amount,
        *,
        tag: str = STARRED,
        tag2: str = "",
        endpoint: str = "",
        uri: str = "",
        file_hash: bytes = ZERO_HASH,
        sender: Address,
    ) -> int:
        """Returns the feedback's index, counted from 1 for this agent and sender.

        To tie it to a payment, pass `endpoint=layer.warrants.reference(order)`.
        """
        fixed = to_fixed_point(value)
        receipt = self.send("giveFeedback", agent, *fixed, tag, tag2, endpoint, uri, file_hash, sender=sender)
        return self._emitted(receipt, "NewFeedback", "feedbackIndex")

    def revoke(self, agent: int, index: int, *, sender: Address) -> Receipt:
        return self.send("revokeFeedback", agent, index, sender=sender)

    def respond(
        self, agent: int, client: Address, index: int, uri: str, *, file_hash: bytes = ZERO_HASH, sender: Address
    ) -> Receipt:
        return self.send("appendResponse", agent, client, index, uri, file_hash, sender=sender)

    def get(self, agent: int, client: Address, index: int) -> Feedback:
        return _feedback(checksummed(client), index, *self.read("readFeedback", agent, client, index))

    def feedback(
        self, agent: int, *, clients: Sequence[Address] = (), tag: str = "", tag2: str = "", revoked: bool = False
    ) -> list[Feedback]:
        """Ordered by client, then index. All clients by default; `revoked` includes what was withdrawn."""
        columns = self.read("readAllFeedback", agent, list(clients), tag, tag2, revoked)
        return [_feedback(*row) for row in zip(*columns, strict=True)]

    def summary(
        self, agent: int, *, clients: Sequence[Address] | None = None, tag: str = "", tag2: str = ""
    ) -> Summary:
        """Over all clients by default, which anyone can join: see `TrustLayer.score` for sturdier rules."""
        listed = self.clients(agent) if clients is None else list(clients)
        count, value, decimals = self.read("getSummary", agent, listed, tag, tag2) if listed else (0, 0, 0)
        return Summary(count, from_units(value, decimals) if count else None)

    def clients(self, agent: int) -> list[Address]:
        return list(self.read("getClients", agent))

    def last_index(self, agent: int, client: Address) -> int:
        return int(self.read("getLastIndex", agent, client))

    def response_count(
        self, agent: int, client: Address = ZERO_ADDRESS, index: int = 0, *, responders: Sequence[Address] = ()
    ) -> int:
        """Each default means all."""
        return int(self.read("getResponseCount", agent, client, index, list(responders)))


def _feedback(client: Address, index: int, value: int, decimals: int, tag: str, tag2: str, revoked: bool) -> Feedback:
    return Feedback(client, index, from_units(value, decimals), tag, tag2, revoked)
