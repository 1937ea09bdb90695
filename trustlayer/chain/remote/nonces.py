"""One key's way onto a chain: it numbers transactions, and raises their fees until they are mined.

All versions of a transaction share one nonce, so at most one of them can be mined.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from trustlayer.chain import failures
from trustlayer.chain.failures import RpcError, Stuck, Throttled, TransportError
from trustlayer.chain.remote.fees import Fees, Quote, first_offer, price_cap, replacement, should_replace
from trustlayer.chain.remote.head import Head
from trustlayer.chain.remote.rpc import Rpc, data, quantity
from trustlayer.chain.waiting import polls
from trustlayer.errors import NodeError, NotSent, Overtaken, Unconfirmed

if TYPE_CHECKING:
    from eth_account.signers.local import LocalAccount

_log = logging.getLogger("trustlayer")
_ATTEMPTS = 16
_BLOCKS_SEARCHED = 64
_REVIEW_SECONDS = 3.0
_RESEND_SECONDS = 0.5  # after an offer whose answer was lost
_PASSED_OVER_BLOCKS, _PASSED_OVER_SECONDS = 3, 30.0


@dataclass
class Pending:
    """A transaction on its way. `hashes` are those of its versions, oldest first, and `fees` those of the newest."""

    nonce: int
    fields: dict[str, Any]
    fees: Fees
    cap: int
    block: int  # the latest when it was last offered
    offered: float = 0
    reviewed: float = 0
    raw: bytes = b""
    hashes: list[bytes] = field(default_factory=list)
    is_acknowledged: bool = False
    is_awaited: bool = True
    trouble: str = ""
    reviewing: threading.Lock = field(default_factory=threading.Lock)


class NonceManager:
    """Safe across threads. `max_fee` is the most that one transaction may cost, in wei."""

    def __init__(
        self,
        rpc: Rpc,
        head: Head,
        signer: "LocalAccount",
        quote: Callable[[], Quote],
        timeout: float,
        max_fee: int | None,
    ) -> None:
        self.signer = signer
        self._rpc = rpc
        self._head = head
        self._quote = quote
        self._timeout = timeout
        self._max_fee = max_fee
        self._lock = threading.RLock()
        self._pending: dict[int, Pending] = {}
        self._pinned: int | None = None
        self._displace_below = 0
        self._blocked: int | None = None  # a nonce that the pool holds, though the node's count leaves it out

    def drain(self) -> int:
        """Waits for what is pending now, raising the fees of our own, and returns the nonce that follows it."""
        blocked, self._blocked = self._blocked, None
        if blocked is not None and self._count(self._head.tag()) == blocked:
            raise Stuck(f"{self.signer.address} is held up by a pending transaction that no block has taken.")
        following, mined = self._count("pending"), 0
        for _ in polls(self._timeout):
            if (mined := self._count(self._head.tag())) >= following:
                return mined
            self.review(following - 1)
        stuck = f"{self.signer.address} has a transaction that is still pending after {self._timeout:g} seconds"
        if own := self._pending.get(mined):
            raise NodeError(f"{stuck}: {own.trouble or 'no block has taken it'}.")
        raise Stuck(f"{stuck}. Another program sent it. If its fee is too low, replace it from a wallet.")

    @contextmanager
    def exclusive(self, pinned: bool) -> Iterator[None]:
        with self._lock:
            self._pinned = self.drain() if pinned else None
            try:
                yield
            finally:
                self._pinned = None

    @contextmanager
    def displacing(self) -> Iterator[None]:
        with self._lock:
            self._displace_below = max(self._count("pending"), self._count(self._head.tag()) + 1)
            try:
                yield
            finally:
                self._displace_below = 0

    def send(self, prepare: Callable[[Quote], dict[str, Any]]) -> Pending:
        """Signs and offers the fields that `prepare` gives. Raises a `RpcError` only if nothing went out.

        It goes on to another nonce only once a block shows another transaction with this one, and then prepares anew.
        """
        with self._lock:
            pinned, self._pinned = self._pinned, None
            for _ in range(_ATTEMPTS):
                # Before the quote, whose block then holds whatever stopped being awaited.
                after_awaited = max((one.nonce + 1 for one in self._awaited()), default=0)
                quote = self._quote()
                fields, mined = prepare(quote), self._count(hex(quote.block))
                nonce = mined if mined < self._displace_below else max(mined, after_awaited, self._count("pending"))
                if pinned is not None and nonce > pinned:
                    break
                if self._launch(sent := self._price(nonce, fields, quote), quote):
                    for old in self._pending.copy().values():
                        if old.nonce < mined and not old.is_awaited:
                            self.release(old, is_mined=True)
                    self._pending[nonce] = sent
                    return sent
        raise Overtaken(f"another program is sending from {self.signer.address}. Nothing was sent.")

    def release(self, sent: Pending, is_mined: bool) -> None:
        """Ends a wait. Unless it was mined, the node's count then decides: it holds it, or its nonce is free again."""
        sent.is_awaited = False
        if is_mined and self._pending.get(sent.nonce) is sent:
            self._pending.pop(sent.nonce, None)

    def may_be_mined(self, sent: Pending) -> bool:
        """Spares asking for the receipt of each of many versions."""
        return len(sent.hashes) == 1 or self._count("latest") > sent.nonce

    def review(self, last_nonce: int) -> None:
        """Offers again, or replaces, each of our transactions up to that nonce that has waited long enough."""
        for nonce, sent in sorted(self._pending.copy().items()):
            interval = min(_REVIEW_SECONDS if sent.is_acknowledged else _RESEND_SECONDS, self._timeout / 6)
            is_due = nonce <= last_nonce and time.monotonic() - sent.reviewed >= interval
            if is_due and sent.reviewing.acquire(blocking=False):
                try:
                    self._review(sent)
                except NodeError as error:
                    _log.debug("could not review transaction 0x%s: %s", sent.hashes[-1].hex(), error)
                finally:
                    sent.reviewed = time.monotonic()
                    sent.reviewing.release()

    def _price(self, nonce: int, fields: dict[str, Any], quote: Quote) -> Pending:
        fees = first_offer(quote)
        cap = price_cap(self._max_fee, max(fields["gas"], 1), fees)
        if cap < (least := quote.tip if quote.base_fee is None else quote.base_fee):
            raise NotSent(
                f"this may cost {least * fields['gas'] / 1e18:.3g} ether at the present price of gas, "
                "which is more than max_fee (--max-fee). Nothing was sent."
            )
        return Pending(nonce, fields | {"nonce": nonce}, fees.within(cap), cap, quote.block)

    def _launch(self, sent: Pending, quote: Quote) -> bool:
        """Makes the first offer. False if it is not out, and the transaction must be prepared again."""
        self._sign(sent, sent.fees)
        while refusal := self._offer(sent):
            is_displacing = sent.nonce < self._displace_below and failures.NONCE_PENDING.search(refusal.reason)
            if is_displacing:
                # What the other offered is unknown, so double until the pool takes it.
                doubled = sent.fees._replace(most=2 * sent.fees.most, tip=2 * sent.fees.tip + 1)
                if (higher := replacement(doubled, quote, sent.cap)) is None:
                    raise refusal
                self._sign(sent, higher)
            elif failures.NONCE_MINED.search(refusal.reason) or failures.NONCE_PENDING.search(refusal.reason):
                # A balancer that retries by itself reports the second try, though the first went through.
                return self._holder(sent) in sent.hashes
            elif failures.OUT_OF_TURN.search(refusal.reason) and self._await_turn(sent.nonce, quote.block):
                return False
            else:
                raise refusal
        return True

    def _review(self, sent: Pending) -> None:
        quote = self._quote()
        if (mined := self._count(hex(quote.block))) > sent.nonce:
            return
        is_late = (
            quote.block - sent.block >= _PASSED_OVER_BLOCKS or time.monotonic() - sent.offered >= _PASSED_OVER_SECONDS
        )
        is_passed_over = is_late and sent.is_acknowledged and mined == sent.nonce
        before, higher = (sent.fees, sent.raw), None
        if should_replace(sent.fees, quote, is_passed_over):
            if higher := replacement(sent.fees, quote, sent.cap):
                self._sign(sent, higher)
            else:
                sent.trouble = "its fee has reached the cap, which max_fee (--max-fee) sets"
        if not higher and sent.is_acknowledged and not is_late:
            return
        sent.block = quote.block
        refusal = self._offer(sent)  # the same bytes again are harmless, and a pool may have dropped them
        if refusal is None:
            if higher:
                _log.info("raised the fee of a pending transaction, which is now 0x%s", sent.hashes[-1].hex())
        elif not (failures.NONCE_MINED.search(refusal.reason) or failures.NONCE_PENDING.search(refusal.reason)):
            sent.trouble = sent.trouble or str(refusal)
            if higher:
                sent.fees, sent.raw = before
                sent.hashes.pop()

    def _sign(self, sent: Pending, fees: Fees) -> None:
        signed = self.signer.sign_transaction(sent.fields | fees.fields())
        sent.fees, sent.raw = fees, bytes(signed.raw_transaction)
        sent.hashes.append(bytes(signed.hash))

    def _offer(self, sent: Pending) -> RpcError | None:
        """Hands the newest version to the node. None if it is out, or may be."""
        sent.is_acknowledged = False
        try:
            self._rpc.write("eth_sendRawTransaction", f"0x{sent.raw.hex()}")
            sent.is_acknowledged = True
        except Throttled as error:
            return RpcError(str(error))
        except TransportError:
            pass  # it may have arrived, which its receipt will show
        except RpcError as refusal:
            words = (failures.REJECTED, failures.NONCE_MINED, failures.NONCE_PENDING)
            if failures.ALREADY_KNOWN.search(refusal.reason):
                sent.is_acknowledged = True
            elif any(pattern.search(refusal.reason) for pattern in words) or "HTTP 4" in str(refusal):
                return refusal
            else:
                sent.trouble = str(refusal)
        finally:
            sent.offered = sent.reviewed = time.monotonic()
        return None

    def _await_turn(self, nonce: int, block: int) -> bool:
        """Waits for our own earlier transactions. False if there were none at that block, or they are not mined."""
        if nonce - 1 not in self._pending and self._count(hex(block)) >= nonce:
            return False
        if not any(one.nonce < nonce for one in self._awaited()):
            return self._count(self._head.tag()) >= nonce
        for _ in polls(self._timeout):
            if self._count(self._head.tag()) >= nonce:
                return True
            self.review(nonce - 1)
        return False

    def _holder(self, sent: Pending) -> bytes:
        """Returns the hash of the mined transaction that has this one's nonce."""
        searched, wanted = set[int](), (self.signer.address.lower(), sent.nonce)
        for _ in polls(self._timeout):
            with suppress(NodeError):
                head = self._head.number()
                for number in range(head, max(head - _BLOCKS_SEARCHED, -1), -1):
                    if number in searched or not (block := self._rpc.read("eth_getBlockByNumber", hex(number), True)):
                        continue
                    for one in block["transactions"]:
                        if (one["from"].lower(), quantity(one.get("nonce", -1))) == wanted:
                            self._head.note_receipt(number, holder := data(one["hash"]))
                            return holder
                    searched.add(number)
            self.review(sent.nonce)
        self._blocked = sent.nonce
        raise Unconfirmed(sent.hashes[-1], f"{self._rpc.name} said that its nonce is taken, but no block shows by what")

    def _awaited(self) -> list[Pending]:
        """Returns the pending transactions, which a lagging node may not count."""
        return [one for one in self._pending.copy().values() if one.is_awaited]

    def _count(self, block: str) -> int:
        return quantity(self._rpc.read("eth_getTransactionCount", self.signer.address, block))
