"""The engine for an install without Rust: pyrevm, made to count gas exactly.

pyrevm never ends a transaction, so slots stay warm, original values go stale and gas comes out too low. Here every
transaction runs inside a checkpoint and is rolled back; what it changed is then written to the store underneath.
pyrevm shows those changes only as Rust debug text, which is why its version is pinned.
"""

import re
from collections import Counter
from sys import intern
from typing import NamedTuple, TypeAlias

import pyrevm

from trustlayer.chain.accounts import CHAIN_ID, checksummed
from trustlayer.chain.interface import ZERO_ADDRESS, ZERO_HASH, Address, Hardfork, Log, Receipt
from trustlayer.chain.local.base import GAS_LIMIT, STARTING_ETHER, Checked, LocalChain, as_word

_PAYMENT = re.compile(r"BalanceTransfer \{ from: (.{42}), to: (.{42}), balance: [1-9]")
_CREATION = re.compile(r"(?:NonceChange|AccountCreated) \{ address: (.{42})")
_DESTRUCTION = re.compile(r"AccountDestroyed \{ address: (.{42}), target: (.{42})")
_FAILURE = re.compile(r"Revert \{ gas_used: \d+, output: 0x(\w*) \}|Halt")
_CODE_PADDING = 33  # bytes that revm adds to the code it has analysed


class _Account(NamedTuple):
    """`contract` is pyrevm's own object, which holds the code analysed. Raw code would be analysed on every call."""

    balance: int = 0
    nonce: int = 0
    contract: pyrevm.AccountInfo | None = None


_Accounts: TypeAlias = dict[Address, _Account]
_Slots: TypeAlias = dict[tuple[str, int], int]  # by lower-case address, as the journal has it
_State: TypeAlias = tuple[_Accounts, _Slots, Counter[Address]]

_EMPTY = _Account()


class PyrevmChain(LocalChain[_State]):
    """Keeps its own copy of the state, since pyrevm can neither list nor copy its store."""

    engine = "pyrevm"

    def __init__(self, hardfork: Hardfork) -> None:
        super().__init__(hardfork)
        self._contracts_used: dict[tuple[Address | None, bytes], list[Address]] = {}
        self._load(({account: _Account(STARTING_ETHER) for account in self.accounts}, {}, Counter()))

    def balance(self, address: Address) -> int:
        return self._accounts.get(checksummed(address), _EMPTY).balance

    def nonce(self, address: Address) -> int:
        return max(self._accounts.get(checksummed(address), _EMPTY).nonce, self._sent[checksummed(address)])

    def code(self, address: Address) -> bytes:
        contract = self._accounts.get(checksummed(address), _EMPTY).contract
        return b"" if contract is None else bytes(contract.code[:-_CODE_PADDING])

    def storage(self, address: Address, slot: int) -> int:
        return self._slots.get((checksummed(address).lower(), as_word(slot, "a slot")), 0)

    def _execute(self, transaction: Checked, keep: bool) -> Receipt:
        sender, to, data, value = transaction
        block, time, sent = self._height + 1, self._time, self._sent[sender]
        if to is None:
            self._tell_nonce(sender)
        evm = self._evm
        evm.set_block_env(pyrevm.BlockEnv(block, None, time, None, ZERO_HASH, None, GAS_LIMIT, 0))
        checkpoint = evm.snapshot()
        output, created, changes = b"", None, None
        try:
            if to is None:
                created = checksummed(evm.deploy(sender, data, value))
            else:
                output = evm.message_call(sender, to, data, value)
            if keep:
                changes = self._read_changes((to, data[:4]))
        except RuntimeError as error:
            if (failure := _FAILURE.match(str(error))) is None:
                raise self._refusal(transaction, error) from error
            output = bytes.fromhex(failure[1] or "")
        finally:
            evm.revert(checkpoint)
            evm.reset_transient_storage()

        result = evm.result
        logs = []
        for log in result.logs:
            topics, payload = log.data
            logs.append(Log(log.address, tuple(topics), payload, block, time))
        if changes:
            self._commit(*changes)
        if keep:
            self._sent[sender] = sent + 1
            if not sent:
                self._tell_nonce(sender)
        return Receipt(result.is_success, result.gas_used, output, tuple(logs), block, created)

    def _tell_nonce(self, sender: Address) -> None:
        """Writes a sender's nonce into the EVM.

        The EVM sees a sender's nonce only in the address it deploys to, and in whether its account is empty.
        """
        self._commit({sender: self._accounts.get(sender, _EMPTY)._replace(nonce=self._sent[sender])}, {})

    def _read_changes(self, function: tuple[Address | None, bytes]) -> tuple[_Accounts, _Slots]:
        evm = self._evm
        # The journal prints the code of each loaded contract, so drop it from those that this function first used.
        if function not in self._contracts_used:
            self._contracts_used[function] = [address for address in evm.journal_state if self.code(address)]
        for address in self._contracts_used[function]:
            info = evm.basic(address)
            evm.insert_account_info(address, pyrevm.AccountInfo(info.balance, info.nonce, info.code_hash))

        written, touched, destroyed = _writes(evm.journal_str)
        slots, accounts = {}, {}
        for place in written:
            slots[place] = evm.storage(*place)
        for address in map(checksummed, touched):
            info = evm.basic(address)
            is_new = len(info.code or b"") > _CODE_PADDING
            contract = self._accounts.get(address, _EMPTY).contract or (info if is_new else None)
            accounts[address] = _Account(info.balance, info.nonce, contract)
        for address in destroyed:
            accounts[checksummed(address)] = _EMPTY
            slots = {place: value for place, value in slots.items() if place[0] != address}
        return accounts, slots

    def _commit(self, accounts: _Accounts, slots: _Slots) -> None:
        self._accounts |= accounts
        self._slots |= slots
        if ZERO_ADDRESS in accounts:  # pyrevm keeps the coinbase loaded, out of reach of a write
            self._rebuild()
        else:
            self._write(accounts, slots)

    def _write(self, accounts: _Accounts, slots: _Slots) -> None:
        evm = self._evm
        for address, (balance, nonce, contract) in accounts.items():
            if contract is not None:
                evm.insert_account_info(address, contract)  # files the code under its hash
            evm.insert_account_info(address, pyrevm.AccountInfo(balance, nonce, contract and contract.code_hash))
        # A write reaches the store only while its account is not loaded, and loads it. The rollback unloads it.
        for (address, slot), value in slots.items():
            checkpoint = evm.snapshot()
            evm.insert_account_storage(address, slot, value)
            evm.revert(checkpoint)

    def _rebuild(self) -> None:
        env = pyrevm.Env(cfg=pyrevm.CfgEnv(chain_id=CHAIN_ID))
        self._evm = pyrevm.EVM(env=env, gas_limit=GAS_LIMIT, spec_id="Cancun")  # "CANCUN" would mean the latest
        self._write(self._accounts, self._slots)

    def _save(self) -> _State:
        return self._accounts.copy(), self._slots.copy(), self._sent.copy()

    def _load(self, state: _State) -> None:
        self._accounts, self._slots, self._sent = state[0].copy(), state[1].copy(), state[2].copy()
        self._rebuild()


def _writes(journal: str) -> tuple[set[tuple[str, int]], set[str], list[str]]:
    """Returns the slots written, the accounts changed and those destroyed, by address in lower case.

    It reads the entries that would undo the transaction. Those of an inner call that failed are already gone.
    """
    entries = journal[journal.rindex(", journal: [") :]
    slots, accounts, destroyed = set(), set(), []
    # StorageChange { address: 0x<40 digits>, key: <decimal>, had_value: Some(..) }, or None for a mere read
    for before in entries.split(", had_value: S")[:-1]:
        key = before.rindex(" ") + 1
        slots.add((intern(before[key - 49 : key - 7]), int(before[key:])))
    for pair in _PAYMENT.findall(entries):
        accounts.update(pair)
    if "NonceChange" in entries:  # a creation, and under Cancun only a new account can be destroyed
        accounts.update(_CREATION.findall(entries))
        for address, heir in _DESTRUCTION.findall(entries):
            accounts.add(heir)
            destroyed.append(address)
    return slots, accounts, destroyed
