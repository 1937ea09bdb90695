"""What the folders of runs, audits and certifications share: safe writes, versioned reads, and when to resume."""

import json
import logging
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import Any

from simulations.store.provenance import DISTRIBUTION, INCIDENTAL, since_changed
from trustlayer import TrustLayerError
from trustlayer.errors import Halt

PARTIAL = ".partial"
MODULES = "plugins/modules"

# Keys of the manifest that decide no result, so that changing one strands no answer that was paid for.
INDIFFERENT = {"base_url", "api_key_env", "input_price", "output_price"}
_INDIFFERENT_OUTSIDE_SETTINGS = {"description", "primary", "python", *INCIDENTAL}


def plugin_copy(file: str, digest: str) -> Path:
    """Where in a folder a user's file is kept."""
    return Path("plugins", digest[:16], PureWindowsPath(file).name)  # which splits at either slash


def keep_modules(folder: Path, modules: Mapping[str, bytes]) -> None:
    """Copies the user's modules into a folder, so that it stands alone."""
    shutil.rmtree(folder / MODULES, ignore_errors=True)
    for name, code in modules.items():
        (copy := folder / MODULES / name).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(code)


def use_modules(folder: Path, sources: Mapping[str, str]) -> None:
    """Lets a trusted folder's modules be imported. They come first if the originals have moved or changed."""
    if (copies := (folder / MODULES).resolve()).is_dir() and str(copies) not in sys.path:
        for compiled in list(copies.rglob("*.pyc")):  # it would run in place of the source that the user has read
            compiled.unlink(missing_ok=True)
        sys.path.insert(0 if since_changed(sources) else len(sys.path), str(copies))


def differences(old: Any, new: Any, at: str = "") -> Iterator[str]:
    """The dotted keys at which two manifests differ in a way that could change a result."""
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


def first_free(path: Path, obstacle: Callable[[Path], str | None], noun: str) -> Path:
    """The first of `path`, `path-2` and so on with no obstacle. If that is not `path`, the user is told why."""
    passed = None
    for number in count(1):
        free = path if number == 1 else path.with_name(f"{path.name}-{number}")
        if (found := obstacle(free)) is None:
            break
        passed = found
    if passed:
        logging.getLogger("trustlayer").info("%s So this %s goes to %s.", passed, noun, free)
    return free


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise TrustLayerError(f"{path} is damaged: {error}.") from error


def read_versioned(path: Path, version: int) -> dict[str, Any]:
    """The file that gives its folder's format."""
    stored = read_json(path)
    if stored.get("format") != version:
        raise TrustLayerError(
            f"{path.parent} has format {stored.get('format')}, and this release reads format {version}. Upgrade it."
        )
    return stored


def halted(cause: object, folder: Path) -> Halt:
    return Halt(f"{cause}\nWhat was done is kept in {folder}, and the same command goes on from it.")


def write_whole(path: Path, text: str) -> None:
    partial = path.with_name(path.name + PARTIAL)
    partial.unlink(missing_ok=True)  # in somebody else's folder it may be a link to a file of ours
    partial.write_bytes(f"{text}\n".encode())
    partial.replace(path)
