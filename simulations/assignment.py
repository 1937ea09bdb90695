"""One episode as a parcel of work. It carries all that it needs, and returns its tables, so a worker needs no disk."""

import hashlib
import io
import platform
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path, PureWindowsPath

import polars as pl

from marketplace.consulting import Consult
from marketplace.episode import locate
from simulations import stage
from simulations.arm import RUNS_COLUMNS, Arm, ArmTable, names_class
from simulations.checks import leaves
from simulations.workers import Tick
from trustlayer import TrustLayerError
from trustlayer.chain.abi import CONTRACTS, artifact
from trustlayer.errors import Halt
from trustlayer.plugins import source_files

DISTRIBUTION = "agent-trustlayer"
DECISIVE = (DISTRIBUTION, "numpy", "scipy")  # another version of these can play an episode otherwise
INCIDENTAL = ("openai", "polars", "py-evm", "pydantic", "pyrevm")  # their versions are only recorded

_PYTHON_OBJECT = re.compile(r"(.+\.py|[\w.]+(?<!\.json)):[^\W\d]\w*")


@dataclass(frozen=True)
class Assignment:
    """`plugins` holds the user's own files, by the path that the scenario names.

    `contracts` holds the creation code, by name, of those that a replay deploys in the place of this release's.
    """

    arm: str
    seed: int
    table: ArmTable
    engine: str
    plugins: Mapping[str, bytes]
    versions: Mapping[str, str]
    bytecode: Mapping[str, str]
    rpc: str | None = None
    contracts: Mapping[str, bytes] | None = None

    def __call__(self, tick: Tick, consult: Consult | None = None) -> dict[str, bytes]:
        """Each table as Parquet, with the columns `arm` and `seed`, so that one glob reads a whole run."""
        with self.opened() as played:
            with stage.borrow(self.rpc, played.settings.is_open) if self.rpc else nullcontext(self.engine) as engine:
                tables = played.play(self.seed, engine, consult=consult, tick=tick, contracts=self.contracts)
            return {name: self._stored(name, table) for name, table in tables.items()}

    @contextmanager
    def opened(self) -> Iterator[Arm]:
        """The arm, with the user's files in place on this worker."""
        self._check_installation()
        try:
            yield Arm(self.table.with_files({path: _place(path, code) for path, code in self.plugins.items()}))
        except (TrustLayerError, OSError):
            raise
        except Exception as error:  # users' rules and markets run in here too
            raise TrustLayerError(locate(error)) from error

    def _stored(self, name: str, table: pl.DataFrame) -> bytes:
        if taken := sorted(RUNS_COLUMNS & set(table.columns)):
            raise Halt(f"the table {name} has a column {taken[0]}, which a run adds itself. Rename it.")
        file = io.BytesIO()
        table.with_columns(arm=pl.lit(self.arm), seed=pl.lit(self.seed, pl.Int64)).write_parquet(file)
        return file.getvalue()

    def _check_installation(self) -> None:
        faults = [f"{name} {installed(name)}" for name in DECISIVE if installed(name) != self.versions[name]]
        if faults := faults + ["other contracts"] * (bytecode_hashes() != self.bytecode):
            raise Halt(f"a worker has {', '.join(faults)}, unlike this machine, so its results could differ.")


def read_plugins(files: Iterable[str]) -> dict[str, bytes]:
    return {file: Path(file).read_bytes() for file in sorted(set(files)) if Path(file).is_file()}


def source_digests(*tables: ArmTable) -> dict[str, str]:
    """The hash of each of the user's own files and modules, and of those that they import."""
    modules = map(str, _source_files(tables))
    return digests(read_plugins([*(file for table in tables for file in table.files()), *modules]))


def read_modules(*tables: ArmTable) -> dict[str, bytes]:
    """Returns the user's modules that these import, each by its path from the folder that it is imported from."""
    return {name: file.read_bytes() for file, name in _source_files(tables).items() if name}


def _source_files(tables: Iterable[ArmTable]) -> dict[Path, str]:
    """Finding them imports them, so in our own markets only the keys that name classes are looked at."""
    values = set[str]()
    for table in tables:
        is_users_market = names_class("kind", table.market.get("kind"))
        values.update((str(value) for _, value in leaves(table.model_dump())) if is_users_market else table.code())
    found = (source_files(name) for name in sorted(values) if _PYTHON_OBJECT.fullmatch(name))
    return {file: name for files in found for file, name in files.items()}


def digests(contents: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}


def since_changed(recorded: Mapping[str, str]) -> list[str]:
    """The files that are gone, or no longer have these hashes."""
    return sorted(file for file, _ in recorded.items() - digests(read_plugins(recorded)).items())


def versions(*more: str) -> dict[str, str]:
    packages = (*DECISIVE, *INCIDENTAL, *more)
    return {"python": platform.python_version()} | {package: installed(package) for package in packages}


@cache
def installed(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"


@cache
def bytecode_hashes() -> dict[str, str]:
    return digests({name: artifact(name).bytecode for name in CONTRACTS})


def _place(path: str, code: bytes) -> str:
    """Where the file is, or else a copy of it."""
    return path if Path(path).is_file() and Path(path).read_bytes() == code else _copy(path, code)[1]


@cache
def _copy(path: str, code: bytes) -> tuple[object, str]:
    folder = tempfile.TemporaryDirectory(prefix="trustlayer-")  # lasts as long as the cache holds it
    copy = Path(folder.name, PureWindowsPath(path).name)
    copy.write_bytes(code)
    return folder, str(copy)
