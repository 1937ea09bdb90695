"""A study's folder. It keeps each episode's outcome, so a study that is started again plays only the rest."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from marketplace import Metric
from simulations.store.files import differences, name_other_release
from simulations.store.folder import AnySummary, ResultFolder
from simulations.store.outcomes import EPISODES, keep_outcome, open_outcomes, read_outcome
from simulations.store.run_folder import take_seeds
from simulations.studies.job import Outcome


class StudyFolder(ResultFolder[AnySummary]):
    written = (EPISODES,)

    def request_conflict(self, stored: dict[str, Any], request: Mapping[str, Any]) -> str | None:
        """Allows the same study to be repeated here, with more seeds or `iterations` if need be."""
        if release := name_other_release(stored, request):
            return f"{self.path} holds a study of {release}, which alone can finish it."
        if stored.get("iterations", 0) < request.get("iterations", 0):
            stored["iterations"] = request["iterations"]
        if take_seeds(stored["scenario"]) <= take_seeds(scenario := dict(request["scenario"])):
            request = {**request, "scenario": scenario}
        changed = next(differences(stored, dict(request)), None)
        return changed and f"{self.path} holds a study that differs in its {changed}."

    @contextmanager
    def open_locked(self, request: Mapping[str, Any], code: Mapping[Path, bytes] | None = None) -> Iterator[None]:
        with (
            super().open_locked(request, code),
            closing(open_outcomes(self.path / EPISODES, "a study's record", b"TLst")) as self._sql,
        ):
            yield

    def outcome(self, episode: str) -> Outcome | None:
        if (stored := read_outcome(self._sql, episode)) is None:
            return None
        profits, metrics = stored
        return Outcome(profits, {name: Metric(*fields) for name, fields in metrics.items()})

    def keep(self, episode: str, outcome: Outcome) -> None:
        keep_outcome(self._sql, episode, outcome)
