"""Checks content against its id: CIDs, dag-pb nodes, and the files and directories of UnixFS."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple, Self

import libipld
import mmh3
from eth_hash.auto import keccak
from pure_protobuf.annotations import Field, uint
from pure_protobuf.io.varint import write_unsigned_varint
from pure_protobuf.io.wrappers import to_bytes
from pure_protobuf.message import BaseMessage

from trustlayer._io.files import too_large
from trustlayer.errors import Unreadable

MAX_BLOCK_BYTES = 2 * 2**20  # the most that IPFS nodes exchange

_RAW, _DAG_PB = 0x55, 0x70
_IDENTITY, _SHA2_256 = 0x00, 0x12
_HASHES: dict[int, Callable[[bytes], bytes]] = {
    _IDENTITY: bytes,
    _SHA2_256: lambda block: hashlib.sha256(block).digest(),
    0x13: lambda block: hashlib.sha512(block).digest(),
    0x14: lambda block: hashlib.sha3_512(block).digest(),
    0x16: lambda block: hashlib.sha3_256(block).digest(),
    0x1B: keccak,
    0xB220: lambda block: hashlib.blake2b(block, digest_size=32).digest(),
}
_BYTES, _DIRECTORY, _FILE, _SHARD = 0, 1, 2, 5
_USUAL_CHUNKS = (2**18, 2**20)


class Uncheckable(Unreadable):
    """Content that its id cannot vouch for here, although its keccak-256 still can."""


class Cid(NamedTuple):
    version: int
    codec: int
    hash_code: int
    digest: bytes

    @classmethod
    def parse(cls, written: str | bytes) -> Self:
        found = libipld.decode_cid(written)
        return cls(found["version"], found["codec"], found["hash"]["code"], found["hash"]["digest"])

    def __bytes__(self) -> bytes:
        numbers = [self.version, self.codec] if self.version else []
        numbers += [self.hash_code, len(self.digest)]
        return b"".join(to_bytes(write_unsigned_varint, number) for number in numbers) + self.digest

    def __str__(self) -> str:
        return libipld.encode_cid(bytes(self))

    @property
    def is_checkable(self) -> bool:
        if self.hash_code not in _HASHES:
            return False
        return self.hash_code == _IDENTITY or len(self.digest) == len(_HASHES[self.hash_code](b""))

    def names(self, block: bytes) -> bool:
        return self.is_checkable and _HASHES[self.hash_code](block) == self.digest


@dataclass
class _Link(BaseMessage):
    cid: Annotated[bytes, Field(1)] = b""
    name: Annotated[bytes, Field(2)] = b""
    total_size: Annotated[uint | None, Field(3)] = None


@dataclass
class _Data(BaseMessage):
    kind: Annotated[uint | None, Field(1)] = None
    content: Annotated[bytes | None, Field(2)] = None
    file_size: Annotated[uint | None, Field(3)] = None
    block_sizes: Annotated[list[uint], Field(4, packed=False)] = field(default_factory=list)
    fanout: Annotated[uint | None, Field(6)] = None


@dataclass
class _Node(BaseMessage):
    # dag-pb writes the links first, although their number is the higher.
    links: Annotated[list[_Link], Field(2)] = field(default_factory=list)
    data: Annotated[_Data, Field(1)] = field(default_factory=_Data)


def is_file_of(root: Cid, content: bytes) -> bool:
    """Returns whether the content has this id, as one block or in a layout that IPFS tools use by default."""
    if root.codec != _DAG_PB:
        return root.names(content)
    return any(map(root.names, _usual_roots(root, content)))


def _usual_roots(root: Cid, content: bytes) -> Iterator[bytes]:
    yield _wrap(content)
    for size in _USUAL_CHUNKS:
        chunks = [content[start : start + size] for start in range(0, len(content), size)]
        sizes = [uint(len(chunk)) for chunk in chunks]
        for version, codec, leaves in ((root.version, _DAG_PB, map(_wrap, chunks)), (1, _RAW, chunks)):
            links = [
                _Link(bytes(Cid(version, codec, _SHA2_256, _HASHES[_SHA2_256](leaf))), b"", uint(len(leaf)))
                for leaf in leaves
            ]
            yield bytes(_Node(links, _Data(uint(_FILE), None, uint(len(content)), sizes)))


def _wrap(chunk: bytes) -> bytes:
    return bytes(_Node([], _Data(uint(_FILE), chunk or None, uint(len(chunk)))))


class Reader:
    """Reads one file block by block. `load` returns the block that an id names, having checked it.

    Whatever it raises itself is therefore true of the content, whoever served the blocks.
    """

    def __init__(self, load: Callable[[Cid], bytes], limit: int) -> None:
        self._load = load
        self._limit = limit
        self._blocks: dict[Cid, _Node] = {}
        # Or a publisher could have us throttled, with a file of many tiny blocks.
        self._most_blocks = self._blocks_left = 32 + limit // 2**15

    def read(self, root: Cid, path: Sequence[str]) -> bytes:
        for name in path:
            root = self._find(root, name)
        content, unread = bytearray(), [root]
        while unread:
            node = self._node(unread.pop())
            if node.data.kind not in (_BYTES, _FILE):
                kind = "a directory" if node.data.kind in (_DIRECTORY, _SHARD) else "a link"
                raise Unreadable(f"the IPFS address names {kind}, not a file")
            content += node.data.content or b""
            if max(len(content), node.data.file_size or 0) > self._limit:
                raise too_large(self._limit)
            unread += map(_target, reversed(node.links[: self._most_blocks]))
        return bytes(content)

    def _find(self, directory: Cid, name: str) -> Cid:
        """Finds a name in a directory.

        A large directory is a hash array mapped trie, whose links start with a part of the name's hash.
        """
        wanted, node = name.encode(errors="replace"), self._node(directory)
        place, bits = mmh3.hash64(wanted, signed=False)[0], 64
        while node.data.kind == _SHARD and 0 < (width := (node.data.fanout or 1).bit_length() - 1) <= bits:
            bits -= width
            prefix = b"%0*X" % (-(-width // 4), (place >> bits) % 2**width)
            links = {link.name: link for link in node.links}
            if prefix + wanted in links:
                return _target(links[prefix + wanted])
            if prefix not in links:
                break
            node = self._node(_target(links[prefix]))
        if node.data.kind == _DIRECTORY and (link := next((one for one in node.links if one.name == wanted), None)):
            return _target(link)
        raise Unreadable(f"the IPFS content has no {name[:60]!r} in it")

    def _node(self, cid: Cid) -> _Node:
        self._blocks_left -= 1
        if self._blocks_left < 0:
            raise Uncheckable(f"the IPFS content has more than {self._most_blocks} blocks")
        if not cid.is_checkable:
            raise Uncheckable(f"the IPFS content id uses a hash that cannot be checked (multihash {cid.hash_code:#x})")
        if cid not in self._blocks:
            self._blocks[cid] = _decode(cid, cid.digest if cid.hash_code == _IDENTITY else self._load(cid))
        return self._blocks[cid]


def _decode(cid: Cid, block: bytes) -> _Node:
    """Decodes a block. A block of any codec but dag-pb, such as raw or JSON, is its own content."""
    if cid.codec != _DAG_PB:
        return _Node([], _Data(uint(_BYTES), block))
    try:
        return _Node.loads(block)
    except (EOFError, ValueError, OverflowError):
        raise Unreadable("the IPFS content is not a file: a block of it is malformed") from None


def _target(link: _Link) -> Cid:
    try:
        return Cid.parse(link.cid)
    except ValueError:
        raise Unreadable("the IPFS content is not a file: a link in it is malformed") from None
