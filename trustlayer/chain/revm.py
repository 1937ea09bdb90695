"""The fast engine: pyrevm, made to count gas exactly.

pyrevm never ends a transaction, so slots stay warm, original values go stale and gas comes out too low. Here every
transaction runs inside a checkpoint and is rolled back; what it changed is then written to the store underneath.
"""

from collections.abc import Iterable
from typing import NamedTuple

import pyrevm

from trustlayer.chain.accounts import checksummed
from trustlayer.chain.interface import ZERO_ADDRESS, ZERO_HASH, Address, Log, Receipt
from trustlayer.chain.local import CHAIN_ID, GAS_LIMIT, STARTING_ETHER, LocalChain, Message
from trustlayer.chain.revm_journal import Touched, revert_data, touched_accounts
from trustlayer.errors import TrustLayerError


class _Account(NamedTuple):
    balance: int = 0
    nonce: int = 0
    code: bytes = b""


class _World(NamedTuple):
    """The whole state, by checksummed address. pyrevm can neither copy nor list its own."""

    accounts: dict[Address, _Account]
    storage: dict[Address, dict[int, int]]

    def copy(self) -> "_World":
        return _World(dict(self.accounts), {address: dict(slots) for address, slots in self.storage.items()})


_EMPTY = _Account()


class RevmChain(LocalChain[_World]):
    def __init__(self) -> None:
        super().__init__()
        self._analysed: dict[bytes, pyrevm.AccountInfo] = {}
        self._load(_World({account: _Account(STARTING_ETHER) for account in self.accounts}, {}))

    def balance(self, address: Address) -> int:
        return self._world.accounts.get(checksummed(address), _EMPTY).balance

    def nonce(self, address: Address) -> int:
        return self._world.accounts.get(checksummed(address), _EMPTY).nonce

    def code(self, address: Address) -> bytes:
        return self._world.accounts.get(checksummed(address), _EMPTY).code

    def storage(self, address: Address, slot: int) -> int:
        return self._world.storage.get(checksummed(address), {}).get(slot, 0)

    def _execute(self, message: Message, keep: bool) -> Receipt:
        sender, to, data, value, block, time = message
        evm = self._evm
        evm.set_block_env(_block(block, time))
        checkpoint = evm.snapshot()
        output, created = b"", None
        touched: list[Touched] = []
        try:
            if to is None:
                created = checksummed(evm.deploy(sender, data, value))
            else:
                output = evm.message_call(sender, to, data, value)
            if keep:
                touched = touched_accounts(evm.journal_str)
                self._analysed.update((new.code, evm.basic(new.address)) for new in touched if new.code)
        except RuntimeError as error:
            if (refusal := revert_data(str(error))) is None:
                raise TrustLayerError(f"the transaction is invalid: {error}") from error
            output = refusal
        finally:
            evm.revert(checkpoint)
            evm.reset_transient_storage()

        result = evm.result
        logs = []
        for log in result.logs:
            topics, payload = log.data
            logs.append(Log(log.address, tuple(topics), payload, block, time))
        if keep:
            self._commit(touched, sender)
        return Receipt(result.is_success, result.gas_used, output, tuple(logs), block, created)

    def _commit(self, touched: list[Touched], sender: Address) -> None:
        accounts, storage = self._world
        sent = accounts.get(sender, _EMPTY).nonce + 1
        coinbase = accounts.get(ZERO_ADDRESS)
        for lower, balance, nonce, code, slots in touched:
            address = checksummed(lower)
            before = accounts.get(address, _EMPTY)
            if balance != before.balance or nonce != before.nonce:
                self._write_account(address, _Account(balance, nonce, before.code if code is None else code))
            if slots:
                storage.setdefault(address, {}).update(slots)
                self._write_slots(address, slots)
        balance, _, code = accounts.get(sender, _EMPTY)
        self._write_account(sender, _Account(balance, sent, code))

        if accounts.get(ZERO_ADDRESS) != coinbase:  # pyrevm keeps the coinbase loaded, out of reach of a write
            self._rebuild()

    def _write_account(self, address: Address, account: _Account) -> None:
        self._world.accounts[address] = account
        balance, nonce, code = account
        code_hash = None
        if code:
            # Raw code would be analysed again on every call. This files the analysed form under its hash.
            self._evm.insert_account_info(address, self._analysed[code])
            code_hash = self._analysed[code].code_hash
        self._evm.insert_account_info(address, pyrevm.AccountInfo(balance, nonce, code_hash))

    def _write_slots(self, address: Address, slots: Iterable[tuple[int, int]]) -> None:
        # A write reaches the store only while its account is not loaded, and loads it. The rollback unloads it.
        evm = self._evm
        for slot, value in slots:
            checkpoint = evm.snapshot()
            evm.insert_account_storage(address, slot, value)
            evm.revert(checkpoint)

    def _rebuild(self) -> None:
        env = pyrevm.Env(cfg=pyrevm.CfgEnv(chain_id=CHAIN_ID), block=_block(self._height, self._time))
        self._evm = pyrevm.EVM(env=env, gas_limit=GAS_LIMIT, spec_id="Cancun")  # "CANCUN" would mean the latest
        for address, account in self._world.accounts.items():
            self._write_account(address, account)
        for address, slots in self._world.storage.items():
            self._write_slots(address, slots.items())

    def _save(self) -> _World:
        return self._world.copy()

    def _load(self, state: _World) -> None:
        self._world = state.copy()
        self._rebuild()


def _block(number: int, time: int) -> pyrevm.BlockEnv:
    return pyrevm.BlockEnv(number, None, time, None, ZERO_HASH, None, GAS_LIMIT, 0)
