"""Finds a scenario and reads its TOML, and reads `--set` as more of the same."""

import codecs
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from simulations.checks import merged, nested
from trustlayer import TrustLayerError
from trustlayer.errors import suggest

BUNDLED = dict(sorted((path.stem, path) for path in (Path(__file__).parent / "scenarios").glob("*.toml")))
PLUGIN_FILE = re.compile(r"(.+\.(?:py|json)(?=:)|.+\.(?:csv|tsv|jsonl)$)(:\w+|)", re.IGNORECASE)
"""A file of the user's: code, with the name of something in it, or data."""

_MAX_BYTES = 1_000_000
_MAX_DEPTH = 32
_KEY = re.compile(r"[\w-]+(\.[\w-]+){0,15}")


def locate(scenario: str | Path) -> Path:
    """A bundled name wins over a file of the same name, which `./` reaches."""
    if scenario in BUNDLED:
        return BUNDLED[str(scenario)]
    path = Path(scenario)
    if path.is_file():
        return path
    if path.is_dir():
        raise TrustLayerError(f"{path} is a folder. Name a scenario's TOML file, and give the folder as --out.")
    if path.suffix or path.name != str(scenario):
        raise TrustLayerError(f"there is no scenario file {path}.")
    raise TrustLayerError(f"there is no bundled scenario or file {str(scenario)!r}. {suggest(str(scenario), BUNDLED)}")


def read(path: Path) -> dict[str, Any]:
    """Paths to users' own files are taken from the scenario's folder."""
    with path.open("rb") as file:
        raw = file.read(_MAX_BYTES + 1)
    if len(raw) > _MAX_BYTES:
        raise TrustLayerError(f"{path} is larger than {_MAX_BYTES:,} bytes, which no scenario needs.")
    encoding = "utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        table: dict[str, Any] = anchored(tomllib.loads("\n".join(re.split("\r\n?", raw.decode(encoding)))), path.parent)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise TrustLayerError(f"{path}: line {line} is not UTF-8 text. Save the file as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise TrustLayerError(f"{path} is not valid TOML: {error}. Text needs straight quotes around it.") from None
    except RecursionError:
        raise TrustLayerError(f"{path} is nested more deeply than any scenario needs.") from None
    return table


def parse_changes(assignments: Sequence[str]) -> dict[str, Any]:
    """Each is `KEY=VALUE`. A value that is not TOML is text, so that quotes are not needed in a shell."""
    changes: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (equals and _KEY.fullmatch(key)):
            raise TrustLayerError(f"--set {assignment}: expected KEY=VALUE, such as market.rounds=50.")
        try:
            value = anchored(tomllib.loads(f"value = {text}")["value"], Path())
        except (tomllib.TOMLDecodeError, RecursionError):
            value = anchored(text, Path())
        changes = merged(changes, nested(key, value))
    return changes


def is_prose(key: str, value: Any) -> bool:
    """Text that may end in a file's name without being one."""
    return key in ("description", "persona") and isinstance(value, str)


def anchored(value: Any, folder: Path, depth: int = 0) -> Any:
    """With each file of the user's named by its whole path, taken from `folder`."""
    if depth > _MAX_DEPTH:  # py-evm raises Python's own limit past what the stack can hold
        raise RecursionError
    if isinstance(value, dict):
        return {
            key: inner if is_prose(key, inner) else anchored(inner, folder, depth + 1) for key, inner in value.items()
        }
    if isinstance(value, list):
        return [anchored(inner, folder, depth + 1) for inner in value]
    if isinstance(value, str) and (reference := PLUGIN_FILE.fullmatch(value)):
        return f"{(folder / Path(reference[1]).expanduser()).resolve()}{reference[2]}"
    return value
