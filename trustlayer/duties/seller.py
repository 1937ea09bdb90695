"""A seller that misses a challenge forfeits its warrant, however good its work. This answers them for it."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from eth_hash.auto import keccak

from trustlayer.chain import Address, Chain
from trustlayer.chain.interface import RemoteChain
from trustlayer.clients.orders import Order, Status
from trustlayer.clients.warrants import MAX_PUBLISHED_BYTES
from trustlayer.duties.duty import Duty, Task
from trustlayer.errors import Reverted, printable
from trustlayer.layer import TrustLayer
from trustlayer.offchain.documents import as_bytes, inline, is_uri

_ORDERS_A_PASS = 500  # of the market's older ones


class SellerWatcher(Duty):
    """Files and binds a validation request for each challenge, and settles each order as soon as it can be.

    A validator scores work that it cannot get as 0. So unless results are delivered with `warrants.publish`, give
    `results`: from an order's id to its result, or to a URI that serves it. It is asked only for challenged orders.

    It reads the market's orders by their ids and needs no logs, so a node's pruning and caps on ranges cannot blind it.
    """

    _workers = 8  # one order at a time would bind only 150 an hour on Ethereum, and pools keep 16 for a sender

    def __init__(
        self, layer: TrustLayer[Chain], seller: Address, results: Callable[[int], bytes | str | None] | None = None
    ) -> None:
        super().__init__(layer, seller)
        self._market = layer.warrants
        self._results = results
        self._asking = threading.Lock()  # `results` need not be safe across threads
        self._start_over()

    def _start_over(self) -> None:
        self._open: dict[int, Order] = {}
        self._is_ours: dict[int, bool] = {}  # by listing
        self._count: int | None = None
        self._unread = 0  # the orders up to this id
        self._block: tuple[int, bytes | None] | None = None

    def _notice(self) -> None:
        with self._at_head():
            count = self._market.count_orders(self._count or 0)
            known = max(count - _ORDERS_A_PASS, 0) if self._count is None else self._count
            self._read([*self._open, *range(known + 1, count + 1)])
            if self._count is None:
                self._unread = known
            self._count = count

    def _look_back(self) -> bool:
        if not self._unread:
            return False
        with self._at_head():
            rest = max(self._unread - _ORDERS_A_PASS, 0)
            self._read(range(rest + 1, self._unread + 1))
            self._unread = rest
        return True

    def _at_head(self) -> AbstractContextManager[None]:
        """Reads state at the latest block. If the one that was read last has been replaced, it starts over."""
        chain = self.layer.chain
        head = (height := chain.height()), chain.block_hash(height)
        if self._block and self._block != head and chain.block_hash(self._block[0]) != self._block[1]:
            self._start_over()
        self._block = head
        return chain.at_block(height) if isinstance(chain, RemoteChain) else nullcontext()

    def _read(self, numbers: Sequence[int]) -> None:
        orders = self._market.read_orders(numbers)
        unknown = {order.listing for order in orders.values() if order.status.is_open} - self._is_ours.keys()
        for number, listing in self._market.read_listings(sorted(unknown)).items():
            self._is_ours[number] = listing.seller == self.sender
        for number in numbers:
            if (order := orders.get(number)) and order.status.is_open and self._is_ours[order.listing]:
                self._open[number] = order
            else:
                self._open.pop(number, None)

    def _urgent_tasks(self) -> Iterator[Task]:
        challenged = [(order.deadline, one) for one, order in self._open.items() if order.status == Status.CHALLENGED]
        now = self.layer.chain.now() if challenged else 0
        for deadline, order in sorted(challenged):
            if now <= deadline:
                yield f"order {order}", partial(self._bind, order)

    def _other_tasks(self) -> Iterator[Task]:
        for order in sorted(self._market.settleable(self._open)):
            yield f"order {order}", partial(self._settle, order)

    def _bind(self, order: int) -> str:
        request = self._market.bind(order, uri=self._evidence(order), no_result=True, sender=self.sender)
        return f"bound to the request 0x{request.hex()}"

    def _settle(self, order: int) -> str | None:
        if not self._market.can_settle(order):
            return None
        try:
            return f"settled as {self._market.settle(order, sender=self.sender).name.lower()}"
        except Reverted as error:
            if error.reason.startswith("WrongStatus"):  # somebody else was first
                return None
            raise

    def _evidence(self, order: int) -> str:
        """Returns the URI of an order's evidence.

        Only the node's failure is raised: a bound order without evidence may end well, and an unbound one cannot.
        """
        if self._market.result(order) is not None:
            return ""
        delivered = self._open[order].result_hash
        try:
            with self._asking:
                result = self._results(order) if self._results else None
            if result is None:
                cause = "none was given"
            elif keccak(content := as_bytes(result)) != delivered:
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
