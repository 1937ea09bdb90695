"""The warrant market: escrow for claims of quality. `contracts/src/interfaces/IWarrantMarket.sol` has the rules."""

import secrets
from dataclasses import astuple, dataclass
from decimal import Decimal
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

from eth_hash.auto import keccak

from trustlayer.amounts import Amount, to_units
from trustlayer.chain import ZERO_ADDRESS, ZERO_HASH, Address, Receipt
from trustlayer.chain.abi import Function
from trustlayer.chain.accounts import checksummed
from trustlayer.contract import Contract
from trustlayer.dollar import Dollar
from trustlayer.errors import Reverted, TrustLayerError
from trustlayer.feedback_file import Payment
from trustlayer.identity import IdentityRegistry
from trustlayer.validation import ValidationRegistry

VERDICT_TAG = "warrant-verdict"
HOUR = 3600
MAX_PUBLISHED_BYTES = 8192  # about six million gas to store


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
        """As the contract takes them, for a token with these decimals."""
        fee, *rest = astuple(self)
        return to_units(fee, decimals), *rest


class Listing(NamedTuple):
    """`price` and `warrant` are for one unit. `validator` is an agent, and `judge` the wallet that rules for it."""

    seller: Address
    agent: int
    claim: int
    price: Decimal
    units: int
    warrant: Decimal
    validator: int | None
    judge: Address | None


class Order(NamedTuple):
    buyer: Address
    listing: int
    deadline: int
    status: Status
    result_hash: bytes
    request_hash: bytes


class WarrantMarket(Contract):
    """What the market pays out waits as credit.

    Whoever pays must have approved the market on `dollar`. With `approve=True` a call approves what it lacks itself.
    """

    name = "WarrantMarket"

    @cached_property
    def dollar(self) -> Dollar:
        return Dollar(self.chain, self.read("TOKEN"))

    @cached_property
    def validation(self) -> ValidationRegistry:
        return ValidationRegistry(self.chain, self.read("VALIDATION"), self.first_block)

    @cached_property
    def identity(self) -> IdentityRegistry:
        return IdentityRegistry(self.chain, self.read("IDENTITY"), self.first_block)

    @cached_property
    def terms(self) -> Terms:
        fee, *rest = self.read("getTerms")
        return Terms(self.dollar.amount(fee), *rest)

    def list(
        self,
        agent: int,
        *,
        claim: int,
        price: Amount,
        units: int = 1,
        warrant: Amount = 0,
        validator: int | None = None,
        approve: bool = False,
        sender: Address,
    ) -> int:
        """Locks a warrant for each unit and returns the listing's id. `claim` is from 0 to 100."""
        stake = self.dollar.units(warrant)
        if stake and validator is None:
            raise TrustLayerError("a warranted listing needs a validator: pass the id of the agent that will judge it")
        call = ("list", agent, claim, self.dollar.units(price), units, stake, validator or 0)
        receipt = self._pay(stake * units, *call, sender=sender) if approve else self.send(*call, sender=sender)
        return self._emitted(receipt, "Listed", "listingId")

    def close(self, listing: int, *, sender: Address) -> Receipt:
        """Frees the warrants of unsold units."""
        return self.send("close", listing, sender=sender)

    def buy(self, listing: int, task_hash: bytes = ZERO_HASH, *, approve: bool = False, sender: Address) -> int:
        """Locks the price of one unit and returns the order's id."""
        if approve:
            receipt = self._pay(
                self.dollar.units(self.listing(listing).price), "buy", listing, task_hash, sender=sender
            )
        else:
            receipt = self.send("buy", listing, task_hash, sender=sender)
        return self._emitted(receipt, "Bought", "orderId")

    def deliver(self, order: int, result_hash: bytes, *, sender: Address) -> Receipt:
        """Commits to a result, by its keccak-256, that reaches the buyer some other way."""
        return self.send("deliver", order, result_hash, sender=sender)

    def publish(self, order: int, result: bytes, *, sender: Address) -> Receipt:
        """Delivers a small result in public: it goes in the agent's metadata, under the order's `reference`."""
        if len(result) > MAX_PUBLISHED_BYTES:
            raise TrustLayerError(f"a result over {MAX_PUBLISHED_BYTES:,} bytes is not published: deliver its hash")
        self.read("deliver", order, keccak(result), sender=sender)  # so that a refused delivery gives nothing away
        agent = self.listing(self.order(order).listing).agent
        if self.identity.metadata(agent, self.reference(order)) != result:
            self.identity.set_metadata(agent, self.reference(order), result, sender=sender)
        try:
            return self.deliver(order, keccak(result), sender=sender)
        except TrustLayerError as error:
            error.hint = (
                "the result is public, and earns nothing until the order is delivered: publish it again in time"
            )
            raise

    def result(self, order: int) -> bytes | None:
        """What `publish` delivered. None unless it is there and matches the delivery's hash."""
        found = self.order(order)
        content = self.identity.metadata(self.listing(found.listing).agent, self.reference(order))
        return content if keccak(content) == found.result_hash else None

    def accept(self, order: int, *, sender: Address) -> Receipt:
        return self.send("accept", order, sender=sender)

    def challenge(self, order: int, *, approve: bool = False, sender: Address) -> Receipt:
        if approve:
            return self._pay(self.dollar.units(self.terms.challenge_fee), "challenge", order, sender=sender)
        return self.send("challenge", order, sender=sender)

    def bind(self, order: int, *, salt: bytes | None = None, uri: str = "", sender: Address) -> bytes:
        """The seller's answer to a challenge: files a validation request and binds it. Returns the request's hash.

        A salt that others can guess lets them take the hash first; the default is random. Given the same salt again,
        it goes on from a request that is already filed.
        """
        salt = secrets.token_bytes(32) if salt is None else salt
        found = self.order(order)
        listing = self.listing(found.listing)
        if found.status != Status.CHALLENGED or listing.judge is None:
            raise TrustLayerError(f"order {order} has no challenge to bind: it is {found.status.name.lower()}")
        if checksummed(sender) != listing.seller:
            raise TrustLayerError(f"only its seller, {listing.seller}, can bind order {order}")
        request = self.request_hash(order, salt)
        try:
            self.validation.request(listing.agent, listing.judge, request, uri=uri, sender=sender)
        except Reverted as error:
            if error.reason != "exists":
                raise
        self.send("bind", order, salt, sender=sender)
        return request

    def give_verdict(
        self, order: int, score: int, *, uri: str = "", response_hash: bytes = ZERO_HASH, sender: Address
    ) -> Receipt:
        """The validator's answer to the bound request. `uri` should publish the result that it judged."""
        found = self.order(order)
        if found.status != Status.BOUND:
            raise TrustLayerError(f"order {order} awaits no verdict: it is {found.status.name.lower()}")
        return self.validation.respond(
            found.request_hash, score, uri=uri, response_hash=response_hash, tag=VERDICT_TAG, sender=sender
        )

    def settle(self, order: int, *, sender: Address) -> Status:
        """Anyone may, once there is a verdict or a deadline has passed. Returns the ending."""
        return Status(self._emitted(self.send("settle", order, sender=sender), "Settled", "ending"))

    def can_settle(self, order: int) -> bool:
        found = self.order(order)
        if not found.status.is_open:
            return False
        return self.chain.now() > found.deadline or (
            found.status == Status.BOUND
            and self.validation.read("getValidationStatus", found.request_hash)[4] == VERDICT_TAG
        )

    def withdraw(self, *, sender: Address) -> Decimal:
        return self.dollar.amount(self._emitted(self.send("withdraw", sender=sender), "Withdrawn", "amount"))

    def credit(self, account: Address) -> Decimal:
        return self.dollar.amount(self.read("credit", account))

    def listing(self, listing: int) -> Listing:
        seller, price, agent, warrant, units, claim, judge, validator = self.read("getListing", listing)
        if seller == ZERO_ADDRESS:
            raise TrustLayerError(f"there is no listing {listing}")
        judged_by = (validator, judge) if warrant else (None, None)
        return Listing(seller, agent, claim, self.dollar.amount(price), units, self.dollar.amount(warrant), *judged_by)

    def on_sale(self, agent: int | None = None, from_block: int = 0) -> dict[int, Listing]:
        """The listings with units left, by id. Of all agents by default, and made in `from_block` or later."""
        units = {
            event.args["listingId"]: event.args["units"]
            for event in self.find("Listed", from_block, **({} if agent is None else {"agentId": agent}))
        }
        for event in self.find("Closed", from_block):
            units.pop(event.args["listingId"], None)
        for event in self.find("Bought", from_block):
            if event.args["listingId"] in units:
                units[event.args["listingId"]] -= 1
        return {number: self.listing(number) for number, left in units.items() if left > 0}

    def payment(self, order: int) -> Payment:
        """The purchase, as a proof of payment for a feedback file."""
        listing = self.listing(self.order(order).listing)
        for event in self.find("Bought", orderId=order):
            return Payment(event.args["buyer"], listing.seller, self.chain.chain_id, event.transaction)
        raise TrustLayerError(f"the logs from block {self.first_block} do not show order {order}")

    def order(self, order: int) -> Order:
        buyer, listing, deadline, status, result_hash, request_hash = self.read("getOrder", order)
        if not status:
            raise TrustLayerError(f"there is no order {order}")
        return Order(buyer, listing, deadline, Status(status), result_hash, request_hash)

    def request_hash(self, order: int, salt: bytes) -> bytes:
        return bytes(self.read("requestHash", order, salt))

    def reference(self, order: int) -> str:
        """How feedback names the order it is about, in its `endpoint`."""
        return f"{self._reference_prefix}{order}"

    def referenced_order(self, endpoint: str) -> int | None:
        """The order of this market that an `endpoint` names, if it names one."""
        prefix = self._reference_prefix
        number = endpoint[len(prefix) :]
        names_one = endpoint.lower().startswith(prefix) and number.isascii() and number.isdigit() and len(number) < 20
        return int(number) if names_one else None

    def _pay(self, units: int, function: str, *arguments: Any, sender: Address) -> Receipt:
        """Approves what credit does not cover, and sends. An approval replaces the last, so threads take turns."""
        with self.chain.exclusive(sender):
            needed = units - self.read("credit", sender)
            if needed > self.dollar.read("allowance", sender, self.address):
                self.dollar.send("approve", self.address, needed, sender=sender)
            return self.send(function, *arguments, sender=sender)

    def _reverted(self, function: Function, receipt: Receipt) -> Reverted:
        error = super()._reverted(function, receipt)
        if error.reason.startswith("WrongStatus("):
            error.hint = f"the order is {Status(error.data[-1]).name.lower()}" if error.data[-1] else "no such order"
        return error

    @cached_property
    def _reference_prefix(self) -> str:
        return f"eip155:{self.chain.chain_id}:{self.address.lower()}/orders/"
