"""Finds a scenario and reads its TOML, and reads `--set` as more of the same."""

import json
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from simulations.config.validation import leaves, merged, nested
from trustlayer import TrustLayerError
from trustlayer._io.files import quoted, read_text, reading
from trustlayer.errors import Unreadable, suggest

BUNDLED = dict(sorted((path.stem, path) for path in (Path(__file__).parents[1] / "scenarios").glob("*.toml")))
PLUGIN_FILE = re.compile(r"(.+\.(?:py|json)(?=:)|.+\.(?:csv|tsv|jsonl|parquet|xlsx|jinja)$)(:\w+|)", re.IGNORECASE)
"""A file of the user's: code, with the name of something in it, or data."""

MAX_BYTES = 2**20
MAX_DEPTH = 32

_KEY = re.compile(r"[\w-]+(\.[\w-]+){0,15}")
_TOO_DEEP = f"it is nested more deeply than the limit of {MAX_DEPTH}"
_TOO_LONG = "it has a number that is too long for any setting"
_DEEP_KEY = re.compile(rf"""(\.[ \t]*+([\w-]++|"(\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+){{{MAX_DEPTH}}}""")
_FIXES = {  # by the look of a line that is not TOML; the first that fits is given
    r"^\s*```": "Remove the lines of the Markdown fence.",
    r"[^\S \t]|[\u200b-\u200f]": "It has a no-break or invisible space, as a paste leaves. Type the line again.",
    r"[\u2018\u201c\u201d\u201e]": "Use straight quotes.",
    r'"[^"]*\\': "Write a path with forward slashes.",
    r"=\s*-?\d+[,.]\d*,|=\s*-?\d+,\d": "Write a number with a decimal point, and with no commas.",
    r"(?i)=\s*(true|false|yes|no)\s*(#|$)": "Write true or false, in small letters.",
    r"^[^=]*:": "Write KEY = VALUE.",
    r"=\s*[^\W\d]": "Text needs straight quotes around it.",
}


def locate(scenario: str | Path) -> Path:
    """Returns a scenario's file. A bundled name wins over a file of the same name, which `./` reaches."""
    if not isinstance(scenario, str | os.PathLike):
        raise TrustLayerError(f"a scenario is a bundled name or a file's path, not a {type(scenario).__name__}.")
    if scenario in BUNDLED:
        return BUNDLED[str(scenario)]
    path = Path(scenario)
    if path.is_file():
        return path
    if path.is_dir():
        raise TrustLayerError(f"{path} is a folder. Name a scenario's TOML file, and give the folder as --out.")
    if path.exists():
        raise TrustLayerError(f"{path} is a stream. Save the scenario as a file.")
    if Path(f"{path}.toml").is_file():
        raise TrustLayerError(f"there is no bundled scenario or file {str(scenario)!r}. Did you mean {path}.toml?")
    if path.suffix or path.name != str(scenario):
        raise TrustLayerError(f"there is no scenario file {path}.")
    raise TrustLayerError(f"there is no bundled scenario or file {str(scenario)!r}. {suggest(str(scenario), BUNDLED)}")


def read(path: Path) -> dict[str, Any]:
    """Reads a scenario's file. Paths to users' own files are taken from the scenario's folder."""
    with reading(path):
        text = read_text(path, MAX_BYTES)
        try:
            table: dict[str, Any] = anchored(_parsed(text), path.parent)
        except tomllib.TOMLDecodeError as error:
            raise Unreadable(_explained(error, text)) from None
    return table


def from_dict(table: Mapping[str, Any]) -> dict[str, Any]:
    """Returns what `read` would for a file with these keys, which may be dotted. Paths are taken from here."""
    found: dict[str, Any] = {}
    for key, value in json.loads(json.dumps(dict(table), default=_plain)).items():
        found = merged(found, nested(key, from_dict(value) if isinstance(value, dict) else value))
    with reading("the scenario"):
        return dict(anchored(found, Path()))


def parse_changes(assignments: Sequence[str]) -> dict[str, Any]:
    """Reads `--set` arguments.

    Each is `KEY=VALUE`. A value that is not TOML is text, so that quotes are not needed in a shell.
    """
    changes: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (equals and _KEY.fullmatch(key)):
            raise TrustLayerError(f"--set {assignment}: expected KEY=VALUE, such as market.rounds=50.")
        with reading(f"--set {key}"):
            try:
                value = anchored(_parsed(f"value = {text}")["value"], Path())
            except tomllib.TOMLDecodeError:
                value = anchored(text, Path())
        changes = merged(changes, nested(key, value))
    return changes


def as_assignments(changes: Mapping[str, Any] | None) -> list[str]:
    """Returns what `--set` would be given for these, so that Python and the command are checked alike."""
    if not isinstance(changes, Mapping | None):
        raise TrustLayerError('changes must be a dict, such as {"market.rounds": 50}.')
    return [f"{key}={_inline(value)}" for key, value in leaves(changes or {})]


def _inline(value: Any) -> str:
    """Returns a value as TOML on one line. That is JSON, but for the tables in a list."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_inline(str(key))} = {_inline(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    return json.dumps(value, ensure_ascii=False, default=_plain)


def as_toml_text(table: Mapping[str, Any]) -> str:
    return tomli_w.dumps(_without_nulls(table)).rstrip()


def _without_nulls(table: Mapping[str, Any]) -> dict[str, Any]:
    """Drops the nulls, which TOML lacks. A key that is left out means the same."""
    return {key: _without_nulls(one) if isinstance(one, dict) else one for key, one in table.items() if one is not None}


def is_prose(key: str, value: Any) -> bool:
    """Returns whether a value is text that may end in a file's name without being one."""
    return key in ("description", "persona") and isinstance(value, str)


def anchored(value: Any, folder: Path, depth: int = 0) -> Any:
    """Returns the value with each of the user's files named by its whole path, taken from `folder`."""
    if depth > MAX_DEPTH:  # py-evm raises Python's own limit past what the stack can hold
        raise Unreadable(_TOO_DEEP)
    if isinstance(value, dict):
        return {
            key: inner if is_prose(key, inner) else anchored(inner, folder, depth + 1) for key, inner in value.items()
        }
    if isinstance(value, list):
        return [anchored(inner, folder, depth + 1) for inner in value]
    if isinstance(value, int) and value.bit_length() > 256:
        raise Unreadable(_TOO_LONG)
    if isinstance(value, str) and (reference := PLUGIN_FILE.fullmatch(value)):
        if re.search(r"[\0-\x1f]", value):  # TOML reads the \t of "rules\trust.py" as a tab
            raise Unreadable(f"the path {quoted(value)} has a control character. Write it with forward slashes.")
        return f"{(folder / os.path.expanduser(reference[1])).resolve()}{reference[2]}"  # noqa: PTH111 (it never raises)
    return value


def _plain(value: Any) -> Any:
    """Returns NumPy's arrays and numbers as Python's, and a path as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _parsed(text: str) -> dict[str, Any]:
    if _DEEP_KEY.search(text):  # tomllib would take minutes over it
        raise Unreadable(_TOO_DEEP)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise Unreadable(_TOO_DEEP) from None
    except tomllib.TOMLDecodeError:
        raise
    except ValueError:
        raise Unreadable(_TOO_LONG) from None


def _explained(error: tomllib.TOMLDecodeError, text: str) -> str:
    cause = f"it is not valid TOML: {str(error)[:200]}."
    if not (place := re.search(r"\(at line (\d+), column \d+\)$", str(error))):
        return cause
    line = text.split("\n")[int(place[1]) - 1][:200]
    if re.match("Cannot (overwrite|declare|redefine)", str(error)):
        fix = "That key or table is given twice."
    else:
        fix = next((fix for look, fix in _FIXES.items() if re.search(look, line)), "")
    return f"{cause} The line is {quoted(line)}. {fix}".rstrip()
