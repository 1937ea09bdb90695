"""What each tool takes and does, which is known before there is a chain to run it on."""

import inspect
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, create_model

from trustlayer.errors import TrustLayerError, suggest
from trustlayer.tools.actions import EFFECTS, Actions, Effect


class Tool(NamedTuple):
    description: str
    arguments: type[BaseModel]
    effect: Effect

    @property
    def writes(self) -> bool:
        return self.effect in ("adds", "commits")

    def schema(self, *, strict: bool) -> dict[str, Any]:
        """Returns the arguments' JSON Schema. OpenAI's `strict` mode has no defaults, and requires every argument."""
        whole = self.arguments.model_json_schema()
        left_out = ("title", "default") if strict else ("title",)
        fields = {
            name: {key: value for key, value in field.items() if key not in left_out}
            for name, field in whole["properties"].items()
        }
        required = list(fields) if strict else whole.get("required", [])
        return {"type": "object", "properties": fields, "required": required, "additionalProperties": False}


def _describe(method: Callable[..., Any]) -> Tool:
    fields: dict[str, Any] = {
        name: (parameter.annotation, ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in inspect.signature(method).parameters.items()
        if name != "self"
    }
    config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    arguments = create_model(method.__name__, __config__=config, **fields)
    return Tool(inspect.getdoc(method) or "", arguments, EFFECTS.get(method.__name__, "reads"))


TOOLS = {name: _describe(method) for name, method in vars(Actions).items() if not name.startswith("_")}


def choose_tools(only: Collection[str] | None, *, has_account: bool) -> dict[str, Tool]:
    """Returns the tools that are named, or else all that can be used with an account or without one."""
    usable = {name: tool for name, tool in TOOLS.items() if has_account or tool.effect == "reads"}
    for name in sorted(set(only or ()) - usable.keys()):
        if name in TOOLS:
            raise TrustLayerError(f"the tool {name!r} needs an account")
        raise TrustLayerError(f"there is no tool {name!r}. {suggest(name, TOOLS)}")
    return {name: tool for name, tool in usable.items() if only is None or name in only}
