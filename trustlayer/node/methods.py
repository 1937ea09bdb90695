"""The JSON-RPC methods. A method's annotations are what its parameters are checked against."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from itertools import count
from typing import Annotated, Any, TypeAlias

from eth_account.messages import SignableMessage, encode_defunct, encode_typed_data
from eth_account.signers.local import LocalAccount
from eth_hash.auto import keccak
from pydantic import Field
from pydantic_core import from_json

from trustlayer.chain.accounts import CHAIN_ID, FUNDED_ACCOUNTS, checksummed, mnemonic_account
from trustlayer.node.chain import NodeChain
from trustlayer.node.store import Json
from trustlayer.node.wire import (
    INVALID_PARAMS,
    REFUSED,
    Account,
    Block,
    BlockByHash,
    BlockByNumber,
    Call,
    Count,
    Data,
    Hash,
    LogQuery,
    Quantity,
    RpcError,
    written,
)

MAX_MINED = 10_000  # blocks that one request may mine, as all others wait for it

_TIP = 10**9
_MOST_FILTERS = 10_000

_Percentiles: TypeAlias = Annotated[list[float], Field(max_length=100, fail_fast=True)]  # as many as geth takes


@dataclass
class _Filter:
    """With no query, it watches for blocks."""

    query: LogQuery | None
    next_block: int


class Methods:
    """Every public name here is served. Snapshots and filters last until the node stops."""

    def __init__(self, chain: NodeChain) -> None:
        self._chain = chain
        self._store = chain.store
        self._signers = [mnemonic_account(index) for index in range(FUNDED_ACCOUNTS)]
        self._ids = count(1)
        self._snapshots: dict[int, tuple[int, int]] = {}
        self._filters: dict[int, _Filter] = {}

    def web3_clientVersion(self) -> str:
        return f"trustlayer/{version('agent-trustlayer')}/eth-tester"

    def web3_sha3(self, data: Data) -> bytes:
        return keccak(data)

    def net_version(self) -> str:
        return str(CHAIN_ID)

    def net_listening(self) -> bool:
        return True

    def eth_chainId(self) -> int:
        return CHAIN_ID

    def eth_syncing(self) -> bool:
        return False

    def eth_accounts(self) -> list[str]:
        return [signer.address for signer in self._signers]

    def eth_blockNumber(self) -> int:
        return self._store.height()

    def eth_gasPrice(self) -> int:
        return self._chain.next_base_fee() + _TIP

    def eth_maxPriorityFeePerGas(self) -> int:
        return _TIP

    def eth_feeHistory(self, blocks: Count, newest: Block, percentiles: _Percentiles | None = None) -> Json:
        last = min(self._number(newest), self._store.height())
        first = max(last - min(blocks, 1024) + 1, 0)
        found = [self._store.find("block", number=number) for number in range(first, last + 2)]
        fees = [block["baseFeePerGas"] if block else self._chain.next_base_fee() for block in found]
        ratios = [int(block["gasUsed"], 16) / int(block["gasLimit"], 16) for block in found[:-1] if block]
        rewards = {"reward": [[_TIP] * len(percentiles)] * len(ratios)} if percentiles else {}
        return {"oldestBlock": first, "baseFeePerGas": fees, "gasUsedRatio": ratios} | rewards

    def eth_getBalance(self, account: Account, block: Block = "latest") -> int:
        return int(self._state(block).get_balance(account))

    def eth_getTransactionCount(self, account: Account, block: Block = "latest") -> int:
        return int(self._state(block).get_nonce(account))

    def eth_getCode(self, account: Account, block: Block = "latest") -> bytes:
        return bytes(self._state(block).get_code(account))

    def eth_getStorageAt(self, account: Account, slot: Quantity, block: Block = "latest") -> bytes:
        return int(self._state(block).get_storage(account, slot)).to_bytes(32)

    def eth_getBlockByNumber(self, block: Block, whole: bool = False) -> Json | None:
        return self._chain.pending_block() if block == "pending" else self._block(whole, number=self._number(block))

    def eth_getBlockByHash(self, block: Hash, whole: bool = False) -> Json | None:
        return self._block(whole, hash=written(block))

    def eth_getBlockTransactionCountByNumber(self, block: Block) -> int | None:
        found = self.eth_getBlockByNumber(block)
        return None if found is None else len(found["transactions"])

    def eth_getBlockTransactionCountByHash(self, block: Hash) -> int | None:
        found = self.eth_getBlockByHash(block)
        return None if found is None else len(found["transactions"])

    def eth_getBlockReceipts(self, block: Block) -> list[Json | None] | None:
        found = self.eth_getBlockByNumber(block)
        return None if found is None else [self._store.find("receipt", hash=found["hash"])] * len(found["transactions"])

    def eth_getTransactionByHash(self, transaction: Hash) -> Json | None:
        return self._store.find("sent", transaction_hash=written(transaction))

    def eth_getTransactionByBlockNumberAndIndex(self, block: Block, index: Count) -> Json | None:
        return None if index else self._store.find("sent", number=self._number(block))

    def eth_getTransactionByBlockHashAndIndex(self, block: Hash, index: Count) -> Json | None:
        return None if index else self._store.find("sent", hash=written(block))

    def eth_getTransactionReceipt(self, transaction: Hash) -> Json | None:
        return self._store.find("receipt", transaction_hash=written(transaction))

    def eth_call(self, call: Call, block: Block | None = None) -> bytes:
        return self._chain.call(call, self._past(block))

    def eth_estimateGas(self, call: Call, block: Block | None = None) -> int:
        return self._chain.estimate_gas(call, self._past(block))

    def eth_sendRawTransaction(self, raw: Data) -> bytes:
        return self._chain.send(raw)

    def eth_sendTransaction(self, call: Call) -> bytes:
        signer = self._signer(call.sender)
        tip = _TIP if call.max_priority_fee_per_gas is None else call.max_priority_fee_per_gas
        most = 2 * self._chain.next_base_fee() + tip if call.max_fee_per_gas is None else call.max_fee_per_gas
        fields: dict[str, Any] = {
            "chainId": call.chain_id or CHAIN_ID,
            "nonce": self._chain.state(None).get_nonce(call.sender) if call.nonce is None else call.nonce,
            "gas": call.gas or self._chain.estimate_gas(call, None),
            "value": call.value or 0,
            "data": call.data or b"",
        }
        fields |= {"to": checksummed(call.to)} if call.to else {}
        if call.gas_price is None:
            fields |= {"maxFeePerGas": most, "maxPriorityFeePerGas": min(tip, most)}
        else:
            fields["gasPrice"] = call.gas_price
        return self._chain.send(bytes(signer.sign_transaction(fields).raw_transaction))

    def eth_sign(self, account: Account, message: Data) -> bytes:
        return self._sign(account, lambda: encode_defunct(message))

    def personal_sign(self, message: Data, account: Account) -> bytes:
        return self.eth_sign(account, message)

    def eth_signTypedData_v4(self, account: Account, typed: str | dict[str, Any]) -> bytes:
        return self._sign(
            account, lambda: encode_typed_data(full_message=from_json(typed) if isinstance(typed, str) else typed)
        )

    eth_signTypedData = eth_signTypedData_v4

    def eth_getLogs(self, query: LogQuery) -> list[Json]:
        first, last = (self._number(query.block_hash or end) for end in (query.from_block, query.to_block))
        if first > last and query.to_block not in (None, "latest"):
            raise RpcError(INVALID_PARAMS, "invalid block range params")
        return self._store.logs(first, last, query.wanted())

    def eth_newFilter(self, query: LogQuery) -> int:
        return self._watch(query)

    def eth_newBlockFilter(self) -> int:
        return self._watch(None)

    def eth_getFilterLogs(self, number: Count) -> list[Json]:
        query = self._filter(number).query
        return [] if query is None else self.eth_getLogs(query)

    def eth_getFilterChanges(self, number: Count) -> list[Any]:
        watch, last = self._filter(number), self._store.height()
        if watch.query is None:
            blocks = (self._store.find("block", number=n) for n in range(watch.next_block, last + 1))
            changes = [block["hash"] for block in blocks if block]
        else:
            first = max(watch.next_block, watch.query.from_block if isinstance(watch.query.from_block, int) else 0)
            changes = self._store.logs(first, self._number(watch.query.to_block), watch.query.wanted())
        watch.next_block = last + 1
        return changes

    def eth_uninstallFilter(self, number: Count) -> bool:
        return self._filters.pop(number, None) is not None

    def evm_mine(self, timestamp: Count | None = None) -> str:
        if timestamp is not None:
            self._chain.set_clock(timestamp)
        self._chain.mine()
        return "0x0"

    def anvil_mine(self, blocks: Annotated[Count, Field(le=MAX_MINED)] = 1, seconds: Count | None = 0) -> None:
        for _ in range(blocks):
            self.evm_mine(self._chain.now() + (seconds or 0))

    hardhat_mine = anvil_mine

    def evm_increaseTime(self, seconds: Count) -> int:
        self._chain.set_clock(self._chain.now() + seconds)
        return self._store.clock_ahead

    def evm_snapshot(self) -> int:
        self._snapshots[number := next(self._ids)] = self._store.height(), self._store.clock_ahead
        return number

    def evm_revert(self, snapshot: Count) -> bool:
        """Spends the snapshot and all later ones."""
        if snapshot not in self._snapshots:
            return False
        height, self._store.clock_ahead = self._snapshots[snapshot]
        self._chain.rewind(height)
        self._snapshots = {number: kept for number, kept in self._snapshots.items() if number < snapshot}
        for watch in self._filters.values():
            watch.next_block = min(watch.next_block, height + 1)
        return True

    def _number(self, block: Block | None) -> int:
        if isinstance(block, BlockByHash | BlockByNumber):
            block = block.block_hash if isinstance(block, BlockByHash) else block.block_number
        if isinstance(block, bytes):
            if (found := self._store.find("block", hash=written(block))) is None:
                raise RpcError(REFUSED, "unknown block")
            return int(found["number"], 16)
        return block if isinstance(block, int) else 0 if block == "earliest" else self._store.height()

    def _past(self, block: Block | None) -> int | None:
        """Returns a past block's number, or None for the latest, whether a tag, number or hash names it."""
        number = self._number(block)
        return None if number == self._store.height() else number

    def _state(self, block: Block) -> Any:
        return self._chain.state(self._past(block))

    def _block(self, whole: bool, **where: int | str) -> Json | None:
        block = self._store.find("block", **where)
        if block and whole and block["transactions"]:
            block["transactions"] = [self._store.find("sent", **where)]
        return block

    def _signer(self, account: bytes | None) -> LocalAccount:
        if account is None:
            raise RpcError(INVALID_PARAMS, "the transaction has no `from`")
        if signer := next((signer for signer in self._signers if signer.address == checksummed(account)), None):
            return signer
        raise RpcError(REFUSED, f"unknown account {checksummed(account)}: sign it yourself")

    def _sign(self, account: bytes, message: Callable[[], SignableMessage]) -> bytes:
        signer = self._signer(account)
        try:
            return bytes(signer.sign_message(message()).signature)
        except Exception as error:  # eth-account has no one error for malformed typed data
            raise RpcError(INVALID_PARAMS, f"cannot sign that: {error}") from error

    def _watch(self, query: LogQuery | None) -> int:
        if len(self._filters) >= _MOST_FILTERS:
            del self._filters[next(iter(self._filters))]
        self._filters[number := next(self._ids)] = _Filter(query, self._store.height() + 1)
        return number

    def _filter(self, number: int) -> _Filter:
        if number not in self._filters:
            raise RpcError(REFUSED, "filter not found")
        return self._filters[number]
