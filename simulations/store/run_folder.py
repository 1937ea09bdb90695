"""The run folder: where each thing is kept, and how it is written so that a crash loses nothing finished."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from marketplace import Market, Metric
from simulations.config.arm import Arm
from simulations.config.scenario import Scenario
from simulations.config.unopened import UnopenedMarket
from simulations.store.base import (
    MODULES,
    PARTIAL,
    differences,
    keep_modules,
    name_other_release,
    plugin_copy,
    read_json,
    read_versioned,
    use_modules,
    write_whole,
)
from simulations.store.export import refuse_links, write_results
from simulations.store.provenance import bytecode_hashes
from simulations.store.recording import Recording
from trustlayer import TrustLayerError

FORMAT = 1

_LOCK = ".lock"
_WORD = 32  # bytes


class Manifest(BaseModel):
    """All that decides a run's result. The last three hold SHA-256 hashes.

    `plugins` are the user's files that the scenario names, and `sources` the other modules of theirs in use.
    """

    format: int = FORMAT
    scenario: Scenario
    engine: str
    versions: dict[str, str]
    bytecode: dict[str, str]
    plugins: dict[str, str]
    sources: dict[str, str]


class RunFolder:
    """A run is finished once its checksums are written, which is the last step.

    Unless `trust_code`, none of the classes that its scenario names is imported. With `is_own`, the user has just
    named those classes, and they are imported from the user's files alone.
    """

    def __init__(self, path: str | Path, *, trust_code: bool = False, is_own: bool = False) -> None:
        self._is_own = is_own
        self.trust_code = trust_code
        self.path = Path(path)
        self.manifest_file = self.path / "scenario.json"
        self.summary_file = self.path / "summary.json"
        self.report_file = self.path / "report.html"
        self.checksums_file = self.path / "SHA256SUMS"
        self._arms: dict[str, Arm] = {}
        self._metrics: dict[tuple[str, int], list[Metric]] = {}

    @property
    def finished(self) -> bool:
        return self.checksums_file.is_file()

    @cached_property
    def manifest(self) -> Manifest:
        if not self.manifest_file.is_file():
            other = " It is an audit's, whose attack.toml can be run." * (self.path / "audit.json").is_file()
            raise TrustLayerError(f"{self.path} is not a run folder: it has no {self.manifest_file.name}.{other}")
        stored = read_versioned(self.manifest_file, FORMAT)
        try:
            manifest = Manifest.model_validate(stored)
        except ValidationError as error:
            raise TrustLayerError(f"{self.manifest_file} is damaged: {error.errors()[0]['msg']}.") from error
        self._use_plugin_copies(manifest)
        if self.trust_code:
            use_modules(self.path, manifest.sources)
        elif not self._is_own:
            manifest.scenario.distrust()
        return manifest

    @property
    def market(self) -> type[Market]:
        """Which all arms share."""
        return self.arm(next(iter(self.manifest.scenario.arms))).market

    @property
    def is_opened(self) -> bool:
        """Whether its markets are ours or are trusted, so that its metrics and charts can be worked out."""
        return all(self.arm(name).market is not UnopenedMarket for name in self.manifest.scenario.arms)

    def arm(self, name: str) -> Arm:
        if name not in self._arms:
            self._arms[name] = self.manifest.scenario.arm(name)
        return self._arms[name]

    def obstacle(self, manifest: Manifest) -> str | None:
        """Why this run cannot start, resume or add seeds here, if it cannot."""
        if not self.path.exists():
            return None
        if not self.path.is_dir():
            return f"{self.path} is a file, not a folder."
        if not self.manifest_file.is_file():
            is_empty = all(entry.name in (_LOCK, self.manifest_file.name + PARTIAL) for entry in self.path.iterdir())
            return None if is_empty else f"{self.path} is not empty, and is not a run folder."
        begun, wanted = read_json(self.manifest_file), manifest.model_dump(mode="json")
        had = begun["scenario"].pop("seeds", 0) if isinstance(begun.get("scenario"), dict) else 0
        seeds, changed = wanted["scenario"].pop("seeds"), next(differences(begun, wanted), None)
        is_reworded = not changed and _wording(begun["scenario"]) != _wording(wanted["scenario"])
        reuse = f" --replay {self.path} uses its answers again." * (self.path / "answers").is_dir()
        if release := name_other_release(begun, wanted):
            return f"{self.path} holds a run of {release}, which alone can finish it or add to it.{reuse}"
        if self.finished and (changed or seeds < had or (seeds == had and not is_reworded)):
            more = f" Only --seeds above {had} can add to it." if not changed else f" Its {changed} differs.{reuse}"
            return f"{self.path} holds a finished run, which is never overwritten.{more}"
        if changed:
            return f"{self.path} holds an unfinished run that differs in its {changed}.{reuse}"
        if seeds < had:
            return f"{self.path} holds an unfinished run of {had} seeds, which --seeds {had} finishes."
        return None

    @contextmanager
    def begun(self, manifest: Manifest, plugins: Mapping[str, bytes], modules: Mapping[str, bytes]) -> Iterator[None]:
        """Holds the folder against other processes. The system frees the lock however this one ends."""
        self._refuse_obstacle(manifest)
        refuse_links(self.path, _LOCK, "episodes", "answers", "plugins")
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / _LOCK, blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise TrustLayerError(f"another process is running in {self.path}. Wait for it, or stop it.") from None
        try:
            self._refuse_obstacle(manifest)
            if self.finished:
                self.check_files()  # or an edit would be sealed in with the new seeds
                self.checksums_file.unlink()
            write_whole(self.manifest_file, manifest.model_dump_json(indent=2))
            vars(self).pop("manifest", None)
            for file, digest in manifest.plugins.items():
                self._plugin_copy(file, digest).parent.mkdir(parents=True, exist_ok=True)
                self._plugin_copy(file, digest).write_bytes(plugins[file])
            keep_modules(self.path, modules)
            yield
        finally:
            lock.release()

    def has_episode(self, arm: str, seed: int) -> bool:
        return self._episode(arm, seed).is_dir()

    def episodes(self) -> list[tuple[str, int]]:
        """Those that are done."""
        return [episode for episode in self.manifest.scenario.episodes() if self.has_episode(*episode)]

    def write_episode(self, arm: str, seed: int, parquet: Mapping[str, bytes]) -> None:
        final = self._episode(arm, seed)
        partial = self.path / PARTIAL  # outside `episodes`, so that no glob takes it for one
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        for name, content in parquet.items():
            (partial / f"{name}.parquet").write_bytes(content)
        final.parent.mkdir(parents=True, exist_ok=True)
        partial.rename(final)

    def tables(self, arm: str, seed: int) -> "_StoredTables":
        return _StoredTables(self._episode(arm, seed))

    def metrics(self, arm: str, seed: int) -> list[Metric]:
        if (arm, seed) not in self._metrics:
            self._metrics[arm, seed] = self.arm(arm).measure(self.tables(arm, seed))
        return self._metrics[arm, seed]

    def recording(self, arm: str, seed: int) -> Recording:
        return Recording(self.path / "answers" / arm / f"{seed}.jsonl", seed)

    def read_contracts(self) -> dict[str, bytes]:
        """Returns the creation code, by name, of each contract that the run deployed and this release has changed."""
        changed = {digest: name for name, digest in self.manifest.bytecode.items() - bytecode_hashes().items()}
        found = {}
        for arm, seed in dict(self.episodes()).items() if changed else ():
            for data in self.tables(arm, seed)["ledger"].filter(pl.col("to").is_null())["data"]:
                for end in range(len(data), 0, -_WORD):  # the constructor's arguments follow the code
                    if name := changed.get(hashlib.sha256(data[:end]).hexdigest()):
                        found[name] = data[:end]
        return found

    def summary(self) -> dict[str, Any]:
        if not self.summary_file.exists():
            raise TrustLayerError(f"the run in {self.path} has no summary yet. Repeat its command to finish it.")
        return read_json(self.summary_file)

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        write_whole(self.summary_file, json.dumps(summary, indent=2, allow_nan=False))

    def write_report(self, page: str, results: Mapping[str, str]) -> None:
        """The results have no checksums: they are there to be opened, edited and saved."""
        write_whole(self.report_file, page)
        if self.finished:
            self._write_checksums(self.checksums() | {self.report_file.name: _sha256(self.report_file)})
        write_results(self.path, results)

    def seal(self) -> None:
        self._write_checksums({self._name(path): _sha256(path) for path in self._own_files()})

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

    def _use_plugin_copies(self, manifest: Manifest) -> None:
        """Where the user's own file has since moved or changed."""
        copies = {
            file: str(self._plugin_copy(file, digest).resolve())
            for file, digest in manifest.plugins.items()
            if not (Path(file).is_file() and _sha256(Path(file)) == digest)
        }
        manifest.scenario.arms.update({name: arm.with_files(copies) for name, arm in manifest.scenario.arms.items()})

    def _refuse_obstacle(self, manifest: Manifest) -> None:
        if obstacle := self.obstacle(manifest):
            raise TrustLayerError(f"{obstacle} Choose another folder with --out.")

    def _plugin_copy(self, file: str, digest: str) -> Path:
        return self.path / plugin_copy(file, digest)

    def _own_files(self) -> list[Path]:
        """Notes and notebooks that users keep in the folder are not the run's."""
        top = [self.manifest_file, self.summary_file, self.report_file]
        patterns = ("episodes/*/[0-9]*/*.parquet", "answers/*/*.jsonl", "plugins/*/*.*", f"{MODULES}/**/*.py")
        inner = {path for pattern in patterns for path in self.path.glob(pattern)}
        return [path for path in (*top, *sorted(inner)) if path.is_file()]

    def _write_checksums(self, checksums: Mapping[str, str]) -> None:
        write_whole(self.checksums_file, "\n".join(f"{digest}  {name}" for name, digest in checksums.items()))

    def _episode(self, arm: str, seed: int) -> Path:
        return self.path / "episodes" / arm / str(seed)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()


class _StoredTables(Mapping[str, pl.DataFrame]):
    """Reads a table when it is first asked for."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read: dict[str, pl.DataFrame] = {}

    def __getitem__(self, name: str) -> pl.DataFrame:
        if name not in self._read:
            path = self._folder / f"{name}.parquet"
            try:
                table = pl.read_parquet(path.read_bytes())
                owners = table.select("arm", "seed").unique().rows()
            except (FileNotFoundError, pl.exceptions.PolarsError) as error:
                raise TrustLayerError(f"{path} is missing or damaged.") from error
            if strays := [owner for owner in owners if owner != (self._folder.parent.name, int(self._folder.name))]:
                raise TrustLayerError(f"{path} belongs to arm {strays[0][0]}, seed {strays[0][1]}.")
            self._read[name] = table.drop("arm", "seed")
        return self._read[name]

    def length(self, name: str) -> int:
        """Without decoding it."""
        return int(pl.scan_parquet((self._folder / f"{name}.parquet").read_bytes()).select(pl.len()).collect().item())

    def __iter__(self) -> Iterator[str]:
        return (path.stem for path in sorted(self._folder.glob("*.parquet")))

    def __len__(self) -> int:
        return len(list(iter(self)))


def _wording(scenario: Mapping[str, Any]) -> list[Any]:
    """What decides the summary and the report, but no episode."""
    return [scenario.get("primary"), *(table.get("description") for table in (scenario, *scenario["arms"].values()))]


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
