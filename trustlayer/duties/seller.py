"""A seller that misses a challenge forfeits its warrant, however good its work. This answers them for it."""

import logging
import secrets
from collections.abc import Callable, Iterator
from functools import partial

from eth_hash.auto import keccak

from trustlayer.chain import Address, Chain
from trustlayer.documents import as_bytes, inline, is_uri
from trustlayer.duties.duty import Duty, EventsByKey
from trustlayer.errors import Reverted, printable
from trustlayer.layer import TrustLayer
from trustlayer.orders import Status
from trustlayer.warrants import MAX_PUBLISHED_BYTES


class SellerWatcher(Duty):
    """Files and binds a validation request for each challenge, and settles each order as soon as it can be.

    A validator scores work that it cannot get as 0. So unless results are delivered with `warrants.publish`, give
    `results`: from an order's id to its result, or to a URI that serves it. It is asked only for challenged orders.
    """

    def __init__(
        self, layer: TrustLayer[Chain], seller: Address, results: Callable[[int], bytes | str | None] | None = None
    ) -> None:
        super().__init__(layer, seller)
        self._market = layer.warrants
        self._results = results
        self._listings, self._bought, self._settled = EventsByKey(), EventsByKey(), EventsByKey()
        self._challenged: set[int] = set()
        self._salts: dict[int, bytes] = {}

    def _notice(self, from_block: int) -> None:
        find = self._market.find
        bought = list(find("Bought", from_block))  # first, so that each one's listing is found
        self._listings.refresh(from_block, find("Listed", from_block, seller=self.sender), "listingId")
        self._bought.refresh(from_block, (one for one in bought if one.args["listingId"] in self._listings), "orderId")
        settled = (one for one in find("Settled", from_block) if one.args["orderId"] in self._bought)
        self._settled.refresh(from_block, settled, "orderId")
        self._challenged = {event.args["orderId"] for event in find("Challenged", from_block)}

    def _tasks(self) -> Iterator[tuple[str, Callable[[], str | None]]]:
        for order in sorted(self._bought.keys() - self._settled, key=lambda one: (one not in self._challenged, one)):
            yield f"order {order}", partial(self._attend, order)

    def _attend(self, order: int) -> str | None:
        if self._market.can_settle(order):
            return f"settled as {self._market.settle(order, sender=self.sender).name.lower()}"
        if self._market.order(order).status != Status.CHALLENGED:
            return None
        # Kept, so that a request which was mined late is bound and not filed again; changed if its hash is spoilt.
        salt = self._salts.setdefault(order, secrets.token_bytes(32))
        try:
            request = self._market.bind(order, uri=self._evidence(order), no_result=True, salt=salt, sender=self.sender)
        except Reverted:
            del self._salts[order]
            raise
        return f"bound to the request 0x{request.hex()}"

    def _evidence(self, order: int) -> str:
        """Never raises: a bound order without evidence may still end well, and an unbound one cannot."""
        if self._market.result(order) is not None:
            return ""
        try:
            result = self._results(order) if self._results else None
            if result is None:
                cause = "none was given"
            elif keccak(content := as_bytes(result)) != self._market.order(order).result_hash:
                if isinstance(result, str) and is_uri(result):
                    return result
                cause = "the one given is not what was delivered"
            elif len(content) > MAX_PUBLISHED_BYTES:
                cause = "it is too large to go inline: give a URI"
            else:
                return inline(content)
        except Exception as error:  # the user's own code can raise anything
            cause = f"{type(error).__name__}: {printable(str(error))}"
        logging.getLogger("trustlayer").warning("order %d: the validator will not see the result (%s)", order, cause)
        return ""
