"""One key's way onto a chain: it numbers transactions, and hands each to the node once."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from trustlayer.chain.rpc import Refusal, Rpc, Silence, Throttled, data, polls, quantity
from trustlayer.errors import NodeError, Overtaken, Unconfirmed

if TYPE_CHECKING:
    from eth_account.signers.local import LocalAccount

NO_FUNDS = re.compile(r"insufficient (funds|balance)|enough (funds|balance)|cannot afford|exceeds allowance", re.I)

_NONCE_TAKEN = re.compile(r"nonce (is )?too low|invalid transaction nonce|replacement .*underpriced|OldNonce", re.I)
_INVALID = re.compile(
    rf"{NO_FUNDS.pattern}|nonce too high|intrinsic gas|gas limit|base fee|fee cap|underpriced|chain ?id|invalid sender"
    r"|oversized|not (supported|available|allowed)|HTTP 4",
    re.I,
)
_ATTEMPTS = 16
_BLOCKS_SEARCHED = 64


class Lane:
    """Hold `lock` from deciding on a transaction until `broadcast` returns."""

    def __init__(self, rpc: Rpc, signer: "LocalAccount", timeout: float) -> None:
        self.lock = threading.RLock()
        self.unmined: set[int] = set()  # nonces that are still waited for, which a lagging node may not count
        self._rpc = rpc
        self._signer = signer
        self._timeout = timeout
        self._pinned: int | None = None

    def drain(self) -> int:
        """Waits for what is pending now, and returns the nonce that follows it."""
        following = self._count("pending")
        for _ in polls(self._timeout):
            if self._count("latest") >= following:
                return following
        raise NodeError(
            f"{self._signer.address} has a transaction that is still pending after {self._timeout:g} seconds. "
            "If its fee is too low, replace it from a wallet."
        )

    @contextmanager
    def exclusive(self, pinned: bool) -> Iterator[None]:
        with self.lock:
            self._pinned = self.drain() if pinned else None
            try:
                yield
            finally:
                self._pinned = None

    def broadcast(self, fields: dict[str, Any]) -> tuple[int, bytes]:
        """The nonce and the hash. It signs anew only once a block shows another transaction with that nonce."""
        pinned, self._pinned = self._pinned, None
        nonce = max(self.unmined.copy(), default=-1) + 1
        for _ in range(_ATTEMPTS):
            nonce = max(nonce, self._count("pending"))
            if pinned is not None and nonce > pinned:
                break
            signed = self._signer.sign_transaction(fields | {"nonce": nonce})
            if self._offer(bytes(signed.raw_transaction), bytes(signed.hash), nonce):
                self.unmined.add(nonce)
                return nonce, bytes(signed.hash)
            nonce += 1
        raise Overtaken(f"another program is sending from {self._signer.address}. Nothing was sent.")

    def _offer(self, raw: bytes, transaction: bytes, nonce: int) -> bool:
        """False if the nonce went to another. Raises a `Refusal` only if the transaction is surely not out."""
        try:
            self._rpc.write("eth_sendRawTransaction", f"0x{raw.hex()}")
        except Throttled as error:
            raise Refusal(str(error)) from error
        except Silence:
            pass  # it may have arrived, which its receipt will show
        except Refusal as refusal:
            # A balancer that retries by itself reports the second try, though the first went through.
            if _NONCE_TAKEN.search(refusal.reason):
                return self._holder(nonce, transaction) == transaction
            if _INVALID.search(str(refusal)):
                raise
            if "known" not in refusal.reason.lower():
                logging.getLogger("trustlayer").warning("%s. It may be out all the same.", refusal)
        return True

    def _holder(self, nonce: int, ours: bytes) -> bytes:
        """The hash of the mined transaction that has this nonce."""
        searched, wanted = set[int](), (self._signer.address.lower(), nonce)
        for _ in polls(self._timeout):
            with suppress(NodeError):
                head = quantity(self._rpc.read("eth_blockNumber"))
                for number in range(head, max(head - _BLOCKS_SEARCHED, -1), -1):
                    if number in searched or not (block := self._rpc.read("eth_getBlockByNumber", hex(number), True)):
                        continue
                    for sent in block["transactions"]:
                        if (sent["from"].lower(), quantity(sent.get("nonce", -1))) == wanted:
                            return data(sent["hash"])
                    searched.add(number)
        raise Unconfirmed(ours, f"{self._rpc.name} said that its nonce is taken, but no block shows by what")

    def _count(self, block: str) -> int:
        return quantity(self._rpc.read("eth_getTransactionCount", self._signer.address, block))
