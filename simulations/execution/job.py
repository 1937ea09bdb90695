"""One episode as a job. It carries all that it needs and returns its tables, so a worker needs no disk."""

import io
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PureWindowsPath

import polars as pl

from marketplace.core.episode import locate
from marketplace.core.model_calls import ModelClient
from simulations.config.arm import RUNS_COLUMNS, Arm, ArmTable
from simulations.execution import engines
from simulations.execution.workers import Tick
from simulations.store.provenance import DECISIVE, bytecode_hashes, installed
from trustlayer import TrustLayerError
from trustlayer.chain.engines import can_run, choose_engine
from trustlayer.errors import Halt

_ROW_GROUP = 16_384  # rows that are in memory at once


@dataclass(frozen=True)
class EpisodeJob:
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

    def __call__(self, tick: Tick, consult: ModelClient | None = None) -> dict[str, bytes]:
        """Returns each table as Parquet, with the columns `arm` and `seed`, so that one glob reads a whole run."""
        with self.opened() as played:
            with (
                engines.dev_chain(self.rpc, played.settings.is_open) if self.rpc else nullcontext(self.engine) as engine
            ):
                simulation = played.start(self.seed, engine, consult=consult, contracts=self.contracts)
                while not simulation.done:
                    simulation.step()
                    tick()
            return {name: self._stored(name, table) for name, table in simulation.scan_tables().items()}

    @contextmanager
    def opened(self) -> Iterator[Arm]:
        """Yields the arm, with the user's files in place on this worker."""
        self._check_installation()
        try:
            yield Arm(self.table.with_files({path: _place(path, code) for path, code in self.plugins.items()}))
        except (TrustLayerError, OSError):
            raise
        except Exception as error:  # users' rules and markets run in here too
            raise TrustLayerError(locate(error)) from error

    def _stored(self, name: str, table: pl.LazyFrame) -> bytes:
        if taken := sorted(RUNS_COLUMNS & set(table.collect_schema())):
            raise Halt(f"the table {name} has a column {taken[0]}, which a run adds itself. Rename it.")
        file = io.BytesIO()
        table.with_columns(arm=pl.lit(self.arm), seed=pl.lit(self.seed, pl.Int64)).sink_parquet(
            file, row_group_size=_ROW_GROUP
        )
        return file.getvalue()

    def _check_installation(self) -> None:
        faults = [f"{name} {installed(name)}" for name in DECISIVE if installed(name) != self.versions[name]]
        if faults := faults + ["other contracts"] * (bytecode_hashes() != self.bytecode):
            raise Halt(f"a worker has {', '.join(faults)}, unlike this machine, so its results could differ.")
        if not (self.rpc or can_run(self.engine)):
            raise Halt(
                f"a worker lacks the {self.engine} engine. Install it there, or pass --engine {choose_engine()}."
            )


def _place(path: str, code: bytes) -> str:
    """Returns where the file is, or else a copy of it."""
    return path if Path(path).is_file() and Path(path).read_bytes() == code else _copy(path, code)[1]


@cache
def _copy(path: str, code: bytes) -> tuple[object, str]:
    folder = tempfile.TemporaryDirectory(prefix="trustlayer-")  # lasts as long as the cache holds it
    copy = Path(folder.name, PureWindowsPath(path).name)
    copy.write_bytes(code)
    return folder, str(copy)
