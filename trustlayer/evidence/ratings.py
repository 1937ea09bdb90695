"""Turns the events of the registries and the market into ratings."""

from collections.abc import Iterable
from math import inf
from sys import intern
from typing import NamedTuple, TypeAlias

from trustlayer._io.shallow import ShallowDict
from trustlayer.chain import Address
from trustlayer.chain.abi.artifact import Event
from trustlayer.clients.orders import Status
from trustlayer.clients.warrants import WarrantMarket
from trustlayer.evidence import sellers
from trustlayer.evidence.flows import DECIMALS, Move
from trustlayer.evidence.listings import OpenListings
from trustlayer.rules import Rating
from trustlayer.rules.rule import FAILURES
from trustlayer.rules.tags import PERCENT, STARRED, Curve, Scale

EVENTS = (*sellers.EVENTS, "Bought", "Settled")
"""What a reader needs beside the feedback itself."""

FeedbackKey: TypeAlias = tuple[int, Address, int]
"""An agent, a rater and the feedback's index. A failed order has its own number in that place, negated."""


def feedback_key(event: Event) -> FeedbackKey:
    """Returns what a piece of feedback and its revocation have in common."""
    return event.args["agentId"], event.args["clientAddress"], event.args["feedbackIndex"]


class _Sale(NamedTuple):
    buyer: Address
    agent: int
    dollars: float
    outcome: str


class RatingReader:
    """Reads feedback of one tag, and finds the order behind it. `Flows.weigh` then says what that payment is worth.

    An order backs one rating: the first by its buyer, of its agent, that names it and stands. It must have settled by
    the end of the events read. With `follow_money`, the payments of settled orders gather in `moves`.
    """

    def __init__(
        self,
        market: WarrantMarket | None,
        tag: str = STARRED,
        scale: Scale | Curve = PERCENT,
        follow_money: bool = True,
    ) -> None:
        self.sellers = sellers.Sellers()
        self.moves: list[Move] = []
        self._market = market
        self._tag = tag
        self._scale = scale
        self._follow_money = follow_money
        self._listings = OpenListings()
        self._open: dict[int, tuple[Event, Event]] = {}  # `Listed` and `Bought`, by order
        self._unrated = ShallowDict[int, _Sale]()

    def read(self, events: Iterable[Event]) -> dict[FeedbackKey, Rating]:
        """Returns the failed orders in the next stretch of events, and then its ratings, revoked ones too."""
        ratings: dict[FeedbackKey, Rating] = {}
        feedback, revoked, listings = [], set(), self._listings.by_id
        for event in events:
            name, args = event.name, event.args
            if name == "NewFeedback" and args["tag1"] == self._tag:
                feedback.append(event)
            elif name == "FeedbackRevoked":
                revoked.add(feedback_key(event))
            elif name == "Bought" and args["listingId"] in listings:  # unless it is older than the first block
                self._open[args["orderId"]] = listings[args["listingId"]], event
                self._listings.take_units(event)
            elif name == "Closed":
                self._listings.take_units(event)
            elif name == "Settled" and args["orderId"] in self._open:
                sale = self._unrated[args["orderId"]] = self._settle(*self._open.pop(args["orderId"]), event)
                if sale.outcome in FAILURES and self._tag == STARRED:  # it says nothing of uptime or speed
                    ratings[sale.agent, sale.buyer, -args["orderId"]] = self._failure(sale, event)
            elif name in sellers.EVENTS:
                self.sellers.note(event)
                if name == "Listed":
                    listings[args["listingId"]] = event
        for event in feedback:
            key = feedback_key(event)
            ratings[key] = self.rating(event, key in revoked)
        return ratings

    def rating(self, feedback: Event, revoked: bool) -> Rating:
        """Returns the rating that a piece of feedback makes. They must come in order."""
        args = feedback.args
        rater, agent = args["clientAddress"], args["agentId"]
        value, owner = self._scale.grade(feedback_value(feedback)), self.sellers.owner(agent, feedback.block)
        rating = Rating(rater, agent, value, feedback.time, None, None, self._tag, args["tag2"], revoked, None, owner)
        order = self._market.referenced_order(args["endpoint"]) if self._market else None
        if order is None or (sale := self._unrated.get(order)) is None or sale[:2] != (rater, agent):
            return rating
        if not revoked:
            del self._unrated[order]
        if sale.outcome == "undelivered" and value >= 0.5:  # the price came back, so this praise cost only gas
            return rating._replace(round_trip=sale.dollars, outcome=sale.outcome, order=order)
        return rating._replace(payment=sale.dollars, outcome=sale.outcome, order=order)

    def _failure(self, sale: _Sale, settled: Event) -> Rating:
        about = Rating(sale.buyer, sale.agent, 0.0, settled.time, sale.dollars, tag=STARRED, outcome=sale.outcome)
        owner = self.sellers.owner(sale.agent, settled.block)
        return about._replace(owner=owner, order=settled.args["orderId"], posted=False)

    def _settle(self, listed: Event, bought: Event, settled: Event) -> _Sale:
        assert self._market is not None
        terms, buyer = listed.args, bought.args["buyer"]
        ending, decimals = Status(settled.args["ending"]), self._market.dollar.decimals
        if self._follow_money:
            seller, agent, order = terms["seller"], terms["agentId"], settled.args["orderId"]
            price, forfeit, fee = (
                in_units(amount, decimals) for amount in (terms["price"], terms["warrant"], settled.args["toValidator"])
            )
            is_returned = ending == Status.UNDELIVERED
            payee = buyer if is_returned else seller
            # An event does not tell its place in the block, so these come after the block's transfers.
            self.moves.append(Move(bought.block, inf, buyer, payee, price, True, agent, order, is_returned))
            if ending in (Status.UPHELD, Status.UNBOUND):
                self.moves.append(Move(settled.block, inf, seller, buyer, forfeit, True, key=order))
            self.moves.append(Move(settled.block, inf, buyer, terms["validator"], fee, True))
        return _Sale(buyer, terms["agentId"], terms["price"] / 10**decimals, intern(ending.name.lower()))


def feedback_value(feedback: Event) -> float:
    """Returns the value in the tag's own unit."""
    return float(feedback.args["value"] / 10 ** feedback.args["valueDecimals"])


def in_units(amount: int, decimals: int) -> int:
    """Converts an amount of a token with these decimals to the units of a `Move`."""
    return int(amount * 10**DECIMALS // 10**decimals)
