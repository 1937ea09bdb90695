"""The run folder: where each thing is kept, and how it is written so that a crash loses nothing finished."""

import hashlib
import json
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import Any

import polars as pl
from pydantic import BaseModel, ValidationError

from marketplace import Tables
from simulations.scenario import Scenario
from simulations.scenario_file import PLUGIN_FILE
from trustlayer import TrustLayerError

FORMAT = 1

_PARTIAL = ".partial"


class Manifest(BaseModel):
    """All that decides a run's result. `bytecode` and `plugins` hold SHA-256 hashes."""

    format: int = FORMAT
    scenario: Scenario
    engine: str
    versions: dict[str, str]
    bytecode: dict[str, str]
    plugins: dict[str, str]


class RunFolder:
    """A run is finished once its checksums are written, which is the last step."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.manifest_file = self.path / "scenario.json"
        self.summary_file = self.path / "summary.json"
        self.report_file = self.path / "report.html"
        self.checksums_file = self.path / "SHA256SUMS"

    @property
    def finished(self) -> bool:
        return self.checksums_file.is_file()

    @cached_property
    def manifest(self) -> Manifest:
        if not self.manifest_file.is_file():
            raise TrustLayerError(f"{self.path} is not a run folder: it has no {self.manifest_file.name}.")
        stored = self._read_json(self.manifest_file)
        if stored.get("format") != FORMAT:
            raise TrustLayerError(
                f"{self.path} has format {stored.get('format')}, and this release reads format {FORMAT}. Upgrade it."
            )
        try:
            manifest = Manifest.model_validate(stored)
        except ValidationError as error:
            raise TrustLayerError(f"{self.manifest_file} is damaged: {error.errors()[0]['msg']}.") from error
        self._use_plugin_copies(manifest)
        return manifest

    def obstacle(self, manifest: Manifest) -> str | None:
        """Why this run can neither start nor resume here, if it cannot."""
        if self.finished:
            return f"{self.path} holds a finished run, which is never overwritten."
        if not self.path.exists():
            return None
        if not self.path.is_dir():
            return f"{self.path} is a file, not a folder."
        if not self.manifest_file.is_file():
            is_empty = all(entry.name == self.manifest_file.name + _PARTIAL for entry in self.path.iterdir())
            return None if is_empty else f"{self.path} is not empty, and is not a run folder."
        begun = self._read_json(self.manifest_file)
        changed = [key for key, value in manifest.model_dump(mode="json").items() if begun.get(key) != value]
        return f"{self.path} holds an unfinished run that differs in its {' and '.join(changed)}." if changed else None

    def begin(self, manifest: Manifest) -> None:
        if obstacle := self.obstacle(manifest):
            raise TrustLayerError(f"{obstacle} Choose another folder with --out.")
        self.path.mkdir(parents=True, exist_ok=True)
        _write(self.manifest_file, manifest.model_dump_json(indent=2))
        for file, digest in manifest.plugins.items():
            self._plugin_copy(file, digest).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, self._plugin_copy(file, digest))

    def has_episode(self, arm: str, seed: int) -> bool:
        return self._episode(arm, seed).is_dir()

    def write_episode(self, arm: str, seed: int, tables: Tables) -> None:
        """Each table gains the columns `arm` and `seed`, so that one glob reads a whole run."""
        final = self._episode(arm, seed)
        partial = final.parent / f".{final.name}{_PARTIAL}"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        for name, table in tables.items():
            with (partial / f"{name}.parquet").open("wb") as file:
                table.with_columns(arm=pl.lit(arm), seed=pl.lit(seed, pl.Int64)).write_parquet(file)
        partial.rename(final)

    def tables(self, arm: str, seed: int) -> Tables:
        return _StoredTables(self._episode(arm, seed))

    def recorder(self, arm: str, seed: int) -> Callable[[dict[str, Any]], None]:
        """Appends each exchange with a model at once. Those of a broken-off attempt are kept under another name."""
        path, lock = self.path / "answers" / arm / f"{seed}.jsonl", threading.Lock()
        if path.exists():
            path.rename(next(old for n in count(1) if not (old := path.with_stem(f"{seed}.broken-off-{n}")).exists()))

        def record(exchange: dict[str, Any]) -> None:
            with lock:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("a", encoding="utf-8") as file:
                    file.write(json.dumps({"format": FORMAT, **exchange}) + "\n")

        return record

    def summary(self) -> dict[str, Any]:
        return self._read_json(self.summary_file)

    def finish(self, summary: Mapping[str, Any], report: str) -> None:
        _write(self.summary_file, json.dumps(summary, indent=2, allow_nan=False))
        _write(self.report_file, report)
        self._write_checksums({self._name(path): _sha256(path) for path in self._own_files()})

    def replace_report(self, report: str) -> None:
        _write(self.report_file, report)
        self._write_checksums(self._checksums() | {self.report_file.name: _sha256(self.report_file)})

    def check_files(self, *, report: bool = True) -> int:
        """Raises unless the run is finished and its files are as it left them. Returns how many were checked."""
        if not self.finished:
            arms = self.manifest.scenario.arms  # a folder that is no run at all is told so first
            raise TrustLayerError(
                f"the run of {', '.join(arms)} in {self.path} is unfinished: it has no {self.checksums_file.name}. "
                "Repeat its command to finish it."
            )
        recorded, present = self._checksums(), {self._name(path): path for path in self._own_files()}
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
            file: self._plugin_copy(file, digest).resolve()
            for file, digest in manifest.plugins.items()
            if not (Path(file).is_file() and _sha256(Path(file)) == digest)
        }
        for arm in manifest.scenario.arms.values():
            for table in (arm.market, *arm.agents.values()):
                for key, value in table.items():
                    if (named := PLUGIN_FILE.fullmatch(str(value))) and named[1] in copies:
                        table[key] = f"{copies[named[1]]}:{named[2]}"

    def _plugin_copy(self, file: str, digest: str) -> Path:
        return self.path / "plugins" / digest[:16] / PureWindowsPath(file).name  # which splits at either slash

    def _own_files(self) -> list[Path]:
        """Notes and notebooks that users keep in the folder are not the run's."""
        top = [self.manifest_file, self.summary_file, self.report_file]
        patterns = ("episodes/*/[0-9]*/*.parquet", "answers/*/*.jsonl", "plugins/*/*.py")
        inner = [path for pattern in patterns for path in self.path.glob(pattern)]
        return [path for path in (*top, *sorted(inner)) if path.is_file()]

    def _checksums(self) -> dict[str, str]:
        lines = self.checksums_file.read_text("utf-8", errors="replace").splitlines()
        return {name: digest for digest, _, name in (line.partition("  ") for line in lines if line)}

    def _write_checksums(self, checksums: Mapping[str, str]) -> None:
        _write(self.checksums_file, "\n".join(f"{digest}  {name}" for name, digest in checksums.items()))

    def _episode(self, arm: str, seed: int) -> Path:
        return self.path / "episodes" / arm / str(seed)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()

    def _read_json(self, path: Path) -> dict[str, Any]:
        try:
            return dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError) as error:
            raise TrustLayerError(f"{path} is damaged: {error}.") from error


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

    def __iter__(self) -> Iterator[str]:
        return (path.stem for path in sorted(self._folder.glob("*.parquet")))

    def __len__(self) -> int:
        return len(list(iter(self)))


def _write(path: Path, text: str) -> None:
    partial = path.with_name(path.name + _PARTIAL)
    partial.write_bytes(f"{text}\n".encode())
    partial.replace(path)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
