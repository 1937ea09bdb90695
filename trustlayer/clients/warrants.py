"""The warrant market: escrow for claims of quality. `contracts/src/interfaces/IWarrantMarket.sol` has the rules."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

from eth_hash.auto import keccak

from trustlayer._io.files import quoted
from trustlayer.chain import ZERO_ADDRESS, ZERO_HASH, Address, Receipt
from trustlayer.chain.abi.artifact import Event, Function
from trustlayer.chain.accounts import AddressLike, HashLike, checksummed, to_hash
from trustlayer.chain.amounts import Amount
from trustlayer.chain.history import FirstLog
from trustlayer.chain.interface import NodeHistory, RemoteChain
from trustlayer.chain.waiting import LAG_SECONDS, polls
from trustlayer.clients.agent_ids import AgentLike
from trustlayer.clients.base import AgentContract, count_ids
from trustlayer.clients.identity import IdentityRegistry
from trustlayer.clients.orders import Listing, Order, Payouts, Status, Terms, spelt_deadline
from trustlayer.clients.token import Dollar
from trustlayer.clients.validation import ValidationRegistry
from trustlayer.errors import Reverted, TrustLayerError
from trustlayer.offchain.documents import as_bytes, inline, is_uri
from trustlayer.offchain.feedback_file import Payment

VERDICT_TAG = "warrant-verdict"
MAX_PUBLISHED_BYTES = 8192  # about six million gas to store

_RESULT_OR_HASH = "a delivery takes either the result, as result=, or its hash of 32 bytes"
_DERIVED_SALTS = 8
_LONG_SEARCH = 100_000  # blocks
_REORGANISED = 64  # blocks by which the first listing could yet move


class WarrantMarket(AgentContract):
    """What the market pays out waits as credit.

    Whoever pays must have approved the market on `dollar`. With `approve=True` a call approves what it lacks itself.
    A task or a result that is given as text is taken in UTF-8.
    """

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

    def list(
        self,
        agent: AgentLike,
        *,
        claim: int,
        price: Amount,
        units: int = 1,
        warrant: Amount = 0,
        validator: AgentLike | None = None,
        approve: bool = False,
        sender: Address,
    ) -> int:
        """Locks a warrant for each unit and returns the listing's id. `claim` is from 0 to 100."""
        stake = self.dollar.units(warrant)
        if type(claim) is not int:
            raise TrustLayerError(f"a claim is a whole number from 0 to 100, not {claim!r}")
        if (stake and validator is None) or (isinstance(validator, str) and validator.startswith("0x")):
            raise TrustLayerError(
                "a warranted listing needs a validator: the id of a registered agent, which gives the verdicts"
            )
        agent, validator = self.agent_id(agent), self.agent_id(validator or 0)
        call = ("list", agent, claim, self.dollar.units(price), units, stake, validator)
        receipt = self._pay(stake * units, *call, sender=sender) if approve else self.send(*call, sender=sender)
        return self._emitted(receipt, "Listed", "listingId")

    def close(self, listing: int, *, sender: Address) -> Receipt:
        """Frees the warrants of unsold units."""
        return self.send("close", listing, sender=sender)

    def buy(
        self,
        listing: int,
        task_hash: HashLike = ZERO_HASH,
        *,
        task: bytes | str | None = None,
        approve: bool = False,
        sender: Address,
    ) -> int:
        """Locks the price of one unit and returns the order's id. Of the `task`, only its keccak-256 is sent."""
        task_hash = to_hash(task_hash, "task_hash")
        if task is not None and task_hash != ZERO_HASH:
            raise TrustLayerError("an order takes either the task, as task=, or its hash")
        call = ("buy", listing, task_hash if task is None else keccak(as_bytes(task)))
        if approve:
            receipt = self._pay(self.dollar.units(self.listing(listing).price), *call, sender=sender)
        else:
            receipt = self.send(*call, sender=sender)
        return self._emitted(receipt, "Bought", "orderId")

    def deliver(
        self, order: int, result_hash: HashLike | None = None, *, result: bytes | str | None = None, sender: Address
    ) -> Receipt:
        """Commits to a `result`, or to its keccak-256. It must reach the buyer some other way: see `publish`."""
        if result is not None and result_hash is None:
            result_hash = keccak(as_bytes(result))
        elif result is not None or result_hash is None:
            raise TrustLayerError(_RESULT_OR_HASH)
        try:
            result_hash = to_hash(result_hash, "result_hash")
        except TrustLayerError as error:
            error.hint = _RESULT_OR_HASH
            raise
        return self.send("deliver", order, result_hash, sender=sender)

    def publish(self, order: int, result: bytes | str, *, sender: Address) -> Receipt:
        """Delivers a small result in public: it goes in the agent's metadata, under the order's `reference`."""
        result = as_bytes(result)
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
        """Returns what `publish` delivered. None unless it is there and matches the delivery's hash."""
        found = self.order(order)
        content = self.identity.metadata(self.listing(found.listing).agent, self.reference(order))
        return content if keccak(content) == found.result_hash else None

    def accept(self, order: int, *, sender: Address) -> Receipt:
        return self.send("accept", order, sender=sender)

    def challenge(self, order: int, *, approve: bool = False, sender: Address) -> Receipt:
        if approve:
            return self._pay(self.dollar.units(self.terms.challenge_fee), "challenge", order, sender=sender)
        return self.send("challenge", order, sender=sender)

    def bind(
        self,
        order: int,
        *,
        result: bytes | str | None = None,
        uri: str = "",
        no_result: bool = False,
        salt: HashLike | None = None,
        sender: Address,
    ) -> bytes:
        """Answers a challenge as the seller: files a validation request and binds it. Returns the request's hash.

        A validator scores work that it cannot get as 0. So unless the result was published, give it, which makes it
        public, or the `uri` that serves it; or else say `no_result`, if the validator gets it some other way.

        A salt that others can guess lets them take the hash first. The default is a secret of the sender's key, so a
        call that broke off, even in another program, goes on from the request that it filed.
        """
        found = self.order(order)
        listing = self.listing(found.listing)
        if found.status != Status.CHALLENGED or listing.validator_wallet is None:
            raise TrustLayerError(f"order {order} has no challenge to bind. It is {found.status.describe()}.")
        if checksummed(sender, self.chain.chain_id) != listing.seller:
            raise TrustLayerError(f"only its seller, {listing.seller}, can bind order {order}")
        uri = _uri_of(result, uri, found)
        if not (uri or no_result) and self.result(order) is None:
            raise TrustLayerError(
                f"the result of order {order} was not published, and a validator scores work that it cannot get as 0. "
                "An order binds once, so give its result or uri, or say no_result (--result FILE, --uri, --no-result)."
            )
        for chosen in self._salts(order, uri, sender) if salt is None else [to_hash(salt, "the salt")]:
            request = self.request_hash(order, chosen)
            try:
                self.validation.request(listing.agent, listing.validator_wallet, request, uri=uri, sender=sender)
                break
            except Reverted as error:
                if error.reason != "exists":
                    raise
                if self._can_bind(request, listing):
                    break
        self.send("bind", order, chosen, sender=sender)
        return request

    def give_verdict(
        self,
        order: int,
        score: int,
        *,
        result: bytes | str | None = None,
        uri: str = "",
        response_hash: HashLike = ZERO_HASH,
        sender: Address,
    ) -> Receipt:
        """Gives the validator's verdict on an order. It should publish the `result`, or the `uri` that serves it."""
        found = self.order(order)
        if found.status != Status.BOUND:
            raise TrustLayerError(f"order {order} awaits no verdict. It is {found.status.describe()}.")
        uri = _uri_of(result, uri, found)
        response_hash = to_hash(response_hash, "response_hash") if result is None else found.result_hash
        return self.validation.respond(
            found.request_hash, score, uri=uri, response_hash=response_hash, tag=VERDICT_TAG, sender=sender
        )

    def settle(self, order: int, *, sender: Address) -> Status:
        """Settles an order, and returns its ending. Anyone may, once there is a verdict or a deadline has passed."""
        return Status(self._emitted(self.send("settle", order, sender=sender), "Settled", "ending"))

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

    def withdraw(self, *, sender: Address) -> Decimal:
        return self.dollar.amount(self._emitted(self.send("withdraw", sender=sender), "Withdrawn", "amount"))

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

    def _salts(self, order: int, uri: str, sender: Address) -> Iterator[bytes]:
        """Yields salts for a request. There are several, since whoever sees a request pending can take its hash."""
        if isinstance(self.chain, RemoteChain):
            for attempt in range(_DERIVED_SALTS):
                yield self.chain.secret(sender, f"{self.reference(order)} {keccak(as_bytes(uri)).hex()} {attempt}")
        yield secrets.token_bytes(32)

    def _can_bind(self, request: bytes, listing: Listing) -> bool:
        validator, agent, response, response_hash, tag, _ = self.validation.read("getValidationStatus", request)
        is_answered = response or tag or any(response_hash)
        return (validator, agent) == (listing.validator_wallet, listing.agent) and not is_answered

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

    def _pay(self, units: int, function: str, *arguments: Any, sender: Address) -> Receipt:
        """Approves what credit does not cover, and sends. An approval replaces the last, so threads take turns."""
        with self.chain.exclusive(sender):
            needed = units - self.read("credit", sender)
            if needed > self.dollar.read("allowance", sender, self.address):
                self.dollar.send("approve", self.address, needed, sender=sender)
            return self.send(function, *arguments, sender=sender)

    def _reverted(self, function: Function, receipt: Receipt) -> Reverted:
        error = super()._reverted(function, receipt)
        name, value = error.reason.partition("(")[0], int.from_bytes(error.data[4:36])
        if name == "WrongStatus":
            error.hint = f"the order is {Status(value).describe()}" if value in list(Status) else "no such order"
        elif name == "TooEarly":
            error.hint = f"there is no verdict, and the order's deadline is {spelt_deadline(value)}"
        elif name == "TooLate":
            error.hint = f"the deadline was {spelt_deadline(value)}, so the order can only be settled"
        return error

    @cached_property
    def _reference_prefix(self) -> str:
        return f"eip155:{self.chain.chain_id}:{self.address.lower()}/orders/"


def _order(buyer: Address, listing: int, deadline: int, status: int, *hashes: bytes) -> Order | None:
    return Order(buyer, listing, deadline, Status(status), *hashes) if status else None


def _uri_of(result: bytes | str | None, uri: str, order: Order) -> str:
    """Returns where a dispute's parties can get the result: inline, unless `uri` serves it."""
    if uri and not is_uri(uri):
        raise TrustLayerError(f"{quoted(uri)} is no URI, such as https://... or ipfs://..., so nobody could fetch it")
    if result is None:
        return uri
    content = as_bytes(result)
    if keccak(content) != order.result_hash:
        raise TrustLayerError("that is not the result that was delivered: its hash differs")
    if len(content) > MAX_PUBLISHED_BYTES and not uri:
        raise TrustLayerError(
            f"a result over {MAX_PUBLISHED_BYTES:,} bytes cannot go inline: give a URI that serves it"
        )
    return uri or inline(content)
