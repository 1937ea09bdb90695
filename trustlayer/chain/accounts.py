"""Addresses, and the well-known test accounts."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from eth_utils.address import is_checksum_address, is_hex_address, to_checksum_address

from trustlayer.chain.interface import Address
from trustlayer.errors import TrustLayerError

if TYPE_CHECKING:
    from eth_account.signers.local import LocalAccount

MNEMONIC = "test " * 11 + "junk"
CHAIN_ID = 31337
FUNDED_ACCOUNTS = 10
_KEY_DIGITS = 64
_MOST_ACCOUNTS = 100_000


@lru_cache(maxsize=1 << 16)
def checksummed(address: str | bytes) -> Address:
    """Takes 20 bytes or their hex. Mixed case must be a right checksum, since a wrong one means a typing mistake."""
    text = f"0x{address.hex()}" if isinstance(address, bytes) else address
    if not (is_hex_address(text) and text.startswith("0x")):
        if len(str(text).strip().removeprefix("0x")) == _KEY_DIGITS:
            raise TrustLayerError("expected an address, and got what looks like a private key or a hash")
        raise TrustLayerError(f"{address!r} is not an address: expected 0x and 40 hex digits")
    if text[2:] not in (text[2:].lower(), text[2:].upper()) and not is_checksum_address(text):
        raise TrustLayerError(f"{text} has a wrong checksum: look for a typing mistake")
    return to_checksum_address(text)


@cache
def mnemonic_account(index: int) -> "LocalAccount":
    """An account of the usual test mnemonic. Its key is public: never send it anything of value."""
    from eth_account import Account
    from eth_account.hdaccount import key_from_seed

    account: LocalAccount = Account.from_key(key_from_seed(_seed(), f"m/44'/60'/0'/0/{index}"))
    return account


@cache
def known_signer(address: Address) -> "LocalAccount":
    """The key behind an address that a test chain has handed out."""
    for index in range(_MOST_ACCOUNTS):
        if mnemonic_account(index).address == address:
            return mnemonic_account(index)
    raise TrustLayerError(f"{address} is not among the first {_MOST_ACCOUNTS:,} test accounts")


@cache
def _seed() -> bytes:
    from eth_account.hdaccount import seed_from_mnemonic

    return seed_from_mnemonic(MNEMONIC, "")
