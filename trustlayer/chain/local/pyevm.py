"""The portable engine, and the oracle that `revm` is tested against."""

from typing import Any, cast

from eth.constants import BLANK_ROOT_HASH
from eth.db.atomic import AtomicDB
from eth.exceptions import VMError
from eth.vm.execution_context import ExecutionContext
from eth.vm.forks.cancun import CancunVM
from eth.vm.forks.prague import PragueVM
from eth.vm.spoof import SpoofTransaction
from eth_typing import Address as RawAddress
from eth_typing import BlockNumber, Hash32
from eth_utils.crypto import keccak
from eth_utils.exceptions import ValidationError

from trustlayer.chain.accounts import CHAIN_ID, checksummed
from trustlayer.chain.interface import ZERO_ADDRESS, ZERO_HASH, Address, Hardfork, Log, Receipt
from trustlayer.chain.local.base import GAS_LIMIT, STARTING_ETHER, Checked, LocalChain, as_word

_VMS = {"cancun": CancunVM, "prague": PragueVM}


class PyEvmChain(LocalChain[Hash32]):
    """Applies transactions straight to py-evm's state: no signatures, and no trie until a snapshot."""

    engine = "py-evm"

    def __init__(self, hardfork: Hardfork) -> None:
        super().__init__(hardfork)
        self._vm = _VMS[hardfork]
        self._database = AtomicDB()
        self._load(BLANK_ROOT_HASH)
        for account in self.accounts:
            self._state.set_balance(raw_address(account), STARTING_ETHER)

    def balance(self, address: Address) -> int:
        return self._state.get_balance(raw_address(address))

    def nonce(self, address: Address) -> int:
        return self._state.get_nonce(raw_address(address))

    def code(self, address: Address) -> bytes:
        return self._state.get_code(raw_address(address))

    def storage(self, address: Address, slot: int) -> int:
        return self._state.get_storage(raw_address(address), as_word(slot, "a slot"))

    def _execute(self, transaction: Checked, keep: bool) -> Receipt:
        sender, to, data, value = transaction
        state, block, time = self._state, self._height + 1, self._time
        if self.code(sender):  # EIP-3607, which py-evm leaves out
            raise self._refusal(transaction, f"its sender {sender} is a contract")
        state.execution_context = _context(block, time)
        state.lock_changes()  # ends the previous transaction: slots go cold, and present values become original
        unsigned = self._vm.create_unsigned_transaction(
            nonce=self.nonce(sender),
            gas_price=0,
            gas=GAS_LIMIT,
            to=RawAddress(b"") if to is None else raw_address(to),
            value=value,
            data=data,
        )
        before = state.snapshot()
        try:
            run = state.apply_transaction(cast(Any, SpoofTransaction(unsigned, from_=raw_address(sender))))
        except (ValidationError, VMError) as error:
            state.revert(before)
            raise self._refusal(transaction, error) from error
        if not keep:
            state.revert(before)

        spent = GAS_LIMIT - run.get_gas_remaining()
        gas = spent - min(run.get_gas_refund(), spent // 5) + run.data_floor_gas  # EIP-3529 and EIP-7623
        logs = tuple(
            Log(checksummed(address), tuple(topic.to_bytes(32) for topic in topics), payload, block, time)
            for address, topics, payload in run.get_log_entries()
        )
        created = checksummed(run.msg.storage_address) if to is None and run.is_success else None
        return Receipt(run.is_success, gas, b"" if created else bytes(run.output), logs, block, created)

    def _save(self) -> Hash32:
        self._state.lock_changes()
        self._state.persist()
        return self._state.state_root

    def _load(self, state: Hash32) -> None:
        self._state = self._vm.get_state_class()(self._database, _context(self._height, self._time), state)


def raw_address(address: Address) -> RawAddress:
    return RawAddress(bytes.fromhex(checksummed(address)[2:]))


def _context(block: int, time: int) -> ExecutionContext:
    return ExecutionContext(
        coinbase=raw_address(ZERO_ADDRESS),
        timestamp=time,
        block_number=BlockNumber(block),
        difficulty=0,
        mix_hash=Hash32(ZERO_HASH),
        gas_limit=GAS_LIMIT,
        # The stand-in block hashes that revm makes up, so that both engines agree.
        prev_hashes=(Hash32(keccak(text=str(number))) for number in reversed(range(block))),
        chain_id=CHAIN_ID,
        base_fee_per_gas=0,
        excess_blob_gas=0,
    )
