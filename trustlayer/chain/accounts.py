"""Addresses and hashes in the forms that users hold them, and the well-known test accounts."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Protocol, TypeAlias

from eth_utils.address import is_checksum_address, to_checksum_address

from trustlayer.chain.interface import Address
from trustlayer.errors import TrustLayerError

if TYPE_CHECKING:
    from eth_account.signers.local import LocalAccount

MNEMONIC = "test " * 11 + "junk"
CHAIN_ID = 31337
DEVELOPMENT_CHAINS = (CHAIN_ID, 1337)
FUNDED_ACCOUNTS = 10
_ADDRESS = re.compile("(?:eip155:(?P<chain>[0-9]{1,32}):)?(?:0x)?(?P<digits>[0-9a-f]{40})", re.IGNORECASE)
_PLAIN = (str, bytes)
_BINARY = (bytes, bytearray, memoryview)
_ADDRESS_BYTES = 20
_HASH_BYTES = 32
_MOST_SHOWN = 46  # characters: an address with a slip in it
_MOST_ACCOUNTS = 100_000


class HasAddress(Protocol):
    """An eth-account account, or a contract of ours or of web3's."""

    @property
    def address(self) -> str: ...


HashLike: TypeAlias = bytes | bytearray | str
"""Thirty-two bytes, as `bytes`, `HexBytes` or `bytearray`, or their hex in either case, with or without `0x`."""

AddressLike: TypeAlias = bytes | bytearray | str | HasAddress
"""Twenty bytes in the forms of `HashLike`, an account or a contract, or `eip155:CHAIN:ADDRESS` (CAIP-10)."""


def checksummed(address: AddressLike, chain_id: int | None = None) -> Address:
    """Returns the address in EIP-55 form. Mixed case must be a right checksum, since a wrong one is a typing mistake.

    With a `chain_id`, CAIP-10 text that names another chain is refused.
    """
    return _checksummed(address if isinstance(address, _PLAIN) else _address_in(address), chain_id)


def checksummed_each(addresses: Iterable[AddressLike] | AddressLike) -> list[Address]:
    """Returns the distinct addresses, in order. One that is given alone stands for a list of itself."""
    if isinstance(addresses, str | bytes | bytearray) or not isinstance(addresses, Iterable):
        return [checksummed(addresses)]
    return list(dict.fromkeys(map(checksummed, addresses)))


def chain_of(address: AddressLike) -> int | None:
    """Returns the chain that CAIP-10 text names, and None for any other form of address."""
    found = _ADDRESS.fullmatch(address.strip()) if isinstance(address, str) else None
    return int(found["chain"]) if found and found["chain"] else None


def to_hash(value: HashLike, what: str = "the hash") -> bytes:
    """Returns a hash as 32 plain bytes. `what` names it in an error, which never quotes the value."""
    if len(found := to_bytes(value, what)) != _HASH_BYTES:
        likeness = ", like an address" if len(found) == _ADDRESS_BYTES else ""
        raise TrustLayerError(f"{what} must be 32 bytes, or 64 hex digits, but it is {len(found)} bytes{likeness}")
    return found


def topic_choices(topic: HashLike | Iterable[HashLike]) -> list[bytes]:
    """Returns the topics that one place in a filter of logs allows."""
    return [to_hash(one, "a topic") for one in ([topic] if isinstance(topic, HashLike) else topic)]


def to_bytes(value: bytes | bytearray | str, what: str) -> bytes:
    """Returns bytes of any length, such as a signature, from bytes or from hex with or without `0x`."""
    if isinstance(value, _BINARY):
        return bytes(value)
    if not isinstance(value, str):
        raise TrustLayerError(f"{what} must be bytes or hex digits, but it is of type {type(value).__name__}")
    digits = value.strip().lower().removeprefix("0x")
    if stray := re.search("[^0-9a-f]", digits):
        raise TrustLayerError(f"{what} must be bytes or hex digits, but it is text with {stray[0]!r} in it")
    if len(digits) % 2:
        raise TrustLayerError(f"{what} has {len(digits)} hex digits, which is no whole number of bytes")
    return bytes.fromhex(digits)


def describe(value: object) -> str:
    """Shows a wrong value in an error, unless it is long enough to hold a private key or a seed phrase."""
    if isinstance(value, bytes | bytearray) and len(value) >= _ADDRESS_BYTES - 1:
        return f"a value of {len(value)} bytes"
    if isinstance(value, int) and value.bit_length() > 8 * _ADDRESS_BYTES:
        return f"a number of {value.bit_length()} bits"
    if len(shown := repr(value)) <= _MOST_SHOWN:
        return shown
    return f"text of {len(value)} characters" if isinstance(value, str) else f"a value of type {type(value).__name__}"


def _address_in(holder: object) -> str | bytes:
    if isinstance(holder, bytearray | memoryview):
        return bytes(holder)
    if isinstance(address := getattr(holder, "address", None), str):
        return address
    raise _not_an_address(holder)


@lru_cache(maxsize=1 << 16)
def _checksummed(address: str | bytes, chain_id: int | None) -> Address:
    text = bytes(address).hex() if isinstance(address, bytes) else address.strip()
    if (found := _ADDRESS.fullmatch(text)) is None:
        if re.fullmatch("(0x)?[0-9a-f]{64}", text, re.IGNORECASE):
            raise TrustLayerError("expected an address, and got what looks like a private key or a hash")
        raise _not_an_address(address)
    if chain_id is not None and (named := chain_of(text)) not in (None, chain_id):
        raise TrustLayerError(f"{text} is an account on chain {named}, and this is chain {chain_id}")
    digits = found["digits"]
    if digits not in (digits.lower(), digits.upper()) and not is_checksum_address(f"0x{digits}"):
        raise TrustLayerError(f"0x{digits} has a wrong checksum: look for a typing mistake")
    return to_checksum_address(f"0x{digits}")


def _not_an_address(value: object) -> TrustLayerError:
    return TrustLayerError(f"{describe(value)} is not an address: expected 0x and 40 hex digits")


@cache
def mnemonic_account(index: int) -> "LocalAccount":
    """Returns an account of the usual test mnemonic. Its key is public: never send it anything of value."""
    from eth_account import Account
    from eth_account.hdaccount import key_from_seed

    account: LocalAccount = Account.from_key(key_from_seed(_seed(), f"m/44'/60'/0'/0/{index}"))
    return account


@cache
def known_signer(address: Address) -> "LocalAccount":
    """Returns the key behind an address that a test chain has handed out."""
    for index in range(_MOST_ACCOUNTS):
        if mnemonic_account(index).address == address:
            return mnemonic_account(index)
    raise TrustLayerError(f"{address} is not among the first {_MOST_ACCOUNTS:,} test accounts")


@cache
def _seed() -> bytes:
    from eth_account.hdaccount import seed_from_mnemonic

    return seed_from_mnemonic(MNEMONIC, "")
