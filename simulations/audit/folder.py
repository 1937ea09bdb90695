"""The audit's folder. It keeps each episode's outcome, so an audit that is started again plays only the rest."""

import json
import logging
import shutil
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from simulations.audit.config import Subject
from simulations.audit.job import Outcome
from simulations.schema import AuditSummary, TargetSummary
from simulations.store.files import differences, name_other_release, read_json, write_tables, write_whole
from simulations.store.folder import ResultFolder
from simulations.store.outcomes import EPISODES, keep_outcome, open_outcomes, read_outcome
from simulations.store.stored_code import AUDIT_REQUEST
from trustlayer import TrustLayerError

PLAYED_SEED = 0
"""The fresh seed on which the tables of each best attack are kept."""

PLAYS = "plays"

_HOME = Path("audits")
_FOUNDRY = "foundry"
_GROWING = ("subjects", "plugins", "sources")


class AuditFolder(ResultFolder[AuditSummary | TargetSummary]):
    noun = "audit"
    request_name = AUDIT_REQUEST
    summary_type: type[AuditSummary | TargetSummary] = AuditSummary
    written = (EPISODES, _FOUNDRY, PLAYS)

    def request_conflict(self, stored: dict[str, Any], request: Mapping[str, Any]) -> str | None:
        """Allows an audit to be repeated here, with more rules if need be, since that loses nothing."""
        wanted = {**request, **{key: {name: request[key].get(name) for name in stored[key]} for key in _GROWING}}
        if release := name_other_release(stored, request):
            return f"{self.path} holds an audit of {release}, which alone can finish it or add to it."
        for file, digest in stored["sources"].items():
            if request["sources"].get(file, digest) != digest:
                return f"{self.path} holds the audit of an earlier {Path(file).name}."
        changed = next(differences(stored, wanted), None)
        return changed and f"{self.path} holds an audit that differs in its {changed}."

    def summary(self) -> AuditSummary | TargetSummary:
        has_market = not self.summary_file.is_file() or "audits" in read_json(self.summary_file)
        self.summary_type = AuditSummary if has_market else TargetSummary
        return super().summary()

    def earlier(self) -> list[Path]:
        """Returns the folders that `first_free` passed over for this one, the latest first."""
        name, _, number = self.path.name.rpartition("-")
        if not (number.isdecimal() and self.path.with_name(name).is_dir()):
            return []
        return [self.path.with_name(f"{name}-{one}" if one > 1 else name) for one in range(int(number) - 1, 0, -1)]

    def write_files(self, files: Mapping[str, str]) -> None:
        """Writes each file, given its path within the folder."""
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            write_whole(self.path / name, text)

    def play_path(self, scenario: str, arm: str) -> Path:
        """Returns where the tables are of an arm of the attack that the file `scenario` replays."""
        return self.path / PLAYS / Path(scenario).stem / arm / str(PLAYED_SEED)

    def write_play(self, scenario: str, arms: Mapping[str, Mapping[str, bytes]]) -> None:
        """Replaces the tables that are kept of an attack."""
        shutil.rmtree(self.path / PLAYS / Path(scenario).stem, ignore_errors=True)
        for arm, parquet in arms.items():
            write_tables(self.path, self.play_path(scenario, arm), parquet)

    @contextmanager
    def open_locked(self, request: Mapping[str, Any], code: Mapping[Path, bytes] | None = None) -> Iterator[None]:
        with super().open_locked(request, code), closing(open_record(self.path / EPISODES)) as self._sql:
            yield

    def borrow(self, subjects: Sequence[Subject]) -> None:
        """Takes what the other audits in `audits/` have played of these. One that is busy or damaged is passed over."""
        for file in sorted(set(_HOME.glob(f"*/{EPISODES}")) - {self.path / EPISODES}):
            with suppress(TrustLayerError, sqlite3.DatabaseError), closing(open_record(file)) as other:
                for mark in dict.fromkeys(subject.fingerprint for subject in subjects):
                    rows = other.execute("SELECT * FROM outcomes WHERE episode GLOB ?", (f"{mark}*",)).fetchall()
                    new = [row for row in rows if self.outcome(row[0]) is None]
                    self._sql.executemany("INSERT INTO outcomes VALUES (?, ?)", new)
                    if taken := sum(not name.startswith(f"{mark}-probe") for name, _ in new):
                        logging.getLogger("trustlayer").info(f"Reusing {taken:,} episodes from {file.parent}.")

    def best_attacks(self, subject: Subject, most: int) -> list[tuple[str, Outcome]]:
        """Returns the stored episodes of a subject in which an attack earned most, outside the pricing of goals."""
        query = "SELECT * FROM outcomes WHERE episode GLOB ? ORDER BY json_extract(outcome, '$.profit') DESC LIMIT ?"
        rows = self._sql.execute(query, (f'{subject.fingerprint} * {{"*', most))
        return [(episode, json.loads(outcome)) for episode, outcome in rows]

    def forget(self, subject: Subject) -> None:
        self._sql.execute("DELETE FROM outcomes WHERE episode GLOB ?", (f"{subject.fingerprint}*",))

    def outcome(self, episode: str) -> Outcome | None:
        stored = read_outcome(self._sql, episode)
        return None if stored is None else dict(stored)

    def keep(self, episode: str, outcome: Outcome) -> None:
        keep_outcome(self._sql, episode, outcome)


def open_record(file: Path) -> sqlite3.Connection:
    return open_outcomes(file, "an audit's record", b"TLau")
