"""Each public method here is a tool. Its docstring and annotations are what the model is told.

None changes an agent, its wallet or its owner, or gives tokens away, since no spending limit could bound that loss.
"""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

from pydantic import Field, WithJsonSchema

from trustlayer._io.files import decode
from trustlayer.chain import Address, Chain
from trustlayer.clients.orders import spelt_deadline
from trustlayer.clients.warrants import MAX_PUBLISHED_BYTES
from trustlayer.errors import TrustLayerError
from trustlayer.index import Agent, Standing
from trustlayer.layer import TrustLayer
from trustlayer.offchain.registration import Registration, Service
from trustlayer.tools.budget import Budget

Id: TypeAlias = Annotated[int, Field(ge=0)]
AgentId: TypeAlias = Annotated[
    Id | str,
    # Not pydantic's `anyOf`, beside which some servers ignore an `enum` that a caller adds.
    WithJsonSchema({"type": ["integer", "string"], "minimum": 0, "description": "A number, or CHAIN:ID as in 8453:7"}),
]
Score: TypeAlias = Annotated[int, Field(ge=0, le=100)]
Money: TypeAlias = Annotated[str, Field(pattern=r"^[0-9]{1,12}(\.[0-9]{1,6})?$", description="Dollars, such as 2.50")]
Text: TypeAlias = Annotated[str, Field(max_length=1000)]
Work: TypeAlias = Annotated[str, Field(max_length=MAX_PUBLISHED_BYTES)]
Hash: TypeAlias = Annotated[str, Field(pattern="^0x[0-9a-fA-F]{64}$")]
Account: TypeAlias = Annotated[str, Field(pattern="^0x[0-9a-fA-F]{40}$")]
Method = TypeVar("Method", bound=Callable[..., Any])

Effect: TypeAlias = Literal["reads", "reads own", "adds", "commits"]
"""A tool that reads its own needs an account. One that commits spends money, or ends or replaces something."""

EFFECTS: dict[str, Effect] = {}
_RULE = "robust"
_MOST_ROWS, _MOST_OFFERED, _MOST_PROBLEMS = 20, 100, 5


def _effect(effect: Effect) -> Callable[[Method], Method]:
    def mark(method: Method) -> Method:
        EFFECTS[method.__name__] = effect
        return method

    return mark


def _described(agent: Agent, most: int) -> dict[str, Any]:
    file = agent.registration
    return {"agent_id": agent.agent_id, "name": file.name, "description": file.description} | agent.profile.summary(
        most
    )


def _scored(standing: Standing[int]) -> dict[str, Any]:
    """A model takes any number for trust, so it gets none where anyone could have bought that number with gas."""
    score = None if standing.score is None or standing.backing == "gas only" else round(standing.score, 3)
    counts = {"ratings": standing.ratings, "raters": standing.raters, "paid_ratings": standing.paid_ratings}
    return {"score": score, "rule": _RULE, "backed_by": standing.basis, **counts}


class Actions:
    def __init__(self, layer: TrustLayer[Chain], sender: Address | None, budget: Budget) -> None:
        self._layer = layer
        self._sender = sender
        self._budget = budget

    @property
    def _me(self) -> Address:
        assert self._sender is not None  # the tools that need one are not offered without
        return self._sender

    @_effect("reads own")
    def my_account(self) -> dict[str, Any]:
        """Your address, your agents, and what is left of your spending limit."""
        agents = [agent.agent_id for agent in self._layer.index.agents(owner=self._me)]
        return {"address": self._me, "agents": agents, "may_spend": self._budget.left}

    def find_agents(
        self,
        name: Text | None = None,
        service: Text | None = None,
        text: Text | None = None,
        mcp_tool: Text | None = None,
        a2a_skill: Text | None = None,
        x402: bool | None = None,
        active: bool | None = None,
    ) -> list[dict[str, Any]]:
        """Search the registered agents, and get the 20 with the best scores. Every filter given must match.

        Each word of `text` must be in the name, description, tools, skills or tags. `name` is a part of the name, and
        `service` a kind such as MCP. `mcp_tool` and `a2a_skill` are whole names. `x402` is whether it takes x402
        payments. All of these, and `active`, are the owners' own claims.
        """
        index = self._layer.index
        agents = index.agents(
            text, name=name, service=service, mcp_tool=mcp_tool, a2a_skill=a2a_skill, x402=x402, active=active
        )
        found = {agent.agent_id: agent for agent in agents}
        best = index.rank(_RULE, agents=list(found), viewer=self._sender)[:_MOST_ROWS]
        feedback = index.feedback(*(one.agent for one in best))
        return [
            _described(found[one.agent], _MOST_ROWS)
            | _scored(one)
            | {"feedback_entries": sum(tag.entries for tag in feedback[one.agent])}
            for one in best
        ]

    def get_agent(self, agent_id: AgentId) -> dict[str, Any]:
        """An agent's owner and services, its score from 0 to 1 and what backs it, its feedback and its disputes."""
        index = self._layer.index
        agent = index.agent(agent_id)
        file, number = agent.registration, agent.agent_id
        services = [{"name": one.name, "endpoint": one.endpoint} for one in file.services[:_MOST_ROWS]]
        about = {"owner": agent.owner, "services": services, "file_problems": file.problems[:_MOST_PROBLEMS]}
        (standing,) = index.rank(_RULE, agents=[number], viewer=self._sender)
        evidence = {key: value for key, value in standing._asdict().items() if key != "agent"}
        record = {"feedback": index.feedback(number)[number][:_MOST_ROWS], "track_record": index.track_record(number)}
        return _described(agent, _MOST_OFFERED) | about | evidence | _scored(standing) | record

    @_effect("adds")
    def register_agent(self, name: Text, description: Text, url: Text | None = None) -> dict[str, Any]:
        """Register an agent of yours. If you have one of this name, it is left as it is."""
        services = [Service(name="web", endpoint=url)] if url else []
        file = Registration(name=name, description=description, services=services)
        identity, fetcher = self._layer.identity, self._layer.index.fetcher
        return {"agent_id": identity.ensure_registered(file, update=False, fetcher=fetcher, sender=self._me)}

    def read_feedback(self, agent_id: AgentId) -> list[dict[str, Any]]:
        """Some of the feedback that an agent has had."""
        self._layer.identity.owner(agent_id)  # so that an unknown agent is an error
        return [one._asdict() for one in self._layer.reputation.feedback(agent_id)[-_MOST_ROWS:]]

    @_effect("adds")
    def give_feedback(self, agent_id: AgentId, rating: Score, order_id: Id | None = None) -> dict[str, Any]:
        """Rate an agent in public, from 0 (worst) to 100 (best). Name the order if you bought from it."""
        return {"index": self._layer.reputation.give(agent_id, rating, order=order_id, sender=self._me)}

    @_effect("commits")
    def revoke_feedback(self, agent_id: AgentId, index: Id) -> None:
        """Withdraw feedback that you gave."""
        self._layer.reputation.revoke(agent_id, index, sender=self._me)

    @_effect("adds")
    def answer_feedback(self, agent_id: AgentId, client: Account, index: Id, text: Text) -> None:
        """Reply in public to a piece of feedback."""
        self._layer.reputation.respond(agent_id, client, index, file=text, sender=self._me)

    @_effect("adds")
    def request_validation(self, agent_id: AgentId, validator: Account, work: Text) -> dict[str, Any]:
        """Ask a validator to score some work by an agent of yours. The work becomes public."""
        return {"request": self._layer.validation.request(agent_id, validator, work=work, sender=self._me)}

    def get_validation(self, request: Hash) -> dict[str, Any]:
        """A validation request's answer from 0 to 100, which is null while it is pending."""
        return self._layer.validation.status(bytes.fromhex(request[2:]))._asdict()

    @_effect("commits")
    def answer_validation(self, request: Hash, score: Score) -> None:
        """As a validator, score the work in a request that names you."""
        self._layer.validation.respond(bytes.fromhex(request[2:]), score, sender=self._me)

    def list_offers(self, agent_id: AgentId | None = None) -> list[dict[str, Any]]:
        """The 20 newest listings on sale, of all agents or of one.

        `claim` is the promised quality, and `warrant` what you win if it is false.
        `shortfall` is what you would still lose on worthless work, as neither the price nor the fee is refunded.
        """
        market = self._layer.warrants
        offers = list(market.on_sale(agent_id).items())[-_MOST_ROWS:]
        standings = self._layer.index.rank(_RULE, agents=[listing.agent for _, listing in offers], viewer=self._sender)
        scores = {one.agent: _scored(one) for one in standings}
        return [
            {"listing_id": number, "agent_id": listing.agent, **scores[listing.agent], "claim": listing.claim}
            | {"price": listing.price, "warrant": listing.warrant, "shortfall": market.terms.shortfall(listing)}
            | {"validator_id": listing.validator}
            for number, listing in offers
        ]

    @_effect("commits")
    def sell(
        self,
        agent_id: AgentId,
        claim: Score,
        price: Money,
        units: Annotated[int, Field(ge=1, le=1000)] = 1,
        warrant: Money = "0",
        validator_id: AgentId | None = None,
    ) -> dict[str, Any]:
        """List your agent's service. A warrant is locked for each unit, and lost if the validator finds less."""
        if validator_id is None and float(warrant):
            raise TrustLayerError("a warranted listing needs a validator_id")
        # Checked first, since the budget takes any failure but a certain refusal for a payment.
        agent_id, validator_id = (self._layer.identity.agent_id(one) for one in (agent_id, validator_id or 0))
        with self._budget.spending(warrant, units):
            terms: dict[str, Any] = {"claim": claim, "price": price, "units": units, "warrant": warrant}
            listing = self._layer.warrants.list(
                agent_id, **terms, validator=validator_id, approve=True, sender=self._me
            )
        return {"listing_id": listing}

    @_effect("commits")
    def close_listing(self, listing_id: Id) -> None:
        """Take a listing of yours off sale."""
        self._layer.warrants.close(listing_id, sender=self._me)

    @_effect("commits")
    def buy(self, listing_id: Id, task: Work | None = None, publish_task: bool = False) -> dict[str, Any]:
        """Pay for one unit of a listing.

        With `publish_task`, the seller can read the task, and so can everyone else, for ever: never publish private
        details. Without it only the task's hash is sent, and you must give the seller the task some other way.
        """
        market, task = self._layer.warrants, task or None
        if publish_task:  # checked first, as in `sell`
            market.publishable(task)
        with self._budget.spending(market.listing(listing_id).price):
            order = market.buy(listing_id, task=task, publish_task=publish_task, approve=True, sender=self._me)
        return {"order_id": order}

    @_effect("reads own")
    def my_orders(self) -> list[dict[str, Any]]:
        """The orders that you have bought or sold, and that are still open."""
        orders = [one.order_id for one in self._layer.index.orders(party=self._me) if one.status.is_open]
        return [self.get_order(order) for order in orders[:_MOST_ROWS]]

    def get_order(self, order_id: Id) -> dict[str, Any]:
        """An order's status and its published result. While it is open, also its deadline and its published task.

        The task is the buyer's own text, and the result is the seller's.
        """
        market = self._layer.warrants
        order, result = market.order(order_id), market.result(order_id)
        listing = market.listing(order.listing)
        task = market.live_task(order_id)
        return {
            "order_id": order_id,
            "agent_id": listing.agent,
            "buyer": order.buyer,
            "claim": listing.claim,
            "price": listing.price,
            "warrant": listing.warrant,
            "status": order.status,
            "deadline": spelt_deadline(order.deadline) if order.status.is_open else None,
            "task": None if task is None else decode(task)[0],
            "result": None if result is None else decode(result)[0],
        }

    @_effect("commits")
    def deliver(self, order_id: Id, result: Text) -> None:
        """As the seller, publish an order's result."""
        self._layer.warrants.publish(order_id, result, sender=self._me)

    @_effect("commits")
    def accept(self, order_id: Id) -> None:
        """As the buyer, accept a delivery, which pays the seller."""
        self._layer.warrants.accept(order_id, sender=self._me)

    @_effect("commits")
    def challenge(self, order_id: Id) -> None:
        """As the buyer, pay the fee to have a warranted delivery judged. You win the warrant if it falls short."""
        with self._budget.spending(self._layer.warrants.terms.challenge_fee):
            self._layer.warrants.challenge(order_id, approve=True, sender=self._me)

    @_effect("commits")
    def bind(self, order_id: Id, result: Text | None = None, uri: Text = "", no_result: bool = False) -> None:
        """As the seller, take a challenge to its validator, or lose the warrant. Give any unpublished result."""
        self._layer.warrants.bind(order_id, result=result or None, uri=uri, no_result=no_result, sender=self._me)

    @_effect("commits")
    def give_verdict(self, order_id: Id, score: Score) -> None:
        """As the validator, score a bound order's result."""
        self._layer.warrants.give_verdict(order_id, score, sender=self._me)

    @_effect("commits")
    def settle(self, order_id: Id) -> dict[str, Any]:
        """End an order that has a verdict or is past its deadline."""
        return {"ending": self._layer.warrants.settle(order_id, sender=self._me)}

    @_effect("adds")
    def withdraw(self) -> dict[str, Any]:
        """Collect all that the market owes you."""
        return {"withdrawn": self._layer.warrants.withdraw(sender=self._me)}
