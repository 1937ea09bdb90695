"""The warrant market's orders as its events tell them, and what they say of a seller."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

from trustlayer.chain import Address
from trustlayer.chain.abi.artifact import Event
from trustlayer.clients.orders import Status

EVENTS = ("Listed", "Bought", "Delivered", "Challenged", "Bound", "Settled")

_LOST = (Status.UPHELD, Status.UNBOUND)


class OrderSummary(NamedTuple):
    order_id: int
    agent: int
    seller: Address
    buyer: Address
    price: Decimal
    warrant: Decimal
    status: Status


class TrackRecord(NamedTuple):
    """How an agent's orders have gone. A dispute is lost by a verdict below the claim, or by not binding in time.

    A seller can stage orders and won disputes between its own wallets, but it cannot take a lost one off the record.
    """

    orders: int
    open: int
    undelivered: int
    disputes_won: int
    disputes_lost: int
    disputes_unresolved: int
    warrants_lost: Decimal

    @classmethod
    def of(cls, orders: Sequence[OrderSummary]) -> "TrackRecord":
        statuses = Counter(order.status for order in orders)
        lost = [order.warrant for order in orders if order.status in _LOST]
        return cls(
            orders=len(orders),
            open=sum(order.status.is_open for order in orders),
            undelivered=statuses[Status.UNDELIVERED],
            disputes_won=statuses[Status.DISMISSED],
            disputes_lost=len(lost),
            disputes_unresolved=statuses[Status.UNRESOLVED],
            warrants_lost=sum(lost, Decimal()),
        )


def summarise(events: Iterable[Event], amount: Callable[[int], Decimal]) -> list[OrderSummary]:
    """Sums up each order from all of `EVENTS`. An order whose listing is older than the first of them is left out."""
    listings, orders = {}, {}
    for name, args, *_ in events:
        if name == "Listed":
            listings[args["listingId"]] = args
        elif name == "Bought" and (listed := listings.get(args["listingId"])):
            parties = listed["agentId"], listed["seller"], args["buyer"]
            money = amount(listed["price"]), amount(listed["warrant"])
            orders[args["orderId"]] = OrderSummary(args["orderId"], *parties, *money, Status.BOUGHT)
        elif order := orders.get(args["orderId"]):
            status = Status(args["ending"]) if name == "Settled" else Status[name.upper()]
            orders[order.order_id] = order._replace(status=status)
    return list(orders.values())
