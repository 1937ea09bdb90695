"""A seller that misses a challenge forfeits its warrant, however good its work. This does not miss one."""

import logging
from collections.abc import Callable, Iterator
from functools import partial

from trustlayer.chain import Address, Chain
from trustlayer.documents import inline
from trustlayer.duties.duty import Duty
from trustlayer.layer import TrustLayer
from trustlayer.warrants import MAX_PUBLISHED_BYTES, Status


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
        self._listings: set[int] = set()
        self._orders: set[int] = set()
        self._challenged: set[int] = set()

    def _notice(self, from_block: int) -> None:
        find = self._market.find
        bought = [event.args for event in find("Bought", from_block)]  # first, so that each one's listing is found
        self._listings |= {event.args["listingId"] for event in find("Listed", from_block, seller=self.sender)}
        self._orders |= {order["orderId"] for order in bought if order["listingId"] in self._listings}
        self._orders -= {event.args["orderId"] for event in find("Settled", from_block)}
        self._challenged = {event.args["orderId"] for event in find("Challenged", from_block)}

    def _tasks(self) -> Iterator[tuple[str, Callable[[], str | None]]]:
        for order in sorted(self._orders, key=lambda order: (order not in self._challenged, order)):
            yield f"order {order}", partial(self._attend, order)

    def _attend(self, order: int) -> str | None:
        if self._market.can_settle(order):
            return f"settled as {self._market.settle(order, sender=self.sender).name.lower()}"
        if self._market.order(order).status == Status.CHALLENGED:
            request = self._market.bind(order, uri=self._evidence(order), sender=self.sender)
            return f"bound to the request 0x{request.hex()}"
        return None

    def _evidence(self, order: int) -> str:
        """Never raises: a bound order without evidence may still end well, and an unbound one cannot."""
        if self._market.result(order) is not None:
            return ""
        try:
            result = self._results(order) if self._results else None
            if isinstance(result, str):
                return result
            if result is not None and len(result) <= MAX_PUBLISHED_BYTES:
                return inline(result)
            cause = "none was given" if result is None else "it is too large to go inline: give a URI"
        except Exception as error:  # the user's own code can raise anything
            cause = f"{type(error).__name__}: {error}"
        logging.getLogger("trustlayer").warning("order %d: the validator will not see the result (%s)", order, cause)
        return ""
