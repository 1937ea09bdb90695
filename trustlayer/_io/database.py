"""Opens the SQLite files that users keep. Each carries its kind and its format version."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from trustlayer.errors import TrustLayerError


def open_database(
    path: Path | None, *, noun: str, kind: bytes, version: int, schema: str | Sequence[str], exclusive: bool = False
) -> sqlite3.Connection:
    """Opens a SQLite file of ours, or one in memory. `kind` is four bytes. The caller handles transactions and threads.

    A `schema` with several formats has the statements that lead to each, so that an older file is brought up to date.
    """
    wanted, steps = int.from_bytes(kind), [schema] if isinstance(schema, str) else schema
    database = None
    try:
        if path is not None:
            if path.parent.is_file():
                raise TrustLayerError(f"{path.parent} is a file, and {noun} needs a folder there.")
            path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(
            path or ":memory:", timeout=1 if exclusive else 60, isolation_level=None, check_same_thread=False
        )
        if exclusive:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
        database.execute("BEGIN EXCLUSIVE")
        if not database.execute("SELECT 1 FROM sqlite_schema").fetchone():
            database.execute(f"PRAGMA application_id = {wanted}")
        found, stored = database.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
        if found == wanted and 0 <= stored < version:
            for statement in (*";".join(steps[stored:]).split(";"), f"PRAGMA user_version = {version}"):
                database.execute(statement)
            stored = version
        database.execute("COMMIT")
        if found != wanted:
            raise TrustLayerError(f"{path} is a database, but not {noun}.")
        if stored != version:
            raise TrustLayerError(f"{path} has format {stored}, and this release reads format {version}. Upgrade it.")
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = NORMAL")  # a commit survives a kill; a power cut can only undo the last
    except (sqlite3.Error, OSError, TrustLayerError) as error:
        if database is not None:
            database.close()
        if isinstance(error, TrustLayerError):
            raise
        cause = "another process is using it" if "locked" in str(error) else str(error)
        raise TrustLayerError(f"cannot open {path} as {noun}: {cause}.") from error
    return database
