"""The folder that is served: what it holds, and that nothing outside it is read."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from simulations.audit.folder import PLAYS, AuditFolder
from simulations.certify.folder import CertificationFolder
from simulations.equilibrium.runner import EquilibriumFolder
from simulations.sensitivity.runner import SensitivityFolder
from simulations.store.folder import ResultFolder, validated
from simulations.store.run_folder import Manifest, RunFolder
from simulations.viewer.address import NotFound
from trustlayer import TrustLayerError

DAMAGE = (pl.exceptions.PolarsError, OSError, LookupError, TypeError, ValueError, AttributeError)
"""What reading a folder can raise, since a folder may hold anything."""

_DEPTH = 5
_READ_WITHIN = ("episodes", "answers", PLAYS)
_READ_ON_TOP = (".json", ".parquet", ".progress", "SUMS")


class ViewedRun(RunFolder):
    """A run whose classes are never imported, and whose scenario's files are never opened."""

    @cached_property
    def manifest(self) -> Manifest:
        manifest = validated(Manifest, self.request(), self.request_file)
        manifest.scenario.distrust()
        return manifest


KINDS: dict[str, type[ResultFolder[Any]]] = {
    "run": ViewedRun,
    "audit": AuditFolder,
    "equilibrium": EquilibriumFolder,
    "sensitivity": SensitivityFolder,
    "certification": CertificationFolder,
}


def kind_of(path: Path) -> str | None:
    return next((kind for kind, folder in KINDS.items() if os.path.lexists(path / folder.request_name)), None)


class Root:
    def __init__(self, path: Path) -> None:
        if not path.is_dir():
            raise TrustLayerError(f"{path} is not a folder. Name the one that holds your runs or audits.")
        self.path = path.resolve()

    def names(self) -> Iterator[str]:
        """Yields the path of each result folder. It looks in no hidden folder, link, or other result."""
        for parent, folders, _ in os.walk(self.path):
            name = Path(parent).relative_to(self.path)
            if is_result := kind_of(Path(parent)):
                yield name.as_posix()
            is_closed = is_result or len(name.parts) == _DEPTH or Path(parent, "pyvenv.cfg").exists()
            folders[:] = [] if is_closed else [one for one in folders if one[0] != "." and one != "node_modules"]

    def within(self, *parts: str | Path) -> Path:
        """Returns where a path leads, if that is a plain file or folder in the root."""
        name = Path(*parts)
        try:
            path = self.path.joinpath(name).resolve()
            if path.is_relative_to(self.path) and (path.is_file() or path.is_dir()):
                return path
        except (OSError, ValueError, RuntimeError):  # too long a name, a null byte or a loop of links
            pass
        raise NotFound(f"{name.name!r} is not in the folder that is served, or is a link that leads out of it.")

    def open(self, name: str) -> ResultFolder[Any]:
        """Returns a result folder, once it is sure that all that is read of it lies in the root."""
        path = self.within(name)
        if not (kind := kind_of(path)):
            raise NotFound(f"{name!r} holds no run, audit, study or certification.")
        self._check(path, is_top=True)
        return KINDS[kind](path)

    def open_run(self, name: str) -> ViewedRun:
        if not isinstance(folder := self.open(name), ViewedRun):
            raise NotFound(f"{name!r} holds no run.")
        return folder

    def open_audit(self, name: str) -> AuditFolder:
        if not isinstance(folder := self.open(name), AuditFolder):
            raise NotFound(f"{name!r} holds no audit.")
        return folder

    def _check(self, path: Path, is_top: bool) -> None:
        with os.scandir(path) as entries:
            for entry in entries:
                if is_top and entry.name not in _READ_WITHIN and not entry.name.endswith(_READ_ON_TOP):
                    continue  # users keep their own things beside a result
                if entry.is_dir(follow_symlinks=False):
                    self._check(Path(entry), is_top=False)
                elif not entry.is_file(follow_symlinks=False) and self.within(entry.path).is_dir():
                    raise NotFound(f"{entry.name!r} is a link to a folder, which the viewer does not follow.")
