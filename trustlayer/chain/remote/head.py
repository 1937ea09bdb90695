"""Keeps reads from going back in time, behind a balancer whose replicas lag or a node that preconfirms."""

import re
import threading
from functools import cached_property
from typing import Any

from trustlayer.chain.failures import Behind, RpcError
from trustlayer.chain.remote.rpc import Rpc, quantity
from trustlayer.chain.waiting import LAG_SECONDS, polls

_DEVELOPMENT_NODE = re.compile("anvil|hardhat|ganache|tester", re.IGNORECASE)


class Head:
    """The latest block, which is never below that of our own last receipt. Safe across threads."""

    def __init__(self, rpc: Rpc, timeout: float) -> None:
        self._rpc = rpc
        self._timeout = timeout
        self._lock = threading.Lock()
        self._seen = 0
        self._own: tuple[int, bytes] | None = None

    @property
    def floor(self) -> int:
        """The block of our last receipt, or 0."""
        own = self._own
        return 0 if own is None else own[0]

    def note_receipt(self, block: int, transaction: bytes) -> None:
        with self._lock:
            if block >= self.floor:
                self._own = block, transaction

    def accepts(self, number: int) -> bool:
        """Returns whether a block is as new as all that we have seen."""
        return number >= max(self._seen, self.floor)

    def forget(self) -> None:
        """Forgets the head, after the chain was rewound on purpose."""
        with self._lock:
            self._seen, self._own = 0, None

    def number(self) -> int:
        """Waits for a node that is behind. Raises `Behind` if it does not reach our last receipt in time."""
        own, floor = self._own, self.floor
        wanted = max(self._seen, floor)
        number = self._reach(wanted, min(LAG_SECONDS, self._timeout))
        if own is not None and number < floor:
            if self._was_rewound(own[1]):
                self.forget()
            elif (number := self._reach(floor, self._timeout)) < floor:
                raise Behind(f"{self._rpc.name} is at block {number}, though it gave a receipt in block {floor}")
        with self._lock:
            self._seen = number if number < wanted else max(self._seen, number)
        return number

    def tag(self) -> str:
        """Returns the block to read state at.

        A replica that lacks a numbered block says so, where `latest` would be stale.
        """
        return hex(self.number()) if self._own else "latest"

    def block(self, number: int) -> dict[str, Any] | None:
        """Returns a block, or None if there is none. One that was known to be there is waited for."""
        is_known = number <= max(self._seen, self.floor)
        found: dict[str, Any] | None = None
        for _ in polls(min(LAG_SECONDS, self._timeout) if is_known else 0):
            if found := self._rpc.read("eth_getBlockByNumber", hex(number), False):
                break
        return found

    def _reach(self, wanted: int, seconds: float) -> int:
        highest = 0
        for _ in polls(seconds):
            highest = max(highest, quantity(self._rpc.read("eth_blockNumber")))
            if highest >= wanted:
                break
        return highest

    def _was_rewound(self, transaction: bytes) -> bool:
        """Returns whether the chain was rewound.

        A public chain soon regrows what it loses. A development node that returned to a snapshot does not.
        """
        return self._is_for_development and not self._rpc.read("eth_getTransactionReceipt", f"0x{transaction.hex()}")

    @cached_property
    def _is_for_development(self) -> bool:
        try:
            return bool(_DEVELOPMENT_NODE.search(str(self._rpc.read("web3_clientVersion"))))
        except RpcError:
            return False
