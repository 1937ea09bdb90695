"""The run folder: where each thing is kept, and how it is written so that a crash loses nothing finished."""

import hashlib
import shlex
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import cached_property
from operator import not_
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel, Field

from marketplace import Market, Metric, Tables
from marketplace.core.window import after_burn_in
from simulations.config.arm import Arm
from simulations.config.scenario import Scenario
from simulations.config.seeds import write_seeds
from simulations.config.unopened import UnopenedMarket
from simulations.schema import RunSummary
from simulations.schema.base import FORMAT
from simulations.schema.run import LocalModel
from simulations.store.export import write_results
from simulations.store.files import (
    MODULES,
    differences,
    name_other_release,
    plugin_copy,
    stored_files,
    use_modules,
    write_tables,
    write_whole,
)
from simulations.store.folder import ResultFolder, validated
from simulations.store.provenance import bytecode_hashes
from simulations.store.recording import Recording
from simulations.store.stored_code import AUDIT_REQUEST
from trustlayer import TrustLayerError

QUIZ = "quiz"
"""Stands for the seed in the recording of the questions that an arm's models are asked before they play."""

_WORD = 32  # bytes
_OTHER_KINDS = {
    AUDIT_REQUEST: ("an audit", "To check an attack, play its attack.toml with `trustlayer run`, and verify that run."),
    "equilibrium.json": (
        "an equilibrium search, which keeps no transactions",
        "To check it, play its equilibrium.toml with `trustlayer run`, and verify that run.",
    ),
    "sensitivity.json": (
        "a sensitivity analysis, which keeps no transactions",
        "To check it, repeat its command with another --out.",
    ),
    "certification.json": ("a certification", "Each trait's folder in it is a run."),
}


class Manifest(BaseModel):
    """All that decides a run's result. `bytecode`, `plugins` and `sources` hold SHA-256 hashes.

    `plugins` are the user's files that the scenario names, and `sources` the other modules of theirs in use.
    """

    format: int = FORMAT
    scenario: Scenario
    engine: str
    versions: dict[str, str]
    bytecode: dict[str, str]
    plugins: dict[str, str]
    sources: dict[str, str]
    local_model: LocalModel | None = Field(None, exclude_if=not_)


class RunFolder(ResultFolder[RunSummary]):
    """A run is finished once its checksums are written, which is the last step.

    Unless `trust_code`, none of the classes that its scenario names is imported. With `is_own`, the user has just
    named those classes, and they are imported from the user's files alone.
    """

    noun = "run"
    request_name = "scenario.json"
    summary_type = RunSummary
    written = ("episodes", "answers")

    def __init__(self, path: str | Path, *, trust_code: bool = False, is_own: bool = False) -> None:
        self._is_own = is_own
        self.trust_code = trust_code
        super().__init__(path)
        self.checksums_file = self.path / "SHA256SUMS"
        self._quiz_file = self.path / "quiz.parquet"
        self._arms: dict[str, Arm] = {}
        self._metrics: dict[tuple[str, int], list[Metric]] = {}

    @property
    def finished(self) -> bool:
        return self.checksums_file.is_file()

    @cached_property
    def manifest(self) -> Manifest:
        if not self.request_file.is_file():
            raise TrustLayerError(f"{self.path} is not a run folder: {self._what_it_is()}")
        manifest = validated(Manifest, self.request(), self.request_file)
        self._use_plugin_copies(manifest)
        if self.trust_code:
            use_modules(self.path, manifest.sources)
        elif not self._is_own:
            manifest.scenario.distrust()
        return manifest

    @property
    def market(self) -> type[Market]:
        """The kind of market, which all arms share."""
        return self.arm(next(iter(self.manifest.scenario.arms))).market

    @property
    def is_opened(self) -> bool:
        """Whether its markets are ours or are trusted, so that its metrics and charts can be worked out."""
        return all(self.arm(name).market is not UnopenedMarket for name in self.manifest.scenario.arms)

    def arm(self, name: str) -> Arm:
        if name not in self._arms:
            self._arms[name] = self.manifest.scenario.arm(name)
        return self._arms[name]

    def request_conflict(self, stored: dict[str, Any], request: Mapping[str, Any]) -> str | None:
        """Allows a run to be finished, to get more seeds, or to be worded anew."""
        wanted = deepcopy(request)
        had = take_seeds(stored["scenario"]) if isinstance(stored.get("scenario"), dict) else set()
        seeds, changed = take_seeds(wanted["scenario"]), next(differences(stored, wanted), None)
        is_reworded = not changed and _wording(stored["scenario"]) != _wording(wanted["scenario"])
        reuse = f" --replay {self.path} uses its answers again." * (self.path / "answers").is_dir()
        if changed == "engine":
            reuse = f" It was played with --engine {stored['engine']}.{reuse}"
        if release := name_other_release(stored, wanted):
            return f"{self.path} holds a run of {release}, which alone can finish it or add to it.{reuse}"
        own = write_seeds(sorted(had))
        if self.finished and (changed or not seeds >= had or (seeds == had and not is_reworded)):
            adding = f"--seeds above {own}" if own.isdecimal() else f"--seeds that include {own}"
            more = f" Its {changed} differs.{reuse}" if changed else f" Only {adding} can add to it."
            return f"{self.path} holds a finished run, which is never overwritten.{more}"
        if changed:
            return f"{self.path} holds an unfinished run that differs in its {changed}.{reuse}"
        if not seeds >= had:
            return f"{self.path} holds an unfinished run of {len(had)} seeds, which --seeds {own} finishes."
        return None

    def write_request(self, request: Mapping[str, Any]) -> None:
        """Writes the manifest, and reopens a finished run."""
        if self.finished:
            self.check_files()  # or an edit would be sealed in with the new seeds
            self.checksums_file.unlink()
        super().write_request(request)
        vars(self).pop("manifest", None)
        self._metrics.clear()  # the burn-in may have changed

    def episode_path(self, arm: str, seed: int) -> Path:
        return self.path / "episodes" / arm / str(seed)

    def has_episode(self, arm: str, seed: int) -> bool:
        return self.episode_path(arm, seed).is_dir()

    def episodes(self) -> list[tuple[str, int]]:
        """Returns the episodes that are done."""
        return [episode for episode in self.manifest.scenario.episodes() if self.has_episode(*episode)]

    def write_episode(self, arm: str, seed: int, parquet: Mapping[str, bytes]) -> None:
        write_tables(self.path, self.episode_path(arm, seed), parquet)

    def tables(self, arm: str, seed: int) -> "_StoredTables":
        return _StoredTables(self.episode_path(arm, seed))

    def measured_tables(self, arm: str, seed: int) -> Tables:
        """Returns an episode's tables without the rounds of its burn-in."""
        scenario = self.manifest.scenario
        return after_burn_in(self.tables(arm, seed), scenario.rounds_left_out(arm), scenario.arms[arm].market["rounds"])

    def metrics(self, arm: str, seed: int) -> list[Metric]:
        if (arm, seed) not in self._metrics:
            self._metrics[arm, seed] = self.arm(arm).measure(self.measured_tables(arm, seed))
        return self._metrics[arm, seed]

    @property
    def knows_metrics(self) -> bool:
        """Whether `known_metrics` can answer. Until a run is finished, its summary may be that of fewer seeds."""
        return self.is_opened or (self.finished and bool(self._stored_summary.own_market))

    def known_metrics(self, arm: str, seed: int) -> list[Metric]:
        """Returns an episode's metrics. Those of a market that may not be run are the summary's, if it has them."""
        if self.is_opened or not (self.finished and (own := self._stored_summary.own_market)):
            return self.metrics(arm, seed)
        place = self.manifest.scenario.seed_values.index(seed)
        return [
            Metric(name, own.by_seed[arm][name][place], about.label, about.unit)
            for name, about in self._stored_summary.metrics.items()
        ]

    @cached_property
    def _stored_summary(self) -> RunSummary:
        return self.summary()

    def recording(self, arm: str, seed: int | str) -> Recording:
        return Recording(self.path / "answers" / arm / f"{seed}.jsonl", seed)

    def quiz(self) -> pl.DataFrame:
        """Returns each answer that a model gave about its own payoffs. It is empty where none was asked."""
        try:
            return pl.read_parquet(self._quiz_file.read_bytes()) if self._quiz_file.exists() else pl.DataFrame()
        except pl.exceptions.PolarsError as error:
            raise TrustLayerError(f"{self._quiz_file} is damaged.") from error

    def write_quiz(self, answers: pl.DataFrame) -> None:
        self._quiz_file.unlink(missing_ok=True)  # in somebody else's folder it may be a link
        answers.write_parquet(self._quiz_file)

    def read_contracts(self) -> dict[str, bytes]:
        """Returns the creation code, by name, of each contract that the run deployed and this release has changed."""
        changed = {digest: name for name, digest in self.manifest.bytecode.items() - bytecode_hashes().items()}
        found = {}
        for arm, seed in dict(self.episodes()).items() if changed else ():
            for data in self.tables(arm, seed).where("ledger", pl.col("to").is_null())["data"]:
                for end in range(len(data), 0, -_WORD):  # the constructor's arguments follow the code
                    if name := changed.get(hashlib.sha256(data[:end]).hexdigest()):
                        found[name] = data[:end]
        return found

    def write_report(self, page: str, results: Mapping[str, str] | None = None) -> None:
        """Writes the report and the results.

        The results have no checksums: they are there to be opened, edited and saved.
        """
        super().write_report(page)
        if self.finished:
            self._store_checksums(self.checksums() | {self.report_file.name: _sha256(self.report_file)})
        write_results(self.path, results or {})

    def write_checksums(self) -> None:
        """Marks the run as finished."""
        self._store_checksums({self._name(path): _sha256(path) for path in self._own_files()})

    def checksums(self) -> dict[str, str]:
        lines = self.checksums_file.read_text("utf-8", errors="replace").splitlines()
        return {name: digest for digest, _, name in (line.partition("  ") for line in lines if line)}

    def check_files(self, *, report: bool = True) -> int:
        """Raises unless the run is finished and its files are as it left them. Returns how many were checked."""
        if not self.finished:
            scenario = self.manifest.scenario  # a folder that is no run at all is told so first
            raise TrustLayerError(
                f"the run in {self.path} is unfinished: it has no {self.checksums_file.name}. "
                f"Repeat its command, for {scenario.seeds} seeds, to finish it."
            )
        recorded, present = self.checksums(), {self._name(path): path for path in self._own_files()}
        faults = [
            f"{name} {'is missing' if name not in present else 'was changed' if name in recorded else 'was added'}"
            for name in sorted(recorded.keys() | present.keys())
            if (report or name != self.report_file.name)
            and (name not in present or recorded.get(name) != _sha256(present[name]))
        ]
        if faults:
            more = f", and {len(faults) - 3} more" if len(faults) > 3 else ""
            raise TrustLayerError(f"{self.path} was edited after its run: {', '.join(faults[:3])}{more}.")
        return len(recorded)

    def _what_it_is(self) -> str:
        """Says what a path that holds no run does hold, and what to do with it."""
        if not self.path.is_dir():
            return "it is a file." if self.path.exists() else "there is no such folder."
        for request, (kind, advice) in _OTHER_KINDS.items():
            if (self.path / request).is_file():
                shown = f"`trustlayer view {shlex.quote(str(self.path))}` shows it, as does its report.html."
                return f"it holds {kind}. {shown} {advice}"
        if inner := min(self.path.glob(f"*/{self.request_name}"), default=None):
            return f"it has no {self.request_name}. Name one of the runs in it, such as {inner.parent}."
        return f"it has no {self.request_name}."

    def _use_plugin_copies(self, manifest: Manifest) -> None:
        """Points the scenario at the folder's copy of each file that has since moved or changed."""
        copies = {
            file: str((self.path / plugin_copy(file, digest)).resolve())
            for file, digest in manifest.plugins.items()
            if not (Path(file).is_file() and _sha256(Path(file)) == digest)
        }
        manifest.scenario.arms.update({name: arm.with_files(copies) for name, arm in manifest.scenario.arms.items()})

    def _own_files(self) -> list[Path]:
        """Returns the files that get checksums. Notes and notebooks that users keep in the folder are not the run's."""
        top = [self.request_file, self.summary_file, self.report_file, self._quiz_file]
        patterns = ("episodes/*/[0-9]*/*.parquet", "answers/*/*.jsonl", "plugins/*/*.*", f"{MODULES}/**/*.py")
        inner = {path for pattern in patterns for path in stored_files(self.path, pattern)}
        return [path for path in (*top, *sorted(inner)) if path.is_file()]

    def _store_checksums(self, checksums: Mapping[str, str]) -> None:
        write_whole(self.checksums_file, "\n".join(f"{digest}  {name}" for name, digest in checksums.items()))

    def _name(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()


class _StoredTables(Mapping[str, pl.DataFrame]):
    """Reads a table when it is first asked for."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read: dict[str, pl.DataFrame] = {}

    def __getitem__(self, name: str) -> pl.DataFrame:
        if name not in self._read:
            self._read[name] = self.where(name, pl.lit(True))
        return self._read[name]

    def where(self, name: str, condition: pl.Expr) -> pl.DataFrame:
        """Returns some of a table's rows, without holding the rest in memory."""
        table = self._query(name, lambda stored: stored.filter(condition))
        owners = table.select("arm", "seed").unique().rows()
        if strays := [owner for owner in owners if owner != (self._folder.parent.name, int(self._folder.name))]:
            raise TrustLayerError(f"{self._path(name)} belongs to arm {strays[0][0]}, seed {strays[0][1]}.")
        return table.drop("arm", "seed").rechunk()  # or a sum's last digits would depend on the number of cores

    def length(self, name: str) -> int:
        """Returns a table's number of rows, without decoding it."""
        return int(self._query(name, lambda stored: stored.select(pl.len())).item())

    def _query(self, name: str, query: Callable[[pl.LazyFrame], pl.LazyFrame]) -> pl.DataFrame:
        try:
            return query(pl.scan_parquet(self._path(name).read_bytes()).with_columns("arm", "seed")).collect()
        except (FileNotFoundError, pl.exceptions.PolarsError) as error:
            raise TrustLayerError(f"{self._path(name)} is missing or damaged.") from error

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.parquet"

    def __iter__(self) -> Iterator[str]:
        return (path.stem for path in stored_files(self._folder, "*.parquet"))

    def __len__(self) -> int:
        return len(list(iter(self)))


def _wording(scenario: Mapping[str, Any]) -> list[Any]:
    """Returns what decides the summary and the report, but no episode."""
    descriptions = (table.get("description") for table in (scenario, *scenario["arms"].values()))
    return [scenario.get("primary"), scenario.get("burn_in"), *descriptions]


def take_seeds(scenario: dict[str, Any]) -> set[int]:
    """Removes the seeds from a stored scenario, and returns them."""
    count = scenario.pop("seeds", 0)
    return set(scenario.pop("listed_seeds", range(count)))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
