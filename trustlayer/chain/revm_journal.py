"""Reads what pyrevm 0.3.7 shows only as Rust debug text: a transaction's changes, and its revert data.

This is why pyrevm's version is pinned. The text is mostly contracts' code in hex, so the reader leaps over it with
`str.find`; a regular expression across it would cost more than the transaction.
"""

import re
from typing import NamedTuple

_ACCOUNT = re.compile(r"(0x\w{40}): Account \{ info: AccountInfo \{ balance: (\d+), nonce: (\d+), ")
_SLOT = re.compile(r"([0-9]+): StorageSlot \{ previous_or_original_value: ([0-9]+), present_value: ([0-9]+)")
_CODE = re.compile(r"bytecode: 0x(\w*), state: (?:Raw|\w+ \{ len: (\d+))")
_REVERT = re.compile(r"Revert \{ gas_used: \d+, output: 0x(\w*) \}")


class Touched(NamedTuple):
    """An account as the transaction left it. The address is in lower case; `code` is set only if it is new."""

    address: str
    balance: int
    nonce: int
    code: bytes | None
    slots: list[tuple[int, int]]


def touched_accounts(journal: str) -> list[Touched]:
    touched = []
    position = len("JournaledState { state: {")
    while account := _ACCOUNT.match(journal, position):
        storage = journal.index("storage: {", journal.index("}", account.end()))
        status = journal.index("status: AccountStatus(", storage)
        end = journal.index(")", status)
        position = end + len(") }, ")

        flags = journal[status:end]
        # Under Cancun an account is destroyed only in the transaction that made it, so it leaves nothing behind.
        if "SelfDestructed" in flags:
            touched.append(Touched(account[1], 0, 0, None, []))
        elif "Touched" in flags:
            slots = [(int(slot), int(new)) for slot, old, new in _SLOT.findall(journal, storage, status) if new != old]
            code = _code(journal, account.end(), storage) if "Created" in flags else None
            touched.append(Touched(account[1], int(account[2]), int(account[3]), code, slots))
    return touched


def revert_data(error: str) -> bytes | None:
    """Empty for a halt, such as running out of gas; None if the transaction never ran."""
    if revert := _REVERT.match(error):
        return bytes.fromhex(revert[1])
    return b"" if error.startswith("Halt") else None


def _code(journal: str, start: int, end: int) -> bytes:
    found = _CODE.search(journal, start, end)
    if found is None:
        return b""
    return bytes.fromhex(found[1])[: int(found[2]) if found[2] else None]  # analysed code is padded
