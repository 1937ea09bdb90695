"""The Reputation Registry: feedback from anyone but the agent's controllers."""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from trustlayer.chain import ZERO_ADDRESS, ZERO_HASH, Address, Receipt
from trustlayer.chain.accounts import HashLike, checksummed, checksummed_each
from trustlayer.chain.amounts import Amount, from_units, mean, to_fixed_point
from trustlayer.clients.agent_ids import AgentLike
from trustlayer.clients.base import AgentContract
from trustlayer.clients.orders import OrderBook
from trustlayer.errors import TooHeavy, TrustLayerError
from trustlayer.offchain.documents import as_bytes, attach, inline
from trustlayer.offchain.feedback_file import Payment, feedback_file, fetch_file
from trustlayer.offchain.fetch import Fetcher
from trustlayer.rules.tags import STARRED, unit_of


class Feedback(NamedTuple):
    client: Address
    feedback_index: int
    value: Decimal
    tag: str
    tag2: str
    revoked: bool

    @property
    def unit(self) -> tuple[str, ...]:
        """The tags that decide the value's unit."""
        return unit_of(self.tag, self.tag2)


class Summary(NamedTuple):
    """`mean` is exact, or to 18 decimals if it recurs. None when there is nothing to average."""

    entries: int
    mean: Decimal | None

    @classmethod
    def of(cls, tagged: Sequence[tuple[tuple[str, ...], Decimal]]) -> "Summary":
        if len(tags := sorted(map("/".join, {unit for unit, _ in tagged}))) > 1:
            raise TrustLayerError(f"values with unlike tags have no mean. Choose one of {str(tags[:10])[:300]}.")
        return cls(len(tagged), mean([value for _, value in tagged]) if tagged else None)


class ReputationRegistry(AgentContract):
    """In every filter None matches all tags, and any other tag only itself. `market` is whose orders are rated."""

    name = "ReputationRegistry"
    market: OrderBook | None = None

    def give(
        self,
        agent: AgentLike,
        value: Amount,
        *,
        tag: str = STARRED,
        tag2: str = "",
        order: int | None = None,
        endpoint: str = "",
        details: Mapping[str, Any] | None = None,
        payment: Payment | None = None,
        publish: Callable[[bytes], str] = inline,
        file: bytes | str | None = None,
        uri: str = "",
        file_hash: HashLike = ZERO_HASH,
        sender: Address,
    ) -> int:
        """Returns the feedback's index, counted from 1 for this agent and sender.

        `details` or a `payment` make a feedback file, which `publish` turns into a URI. Or bring your own `file`, with
        the `uri` that serves it. Feedback on the sender's own `order` counts as paid, once that has settled.
        """
        agent = self.agent_id(agent)
        fixed = to_fixed_point(value)
        if order is not None:
            if endpoint:
                raise TrustLayerError(
                    "feedback names its order in the endpoint: give an order or an endpoint, not both"
                )
            endpoint, purchase = self._purchase(order, agent, checksummed(sender))
            if payment is None and file is None and not uri and any(purchase.transaction):
                payment = purchase  # for readers that know the standard's proof, and not this market
        if details is not None or payment is not None:
            if file is not None or uri:
                raise TrustLayerError("give details or a payment, or else a file of your own, but not both")
            chain = f"eip155:{self.chain.chain_id}"
            names = ("agentRegistry", "agentId", "clientAddress", "value", "valueDecimals", "tag1", "tag2", "endpoint")
            ids = (f"{chain}:{self.identity_address}", agent, f"{chain}:{checksummed(sender)}")
            standard = dict(zip(names, (*ids, *fixed, tag, tag2, endpoint), strict=True))
            file = feedback_file(standard, self.chain.now(), payment, details)
        if file is not None:
            # Tried first, so that nothing is published for feedback that would be refused.
            self.read("giveFeedback", agent, *fixed, tag, tag2, endpoint, "", ZERO_HASH, sender=sender)
            uri, file_hash = attach(file, uri or publish(as_bytes(file)))
        receipt = self.send("giveFeedback", agent, *fixed, tag, tag2, endpoint, uri, file_hash, sender=sender)
        return self._emitted(receipt, "NewFeedback", "feedbackIndex")

    def revoke(self, agent: AgentLike, index: int, *, sender: Address) -> Receipt:
        return self.send("revokeFeedback", self.agent_id(agent), index, sender=sender)

    def respond(
        self,
        agent: AgentLike,
        client: Address,
        index: int,
        uri: str = "",
        *,
        file: bytes | str | None = None,
        file_hash: HashLike = ZERO_HASH,
        sender: Address,
    ) -> Receipt:
        """Appends a response to feedback, which anyone may do. A `file` goes inline unless `uri` serves it."""
        agent = self.agent_id(agent)
        return self.send("appendResponse", agent, client, index, *attach(file, uri, file_hash), sender=sender)

    def get(self, agent: AgentLike, client: Address, index: int) -> Feedback:
        agent = self.agent_id(agent)
        return _feedback(checksummed(client), index, *self.read("readFeedback", agent, client, index))

    def file(self, agent: AgentLike, client: Address, index: int, fetcher: Fetcher | None = None) -> bytes | None:
        """Returns the feedback's file, checked against its hash if it was given one. None if it has none."""
        agent = self.agent_id(agent)
        for event in self.find("NewFeedback", agentId=agent, clientAddress=client):
            if (args := event.args)["feedbackIndex"] == index:
                uri, promised = args["feedbackURI"], args["feedbackHash"]
                return fetch_file(uri, promised, fetcher or Fetcher()) if uri else None
        raise TrustLayerError(f"{client} gave agent {agent} no feedback number {index}")

    def feedback(
        self,
        agent: AgentLike,
        *,
        clients: Sequence[Address] | None = None,
        tag: str | None = None,
        tag2: str | None = None,
        revoked: bool = False,
    ) -> list[Feedback]:
        """Returns all of an agent's feedback, by client and then index. `revoked` includes what was withdrawn."""
        agent = self.agent_id(agent)
        listed = None if clients is None else checksummed_each(clients)
        try:
            found = self._from_storage(agent, self.clients(agent) if listed is None else listed, tag or "", tag2 or "")
        except TooHeavy:
            found = self._from_logs(agent, listed)
        return [
            one for one in found if tag in (None, one.tag) and tag2 in (None, one.tag2) and (revoked or not one.revoked)
        ]

    def summary(
        self,
        agent: AgentLike,
        *,
        clients: Sequence[Address] | None = None,
        tag: str | None = None,
        tag2: str | None = None,
    ) -> Summary:
        """Returns the count and mean of an agent's feedback. Anyone can give some, so see `TrustLayer.score` too.

        Worked out here, since the registry's own mean is cut short, can wrap, and mixes tags.
        """
        return Summary.of([(one.unit, one.value) for one in self.feedback(agent, clients=clients, tag=tag, tag2=tag2)])

    def clients(self, agent: AgentLike) -> list[Address]:
        """Returns the agent's clients, in the order of their first feedback."""
        agent = self.agent_id(agent)
        try:
            return list(self.read("getClients", agent))
        except TooHeavy:
            return list(dict.fromkeys(event.args["clientAddress"] for event in self.find("NewFeedback", agentId=agent)))

    def last_index(self, agent: AgentLike, client: Address) -> int:
        return int(self.read("getLastIndex", self.agent_id(agent), client))

    def response_count(
        self, agent: AgentLike, client: Address = ZERO_ADDRESS, index: int = 0, *, responders: Sequence[Address] = ()
    ) -> int:
        """Counts the responses to an agent's feedback. Each default means all."""
        agent = self.agent_id(agent)
        return int(self.read("getResponseCount", agent, client, index, checksummed_each(responders)))

    def _purchase(self, order: int, agent: int, buyer: Address) -> tuple[str, Payment]:
        if self.market is None:
            raise TrustLayerError("there are no orders without a warrant market: give its address (--warrants)")
        found = self.market.order(order)
        if (found.buyer, self.market.listing(found.listing).agent) != (buyer, agent):
            raise TrustLayerError(f"order {order} is not a purchase by {buyer} from agent {agent}")
        return self.market.reference(order), self.market.payment(order)

    def _from_storage(self, agent: int, clients: list[Address], *tags: str) -> list[Feedback]:
        """Halves the clients until a call fits under the node's cap on gas."""
        if not clients:
            return []
        try:
            columns = self.read("readAllFeedback", agent, clients, *tags, True)
        except TooHeavy:
            if len(clients) == 1:
                raise
            halves = clients[: len(clients) // 2], clients[len(clients) // 2 :]
            return [one for half in halves for one in self._from_storage(agent, half, *tags)]
        return [_feedback(*row) for row in zip(*columns, strict=True)]

    def _from_logs(self, agent: int, clients: list[Address] | None) -> list[Feedback]:
        """Reads feedback from the logs, for when one client has given more than a call can read."""
        keys = ("clientAddress", "feedbackIndex", "value", "valueDecimals", "tag1", "tag2")
        gone = {(one.args[keys[0]], one.args[keys[1]]) for one in self.find("FeedbackRevoked", agentId=agent)}
        by_client: dict[Address, list[Feedback]] = {}
        for event in self.find("NewFeedback", agentId=agent):
            client, index, value, decimals, tag, tag2 = (event.args[key] for key in keys)
            entry = _feedback(client, index, value, decimals, tag, tag2, (client, index) in gone)
            by_client.setdefault(client, []).append(entry)
        return [one for client in (by_client if clients is None else clients) for one in by_client.get(client, ())]


def _feedback(client: Address, index: int, value: int, decimals: int, tag: str, tag2: str, revoked: bool) -> Feedback:
    return Feedback(client, index, from_units(value, decimals), tag, tag2, revoked)
