"""All of a node's state in one SQLite database: the EVM's own, and the blocks, receipts and logs as they are served."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from eth.db.backends.base import BaseDB

from trustlayer._io.database import open_database

Json: TypeAlias = dict[str, Any]

FORMAT = 1

_SCHEMA = """
CREATE TABLE evm (key BLOB PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE clock (ahead INTEGER NOT NULL);
INSERT INTO clock VALUES (0);
CREATE TABLE blocks (
    number INTEGER PRIMARY KEY, hash TEXT NOT NULL UNIQUE, block TEXT NOT NULL,
    transaction_hash TEXT UNIQUE, sent TEXT, receipt TEXT
);
CREATE TABLE logs (
    block INTEGER, position INTEGER, address TEXT, topic0 TEXT, topic1 TEXT, topic2 TEXT, topic3 TEXT, log TEXT,
    PRIMARY KEY (block, position)
)
"""


class Store(BaseDB):
    """As a mapping it is py-evm's database. A block holds one transaction at most."""

    def __init__(self, folder: Path | None) -> None:
        path = None if folder is None else folder / "node.sqlite"
        self._sql = open_database(
            path, noun="a node's state", kind=b"TLnd", version=FORMAT, schema=_SCHEMA, exclusive=True
        )

    def __getitem__(self, key: bytes) -> bytes:
        if (row := self._sql.execute("SELECT value FROM evm WHERE key = ?", (key,)).fetchone()) is None:
            raise KeyError(key)
        return bytes(row[0])

    def __setitem__(self, key: bytes, value: bytes) -> None:
        self._sql.execute("INSERT OR REPLACE INTO evm VALUES (?, ?)", (key, value))

    def __delitem__(self, key: bytes) -> None:
        self._sql.execute("DELETE FROM evm WHERE key = ?", (key,))

    def close(self) -> None:
        self._sql.close()

    @contextmanager
    def atomically(self) -> Iterator[None]:
        self._sql.execute("BEGIN")
        with self._sql:
            yield

    @property
    def clock_ahead(self) -> int:
        """Seconds by which the chain's clock leads the wall's."""
        return int(self._sql.execute("SELECT ahead FROM clock").fetchone()[0])

    @clock_ahead.setter
    def clock_ahead(self, seconds: int) -> None:
        self._sql.execute("UPDATE clock SET ahead = ?", (seconds,))

    def height(self) -> int:
        """Returns the number of the last stored block, or -1 before the first."""
        return int(self._sql.execute("SELECT coalesce(max(number), -1) FROM blocks").fetchone()[0])

    def add_block(self, block: Json, sent: Json | None = None, receipt: Json | None = None) -> None:
        number = int(block["number"], 16)
        self._sql.execute(
            "INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?)",
            (number, block["hash"], json.dumps(block), sent and sent["hash"], json.dumps(sent), json.dumps(receipt)),
        )
        for position, log in enumerate(receipt["logs"] if receipt else ()):
            topics = [*log["topics"], None, None, None, None][:4]
            row = (number, position, log["address"], *topics, json.dumps(log))
            self._sql.execute("INSERT INTO logs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)

    def drop_blocks_after(self, number: int) -> None:
        self._sql.execute("DELETE FROM blocks WHERE number > ?", (number,))
        self._sql.execute("DELETE FROM logs WHERE block > ?", (number,))

    def find(self, part: str, **where: int | str) -> Json | None:
        """Finds a `block`, its `sent` transaction or its `receipt`, by `number`, `hash` or `transaction_hash`."""
        ((column, value),) = where.items()
        row = self._sql.execute(f"SELECT {part} FROM blocks WHERE {column} = ?", (value,)).fetchone()
        found: Json | None = row and json.loads(row[0])
        return found

    def logs(self, first: int, last: int, wanted: Mapping[str, Sequence[str]]) -> list[Json]:
        """Returns the logs that match a filter.

        `wanted` lists the values that `address`, `topic0` and so on may have.
        """
        tests = "".join(f" AND {column} IN (SELECT value FROM json_each(?))" for column in wanted)
        rows = self._sql.execute(
            f"SELECT log FROM logs WHERE block BETWEEN ? AND ?{tests} ORDER BY block, position",
            (first, last, *map(json.dumps, wanted.values())),
        )
        return [json.loads(log) for (log,) in rows]
