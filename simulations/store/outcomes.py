"""The SQLite record in which an audit or a study keeps each episode's outcome, as JSON."""

import json
import sqlite3
from pathlib import Path
from typing import Any

from simulations.schema.base import FORMAT
from trustlayer._io.database import open_database

EPISODES = "episodes.sqlite"

_SCHEMA = "CREATE TABLE outcomes (episode TEXT PRIMARY KEY, outcome TEXT NOT NULL)"


def open_outcomes(file: Path, noun: str, kind: bytes) -> sqlite3.Connection:
    return open_database(file, noun=noun, kind=kind, version=FORMAT, schema=_SCHEMA, exclusive=True)


def read_outcome(record: sqlite3.Connection, episode: str) -> Any:
    """Returns what is kept for the episode, or None."""
    row = record.execute("SELECT outcome FROM outcomes WHERE episode = ?", (episode,)).fetchone()
    return None if row is None else json.loads(row[0])


def keep_outcome(record: sqlite3.Connection, episode: str, outcome: object) -> None:
    record.execute("INSERT OR REPLACE INTO outcomes VALUES (?, ?)", (episode, json.dumps(outcome)))
