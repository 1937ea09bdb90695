"""A node's state at one block, read as it is needed and kept on disk."""

import json
import sqlite3
import weakref
from collections.abc import Callable
from numbers import Integral
from pathlib import Path
from typing import Any

from trustlayer._io.database import open_database
from trustlayer._io.files import user_cache
from trustlayer.chain.failures import Pruned
from trustlayer.chain.interface import Address, Hardfork
from trustlayer.chain.remote.chain import Web3Chain
from trustlayer.chain.remote.hardfork import find_hardfork
from trustlayer.chain.remote.rpc import data, quantity
from trustlayer.errors import NodeError, TrustLayerError

_NOUN = "a fork's cache"
_HINT = "it is safe to delete, and cache= names another folder"
_SCHEMA = "CREATE TABLE answers (block BLOB, question TEXT, answer TEXT, PRIMARY KEY (block, question)) WITHOUT ROWID"


class PinnedState:
    """Asks by the block's hash (EIP-1898), so that a reorganisation can never mix two states, here or in the cache.

    `block` is by default the latest. `cache` is a folder, by default in the user's cache.
    """

    def __init__(self, chain: Web3Chain, block: int | None, cache: Path | None) -> None:
        if block is not None and not (isinstance(block, Integral) and block >= 0):
            raise TrustLayerError(f"a fork starts at a block's number, or by default at the latest: not at {block!r}")
        self._chain = chain
        height = chain.height()
        self.number = height if block is None else int(block)
        if self.number > height or not (header := chain.rpc.read("eth_getBlockByNumber", hex(self.number), False)):
            raise TrustLayerError(f"{chain.rpc.name} has no block {self.number:,}. Its latest is {height:,}.")
        self.hash, self.time = data(header["hash"]), quantity(header["timestamp"])
        self._block = {"blockHash": f"0x{self.hash.hex()}"}
        self._file = (cache or user_cache() / "forks") / f"{chain.chain_id}.sqlite"
        try:
            self._cache = open_database(self._file, noun=_NOUN, kind=b"TLfk", version=1, schema=_SCHEMA)
        except TrustLayerError as error:
            error.hint = _HINT
            raise
        weakref.finalize(self, self._cache.close)

    def account(self, address: Address) -> tuple[int, int, bytes]:
        """Returns a balance, a nonce and code."""
        balance, nonce = (
            self._state(quantity, what, address) for what in ("eth_getBalance", "eth_getTransactionCount")
        )
        return balance, nonce, bytes.fromhex(self._state(lambda code: data(code).hex(), "eth_getCode", address))

    def storage(self, address: Address, slot: int) -> int:
        return int(self._state(quantity, "eth_getStorageAt", address, hex(slot)))

    def block_hash(self, number: int) -> bytes | None:
        """Returns the hash of this block or an earlier one, and None for a later one."""
        if number >= self.number:
            return self.hash if number == self.number else None

        def read() -> str:
            found = self._chain.block_hash(number)
            self.require_standing()
            if found is None:
                raise NodeError(f"{self._chain.rpc.name} no longer has block {number:,}")
            return found.hex()

        return bytes.fromhex(self._cached(f"hash {number}", read))

    def hardfork(self) -> Hardfork:
        hardfork: Hardfork = self._cached("hardfork", lambda: find_hardfork(self._chain.rpc, self._block))
        return hardfork

    def require_standing(self) -> None:
        """Raises if the block has been replaced. Call it after reading anything by a block's number."""
        if self._chain.block_hash(self.number) != self.hash:
            raise NodeError(f"block {self.number:,} was replaced after it was forked. Fork again, at an older block.")

    def _state(self, parse: Callable[[Any], Any], method: str, *params: str) -> Any:
        return self._cached(
            " ".join((method, *params)), lambda: parse(self._chain.rpc.read(method, *params, self._block))
        )

    def _cached(self, question: str, read: Callable[[], Any]) -> Any:
        if kept := self._sql("SELECT answer FROM answers WHERE block = ? AND question = ?", question):
            return json.loads(kept[0])
        try:
            answer = read()
        except NodeError as error:
            if isinstance(error, Pruned):
                error.hint = f"it has dropped the state of block {self.number:,}: fork again, or use an archive node"
            else:
                self.require_standing()
            raise
        self._sql("INSERT OR IGNORE INTO answers VALUES (?, ?, ?)", question, json.dumps(answer))
        return answer

    def _sql(self, statement: str, *values: str) -> Any:
        try:
            return self._cache.execute(statement, (self.hash, *values)).fetchone()
        except sqlite3.Error as error:
            raise TrustLayerError(f"cannot use {self._file} as {_NOUN}: {error} ({_HINT})") from error
