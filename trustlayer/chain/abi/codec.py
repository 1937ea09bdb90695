"""ABI encoding with the layout worked out once. eth-abi takes over for arrays and structs, and is the tests' oracle."""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from operator import call
from struct import Struct
from typing import Any

import eth_abi.abi as eth_abi
from eth_abi.exceptions import DecodingError, EncodingError
from eth_abi.grammar import TupleType, parse

from trustlayer.chain.accounts import AddressLike, checksummed, describe, to_bytes, to_hash
from trustlayer.errors import TrustLayerError

WORD = 32
_DYNAMIC = ("string", "bytes")
_FLAT = re.compile(r"u?int\d+|address|bool|bytes32|string|bytes")


class Layout:
    """Encodes and decodes one list of ABI types. Either raises ValueError for what does not fit."""

    def __init__(self, types: Sequence[str]) -> None:
        self.types = tuple(types)
        self._flat = all(_FLAT.fullmatch(kind) for kind in types)
        self._head = Struct(f"{WORD}s" * len(types))
        if self._flat:
            self._encoders = list(map(_encoder, types))
            # A string's or bytes' word in the head is the offset of its content.
            self._decoders = [decoder("uint256" if kind in _DYNAMIC else kind) for kind in types]
            self._dynamic = [(position, decoder(kind)) for position, kind in enumerate(types) if kind in _DYNAMIC]

    def encode(self, values: Sequence[Any]) -> bytes:
        if len(values) != len(self.types):
            raise ValueError(f"expected {len(self.types)} values, not {len(values)}")
        if not self._flat:
            try:
                return eth_abi.encode(self.types, list(map(partial(map_leaves, _normalize), self.types, values)))
            except EncodingError as error:
                raise ValueError(str(error)) from error
        parts, offset = list(map(call, self._encoders, values)), self._head.size
        for position, _ in self._dynamic:
            parts.append(parts[position])
            parts[position] = offset.to_bytes(WORD)
            offset += len(parts[-1])
        return b"".join(parts)

    def decode(self, data: bytes) -> list[Any]:
        if len(data) < self._head.size:
            raise ValueError(f"{len(data)} bytes are too few for ({', '.join(self.types)})")
        if not self._flat:
            try:
                return list(map(partial(map_leaves, _tidy), self.types, self._decode_nested(data)))
            except (DecodingError, OverflowError) as error:
                raise ValueError(str(error)) from error
        values = list(map(call, self._decoders, self._head.unpack_from(data)))
        for position, decode in self._dynamic:
            values[position] = decode(_tail(data, values[position]))
        return values

    def _decode_nested(self, data: bytes) -> tuple[Any, ...]:
        # Read as bytes, because strangers can store text that is not UTF-8.
        return eth_abi.decode([kind.replace("string", "bytes") for kind in self.types], data)


@cache
def members(kind: str) -> tuple[tuple[str, ...], int | None] | None:
    """Returns what a struct or an array holds, or None for any other type.

    That is some types, and how often they repeat: once in a struct, and None in an array of any length.
    """
    parsed = parse(kind)
    if parsed.arrlist:
        return (parsed.item_type.to_type_str(),), next(iter(parsed.arrlist[-1]), None)
    return (tuple(part.to_type_str() for part in parsed.components), 1) if isinstance(parsed, TupleType) else None


def map_leaves(change: Callable[[str, Any], Any], kind: str, value: Any) -> Any:
    """Returns a value with `change(type, part)` in place of each part that is neither a struct nor an array.

    Arrays come back as lists, and structs as tuples.
    """
    if (held := members(kind)) is None:
        return change(kind, value)
    kinds, repeats = held
    if not isinstance(value, list | tuple):
        raise ValueError(f"{describe(value)} is not a {kind}")
    if repeats is not None and len(value) != len(kinds) * repeats:
        raise ValueError(f"{len(value)} values are not a {kind}")
    if kind.endswith("]"):
        return [map_leaves(change, kinds[0], item) for item in value]
    return tuple(map(partial(map_leaves, change), kinds, value))


def topic_type(kind: str) -> str:
    """Returns the type of an event's indexed field as it is logged: one that may not fit a word is hashed."""
    return "bytes32" if kind in _DYNAMIC or members(kind) else kind


def decoder(kind: str) -> Callable[[bytes], Any]:
    """Reads a word of this type, or the content of a string or bytes."""
    if not _FLAT.fullmatch(kind):
        return lambda word: Layout([kind]).decode(word)[0]
    if kind.startswith("uint"):
        return int.from_bytes
    if kind.startswith("int"):
        return lambda word: int.from_bytes(word, signed=True)
    if kind == "address":
        return _decode_address
    if kind == "string":
        return lambda content: content.decode(errors="replace")
    return any if kind == "bool" else bytes


@lru_cache(maxsize=1 << 16)
def _decode_address(word: bytes) -> str:
    return checksummed(word[12:])


def _encoder(kind: str) -> Callable[[Any], bytes]:
    return _integer_encoder(kind) if "int" in kind else _ENCODERS[kind]


def _integer_encoder(kind: str) -> Callable[[Any], bytes]:
    signed, bits = kind.startswith("int"), int(kind.partition("int")[2])
    low, high = (-(1 << bits - 1), 1 << bits - 1) if signed else (0, 1 << bits)

    def encode(value: Any) -> bytes:
        if type(value) is not int or not low <= value < high:
            raise ValueError(f"{describe(value)} is not a {kind}")
        return value.to_bytes(WORD, signed=signed)

    return encode


def _encode_address(address: AddressLike) -> bytes:
    return _address_word(address if type(address) is str else checksummed(address))


@lru_cache(maxsize=1 << 16)
def _address_word(address: str) -> bytes:
    return bytes.fromhex(checksummed(address)[2:]).rjust(WORD, b"\0")


def _encode_bool(value: Any) -> bytes:
    if not isinstance(value, bool):
        raise ValueError(f"{describe(value)} is not a bool")
    return value.to_bytes(WORD)


def _encode_string(value: Any) -> bytes:
    if not isinstance(value, str):
        raise ValueError(f"{describe(value)} is not a string")
    return _padded(value.encode())


def _as_bytes32(value: Any) -> bytes:
    if type(value) is bytes and len(value) == WORD:
        return value
    try:
        return to_hash(value, "it")
    except TrustLayerError as error:
        raise ValueError(f"an argument is not a bytes32: {error}") from None


def _as_bytes(value: Any) -> bytes:
    """Returns a value as bytes. Text must start with `0x` here, since a word such as "face" is hex too."""
    if isinstance(value, str) and value[:2].lower() != "0x":
        raise ValueError(f"{describe(value)} is not a bytes: encode text, or start hex with 0x")
    try:
        return to_bytes(value, "it")
    except TrustLayerError as error:
        raise ValueError(f"an argument is not a bytes: {error}") from None


def _padded(content: bytes) -> bytes:
    return len(content).to_bytes(WORD) + content + bytes(-len(content) % WORD)


_ENCODERS: dict[str, Callable[[Any], bytes]] = {
    "address": _encode_address,
    "bool": _encode_bool,
    "bytes32": _as_bytes32,
    "bytes": lambda value: _padded(_as_bytes(value)),
    "string": _encode_string,
}


def _normalize(kind: str, value: Any) -> Any:
    """Brings an address or bytes to the form that eth-abi takes."""
    if kind == "address":
        return checksummed(value)
    if kind == "bytes32":
        return _as_bytes32(value)
    return _as_bytes(value) if kind.startswith("bytes") or kind == "function" else value


def _tail(data: bytes, offset: int) -> bytes:
    start = offset + WORD
    end = start + int.from_bytes(data[offset:start])
    if end > len(data):
        raise ValueError("a string runs past the end of the data")
    return data[start:end]


def _tidy(kind: str, value: Any) -> Any:
    """Brings eth-abi's output to the fast path's form."""
    if kind == "address":
        return checksummed(value)
    return value.decode(errors="replace") if kind == "string" else value
