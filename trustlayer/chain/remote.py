"""The `web3` engine: signed transactions through a node."""

import logging
import re
import secrets
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from trustlayer.chain.accounts import checksummed
from trustlayer.chain.interface import ZERO_ADDRESS, Address, Log, Receipt, Topics
from trustlayer.chain.lane import NO_FUNDS, Lane
from trustlayer.chain.remote_logs import log_pages, read_logs
from trustlayer.chain.rpc import Endpoint, Overload, Refusal, Rpc, data, polls, quantity
from trustlayer.errors import NodeError, TooHeavy, TrustLayerError, Unconfirmed

if TYPE_CHECKING:
    from eth_account.signers.local import LocalAccount

_log = logging.getLogger("trustlayer")
_TOO_HEAVY = re.compile(r"gas|time.?out|timed out|too (large|big)|exceed", re.I)
_TOO_LARGE = re.compile(r"too (large|big)|size", re.I)
_GAS_MARGIN = 1.25  # the state can change between the estimate and the block
# Added to limits, so never paid. Without it, two programs making one call with one key would sign one transaction.
_JITTER = 4096


class Web3Chain:
    """Safe across threads. A transaction that would revert is not sent: its receipt has no gas and no block.

    `timeout` is how many seconds a send waits to be mined before it raises `Unconfirmed`. A `chain_id` is checked.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        signers: Iterable["LocalAccount"] = (),
        *,
        timeout: float = 120,
        chain_id: int | None = None,
    ) -> None:
        self.rpc = Rpc(endpoint, timeout)
        self.chain_id = quantity(self.rpc.read("eth_chainId"))
        if chain_id not in (None, self.chain_id):
            raise TrustLayerError(f"{self.rpc.name} is on chain {self.chain_id}, not on chain {chain_id}")
        self._timeout = timeout
        self._lanes: dict[Address, Lane] = {}
        for signer in signers:
            self.add_signer(signer)

    def add_signer(self, signer: "LocalAccount") -> Address:
        """Lets the account send. Returns its address."""
        if not hasattr(signer, "sign_transaction"):
            raise TrustLayerError("a signer is an account object, such as eth_account.Account.from_key gives")
        self._lanes.setdefault(signer.address, Lane(self.rpc, signer, self._timeout))
        return signer.address

    def deploy(self, sender: Address, code: bytes, value: int = 0) -> Receipt:
        return self._transact(checksummed(sender), None, code, value)

    def send(self, sender: Address, to: Address, data: bytes = b"", value: int = 0) -> Receipt:
        return self._transact(checksummed(sender), checksummed(to), data, value)

    def call(self, to: Address, data: bytes, sender: Address = ZERO_ADDRESS) -> Receipt:
        """A node does not tell a call's gas or logs."""
        return self._call(_message(checksummed(sender), checksummed(to), data, 0), "latest")

    def wait(self, transaction: bytes) -> Receipt:
        """Until it is mined. A node that drops out meanwhile may come back, so that alone does not end the wait."""
        trouble, found = None, None
        for waited in polls(self._timeout):
            try:
                found, trouble = self.rpc.once("eth_getTransactionReceipt", f"0x{transaction.hex()}"), None
                if found and found.get("blockNumber") is not None:
                    return self._receipt(found)
            except NodeError as error:
                trouble = error
            if waited:
                _log.info("waiting for transaction 0x%s", transaction.hex())
        cause = f"it was not mined within {self._timeout:g} seconds" if trouble is None else str(trouble).rstrip(".?")
        raise Unconfirmed(transaction, cause.partition(". ")[0]) from trouble

    def receipt(self, transaction: bytes) -> Receipt | None:
        try:
            found = self.rpc.read("eth_getTransactionReceipt", f"0x{transaction.hex()}")
        except Overload as error:
            raise TooHeavy(str(error)) from error
        except Refusal as refusal:
            raise TooHeavy(str(refusal)) if _TOO_LARGE.search(refusal.reason) else refusal from None
        # A receipt from before the Byzantium fork has no status.
        is_mined = found and found.get("blockNumber") is not None and found.get("status") is not None
        return self._receipt(found) if is_mined else None

    def drain(self, sender: Address) -> None:
        self._lane(sender).drain()

    def exclusive(self, sender: Address, *, pinned: bool = False) -> AbstractContextManager[None]:
        return self._lane(sender).exclusive(pinned)

    def logs(self, addresses: Collection[Address] | None = None, topics: Topics = (), from_block: int = 0) -> list[Log]:
        return [log for _, page in self.log_pages(addresses, topics, from_block, self.height()) for log in page]

    def log_pages(
        self, addresses: Collection[Address] | None, topics: Topics, from_block: int, to_block: int
    ) -> Iterator[tuple[int, list[Log]]]:
        return log_pages(self.rpc, addresses, topics, from_block, to_block)

    def block_hash(self, number: int) -> bytes | None:
        block = self._block(hex(number))
        return None if block is None else data(block["hash"])

    def now(self) -> int:
        """The next block's time where the node tells it: on an idle chain the latest block's can be hours old."""
        try:
            block = self._block("pending")
        except Refusal:
            block = None
        return quantity((block or self._latest())["timestamp"])

    def height(self) -> int:
        return quantity(self.rpc.read("eth_blockNumber"))

    def balance(self, address: Address) -> int:
        return quantity(self.rpc.read("eth_getBalance", checksummed(address), "latest"))

    def nonce(self, address: Address) -> int:
        return quantity(self.rpc.read("eth_getTransactionCount", checksummed(address), "latest"))

    def code(self, address: Address) -> bytes:
        return data(self.rpc.read("eth_getCode", checksummed(address), "latest"))

    def storage(self, address: Address, slot: int) -> int:
        return quantity(self.rpc.read("eth_getStorageAt", checksummed(address), hex(slot), "latest"))

    def _lane(self, sender: Address) -> Lane:
        if (lane := self._lanes.get(checksummed(sender))) is None:
            raise TrustLayerError(f"there is no key for {sender}: set TRUSTLAYER_KEY, or connect with its signer")
        return lane

    def _transact(self, sender: Address, to: Address | None, payload: bytes, value: int) -> Receipt:
        message, lane = _message(sender, to, payload, value), self._lane(sender)
        with lane.lock:
            try:
                gas = quantity(self.rpc.read("eth_estimateGas", message))
                fields = {"data": payload, "value": value, "chainId": self.chain_id, **self._fees()}
                fields["gas"] = int(gas * _GAS_MARGIN) + secrets.randbelow(_JITTER)
                nonce, transaction = lane.broadcast(fields | ({} if to is None else {"to": to}))
            except Refusal as refusal:
                if refusal.revert_data is None:
                    raise self._explained(refusal, sender) from refusal
                return Receipt(False, 0, refusal.revert_data, (), 0, None)
        try:
            receipt = self.wait(transaction)
        except KeyboardInterrupt:
            _log.warning("%s", Unconfirmed(transaction, "the wait was interrupted"))
            raise
        finally:
            # After a timeout the node's own count decides: it holds the transaction, or the nonce is free again.
            lane.unmined.discard(nonce)
        return receipt if receipt.success else receipt._replace(output=self._why_it_failed(message, receipt))

    def _fees(self) -> dict[str, int]:
        base = self._latest().get("baseFeePerGas")
        if base is None:
            return {"gasPrice": quantity(self.rpc.read("eth_gasPrice"))}
        tip = self._tip(quantity(base))
        return {"maxPriorityFeePerGas": tip, "maxFeePerGas": 2 * quantity(base) + tip + secrets.randbelow(_JITTER)}

    def _tip(self, base_fee: int) -> int:
        try:
            return quantity(self.rpc.read("eth_maxPriorityFeePerGas"))
        except Refusal:
            return max(quantity(self.rpc.read("eth_gasPrice")) - base_fee, 0)

    def _explained(self, refusal: Refusal, sender: Address) -> NodeError:
        if not NO_FUNDS.search(refusal.reason):
            return NodeError(f"{refusal}. Nothing was sent.")
        return NodeError(
            f"{sender} cannot pay for this on chain {self.chain_id}: it has {self.balance(sender):,} wei. "
            "Is that the right key and chain? Nothing was sent."
        )

    def _why_it_failed(self, message: dict[str, str], receipt: Receipt) -> bytes:
        """A receipt has no revert data, so the call is made again on the state that followed."""
        try:
            again = self._call(message, hex(receipt.block))
        except (NodeError, TooHeavy):
            return b""
        return b"" if again.success else again.output

    def _call(self, message: dict[str, str], block: str) -> Receipt:
        try:
            return Receipt(True, 0, data(self.rpc.read("eth_call", message, block)), (), 0, None)
        except Overload as error:
            raise TooHeavy(str(error)) from error
        except Refusal as refusal:
            if refusal.revert_data is None:
                raise TooHeavy(str(refusal)) if _TOO_HEAVY.search(refusal.reason) else refusal from None
            return Receipt(False, 0, refusal.revert_data, (), 0, None)

    def _receipt(self, found: dict[str, Any]) -> Receipt:
        success, created = bool(quantity(found["status"])), found.get("contractAddress")
        return Receipt(
            success,
            quantity(found["gasUsed"]),
            b"",
            tuple(read_logs(self.rpc, found["logs"])),
            quantity(found["blockNumber"]),
            checksummed(created) if created and success else None,
            data(found["transactionHash"]),
        )

    def _block(self, which: str) -> dict[str, Any] | None:
        block: dict[str, Any] | None = self.rpc.read("eth_getBlockByNumber", which, False)
        return block

    def _latest(self) -> dict[str, Any]:
        if (block := self._block("latest")) is None:
            raise NodeError(f"{self.rpc.name} has no latest block. Is it still syncing?")
        return block


def _message(sender: Address, to: Address | None, payload: bytes, value: int) -> dict[str, str]:
    message = {"data": f"0x{payload.hex()}", "value": hex(value)}
    # eth-tester makes even a call pay for gas, so with no sender it is left to pick one that can.
    return message | ({} if sender == ZERO_ADDRESS else {"from": sender}) | ({} if to is None else {"to": to})
