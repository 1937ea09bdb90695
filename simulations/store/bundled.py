"""The recordings of real models that come with the package, each an archive of a run's manifest and answers."""

import tarfile
import tempfile
from functools import cache
from pathlib import Path

from simulations.store.files import stored_files
from simulations.store.run_folder import RunFolder

_SUFFIX = ".tar.xz"
_FOLDER = Path(__file__).parents[1] / "recordings"

RECORDINGS = {file.name.removesuffix(_SUFFIX): file for file in _FOLDER.glob(f"*{_SUFFIX}")}


def open_recorded(run: str | Path, *, trust_code: bool = False) -> RunFolder:
    """Opens a run to replay. A bundled name wins over a folder of the same name, which `./` reaches."""
    return RunFolder(_unpacked(str(run)).name if run in RECORDINGS else run, trust_code=trust_code)


def bundle(folder: RunFolder) -> Path:
    """Packs what a replay needs of a finished run, under its scenario's name."""
    folder.check_files()
    _FOLDER.mkdir(exist_ok=True)
    with tarfile.open(file := _FOLDER / f"{folder.manifest.scenario.name}{_SUFFIX}", "w:xz") as archive:
        for kept in (folder.request_file, *stored_files(folder.path, "answers/*/*.jsonl")):
            entry = tarfile.TarInfo(kept.relative_to(folder.path).as_posix())  # with no owner and no date
            entry.size = kept.stat().st_size
            with kept.open("rb") as content:
                archive.addfile(entry, content)
    return file


@cache
def _unpacked(name: str) -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory(prefix="trustlayer-")  # lasts as long as the cache holds it
    with tarfile.open(RECORDINGS[name]) as archive:
        archive.extractall(folder.name, filter="data")
    return folder
