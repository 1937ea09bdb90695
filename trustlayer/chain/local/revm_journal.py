"""Reads what pyrevm 0.3.7 shows only as Rust debug text: where a transaction wrote, and its revert data.

This is why pyrevm's version is pinned. Only the end of the text is read: the list of
entries that would undo the transaction. Those of an inner call that failed are already gone from it.
"""

import re
from sys import intern

_PAYMENT = re.compile(r"BalanceTransfer \{ from: (.{42}), to: (.{42}), balance: [1-9]")
_CREATION = re.compile(r"(?:NonceChange|AccountCreated) \{ address: (.{42})")
_DESTRUCTION = re.compile(r"AccountDestroyed \{ address: (.{42}), target: (.{42})")
_REVERT = re.compile(r"Revert \{ gas_used: \d+, output: 0x(\w*) \}")


def writes(journal: str) -> tuple[set[tuple[str, int]], set[str], list[str]]:
    """Slots written, accounts with a new balance, nonce or code, and those destroyed. Addresses are in lower case."""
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


def revert_data(error: str) -> bytes | None:
    """Returns the revert data. It is empty for a halt, such as running out of gas, and None if nothing ran."""
    if revert := _REVERT.match(error):
        return bytes.fromhex(revert[1])
    return b"" if error.startswith("Halt") else None
