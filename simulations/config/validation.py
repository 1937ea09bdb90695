"""Checks one table of a scenario, and turns what is wrong into a key and a fix."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from marketplace import SettingError
from trustlayer.errors import suggest

Model = TypeVar("Model", bound=BaseModel)

_EXPECTED = {
    "int_type": "a whole number",
    "float_type": "a number",
    "string_type": "text in quotes",
    "bool_type": "true or false",
    "dict_type": "a table",
    "model_type": "a table",
    "list_type": "a list",
}


def validate(model: type[Model], values: Any, key: str = "", also_known: Iterable[str] = ()) -> Model:
    """Returns a table as a model, or raises `SettingError`.

    `key` is the table's own path. `also_known` are keys of the same table that another model reads.
    """
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = error.errors()
        # A misspelt key is also a missing one, and the misspelling is what to fix.
        fault = next((fault for fault in faults if fault["type"] == "extra_forbidden"), faults[0])
        path = ".".join(str(part) for part in (key, *fault["loc"]) if part not in ("", "[key]"))
        raise SettingError(path, _explain(fault, model, also_known)) from None


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Merges the changes into a copy. Tables are merged key by key, and any other value is replaced."""
    result = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both_tables else value
    return result


def leaves(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yields each value that is no table, with its dotted key."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", leaf) for inner, leaf in leaves(value))
        else:
            yield key, value


def nested(key: str, value: Any) -> dict[str, Any]:
    """Returns a table that holds the value under a dotted key."""
    first, dot, rest = key.partition(".")
    return {first: nested(rest, value) if dot else value}


def has_key(table: Any, key: str) -> bool:
    for part in key.split("."):
        if not isinstance(table, dict) or part not in table:
            return False
        table = table[part]
    return True


def _explain(fault: ErrorDetails, model: type[BaseModel], also_known: Iterable[str]) -> str:
    kind, given = fault["type"], fault["input"]
    if kind == "extra_forbidden":
        *parents, name = fault["loc"]
        known = [*_model_at(model, parents).model_fields, *(() if parents else also_known)]
        return f"unknown key. {suggest(str(name), known)}"
    if kind == "missing":
        return "this key is required. Add it."
    if kind == "string_pattern_mismatch":
        return "a name must be 1 to 60 letters, digits, - or _, and start with a letter or digit. Rename it."
    shown = str(given).lower() if isinstance(given, bool) else repr(given)[:80]
    if fault["loc"][-1:] in (("base_url",), ("api_key_env",)):
        shown = "what was given"  # which may be a key
    if kind in _EXPECTED:
        is_a_list_too_many = isinstance(given, list) and kind not in ("dict_type", "model_type")
        return (
            f"must be {_EXPECTED[kind]}, not {shown}." + " To try each, put the key under sweep." * is_a_list_too_many
        )
    return f"{fault['msg'].replace('Input should', 'must').removeprefix('Value error, ')}, not {shown}."


def _model_at(model: type[BaseModel], path: Iterable[str | int]) -> type[BaseModel]:
    """Parts of the path that are no field are keys of a table or places in a list."""
    for part in path:
        if isinstance(part, str) and part in model.model_fields:
            hint = model.model_fields[part].annotation
            inner = (kind for kind in (hint, *get_args(hint)) if isinstance(kind, type) and issubclass(kind, BaseModel))
            model = next(inner, model)
    return model
