"""An action as a form for a model to fill in, and the reading of what comes back."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache, lru_cache
from random import Random
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from marketplace.core.policy import Action, View

_THOUGHTS_START = re.compile(r"(?s)[^{]*(<(think|thinking|thought|reasoning)>|\[THINK\])")
_THOUGHTS_END = re.compile(r"</(?:think|thinking|thought|reasoning)>|\[/THINK\]")
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}


def forced_fields(view: View[Any]) -> dict[str, Any]:
    """Returns the fields that have one legal value. The model is not asked about those."""
    return {name: values[0] for name, values in view.options().items() if len(values) == 1 and not _is_list(view, name)}


def legal_values(view: View[Any], name: str) -> list[Any]:
    """Returns the values that a field may take now, or none if they cannot be listed."""
    field = action_schema(view.action)["properties"][name]
    return list(view.options().get(name, field.get("enum", (True, False) if field.get("type") == "boolean" else ())))


def decisions(view: View[Any], random: Random) -> dict[str, Any]:
    """Returns the schema of each field to decide, narrowed to what is legal now."""
    options, unasked = view.options(), {*forced_fields(view), "reason"}
    fields = {
        name: {key: value for key, value in field.items() if key not in ("title", "default")}
        for name, field in action_schema(view.action)["properties"].items()
        if name not in unasked
    }
    for name, field in fields.items():
        values = list(options.get(name, field.get("enum", ())))
        if not values:
            continue
        random.shuffle(values)  # models favour what comes first
        choice = one_of(values)
        if _is_list(view, name):
            choice = {"type": "array", "items": choice, "maxItems": len(values)}
        fields[name] = {"description": field.get("description", ""), **choice}
    return fields


def one_of(values: Sequence[Any]) -> dict[str, Any]:
    kinds = sorted({_JSON_TYPES[type(value)] for value in values})
    return {"type": kinds[0] if len(kinds) == 1 else kinds, "enum": list(values)}


def form(fields: Mapping[str, Any], definitions: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Returns the fields as a schema, in the subset of JSON Schema that OpenAI's strict mode takes."""
    schema = {"type": "object", "properties": dict(fields), "required": list(fields), "additionalProperties": False}
    return schema | ({"$defs": definitions} if definitions else {})


def spelt_out(
    schema: Mapping[str, Any], unlisted: Collection[str] = (), intro: str = "Answer with a JSON object:"
) -> str:
    """Returns the schema in words. Servers enforce a schema without showing it to the model, and some take none."""
    lines = [intro]
    for name, field in schema["properties"].items():
        values, kind = field.get("items", field).get("enum"), field.get("type")
        shape = f" {'A list of' if kind == 'array' else 'Options'}: {json.dumps(values)}" if values else ""
        if name in unlisted and values:
            shape = " A list." * (kind == "array")
        elif not values:
            shape = " true or false" * (kind == "boolean")
        lines.append(f"- {name}: {field.get('description', '')}{shape}")
    return "\n".join(lines)


def read_object(text: str) -> dict[str, Any] | str:
    """Returns the JSON object, or what is wrong.

    With no schema enforced, models put thoughts, words or a fence around it.
    """
    said = _THOUGHTS_END.split(text)[-1]
    if _THOUGHTS_START.match(said):  # a draft among them is no decision
        return "it ends within its thoughts"
    for candidate in (said, said[said.find("{") : said.rfind("}") + 1]):
        try:
            given = from_json(candidate)  # unlike `json`, it limits nesting
        except ValueError:
            continue
        return given if isinstance(given, dict) else "it is not a JSON object"
    return "it is not JSON"


def is_whole(text: str) -> bool:
    """Returns whether all that follows any thoughts is one JSON value, as when a model runs on in blank space."""
    try:
        from_json(_THOUGHTS_END.split(text)[-1])
    except ValueError:
        return False
    return True


def as_action(view: View[Any], given: Mapping[str, Any]) -> Action | str:
    """Returns the action with these fields, or what is wrong with them."""
    try:
        action = view.action.model_validate_json(json.dumps({**forced_fields(view), **given}))
    except ValidationError as error:
        return "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
    return view.refusal(action) or action


@lru_cache(1024)
def misfit(action: type[Action], field: str, value: str) -> str | None:
    """Returns why a value, in JSON, is not of a field's type."""
    try:
        TypeAdapter(action.model_fields[field].rebuild_annotation()).validate_json(value)
    except ValidationError as error:
        return error.errors()[0]["msg"]
    return None


@cache
def action_schema(action: type[Action]) -> dict[str, Any]:
    return action.model_json_schema()


def _is_list(view: View[Any], field: str) -> bool:
    return getattr(view.action.model_fields[field].annotation, "__origin__", None) is list
