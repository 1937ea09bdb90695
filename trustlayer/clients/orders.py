"""What the warrant market keeps: its terms, its listings, and its orders with their endings."""

from dataclasses import astuple, dataclass
from datetime import UTC, datetime
from decimal import MAX_PREC, Decimal, localcontext
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

from trustlayer.chain import ZERO_ADDRESS, Address
from trustlayer.chain.amounts import Amount, to_units
from trustlayer.offchain.feedback_file import Payment

HOUR = 3600


class Status(IntEnum):
    """An order is open up to `BOUND`; the rest are its endings."""

    BOUGHT = 1
    DELIVERED = 2
    CHALLENGED = 3
    BOUND = 4
    UNDELIVERED = 5
    ACCEPTED = 6
    UNCHALLENGED = 7
    UNBOUND = 8
    UPHELD = 9
    DISMISSED = 10
    UNRESOLVED = 11

    @property
    def is_open(self) -> bool:
        return self <= Status.BOUND

    @property
    def meaning(self) -> str:
        """What an open order waits for, or why one ended."""
        return _MEANINGS[self]

    def describe(self) -> str:
        return f"{self.name.lower()}: {self.meaning}"


_MEANINGS = {
    Status.BOUGHT: "the seller must deliver",
    Status.DELIVERED: "the buyer may accept it, or challenge its warrant",
    Status.CHALLENGED: "the seller must bind it, or lose the warrant",
    Status.BOUND: "it is before the validator",
    Status.UNDELIVERED: "the seller did not deliver in time",
    Status.ACCEPTED: "the buyer took the result",
    Status.UNCHALLENGED: "the buyer did not challenge in time",
    Status.UNBOUND: "the seller lost the dispute, as it did not bind in time",
    Status.UPHELD: "the seller lost the dispute, as the verdict is below its claim",
    Status.DISMISSED: "the seller won the dispute, as the verdict meets its claim",
    Status.UNRESOLVED: "the validator gave no verdict in time",
}


@dataclass(frozen=True)
class Terms:
    """Fixed when a market is deployed. The platform fee is in basis points; windows are in seconds, 600 at least."""

    challenge_fee: Amount = 1
    platform_fee_bps: int = 0
    platform: Address = ZERO_ADDRESS
    delivery_window: int = HOUR
    challenge_window: int = HOUR
    bind_window: int = HOUR
    verdict_window: int = HOUR

    def encoded(self, decimals: int) -> tuple[Any, ...]:
        """Returns the terms as the contract takes them, for a token with these decimals."""
        fee, *rest = astuple(self)
        return to_units(fee, decimals), *rest

    def shortfall(self, listing: "Listing") -> Decimal:
        """Returns what a buyer still loses on worthless work if it wins the dispute: 0 if the warrant makes it whole.

        A dispute refunds neither the price nor the challenge fee. Where none can be won, or the warrant does not
        repay the fee, the buyer does best not to challenge, and loses the price.
        """
        with localcontext(prec=MAX_PREC):
            recovered = max(listing.warrant - Decimal(str(self.challenge_fee)), Decimal(0)) if listing.claim else 0
            return max(listing.price - recovered, Decimal(0))


class Listing(NamedTuple):
    """`price` and `warrant` are for one unit. `validator` is an agent, whose wallet gives the verdicts."""

    seller: Address
    agent: int
    claim: int
    price: Decimal
    units: int
    warrant: Decimal
    validator: int | None
    validator_wallet: Address | None


class Order(NamedTuple):
    """`deadline` is for its present step, in Unix seconds. Each hash is zero until the step that sets it."""

    buyer: Address
    listing: int
    deadline: int
    status: Status
    result_hash: bytes
    request_hash: bytes


class Payouts(NamedTuple):
    """What an order's ending added to each party's credit, with their own stakes that came back."""

    seller: Decimal
    buyer: Decimal
    validator: Decimal
    platform: Decimal


def spelt_deadline(seconds: int) -> str:
    try:
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"
    except (OverflowError, OSError, ValueError):  # a development node's clock can be anywhere
        return f"{seconds} in Unix seconds"


class OrderBook(Protocol):
    """What feedback needs of the warrant market, to cite an order."""

    def order(self, order: int) -> Order: ...
    def listing(self, listing: int) -> Listing: ...
    def reference(self, order: int) -> str: ...
    def payment(self, order: int) -> Payment: ...
