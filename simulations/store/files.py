"""Plumbing for result folders: safe writes, copies of the user's code, and the comparison of two requests."""

import json
import shutil
import sqlite3
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any

from simulations.store.provenance import DISTRIBUTION, INCIDENTAL, digests, since_changed
from trustlayer import TrustLayerError
from trustlayer.errors import Halt

PARTIAL = ".partial"
MODULES = "plugins/modules"

# Keys of the manifest that decide no result, so that changing one strands no answer that was paid for.
INDIFFERENT = {"base_url", "api_key_env", "input_price", "output_price"}
_INDIFFERENT_OUTSIDE_SETTINGS = {"description", "primary", "burn_in", "python", *INCIDENTAL}


def stored_files(folder: Path, pattern: str) -> list[Path]:
    """Returns the files that fit a pattern, in order, without the `._NAME` that macOS's archives add beside each."""
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith("._"))


def plugin_copy(file: str, digest: str) -> Path:
    """Returns where in a folder a user's file is kept."""
    return Path("plugins", digest[:16], PureWindowsPath(file).name)  # which splits at either slash


def collect_code(plugins: Mapping[str, bytes], modules: Mapping[str, bytes]) -> dict[Path, bytes]:
    """Returns the user's files and modules, each by its place in a folder."""
    named = {plugin_copy(file, digest): plugins[file] for file, digest in digests(plugins).items()}
    return named | {Path(MODULES, name): code for name, code in modules.items()}


def keep_code(folder: Path, code: Mapping[Path, bytes]) -> None:
    """Copies the user's code into a folder, so that it stands alone."""
    shutil.rmtree(folder / MODULES, ignore_errors=True)
    for place, content in code.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        (folder / place).write_bytes(content)


def use_modules(folder: Path, sources: Mapping[str, str]) -> None:
    """Lets a trusted folder's modules be imported. They come first if the originals have moved or changed."""
    if (copies := (folder / MODULES).resolve()).is_dir() and str(copies) not in sys.path:
        for compiled in list(copies.rglob("*.pyc")):  # it would run in place of the source that the user has read
            compiled.unlink(missing_ok=True)
        sys.path.insert(0 if since_changed(sources) else len(sys.path), str(copies))


def differences(old: Any, new: Any, at: str = "") -> Iterator[str]:
    """Yields the dotted keys at which two manifests differ in a way that could change a result."""
    if isinstance(old, dict) and isinstance(new, dict):
        is_setting = {"market", "agents"} & set(at.split("."))  # where a user's market or policy chooses the names
        ignored = INDIFFERENT if is_setting else INDIFFERENT | _INDIFFERENT_OUTSIDE_SETTINGS
        for key in new | old:
            if key not in ignored or isinstance(new.get(key) or old.get(key), dict):  # unless an arm is so named
                yield from differences(old.get(key), new.get(key), f"{at}.{key}".lstrip("."))
    elif old != new:
        yield at


def name_other_release(old: Mapping[str, Any], new: Mapping[str, Any]) -> str | None:
    """Names the release that wrote the manifest `old`, unless it is the one that wrote `new`."""
    versions = old.get("versions")
    if not isinstance(versions, dict) or DISTRIBUTION not in versions:
        return None
    contracts = ", ".join(filter(None, differences(old.get("bytecode"), new["bytecode"])))
    if not contracts and versions[DISTRIBUTION] == new["versions"][DISTRIBUTION]:
        return None
    detail = f", with another {contracts}" if contracts else ""
    return f"another release ({DISTRIBUTION} {versions[DISTRIBUTION]}{detail})"


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise TrustLayerError(f"{path} is damaged: {error}.") from error


def halted(cause: object, folder: Path) -> Halt:
    return Halt(f"{cause}\nWhat was done is kept in {folder}, and the same command goes on from it.")


@contextmanager
def kept_in(folder: Path) -> Iterator[None]:
    """Turns whatever halts the work into an error that says where the work so far is kept."""
    try:
        yield
    except (Halt, OSError, sqlite3.Error) as error:
        raise halted(error, folder) from error


def write_tables(folder: Path, episode: Path, parquet: Mapping[str, bytes]) -> None:
    """Makes an episode's directory within a folder, with all of its tables or none."""
    partial = folder / PARTIAL  # apart from the episodes, so that no glob takes it for one
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    for name, content in parquet.items():
        (partial / f"{name}.parquet").write_bytes(content)
    episode.parent.mkdir(parents=True, exist_ok=True)
    partial.rename(episode)


def write_whole(path: Path, text: str) -> None:
    partial = path.with_name(path.name + PARTIAL)
    partial.unlink(missing_ok=True)  # in somebody else's folder it may be a link to a file of ours
    partial.write_bytes(f"{text}\n".encode())
    partial.replace(path)
