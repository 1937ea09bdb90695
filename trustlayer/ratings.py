"""Turns the chain's events into the ratings that trust rules read."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from trustlayer.chain import Address
from trustlayer.chain.abi import Event
from trustlayer.orders import Status
from trustlayer.rules import Rating
from trustlayer.tags import STARRED
from trustlayer.warrants import WarrantMarket

FeedbackKey: TypeAlias = tuple[int, Address, int]


def feedback_key(event: Event) -> FeedbackKey:
    """What a piece of feedback and its revocation have in common."""
    return event.args["agentId"], event.args["clientAddress"], event.args["feedbackIndex"]


class _Purchase(NamedTuple):
    buyer: Address
    agent: int
    price: int


class RatingReader:
    """Reads feedback of one tag, on a scale of 0 to `top`, and finds the payment behind it.

    A payment backs one rating: the first by the order's buyer, of the order's agent, that names the order. The order
    must have settled, by the end of the events read, with the price going to the seller.
    """

    evidence = frozenset({"payment"})

    def __init__(self, market: WarrantMarket | None, tag: str = STARRED, top: float = 100) -> None:
        self._top = top
        self._market = market
        self._tag = tag
        self._listings: dict[int, tuple[int, int]] = {}
        self._open: dict[int, _Purchase] = {}
        self._unrated: dict[int, _Purchase] = {}

    def read(self, events: Sequence[Event]) -> list[Rating]:
        """The ratings in the next stretch of events, less any that were revoked within it."""
        return list(self.read_by_key(events).values())

    def read_by_key(self, events: Sequence[Event]) -> dict[FeedbackKey, Rating]:
        feedback: dict[FeedbackKey, Event] = {}
        for event in events:
            name, args = event.name, event.args
            if name == "Listed":
                self._listings[args["listingId"]] = args["agentId"], args["price"]
            elif name == "Bought" and args["listingId"] in self._listings:  # unless it is older than the first block
                self._open[args["orderId"]] = _Purchase(args["buyer"], *self._listings[args["listingId"]])
            elif name == "Settled" and args["orderId"] in self._open:
                purchase = self._open.pop(args["orderId"])
                if args["ending"] != Status.UNDELIVERED:
                    self._unrated[args["orderId"]] = purchase
            elif name == "NewFeedback" and args["tag1"] == self._tag:
                feedback[feedback_key(event)] = event
            elif name == "FeedbackRevoked":
                feedback.pop(feedback_key(event), None)
        return {key: self._rating(event) for key, event in feedback.items()}

    def _rating(self, event: Event) -> Rating:
        args = event.args
        rater, agent, payment = args["clientAddress"], args["agentId"], None
        order = self._market.referenced_order(args["endpoint"]) if self._market else None
        if self._market and order in self._unrated and self._unrated[order][:2] == (rater, agent):
            payment = self._unrated.pop(order).price / 10**self._market.dollar.decimals
        return Rating(rater, agent, args["value"] / (self._top * 10 ** args["valueDecimals"]), event.time, payment)
