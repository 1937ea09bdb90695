"""Reads the warrant market: its listings, orders, verdicts and payouts."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

from eth_hash.auto import keccak

from trustlayer.chain import ZERO_ADDRESS, ZERO_HASH, Address
from trustlayer.chain.abi.artifact import Event
from trustlayer.chain.accounts import AddressLike, HashLike, checksummed, to_hash
from trustlayer.chain.history import FirstLog
from trustlayer.chain.interface import NodeHistory, RemoteChain
from trustlayer.chain.waiting import LAG_SECONDS, polls
from trustlayer.clients.agent_ids import AgentLike
from trustlayer.clients.base import AgentContract, count_ids
from trustlayer.clients.identity import IdentityRegistry
from trustlayer.clients.orders import Listing, Order, Payouts, Status, Terms
from trustlayer.clients.token import Dollar
from trustlayer.clients.validation import ValidationRegistry
from trustlayer.errors import TrustLayerError
from trustlayer.offchain.feedback_file import Payment

VERDICT_TAG = "warrant-verdict"

_LONG_SEARCH = 100_000  # blocks
_REORGANISED = 64  # blocks by which the first listing could yet move
_BUY_CALL_BYTES = 68  # a selector and two words


class WarrantReader(AgentContract):
    """The calls of `WarrantMarket` that change nothing."""

    name = "WarrantMarket"

    @cached_property
    def dollar(self) -> Dollar:
        return Dollar(self.chain, self.read("TOKEN"))

    @cached_property
    def validation(self) -> ValidationRegistry:
        return ValidationRegistry(self.chain, self.read("VALIDATION"), self.first_block)

    @cached_property
    def identity_address(self) -> Address:
        return Address(self.read("IDENTITY"))

    @cached_property
    def identity(self) -> IdentityRegistry:
        return IdentityRegistry(self.chain, self.identity_address, self.first_block)

    @cached_property
    def terms(self) -> Terms:
        fee, *rest = self.read("getTerms")
        return Terms(self.dollar.amount(fee), *rest)

    def task(self, order: int) -> bytes | None:
        """Returns the task that the buyer published. None unless the node gives it and it matches the order's hash."""
        self.order(order)  # so that an unknown one is an error
        if not isinstance(self.chain, RemoteChain):
            return None
        bought = self._event("Bought", order)
        if bought.transaction is None or bought.args["taskHash"] == ZERO_HASH:
            return None
        content = (self.chain.calldata(bought.transaction, bought.block) or b"")[_BUY_CALL_BYTES:]
        return content if keccak(content) == bought.args["taskHash"] else None

    def live_task(self, order: int) -> bytes | None:
        """Returns `task` for an order that is open and has not lapsed. An older one's logs may be far back, or gone."""
        found = self.order(order)
        return self.task(order) if found.status.is_open and self.chain.now() <= found.deadline else None

    def result(self, order: int) -> bytes | None:
        """Returns what `publish` delivered. None unless it is there and matches the delivery's hash."""
        found = self.order(order)
        content = self.identity.metadata(self.listing(found.listing).agent, self.reference(order))
        return content if keccak(content) == found.result_hash else None

    def can_settle(self, order: int) -> bool:
        return bool(self.settleable({order: self.order(order)}))

    def settleable(self, orders: Mapping[int, Order]) -> set[int]:
        """Returns the ids of the orders that have a verdict or are past their deadline."""
        still_open = {number: order for number, order in orders.items() if order.status.is_open}
        now = self.chain.now() if still_open else 0
        lapsed = {number for number, order in still_open.items() if now > order.deadline}
        return lapsed | self._pending_verdicts({one: still_open[one] for one in still_open.keys() - lapsed}).keys()

    def verdict(self, order: int) -> int | None:
        """Returns the score that decides the order, or decided it, whatever the validator has answered since."""
        found = self.order(order)
        if found.status not in (Status.UPHELD, Status.DISMISSED):
            return self._pending_verdicts({order: found}).get(order)
        settled = self._event("Settled", order).block
        answers = self.validation.find_back("ValidationResponse", requestHash=found.request_hash)
        scores = (one.args["response"] for one in answers if one.block <= settled and one.args["tag"] == VERDICT_TAG)
        return next(scores, None)

    def payouts(self, order: int, from_block: int = 0) -> Payouts | None:
        """Returns who was paid what for an order, or None while it is open."""
        if self.order(order).status.is_open:
            return None
        paid = self._event("Settled", order, from_block).args
        return Payouts(*(self.dollar.amount(paid[f"to{party.title()}"]) for party in Payouts._fields))

    def credit(self, account: AddressLike) -> Decimal:
        return self.dollar.amount(self.read("credit", checksummed(account, self.chain.chain_id)))

    def listing(self, listing: int) -> Listing:
        if (found := self._listing(*self.read("getListing", listing))) is None:
            raise TrustLayerError(f"there is no listing {listing}")
        return found

    def read_listings(self, numbers: Sequence[int]) -> dict[int, Listing]:
        """Reads those of these listings that exist, in few requests."""
        rows = zip(numbers, self.read_each("getListing", ([number] for number in numbers)), strict=True)
        return {number: listing for number, row in rows if row and (listing := self._listing(*row))}

    def on_sale(self, agent: AgentLike | None = None, from_block: int = 0) -> dict[int, Listing]:
        """Returns the listings with units left, by id. Of all agents by default, and made in `from_block` or later."""
        agent = None if agent is None else self.agent_id(agent)
        if isinstance(self.chain, NodeHistory) and not from_block:  # state is whole, whatever logs the node keeps
            count = count_ids(lambda number: bool(self.read_listings([number])))
            listings = self.read_listings(range(1, count + 1))
            return {number: one for number, one in listings.items() if one.units and agent in (None, one.agent)}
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
        """Returns the purchase, as a proof of payment for a feedback file."""
        seller, bought = self.listing(self.order(order).listing).seller, self._event("Bought", order)
        return Payment(bought.args["buyer"], seller, self.chain.chain_id, bought.transaction)

    def order(self, order: int) -> Order:
        if (found := _order(*self.read("getOrder", order))) is None:
            raise TrustLayerError(f"there is no order {order}")
        return found

    def read_orders(self, numbers: Sequence[int]) -> dict[int, Order]:
        """Reads those of these orders that exist, in few requests."""
        rows = zip(numbers, self.read_each("getOrder", ([number] for number in numbers)), strict=True)
        return {number: order for number, row in rows if row and (order := _order(*row))}

    def count_orders(self, known: int = 0) -> int:
        """Ids run from 1 without gaps, so a few calls find the last, and fewer if `known` are known to exist."""
        return count_ids(lambda number: bool(self.read_orders([number])), known)

    def request_hash(self, order: int, salt: HashLike) -> bytes:
        return bytes(self.read("requestHash", order, to_hash(salt, "the salt")))

    def reference(self, order: int) -> str:
        """Returns how feedback names the order it is about, in its `endpoint`."""
        return f"{self._reference_prefix}{order}"

    def referenced_order(self, endpoint: str) -> int | None:
        """Returns the order of this market that an `endpoint` names, if it names one."""
        prefix = self._reference_prefix
        number = endpoint[len(prefix) :]
        names_one = endpoint.lower().startswith(prefix) and number.isascii() and number.isdigit() and len(number) < 20
        return int(number) if names_one else None

    def _listing(self, *row: Any) -> Listing | None:
        seller, price, agent, warrant, units, claim, wallet, validator = row
        if seller == ZERO_ADDRESS:
            return None
        named = (validator, wallet) if warrant else (None, None)
        return Listing(seller, agent, claim, self.dollar.amount(price), units, self.dollar.amount(warrant), *named)

    def _pending_verdicts(self, orders: Mapping[int, Order]) -> dict[int, int]:
        bound = {number: order for number, order in orders.items() if order.status == Status.BOUND}
        if not bound:
            return {}
        statuses = self.validation.read_each("getValidationStatus", ([one.request_hash] for one in bound.values()))
        verdicts = {}
        for (number, order), status in zip(bound.items(), statuses, strict=True):
            if status:
                _, _, response, _, tag, answered = status
                if tag == VERDICT_TAG and answered <= order.deadline:
                    verdicts[number] = response
        return verdicts

    def _event(self, name: str, order: int, from_block: int = 0) -> Event:
        """Returns an event that the market's state shows. A replica that lags may leave it out for a moment."""
        for _ in polls(LAG_SECONDS if isinstance(self.chain, RemoteChain) else 0):
            for event in self.find_back(name, from_block, orderId=order):
                return event
        raise TrustLayerError(f"the logs from block {self.first_block} do not show order {order}")

    def _start(self, from_block: int) -> int:
        """Returns the block at which to start a search.

        A market can be millions of blocks younger than the registries, so a long search starts at its own block.
        """
        start = super()._start(from_block)
        if not isinstance(self.chain, NodeHistory) or (height := self.chain.height()) - start < _LONG_SEARCH:
            return start
        opened = self._first_log.block(start) if self.read_listings([1]) else height
        return start if opened is None else max(start, opened - _REORGANISED)

    @cached_property
    def _first_log(self) -> FirstLog:
        return FirstLog(self.chain, self.address, self.artifact.events["Listed"].topics(listingId=1))

    @cached_property
    def _reference_prefix(self) -> str:
        return f"eip155:{self.chain.chain_id}:{self.address.lower()}/orders/"


def _order(buyer: Address, listing: int, deadline: int, status: int, *hashes: bytes) -> Order | None:
    return Order(buyer, listing, deadline, Status(status), *hashes) if status else None
