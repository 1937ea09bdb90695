"""The index's database. Of the chain it keeps logs alone, so undoing a block is deleting its rows."""

import hashlib
import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trustlayer._io.database import open_database
from trustlayer.chain.abi.artifact import Event
from trustlayer.errors import TrustLayerError
from trustlayer.offchain.registration import Registration

FORMAT = 2

# `file` is the SHA-256 of an agent's URI. `files` is a cache by that key, and owes nothing to any block.
_FORMAT_1 = """
CREATE TABLE source (description TEXT NOT NULL);
CREATE TABLE checkpoints (block INTEGER PRIMARY KEY, hash BLOB NOT NULL);
CREATE TABLE events (
    id INTEGER PRIMARY KEY, block INTEGER NOT NULL, time INTEGER NOT NULL, hash BLOB NOT NULL, name TEXT NOT NULL,
    agent INTEGER, account TEXT, number INTEGER, tag TEXT, tag2 TEXT, file BLOB, args TEXT NOT NULL
);
CREATE INDEX events_by_name ON events (name, agent);
CREATE INDEX events_by_block ON events (block);
CREATE INDEX revocations ON events (agent, account, number) WHERE name = 'FeedbackRevoked';
CREATE TABLE files (key BLOB PRIMARY KEY, document TEXT NOT NULL, problems TEXT NOT NULL)
"""

# `scans` says how far a segment of blocks has been searched for a token's transfers, and `transfers` what was found.
# An empty sender or recipient there is anyone. `claims` holds the proof in each feedback file that was fetched.
_FORMAT_2 = """
CREATE TABLE transfers (
    token TEXT, sender TEXT, recipient TEXT, block INTEGER, position INTEGER, units TEXT, hash BLOB NOT NULL,
    PRIMARY KEY (token, sender, block, position, recipient, units)
) WITHOUT ROWID;
CREATE INDEX transfers_by_recipient ON transfers (token, recipient, block);
CREATE TABLE scans (
    token TEXT, sender TEXT, recipient TEXT, segment INTEGER, block INTEGER NOT NULL,
    PRIMARY KEY (token, sender, recipient, segment)
) WITHOUT ROWID;
CREATE TABLE claims (key BLOB PRIMARY KEY, claim TEXT, failures INTEGER NOT NULL, tried REAL NOT NULL)
"""
_SCHEMA = (_FORMAT_1, _FORMAT_2)

_AGENTS = """
WITH uris AS (SELECT agent, max(id), file, args FROM events WHERE name IN ('Registered', 'URIUpdated') GROUP BY agent),
owners AS (SELECT agent, max(id), account FROM events WHERE name = 'Transfer' GROUP BY agent)
SELECT agent, account, args, document, problems
FROM uris LEFT JOIN owners USING (agent) LEFT JOIN files ON key = file
WHERE (:owner IS NULL OR account = :owner) ORDER BY agent
"""

_STANDING_FEEDBACK = """
name = 'NewFeedback' AND NOT EXISTS (
    SELECT 1 FROM events AS later INDEXED BY revocations WHERE later.name = 'FeedbackRevoked'
    AND later.agent = events.agent AND later.account = events.account AND later.number = events.number
)
"""


class Store:
    """Several processes may share a file. `source` says which chain and contracts it is of."""

    def __init__(self, path: Path | None, source: str) -> None:
        self._path = path
        self._sql = open_database(path, noun="an index", kind=b"TLix", version=FORMAT, schema=_SCHEMA)
        with self.writing():
            self._sql.execute("INSERT INTO source SELECT ? WHERE NOT EXISTS (SELECT 1 FROM source)", (source,))
        if (stored := next(self.rows("SELECT description FROM source"))[0]) != source:
            self.close()
            raise TrustLayerError(f"{path} is the index of {stored}, not of {source}. Name another file.")

    def close(self) -> None:
        self._sql.close()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Opens a transaction, so that all is written or nothing."""
        try:
            self._sql.execute("BEGIN IMMEDIATE")
            with self._sql:
                yield
        except sqlite3.Error as error:
            raise self._failure("write", error) from error

    def checkpoint(self, at_most: int = 2**62) -> tuple[int, bytes] | None:
        """Returns the last block up to which all is stored, with its hash."""
        query = "SELECT block, hash FROM checkpoints WHERE block <= ? ORDER BY block DESC LIMIT 1"
        return next(self.rows(query, (at_most,)), None)

    def count(self, first: int, last: int) -> int:
        return int(next(self.rows("SELECT count(*) FROM events WHERE block BETWEEN ? AND ?", (first, last)))[0])

    def add(self, events: Iterable[Event], block: int, block_hash: bytes) -> None:
        self._sql.executemany("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", map(_row, events))
        self._sql.execute("INSERT INTO checkpoints VALUES (?, ?)", (block, block_hash))

    def drop_after(self, block: int) -> None:
        self._sql.execute("DELETE FROM events WHERE block > ?", (block,))
        self._sql.execute("DELETE FROM checkpoints WHERE block > ?", (block,))
        self._sql.execute("DELETE FROM transfers WHERE block > ?", (block,))
        self._sql.execute("UPDATE scans SET block = ?1 WHERE block > ?1", (block,))

    def write(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        """Runs a statement for each row, within `writing`."""
        self._sql.executemany(statement, rows)

    def keep_file(self, uri: str, file: Registration) -> None:
        row = (_key(uri), file.to_json().decode(), json.dumps(file.problems))
        self._sql.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", row)

    def file(self, uri: str) -> Registration | None:
        """Returns the copy that was kept of the file at this URI, if there is one."""
        row = next(self.rows("SELECT document, problems FROM files WHERE key = ?", (_key(uri),)), None)
        return _file(*row) if row else None

    def agents(self, owner: str | None = None) -> Iterator[tuple[int, str, str, Registration | None]]:
        """Yields each agent's id, owner and URI, and its file if that was fetched."""
        for agent, account, args, document, problems in self.rows(_AGENTS, {"owner": owner}):
            yield agent, account, _uri(json.loads(args)), _file(document, problems) if document else None

    def events(self, names: Sequence[str]) -> Iterator[Event]:
        return self._events("name IN (SELECT value FROM json_each(?))", json.dumps(names))

    def feedback(self, tag: str, tag2: str | None) -> Iterator[Event]:
        """Yields all feedback, with what was revoked."""
        return self._events("name = 'NewFeedback' AND tag = ? AND tag2 = coalesce(?, tag2)", tag, tag2)

    def feedback_of(self, agent: int) -> Iterator[Event]:
        """Yields the agents' feedback, less what was revoked."""
        return self._events(f"agent = ? AND {_STANDING_FEEDBACK}", agent)

    def tags(self) -> Counter[tuple[str, str]]:
        """Counts the feedback that stands under each pair of tags."""
        query = f"SELECT tag, tag2, count(*) FROM events WHERE {_STANDING_FEEDBACK} GROUP BY 1, 2 ORDER BY 3 DESC"
        return Counter({(tag, tag2): count for tag, tag2, count in self.rows(query)})

    def rated_under(self, tag: str) -> set[int]:
        query = f"SELECT agent FROM events WHERE ? IN (tag, tag2) AND {_STANDING_FEEDBACK}"
        return {agent for (agent,) in self.rows(query, (tag,))}

    def _events(self, condition: str, *values: Any) -> Iterator[Event]:
        query = f"SELECT name, args, block, time, hash FROM events WHERE {condition} ORDER BY id"
        for name, args, block, time, transaction in self.rows(query, values):
            yield Event(name, json.loads(args, object_hook=_with_bytes), block, time, transaction)

    def rows(self, query: str, values: Sequence[Any] | dict[str, Any] = ()) -> Iterator[Any]:
        try:
            yield from self._sql.execute(query, values)
        except sqlite3.Error as error:
            raise self._failure("read", error) from error

    def _failure(self, verb: str, error: sqlite3.Error) -> TrustLayerError:
        is_damaged = getattr(error, "sqlite_errorname", "").startswith("SQLITE_CORRUPT")
        fix = " Delete it, and it is built again from the chain." * is_damaged
        return TrustLayerError(f"cannot {verb} the index {self._path or 'in memory'}: {error}.{fix}")


_encode = json.JSONEncoder(separators=(",", ":"), default=lambda value: {"hex": value.hex()}).encode


def _with_bytes(table: dict[str, Any]) -> Any:
    return bytes.fromhex(table["hex"]) if "hex" in table else table


def _row(event: Event) -> tuple[Any, ...]:
    args = event.args
    return (
        event.block,
        event.time,
        event.transaction,
        event.name,
        args.get("agentId", args.get("tokenId")),
        args.get("clientAddress") or args.get("to"),
        args.get("feedbackIndex"),
        args.get("tag1"),
        args.get("tag2"),
        _key(_uri(args)) if event.name in ("Registered", "URIUpdated") else None,
        _encode(args),
    )


def _file(document: str, problems: str) -> Registration:
    file = Registration.read(json.loads(document))
    file.problems[:] = json.loads(problems)  # those of the file as it was found, since the copy is repaired
    return file


def _uri(args: dict[str, Any]) -> str:
    return str(args.get("newURI", args.get("agentURI")))


def _key(uri: str) -> bytes:
    return hashlib.sha256(uri.encode()).digest()
