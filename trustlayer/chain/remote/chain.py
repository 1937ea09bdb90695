"""The `web3` engine: signed transactions through a node."""

import logging
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from eth_hash.auto import keccak

from trustlayer.chain.accounts import HashLike, checksummed, to_bytes, to_hash
from trustlayer.chain.amounts import Amount, to_units
from trustlayer.chain.failures import (
    NO_BLOCK_ARGUMENT,
    NO_FUNDS,
    TOO_HEAVY,
    TOO_LARGE,
    Behind,
    Pruned,
    ResponseLimitError,
    RpcError,
    TransportError,
    may_be_throttle,
)
from trustlayer.chain.interface import ZERO_ADDRESS, Address, Log, Receipt, RemoteChain, Topics
from trustlayer.chain.remote.fees import Quote, gas_limit
from trustlayer.chain.remote.head import Head
from trustlayer.chain.remote.logs import LogReader, read_logs
from trustlayer.chain.remote.nonces import NonceManager, Pending
from trustlayer.chain.remote.rpc import Endpoint, Rpc, data, quantity
from trustlayer.chain.waiting import LAG_SECONDS, polls
from trustlayer.errors import NodeError, NotSent, TooHeavy, TrustLayerError, Unconfirmed

if TYPE_CHECKING:
    from eth_account.signers.local import LocalAccount

_log = logging.getLogger("trustlayer")
_IDLE_SECONDS = 60  # after which a block has reached every replica
_RECENT_BLOCKS = 64  # whose transactions a replica may not have yet
_ETHER_DECIMALS = 18


class Web3Chain(RemoteChain):
    """Safe across threads. A transaction that would revert is not sent: its receipt has no gas and no block.

    `timeout` is how many seconds a send waits to be mined before it raises `Unconfirmed`. A `chain_id` is checked.
    `max_fee` is the most that one transaction may cost, in ether. With none, a pending transaction's fee is raised up
    to 0.05 ether or ten times its first offer, whichever is more.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        signers: Iterable["LocalAccount"] = (),
        *,
        timeout: float = 120,
        chain_id: int | None = None,
        max_fee: Amount | None = None,
    ) -> None:
        try:
            self._max_fee = None if max_fee is None else to_units(max_fee, _ETHER_DECIMALS)
        except TrustLayerError as error:
            error.hint = "max_fee (--max-fee) is in ether, such as 0.01"
            raise
        self.rpc = Rpc(endpoint, timeout)
        self.chain_id = quantity(self.rpc.read("eth_chainId"))
        if chain_id not in (None, self.chain_id):
            raise TrustLayerError(f"{self.rpc.name} is on chain {self.chain_id}, not on chain {chain_id}")
        self._timeout = timeout
        self._nonce_managers: dict[Address, NonceManager] = {}
        self._unconfirmed: dict[bytes, tuple[NonceManager, Pending]] = {}
        self._head = Head(self.rpc, timeout)
        self._logs = LogReader(self.rpc)
        self._whole_from: int | None = None  # the oldest block whose logs the node was seen to have
        self._local = threading.local()
        for signer in signers:
            self.add_signer(signer)

    def add_signer(self, signer: "LocalAccount") -> Address:
        """Lets the account send. Returns its address."""
        if not hasattr(signer, "sign_transaction"):
            raise TrustLayerError("a signer is an account object, such as eth_account.Account.from_key gives")
        nonces = NonceManager(self.rpc, self._head, signer, self._quote, self._timeout, self._max_fee)
        self._nonce_managers.setdefault(signer.address, nonces)
        return signer.address

    def deploy(self, sender: Address, code: bytes, value: int = 0) -> Receipt:
        return self._transact(self._here(sender), None, to_bytes(code, "the code"), value)

    def send(self, sender: Address, to: Address, data: bytes = b"", value: int = 0) -> Receipt:
        return self._transact(self._here(sender), self._here(to), to_bytes(data, "the data"), value)

    def call(self, to: Address, data: bytes, sender: Address = ZERO_ADDRESS) -> Receipt:
        """Makes a call. A node does not tell a call's gas or logs."""
        return self._call(_message(self._here(sender), self._here(to), to_bytes(data, "the data"), 0))

    def call_each(self, to: Address, calls: Sequence[bytes]) -> list[Receipt]:
        if not calls:
            return []
        messages, block = [_message(ZERO_ADDRESS, self._here(to), one, 0) for one in calls], self._tag()
        try:
            results = self.rpc.read_each("eth_call", [(message, block) for message in messages])
        except ResponseLimitError as error:
            raise TooHeavy(str(error)) from error
        return [
            self._call(message) if isinstance(result, Pruned) else _outcome(result)
            for message, result in zip(messages, results, strict=True)
        ]

    @contextmanager
    def at_block(self, number: int) -> Iterator[None]:
        before, self._local.block = getattr(self._local, "block", None), hex(number)
        try:
            yield
        finally:
            self._local.block = before

    def wait(self, transaction: HashLike) -> Receipt:
        """Waits until it is mined. One that this object sent has its fee raised meanwhile, which changes its hash."""
        transaction = to_hash(transaction, "the transaction's hash")
        if transaction in self._unconfirmed:
            return self._follow(*self._unconfirmed[transaction])
        return self._await([transaction])

    def receipt(self, transaction: HashLike) -> Receipt | None:
        """Returns a receipt, or None if it is unknown: nodes forget old transactions, and replicas lack new ones."""
        transaction = to_hash(transaction, "the transaction's hash")
        try:
            found = self.rpc.read("eth_getTransactionReceipt", f"0x{transaction.hex()}")
        except ResponseLimitError as error:
            raise TooHeavy(str(error)) from error
        except RpcError as refusal:
            raise TooHeavy(str(refusal)) if TOO_LARGE.search(refusal.reason) else refusal from None
        # A receipt from before the Byzantium fork has no status.
        is_mined = found and found.get("blockNumber") is not None and found.get("status") is not None
        return self._receipt(found) if is_mined else None

    def calldata(self, transaction: bytes, block: int) -> bytes | None:
        for _ in polls(LAG_SECONDS if self.height() - block < _RECENT_BLOCKS else 0):
            if found := self.rpc.read("eth_getTransactionByHash", f"0x{transaction.hex()}"):
                return data(found["input"])
        return None

    def drain(self, sender: Address) -> None:
        self._nonce_manager(sender).drain()

    def exclusive(self, sender: Address, *, pinned: bool = False) -> AbstractContextManager[None]:
        return self._nonce_manager(sender).exclusive(pinned)

    def displacing(self, sender: Address) -> AbstractContextManager[None]:
        return self._nonce_manager(sender).displacing()

    def secret(self, sender: Address, label: str) -> bytes:
        """Returns the hash of a signature, which is deterministic (RFC 6979) and is never shown."""
        from eth_account.messages import encode_defunct

        message = encode_defunct(text=f"Trustlayer's secret for {label} on chain {self.chain_id}. Never share it.")
        return keccak(bytes(self._nonce_manager(sender).signer.sign_message(message).signature))

    def logs(self, addresses: Collection[Address] | None = None, topics: Topics = (), from_block: int = 0) -> list[Log]:
        return [log for _, page in self.log_pages(addresses, topics, from_block, self.height()) for log in page]

    def log_pages(
        self, addresses: Collection[Address] | None, topics: Topics, from_block: int, to_block: int
    ) -> Iterator[tuple[int, list[Log]]]:
        return self._logs.pages(addresses, topics, from_block, to_block)

    def has_pruned(self, block: int) -> bool:
        if self._whole_from is None or block < self._whole_from:
            if self._logs.has_pruned(block, self.height()):
                return True
            self._whole_from = block
        return False

    def block_hash(self, number: int) -> bytes | None:
        block = self._head.block(number)
        return None if block is None else data(block["hash"])

    def now(self) -> int:
        """Returns the next block's time if the node tells it, as the latest block's can be hours old."""
        block = self._pending_block()
        if block is None or quantity(block.get("number") or 0) < self._head.floor:
            return max(quantity(one["timestamp"]) for one in (block, self._latest()) if one)
        return quantity(block["timestamp"])

    def height(self) -> int:
        return self._head.number()

    def balance(self, address: Address) -> int:
        return quantity(self._state("eth_getBalance", self._here(address)))

    def nonce(self, address: Address) -> int:
        return quantity(self._state("eth_getTransactionCount", self._here(address)))

    def code(self, address: Address) -> bytes:
        return data(self._state("eth_getCode", self._here(address)))

    def storage(self, address: Address, slot: int) -> int:
        return quantity(self._state("eth_getStorageAt", self._here(address), hex(slot)))

    def _here(self, address: Address) -> Address:
        return checksummed(address, self.chain_id)

    def _tag(self) -> str:
        return getattr(self._local, "block", None) or self._present()

    def _present(self) -> str:
        return self._head.tag()

    def _state(self, method: str, *params: Any) -> Any:
        try:
            return self.rpc.read(method, *params, self._tag())
        except Pruned:  # a fast chain can outrun the state that a node keeps, while a throttle is waited out
            return self.rpc.read(method, *params, self._tag())

    def _nonce_manager(self, sender: Address) -> NonceManager:
        if (nonces := self._nonce_managers.get(self._here(sender))) is None:
            raise TrustLayerError(f"there is no key for {sender}: set TRUSTLAYER_KEY, or connect with its signer")
        return nonces

    def _transact(self, sender: Address, to: Address | None, payload: bytes, value: int) -> Receipt:
        message, nonces = _message(sender, to, payload, value), self._nonce_manager(sender)
        fields = {"data": payload, "value": value, "chainId": self.chain_id} | ({} if to is None else {"to": to})
        try:
            sent = nonces.send(lambda quote: fields | {"gas": gas_limit(self._estimate(message, quote), quote)})
        except RpcError as refusal:
            if refusal.revert_data is None:
                raise self._explained(refusal, sender) from refusal
            return Receipt(False, 0, refusal.revert_data, (), 0, None)
        receipt = self._follow(nonces, sent)
        return receipt if receipt.success else receipt._replace(output=self._why_it_failed(message, receipt))

    def _estimate(self, message: dict[str, str], quote: Quote) -> int:
        estimate = partial(self.rpc.read, "eth_estimateGas", message)
        if self._is_idle(quote):
            return quantity(estimate())  # at the present time, where the node can, and not at an old block's
        try:
            return quantity(estimate(hex(quote.block)))
        except RpcError as refusal:
            if refusal.revert_data is not None or not NO_BLOCK_ARGUMENT.search(refusal.reason):
                raise
        self.rpc.read("eth_call", message, hex(quote.block))  # so that a revert at that block is still seen
        return quantity(estimate())

    def _is_idle(self, quote: Quote) -> bool:
        pending = self._pending_block()
        if pending is None or quantity(pending.get("number") or 0) > quote.block + 1:
            return False
        return quantity(pending["timestamp"]) - quote.time > _IDLE_SECONDS

    def _follow(self, nonces: NonceManager, sent: Pending) -> Receipt:
        receipt = None
        try:
            receipt = self._await(sent.hashes, nonces, sent)
        except KeyboardInterrupt:
            _log.warning("%s", Unconfirmed(sent.hashes[-1], "the wait was interrupted"))
            raise
        finally:
            nonces.release(sent, is_mined=receipt is not None)
            if receipt is None:
                self._unconfirmed.update(dict.fromkeys(sent.hashes, (nonces, sent)))
        return receipt

    def _await(self, hashes: list[bytes], nonces: NonceManager | None = None, sent: Pending | None = None) -> Receipt:
        """Waits for a transaction's receipt.

        A node that drops out, or does not know the hash, may yet come round, so neither ends the wait.
        """
        trouble = None
        for waited in polls(self._timeout):
            try:
                may_be_mined, trouble = not (nonces and sent) or nonces.may_be_mined(sent), None
                if may_be_mined and (receipt := self._mined(hashes)):
                    return receipt
            except NodeError as error:
                trouble = error
            if nonces and sent:
                nonces.review(sent.nonce)
            if waited:
                _log.info("waiting for transaction 0x%s", hashes[-1].hex())
        if trouble is not None:
            raise Unconfirmed(hashes[-1], str(trouble).rstrip(".?").partition(". ")[0]) from trouble
        cause = f"it was not mined within {self._timeout:g} seconds"
        raise Unconfirmed(hashes[-1], f"{cause}, and {sent.trouble}" if sent and sent.trouble else cause)

    def _mined(self, hashes: list[bytes]) -> Receipt | None:
        for transaction in hashes[::-1]:
            found = self.rpc.write("eth_getTransactionReceipt", f"0x{transaction.hex()}")
            if found and found.get("blockNumber") is not None:
                receipt = self._receipt(found)
                self._head.note_receipt(receipt.block, transaction)
                with suppress(NodeError):
                    self._present()  # waits for its block, so that the next program to ask the node sees it too
                return receipt
        return None

    def _quote(self) -> Quote:
        block = self._latest()
        number, time, limit = quantity(block["number"]), quantity(block["timestamp"]), quantity(block["gasLimit"])
        if block.get("baseFeePerGas") is None:
            return Quote(number, time, limit, None, quantity(self.rpc.read("eth_gasPrice")))
        base_fee = quantity(block["baseFeePerGas"])
        return Quote(number, time, limit, base_fee, self._tip(base_fee))

    def _tip(self, base_fee: int) -> int:
        try:
            return quantity(self.rpc.read("eth_maxPriorityFeePerGas"))
        except RpcError:
            return max(quantity(self.rpc.read("eth_gasPrice")) - base_fee, 0)

    def _explained(self, refusal: RpcError, sender: Address) -> NodeError:
        if not NO_FUNDS.search(refusal.reason):
            return NotSent(f"{refusal}. Nothing was sent.")
        return NotSent(
            f"{sender} cannot pay for this on chain {self.chain_id}: it has {self.balance(sender):,} wei. "
            "Is that the right key and chain? Nothing was sent."
        )

    def _why_it_failed(self, message: dict[str, str], receipt: Receipt) -> bytes:
        """Returns a failed transaction's revert data.

        A receipt has no revert data, so the call is made again on the state that followed.
        """
        try:
            with self.at_block(receipt.block):
                again = self._call(message)
        except (NodeError, TooHeavy):
            return b""
        return b"" if again.success else again.output

    def _call(self, message: dict[str, str]) -> Receipt:
        try:
            return _outcome(self._state("eth_call", message))
        except ResponseLimitError as error:
            raise TooHeavy(str(error)) from error
        except RpcError as refusal:
            return _outcome(refusal)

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

    def _pending_block(self) -> dict[str, Any] | None:
        try:
            block: dict[str, Any] | None = self.rpc.write("eth_getBlockByNumber", "pending", False)
        except (RpcError, TransportError):
            return None
        return block

    def _latest(self) -> dict[str, Any]:
        block: dict[str, Any] | None = self.rpc.read("eth_getBlockByNumber", "latest", False)
        if block is None or not self._head.accepts(quantity(block["number"])):
            block = self._head.block(self._head.number())
        if block is None:
            raise Behind(f"{self.rpc.name} has no latest block. Is it still syncing?")
        return block


def _outcome(result: Any) -> Receipt:
    """Returns a call's receipt, from its result or its refusal."""
    if not isinstance(result, RpcError):
        return Receipt(True, 0, data(result), (), 0, None)
    if result.revert_data is not None:
        return Receipt(False, 0, result.revert_data, (), 0, None)
    if TOO_HEAVY.search(result.reason) and not (isinstance(result, Pruned) or may_be_throttle(result)):
        raise TooHeavy(str(result)) from None
    raise result


def _message(sender: Address, to: Address | None, payload: bytes, value: int) -> dict[str, str]:
    message = {"data": f"0x{payload.hex()}", "value": hex(value)}
    # eth-tester makes even a call pay for gas, so with no sender it is left to pick one that can.
    return message | ({} if sender == ZERO_ADDRESS else {"from": sender}) | ({} if to is None else {"to": to})
