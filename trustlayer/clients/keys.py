"""Where a key may come from: the environment or an encrypted keystore. No message here ever quotes one."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from trustlayer._io.files import read_file
from trustlayer.errors import TrustLayerError, Unreadable
from trustlayer.offchain.documents import MAX_BYTES, read_json

if TYPE_CHECKING:
    from eth_account.signers.local import LocalAccount

_CURVE_ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141


def signer_from_environment(variable: str = "TRUSTLAYER_KEY") -> "LocalAccount | None":
    """Returns the account whose key is in an environment variable, or None if that is unset or empty."""
    if not (text := os.environ.get(variable, "").strip().strip("\"'")):
        return None
    digits = text.lower().removeprefix("0x")
    if not (re.fullmatch("[0-9a-f]{64}", digits) and 0 < int(digits, 16) < _CURVE_ORDER):
        mistaken = "an address" if len(digits) == 40 else "words" if " " in digits else "something else"
        raise TrustLayerError(f"{variable} must hold a private key, which is 64 hex digits, but it holds {mistaken}")
    return _account(bytes.fromhex(digits))


def signer_from_keystore(path: str | Path, password: str | Callable[[], str]) -> "LocalAccount":
    """Reads a key from the JSON file that geth, Foundry and eth-account write. A password function is called late."""
    from eth_account import Account

    if re.fullmatch("(0x)?[0-9a-fA-F]{64}", str(path)):
        raise TrustLayerError("a keystore is a file. Put a key in TRUSTLAYER_KEY, never on a command line.")
    content = read_file(path, MAX_BYTES)
    try:
        keystore = read_json(content, [])
    except Unreadable:
        keystore = None
    if not (isinstance(keystore, dict) and {"crypto", "Crypto"} & keystore.keys()):
        raise TrustLayerError(f"{path} is not an encrypted JSON keystore")
    try:
        return _account(bytes(Account.decrypt(keystore, password() if callable(password) else password)))
    except (ValueError, KeyError, TypeError, NotImplementedError) as error:
        cause = "the password is wrong" if "MAC" in str(error) else "the file is damaged"
        raise TrustLayerError(f"cannot open the keystore {path}: {cause}") from None


def _account(key: bytes) -> "LocalAccount":
    from eth_account import Account

    account: LocalAccount = Account.from_key(key)
    return account
