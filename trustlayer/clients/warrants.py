"""The warrant market: escrow for claims of quality. `contracts/src/interfaces/IWarrantMarket.sol` has the rules."""

import secrets
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from eth_hash.auto import keccak

from trustlayer._io.files import quoted
from trustlayer.chain import ZERO_HASH, Address, Receipt
from trustlayer.chain.abi.artifact import Function
from trustlayer.chain.accounts import HashLike, checksummed, to_hash
from trustlayer.chain.amounts import Amount
from trustlayer.chain.interface import RemoteChain
from trustlayer.clients.agent_ids import AgentLike
from trustlayer.clients.orders import Listing, Order, Status, spelt_deadline
from trustlayer.clients.warrant_reader import VERDICT_TAG, WarrantReader
from trustlayer.errors import Reverted, TrustLayerError
from trustlayer.offchain.documents import as_bytes, inline, is_uri

MAX_PUBLISHED_BYTES = 8192  # about six million gas to store

_RESULT_OR_HASH = "a delivery takes either the result, as result=, or its hash of 32 bytes"
_DERIVED_SALTS = 8


class WarrantMarket(WarrantReader):
    """What the market pays out waits as credit.

    Whoever pays must have approved the market on `dollar`. With `approve=True` a call approves what it lacks itself.
    A task or a result that is given as text is taken in UTF-8.
    """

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
        publish_task: bool = False,
        approve: bool = False,
        sender: Address,
    ) -> int:
        """Locks the price of one unit and returns the order's id.

        Of the `task`, only its keccak-256 is sent. With `publish_task` the task itself goes in the transaction, where
        the seller and everyone else can read it with `task(order)`.
        """
        task_hash = to_hash(task_hash, "task_hash")
        if task is not None and task_hash != ZERO_HASH:
            raise TrustLayerError("an order takes either the task, as task=, or its hash")
        call = ("buy", listing, task_hash if task is None else keccak(as_bytes(task)))
        suffix = self.publishable(task) if publish_task else b""
        if approve:
            receipt = self._pay(self.dollar.units(self.listing(listing).price), *call, suffix=suffix, sender=sender)
        else:
            receipt = self.send(*call, suffix=suffix, sender=sender)
        return self._emitted(receipt, "Bought", "orderId")

    def publishable(self, task: bytes | str | None) -> bytes:
        """Returns a task's bytes, or raises if `buy` could not publish it."""
        if not isinstance(self.chain, RemoteChain):
            raise TrustLayerError("publishing a task needs a node, since this chain keeps no transactions")
        if not task:
            raise TrustLayerError("there is no task to publish")
        if len(content := as_bytes(task)) > MAX_PUBLISHED_BYTES:
            raise TrustLayerError(f"a task over {MAX_PUBLISHED_BYTES:,} bytes is not published: give a URI as the task")
        return content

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

    def withdraw(self, *, sender: Address) -> Decimal:
        return self.dollar.amount(self._emitted(self.send("withdraw", sender=sender), "Withdrawn", "amount"))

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

    def _pay(self, units: int, function: str, *arguments: Any, suffix: bytes = b"", sender: Address) -> Receipt:
        """Approves what credit does not cover, and sends. An approval replaces the last, so threads take turns."""
        with self.chain.exclusive(sender):
            needed = units - self.read("credit", sender)
            if needed > self.dollar.read("allowance", sender, self.address):
                self.dollar.send("approve", self.address, needed, sender=sender)
            return self.send(function, *arguments, suffix=suffix, sender=sender)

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
