"""`WarrantMarket` as a target. It says again, apart from the contract's code, what docs/contracts.md promises."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from eth_hash.auto import keccak

from simulations.audit.contracts.target import DOLLAR, Call, Target
from trustlayer.chain import ZERO_ADDRESS, ZERO_HASH
from trustlayer.chain.abi.codec import Layout
from trustlayer.chain.accounts import CHAIN_ID

# No two figures are alike, and the fee does not divide a price, so that a contract cannot confuse them unseen.
CHALLENGE_FEE, PLATFORM_BPS = DOLLAR, 250
WINDOWS = {"bought": 3_600, "delivered": 7_200, "challenged": 10_800, "bound": 14_400}
VERDICT_TAG = "warrant-verdict"

_REQUEST = Layout(["uint256", "address", "uint256", "bytes32", "bytes32"])


@dataclass
class Listing:
    seller: str
    agent: int
    claim: int
    price: int
    units: int
    warrant: int
    validator_id: int
    validator: str


@dataclass
class Order:
    buyer: str
    listing: Listing
    status: str = ""
    deadline: int = 0
    result: bytes = ZERO_HASH
    request: bytes = ZERO_HASH


@dataclass
class Request:
    validator: str
    agent: int
    answer: tuple[int, bytes, str] = (0, ZERO_HASH, "")
    time: int = 0

    @property
    def is_answered(self) -> bool:
        return self.answer != (0, ZERO_HASH, "")


class Warrants(Target):
    contract = "WarrantMarket"
    parties = ("seller", "buyer", "validator", "platform", "stranger")

    def deploy(self) -> None:
        self.identity = self.create("IdentityRegistry")
        self.validation = self.create("ValidationRegistry", self.identity)
        terms = CHALLENGE_FEE, PLATFORM_BPS, "platform", *WINDOWS.values()
        self.market = self.create(self.contract, self.token, self.identity, self.validation, terms)
        self.agents = {one: self.send(self.identity.register().by(one)) for one in ("seller", "validator", "stranger")}
        self.listings: dict[int, Listing] = {}
        self.orders: dict[int, Order] = {}
        self.requests: dict[bytes, Request] = {}

    def offers(self) -> Iterator[Call]:
        for seller, units, warrant in ("seller", 1, 12 * DOLLAR), ("seller", 3, 0), ("stranger", 3, 5 * DOLLAR):
            yield self.market.list(self.agents[seller], 90, 8 * DOLLAR, units, warrant, self.agents["validator"]).by(
                seller
            )
        for number, listing in self.listings.items():
            if listing.units:
                yield self.market.buy(number, ZERO_HASH).by("buyer")

    def rights(self) -> Iterator[Call]:
        market = self.market
        yield from (market.close(number).by(one.seller) for number, one in self.listings.items() if one.units)
        for number, order in self.orders.items():
            listing, is_in_time = order.listing, self.now <= order.deadline
            if order.status in WINDOWS and (not is_in_time or self._verdict(order)):
                yield market.settle(number)
            if order.status == "bought" and is_in_time:
                yield market.deliver(number, keccak(b"work")).by(listing.seller)
            if order.status == "delivered":
                yield market.accept(number).by(order.buyer)
            if order.status == "delivered" and is_in_time and listing.warrant:
                yield market.challenge(number).by(order.buyer)
            if order.status == "challenged" and is_in_time:
                yield from self._binding(number, order)
            if order.status == "bound" and is_in_time and not self._verdict(order):
                for verdict in max(listing.claim - 1, 0), listing.claim:
                    answer = self.validation.validationResponse(order.request, verdict, "", ZERO_HASH, VERDICT_TAG)
                    yield answer.by(listing.validator)

    def withdrawals(self) -> Iterator[Call]:
        yield self.market.withdraw()

    def on_list(self, agent: int, claim: int, price: int, units: int, warrant: int, validator: int) -> None:
        wallet = self.read(self.identity.getAgentWallet(validator)) if warrant else ZERO_ADDRESS
        listing = Listing(self.call.sender, agent, claim, price, units, warrant, validator, wallet)
        self.require(claim <= 100, "a claim is at most 100")
        self.require(self.call.result not in self.listings, "a listing needs a new number")
        self._require_sound(listing)
        self.listings[self.call.result] = listing
        self.lock(listing.seller, warrant * units)

    def on_close(self, number: int) -> None:
        listing = self.listings[number]
        self.only(listing.seller, "the listing's seller")
        self.release(listing.seller, listing.units * listing.warrant)
        listing.units = 0

    def on_buy(self, number: int, task: bytes) -> None:
        listing, buyer = self.listings[number], self.call.sender
        self.require(listing.units, "the listing must have a unit on sale")
        self.require(self.call.result not in self.orders, "an order needs a new number")
        self._require_sound(listing)
        is_tied = listing.warrant and self._acts_for(buyer, listing.validator_id)
        self.require(not is_tied, "the validator must not be tied to the buyer")
        listing.units -= 1
        self.orders[self.call.result] = self._advance(Order(buyer, listing), "bought")
        self.lock(buyer, listing.price)

    def on_deliver(self, number: int, result: bytes) -> None:
        order = self._in_time(number, "bought")
        self.only(order.listing.seller, "the order's seller")
        self._advance(order, "delivered").result = result

    def on_accept(self, number: int) -> None:
        order = self.orders[number]
        self.require(order.status == "delivered", "the order must be delivered and open")
        self.only(order.buyer, "the order's buyer")
        self._end(order, "accepted")

    def on_challenge(self, number: int) -> None:
        order = self._in_time(number, "delivered")
        self.only(order.buyer, "the order's buyer")
        self.require(order.listing.warrant, "the order must have a warrant")
        self._advance(order, "challenged")
        self.lock(order.buyer, CHALLENGE_FEE)

    def on_validation_request(self, validator: str, agent: int, uri: str, request: bytes) -> None:
        self.requests[request] = Request(validator, agent)

    def on_validation_response(self, request: bytes, response: int, uri: str, digest: bytes, tag: str) -> None:
        self.requests[request].answer, self.requests[request].time = (response, digest, tag), self.now

    def on_bind(self, number: int, salt: bytes) -> None:
        order = self._in_time(number, "challenged")
        self.only(order.listing.seller, "the order's seller")
        request = self._request_hash(number, order, salt)
        self.require(self._can_bind(order, request), "the request must be this order's, to its validator, unanswered")
        self._advance(order, "bound").request = request

    def on_settle(self, number: int) -> None:
        order = self.orders[number]
        self.require(order.status in WINDOWS, "the order must be open")
        self.require(self._verdict(order) or self.now > order.deadline, "it takes a verdict, or a lapsed deadline")
        lapses = {"bought": "undelivered", "delivered": "unchallenged", "challenged": "unbound", "bound": "unresolved"}
        self._end(order, self._verdict(order) or lapses[order.status])

    def _end(self, order: Order, ending: str) -> None:
        listing, order.status = order.listing, ending
        if ending == "undelivered":
            self.release(order.buyer, listing.price)
        else:
            self.release("platform", fee := listing.price * PLATFORM_BPS // 10_000)
            self.release(listing.seller, listing.price - fee)
        self.release(order.buyer if ending in ("unbound", "upheld") else listing.seller, listing.warrant)
        if ending in ("unbound", "unresolved", "upheld", "dismissed"):
            self.release(listing.validator if ending in ("upheld", "dismissed") else order.buyer, CHALLENGE_FEE)

    def _verdict(self, order: Order) -> str | None:
        if order.status != "bound":
            return None
        request = self.requests[order.request]
        if request.answer[2] != VERDICT_TAG or request.time > order.deadline:
            return None
        return "upheld" if request.answer[0] < order.listing.claim else "dismissed"

    def _binding(self, number: int, order: Order) -> Iterator[Call]:
        """Yields the seller's next step: to file a request under the first salt that is free, or to bind it."""
        listing = order.listing
        for salt in (attempt.to_bytes(32) for attempt in count()):
            if self._can_bind(order, request := self._request_hash(number, order, salt)):
                yield self.market.bind(number, salt).by(listing.seller)
                return
            if request not in self.requests:
                if self._controls(listing.seller, listing.agent):
                    filing = self.validation.validationRequest(listing.validator, listing.agent, "", request)
                    yield filing.by(listing.seller)
                return

    def _can_bind(self, order: Order, request: bytes) -> bool:
        found, listing = self.requests.get(request), order.listing
        return bool(
            found and (found.validator, found.agent) == (listing.validator, listing.agent) and not found.is_answered
        )

    def _request_hash(self, number: int, order: Order, salt: bytes) -> bytes:
        return keccak(_REQUEST.encode([CHAIN_ID, self.address(self.market), number, order.result, salt]))

    def _in_time(self, number: int, status: str) -> Order:
        order = self.orders[number]
        self.require(order.status == status, f"the order must be {status} and no more")
        self.require(self.now <= order.deadline, "its window must be open")
        return order

    def _advance(self, order: Order, status: str) -> Order:
        order.status, order.deadline = status, self.now + WINDOWS[status]
        return order

    def _require_sound(self, listing: Listing) -> None:
        self.require(self._controls(listing.seller, listing.agent), "the seller must control the agent")
        if listing.warrant:
            owner, wallet = self._holders(listing.validator_id)
            self.require(wallet == listing.validator != ZERO_ADDRESS, "the validator must have the listed wallet")
            sellers_side = listing.seller, *self._holders(listing.agent)
            is_tied = any(self._acts_for(one, listing.validator_id) for one in sellers_side)
            is_tied = is_tied or self._acts_for(owner, listing.agent) or self._acts_for(wallet, listing.agent)
            self.require(not is_tied, "the validator must not be tied to the seller")

    def _holders(self, agent: int) -> tuple[str, str]:
        return self.read(self.identity.ownerOf(agent)), self.read(self.identity.getAgentWallet(agent))

    def _controls(self, account: str, agent: int) -> bool:
        return bool(self.read(self.identity.isAuthorizedOrOwner(account, agent)))

    def _acts_for(self, account: str, agent: int) -> bool:
        is_wallet = account == self.read(self.identity.getAgentWallet(agent))
        return account != ZERO_ADDRESS and (is_wallet or self._controls(account, agent))
