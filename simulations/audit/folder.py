"""The audit's folder. It keeps each episode's outcome, so an audit that is started again plays only the rest."""

import json
import logging
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from simulations.audit.config import Subject
from simulations.audit.job import Outcome
from simulations.store.base import differences, first_free, keep_modules, name_other_release, plugin_copy, write_whole
from simulations.store.export import refuse_links
from simulations.store.stored_code import AUDIT_REQUEST
from trustlayer import TrustLayerError
from trustlayer._io.database import open_database

FORMAT = 1

_SCHEMA = "CREATE TABLE outcomes (episode TEXT PRIMARY KEY, outcome TEXT NOT NULL)"
_HOME = Path("audits")
_EPISODES = "episodes.sqlite"
_GROWING = ("subjects", "plugins", "sources")


class AuditFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.request_file = self.path / AUDIT_REQUEST
        self.summary_file = self.path / "summary.json"
        self.report_file = self.path / "report.html"

    @classmethod
    def free(cls, name: str, request: Mapping[str, Any]) -> "AuditFolder":
        """The first under `audits/` that can take this request."""
        return cls(first_free(_HOME / name, lambda path: cls(path).obstacle(request), "audit"))

    def obstacle(self, request: Mapping[str, Any]) -> str | None:
        """An audit may be repeated here, with more rules if need be, since that loses nothing."""
        if not self.request_file.is_file():
            if self.path.is_file() or any(not entry.name.startswith(_EPISODES) for entry in self.path.glob("*")):
                return f"{self.path} is neither empty nor an audit's folder."
            return None
        try:
            begun = json.loads(self.request_file.read_bytes())
            wanted = {**request, **{key: {name: request[key].get(name) for name in begun[key]} for key in _GROWING}}
        except (ValueError, LookupError, TypeError):
            return f"{self.request_file} is damaged."
        if release := name_other_release(begun, request):
            return f"{self.path} holds an audit of {release}, which alone can finish it or add to it."
        for file, digest in begun["sources"].items():
            if request["sources"].get(file, digest) != digest:
                return f"{self.path} holds the audit of an earlier {Path(file).name}."
        changed = next(differences(begun, wanted), None)
        return changed and f"{self.path} holds an audit that differs in its {changed}."

    @contextmanager
    def begun(
        self, request: Mapping[str, Any], plugins: Mapping[str, bytes], modules: Mapping[str, bytes]
    ) -> Iterator[None]:
        """The database's lock holds the folder against other processes."""
        if obstacle := self.obstacle(request):
            raise TrustLayerError(f"{obstacle} Choose another folder with --out.")
        refuse_links(self.path, _EPISODES, "plugins")
        self._sql = open_record(self.path / _EPISODES)
        with closing(self._sql):
            write_whole(self.request_file, json.dumps(request, indent=2))
            for file, digest in request["plugins"].items():
                copy = self.path / plugin_copy(file, digest)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(plugins[file])
            keep_modules(self.path, modules)
            yield

    def borrow(self, subjects: Sequence[Subject]) -> None:
        """Takes what the other audits in `audits/` have played of these. One that is busy or damaged is passed over."""
        for file in sorted(set(_HOME.glob(f"*/{_EPISODES}")) - {self.path / _EPISODES}):
            with suppress(TrustLayerError, sqlite3.DatabaseError), closing(open_record(file)) as other:
                for subject in subjects:
                    rows = other.execute("SELECT * FROM outcomes WHERE episode GLOB ?", (f"{subject.fingerprint}*",))
                    if taken := self._sql.executemany("INSERT OR IGNORE INTO outcomes VALUES (?, ?)", rows).rowcount:
                        logging.getLogger("trustlayer").info(f"Reusing {taken:,} episodes from {file.parent}.")

    def best_attacks(self, subject: Subject, most: int) -> list[tuple[str, Outcome]]:
        """The stored episodes of a subject in which an attack earned most, outside the pricing of goals."""
        query = "SELECT * FROM outcomes WHERE episode GLOB ? ORDER BY json_extract(outcome, '$.profit') DESC LIMIT ?"
        rows = self._sql.execute(query, (f'{subject.fingerprint} * {{"*', most))
        return [(episode, json.loads(outcome)) for episode, outcome in rows]

    def forget(self, subject: Subject) -> None:
        self._sql.execute("DELETE FROM outcomes WHERE episode GLOB ?", (f"{subject.fingerprint}*",))

    def outcome(self, episode: str) -> Outcome | None:
        row = self._sql.execute("SELECT outcome FROM outcomes WHERE episode = ?", (episode,)).fetchone()
        return None if row is None else dict(json.loads(row[0]))

    def keep(self, episode: str, outcome: Outcome) -> None:
        self._sql.execute("INSERT OR REPLACE INTO outcomes VALUES (?, ?)", (episode, json.dumps(outcome)))


def open_record(file: Path) -> sqlite3.Connection:
    return open_database(file, noun="an audit's record", kind=b"TLau", version=FORMAT, schema=_SCHEMA, exclusive=True)
