"""eth-tester's chain, kept in a `Store`. Each transaction is mined at once, in a block of its own.

It drives eth-tester's backend and not its front end, which searches every block for a log or a receipt, drops revert
data, and runs a call at the last block's time however long ago that was.
"""

import time
from pathlib import Path
from typing import Any

from eth.db.atomic import AtomicDB
from eth.exceptions import PyEVMError, Revert
from eth.vm.forks.cancun import CancunVM
from eth.vm.spoof import SpoofTransaction
from eth_keys.exceptions import BadSignature
from eth_tester import PyEVMBackend
from eth_tester.backends.pyevm import serializers
from eth_utils.exceptions import ValidationError
from rlp.codec import consume_length_prefix
from rlp.exceptions import RLPException

from trustlayer.chain.abi.artifact import revert_reason
from trustlayer.chain.accounts import CHAIN_ID
from trustlayer.chain.local.base import GAS_LIMIT
from trustlayer.node.genesis import populate
from trustlayer.node.store import Json, Store
from trustlayer.node.wire import INVALID_PARAMS, REFUSED, REVERTED, Call, RpcError, written

MAX_TRANSACTION_DEPTH = 4  # its fields, its access list, an entry, and that entry's keys
MAX_TRANSACTION_PARTS = 50_000  # more than a block's gas can pay for

_BLOB_TRANSACTION = 3
_TRANSFER_GAS = 21_000
_LATEST_TIME = 2**39  # the warrant market keeps deadlines in 40 bits
_NOTHING = {"balance": 0, "nonce": 0, "code": b"", "storage": {}}


class _VM(CancunVM):
    @classmethod
    def validate_header(cls, header: Any, parent_header: Any) -> None:
        """Lets blocks share a second. Otherwise a burst puts the clock ahead, and signatures by the wall's expire."""


class NodeChain:
    """Not safe across threads."""

    def __init__(self, folder: Path | None) -> None:
        self.store = Store(folder)
        self._backend = PyEVMBackend(vm_configuration=((0, _VM),), genesis_state={bytes(20): _NOTHING})
        self._chain_class = type(self._backend.chain)
        self._chain_class.chain_id = CHAIN_ID
        self._database = AtomicDB(self.store)
        if self.store.height() < 0:
            with self.store.atomically():
                self._begin()
        self.reload()

    def reload(self) -> None:
        """Forgets whatever the store does not hold."""
        self._chain = self._backend.chain = self._chain_class(self._database)

    def now(self) -> int:
        return max(int(time.time()) + self.store.clock_ahead, int(self._chain.get_canonical_head().timestamp))

    def set_clock(self, timestamp: int) -> None:
        if not self._chain.get_canonical_head().timestamp <= timestamp < _LATEST_TIME:
            raise RpcError(INVALID_PARAMS, f"the time {timestamp} is before the latest block's, or too far ahead")
        self.store.clock_ahead = timestamp - int(time.time())

    def next_base_fee(self) -> int:
        return int(self._chain.header.base_fee_per_gas)

    def pending_block(self) -> Json:
        return _block(self._chain.get_block()) | {"timestamp": hex(self.now())}

    def state(self, number: int | None) -> Any:
        """Returns the state after a block, with gas free. None is the present, at the present time."""
        header = self._chain.header.copy(timestamp=self.now()) if number is None else self._header(number)
        return self._chain.get_vm(header.copy(base_fee_per_gas=0)).state

    def call(self, call: Call, number: int | None) -> bytes:
        return bytes(_succeeded(self._execute(self.state(number), call, call.gas or GAS_LIMIT)).output)

    def estimate_gas(self, call: Call, number: int | None) -> int:
        """Estimates a transaction's gas.

        What a run spends, with a little more for the gas that calls hold back, is nearly always enough.
        """
        state, most = self.state(number), min(call.gas or GAS_LIMIT, GAS_LIMIT)
        gas = most - int(_succeeded(self._execute(state, call, most)).get_gas_remaining())
        while gas > _TRANSFER_GAS and (gas := min(gas * 17 // 16, most)) < most:
            if self._execute(state, call, gas).is_success:
                break
        return gas

    def send(self, raw: bytes) -> bytes:
        """Returns the hash. A transaction that reverts is mined, as on any chain."""
        transaction = self._admit(raw)
        self._chain.set_header_timestamp(self.now())
        try:
            self._chain.apply_transaction(transaction)
        except (ValidationError, PyEVMError) as error:
            raise RpcError(REFUSED, str(error)) from error
        self._seal()
        return bytes(transaction.hash)

    def mine(self) -> None:
        self._chain.set_header_timestamp(self.now())
        self._seal()

    def rewind(self, number: int) -> None:
        """Rewinds the chain as eth-tester does, but without its second run of the block, which changes the hash."""
        self._chain.chaindb._set_as_canonical_chain_head(self._database, self._header(number), bytes(32))
        self.store.drop_blocks_after(number)
        self.reload()

    def _begin(self) -> None:
        fields = PyEVMBackend.generate_genesis_params({"gas_limit": GAS_LIMIT})
        empty = self._chain_class.from_genesis(AtomicDB(), fields).get_canonical_head()
        state = _VM.build_state(self._database, empty, self._backend.chain.get_vm().chain_context)
        populate(state)
        chain = self._chain_class.from_genesis_header(self._database, empty.copy(state_root=state.state_root))
        self.store.add_block(_block(chain.get_canonical_block_by_number(0)))

    def _header(self, number: int) -> Any:
        if number > self.store.height():
            raise RpcError(REFUSED, f"header not found: the latest block is {self.store.height()}")
        return self._chain.get_canonical_block_header_by_number(number)

    def _execute(self, state: Any, call: Call, gas: int) -> Any:
        sender = call.sender or bytes(20)
        if (call.value or 0) > state.get_balance(sender):
            raise RpcError(REFUSED, f"insufficient funds for transfer: address 0x{sender.hex()}")
        fields: dict[str, Any] = {"to": call.to or b"", "value": call.value or 0, "data": call.data or b""}
        before = state.snapshot()
        try:
            nonce = state.get_nonce(sender)
            unsigned = _VM.create_unsigned_transaction(nonce=nonce, gas_price=0, gas=min(gas, GAS_LIMIT), **fields)
            return state.apply_transaction(SpoofTransaction(unsigned, from_=sender))
        except (ValidationError, PyEVMError) as error:
            raise RpcError(REFUSED, str(error)) from error
        finally:
            state.revert(before)

    def _admit(self, raw: bytes) -> Any:
        """Refuses in geth's words, which clients match."""
        try:
            _refuse_tangled(raw)
            transaction: Any = _VM.get_transaction_builder().decode(raw)
            sender = transaction.sender
        except (RLPException, ValidationError, PyEVMError, BadSignature, IndexError, TypeError, ValueError) as error:
            raise RpcError(INVALID_PARAMS, "that is not a signed transaction of a type known here") from error
        if transaction.copy().encode() != raw:  # the library reads an empty list as 0, and then cannot mine it
            raise RpcError(INVALID_PARAMS, "that transaction is not in canonical RLP")
        state = self.state(None)
        nonce, balance = state.get_nonce(sender), state.get_balance(sender)
        cost, base_fee = transaction.gas * transaction.max_fee_per_gas + transaction.value, self.next_base_fee()
        faults = {
            "blob transactions are not supported": raw[0] == _BLOB_TRANSACTION,
            f"invalid chain id: this is chain {CHAIN_ID}": transaction.chain_id not in (None, CHAIN_ID),
            "already known": self.store.find("sent", transaction_hash=written(transaction.hash)),
            f"nonce too low: next nonce {nonce}, tx nonce {transaction.nonce}": transaction.nonce < nonce,
            f"nonce too high: next nonce {nonce}, tx nonce {transaction.nonce}": transaction.nonce > nonce,
            "exceeds block gas limit": transaction.gas > GAS_LIMIT,
            "intrinsic gas too low": transaction.gas < transaction.intrinsic_gas,
            f"max fee per gas less than block base fee: {base_fee}": transaction.max_fee_per_gas < base_fee,
            f"insufficient funds for gas * price + value: have {balance} want {cost}": balance < cost,
        }
        if fault := next((fault for fault, holds in faults.items() if holds), None):
            raise RpcError(REFUSED, fault)
        return transaction

    def _seal(self) -> None:
        self._backend.mine_blocks()
        block = self._chain.get_block_by_header(self._chain.get_canonical_head())
        if block.transactions:
            self.store.add_block(_block(block), _transaction(block), self._receipt(block))
        else:
            self.store.add_block(_block(block))

    def _receipt(self, block: Any) -> Json:
        receipts, sent = block.get_receipts(self._chain.chaindb), block.transactions[0]
        receipt = serializers.serialize_transaction_receipt(block, receipts, sent, 0, False, None)
        del receipt["state_root"]
        for log in receipt["logs"]:
            del log["type"]
            log |= {"removed": False, "block_timestamp": block.header.timestamp}
        found: Json = written(receipt | {"to": sent.to or None, "logs_bloom": receipts[0].bloom.to_bytes(256)})
        return found


def _refuse_tangled(raw: bytes) -> None:
    """Refuses a transaction that is nested too deeply.

    The RLP library has no limits of its own, and its time grows with the square of the depth.
    """
    place, ends = 0, list[int]()
    for _ in range(MAX_TRANSACTION_PARTS):
        if place >= len(raw):
            return
        _, kind, length, start = consume_length_prefix(raw, place)
        ends = [end for end in ends if end > place] + [start + length] * (kind is list)
        if len(ends) > MAX_TRANSACTION_DEPTH:
            break
        place = start if kind is list else start + length
    raise RpcError(INVALID_PARAMS, "that has more parts, or is nested more deeply, than a transaction can be")


def _block(block: Any) -> Json:
    fields = serializers.serialize_block(block, False, False)
    found: Json = written(fields | {"logs_bloom": block.header.bloom.to_bytes(256), "extra_data": b""})
    return found


def _transaction(block: Any) -> Json:
    sent = block.transactions[0]
    fields = serializers.serialize_transaction(block, sent, 0, False)
    fields |= {"input": fields.pop("data"), "to": sent.to or None, "chain_id": sent.chain_id}
    if "access_list" in fields:
        fields["access_list"] = [
            {"address": address, "storage_keys": [slot.to_bytes(32) for slot in slots]}
            for address, slots in sent.access_list
        ]
    found: Json = written(fields)
    return found


def _succeeded(computation: Any) -> Any:
    if computation.is_success:
        return computation
    if isinstance(computation.error, Revert):
        output = bytes(computation.output)
        raise RpcError(REVERTED, f"execution reverted: {revert_reason(output)}", output)
    cause = type(computation.error).__name__
    raise RpcError(REFUSED, "out of gas" if cause == "OutOfGas" else f"{cause}: {computation.error}")
