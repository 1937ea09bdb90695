"""Turns `Actions` into the `openai` package's tool definitions, and runs the calls that a model makes."""

import inspect
import json
import threading
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic_core import from_json

from trustlayer.chain import Address, Chain
from trustlayer.chain.accounts import checksummed
from trustlayer.chain.amounts import Amount
from trustlayer.errors import TrustLayerError, suggest
from trustlayer.layer import TrustLayer
from trustlayer.offchain.documents import as_json
from trustlayer.tools.actions import WRITES, Actions
from trustlayer.tools.budget import Budget

if TYPE_CHECKING:
    from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionToolMessageParam

_LONGEST_TEXT = 1000  # of a stranger's, so that one cannot fill the model's context


class Toolbox:
    """Pass `definitions` as `tools=`, and each tool call to `answer`. Safe across threads.

    `spending_limit` is in the market's token, over the toolbox's life. `max_writes` bounds the gas: it is how many
    calls may try to change the chain. `only` names the tools on offer.
    """

    def __init__(
        self,
        layer: TrustLayer[Chain],
        sender: Address,
        *,
        spending_limit: Amount = 0,
        max_writes: int = 100,
        only: Collection[str] | None = None,
    ) -> None:
        self._budget = Budget(spending_limit)
        self._writes_left = max_writes
        self._lock = threading.Lock()
        actions = Actions(layer, checksummed(sender), self._budget)
        names = [name for name in vars(Actions) if not name.startswith("_")]
        if unknown := sorted(set(only or ()) - set(names)):
            raise TrustLayerError(f"there is no tool {unknown[0]!r}. {suggest(unknown[0], names)}")
        self._tools: dict[str, Callable[..., Any]] = {
            n: getattr(actions, n) for n in names if only is None or n in only
        }
        self._arguments = {name: _arguments(tool) for name, tool in self._tools.items()}

    @property
    def may_spend(self) -> Decimal:
        return self._budget.left

    @property
    def definitions(self) -> "list[ChatCompletionFunctionToolParam]":
        """The tools for chat completions, in the subset of JSON Schema that strict mode takes."""
        return [
            {
                "type": "function",
                "function": {
                    "name": name,
                    "description": inspect.getdoc(tool) or "",
                    "parameters": _schema(self._arguments[name]),
                    "strict": True,
                },
            }
            for name, tool in self._tools.items()
        ]

    def answer(self, tool_call: Any) -> "ChatCompletionToolMessageParam":
        """Runs one of a reply's `tool_calls`, and returns the message to send back."""
        outcome = self.call(tool_call.function.name, tool_call.function.arguments)
        return {"role": "tool", "tool_call_id": tool_call.id, "content": json.dumps(outcome, ensure_ascii=False)}

    def call(self, name: str, arguments: str | dict[str, Any] | None = None) -> Any:
        """Returns the tool's result as JSON values.

        A mistake or a refusal is `{"error": why}`, for the model to read.
        """
        try:
            if name not in self._tools:
                raise TrustLayerError(f"there is no tool {name!r}. {suggest(name, self._tools)}")
            checked = self._checked(name, arguments)
            with self._lock:
                if name in WRITES and self._writes_left <= 0:
                    raise TrustLayerError("the limit on calls that change the chain is reached")
                self._writes_left -= name in WRITES
                result = self._tools[name](**checked)
        except TrustLayerError as error:
            result = {"error": str(error)}
        return _shortened(as_json({"done": True} if result is None else result))

    def _checked(self, name: str, arguments: str | dict[str, Any] | None) -> dict[str, Any]:
        try:
            given = from_json(arguments.encode(errors="replace") or b"{}") if isinstance(arguments, str) else arguments
            return dict(self._arguments[name].model_validate(given or {}))
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, fault['loc'])) or 'arguments'}: {fault['msg']}" for fault in error.errors())
            raise TrustLayerError("; ".join(faults)) from error
        except ValueError as error:
            raise TrustLayerError(f"the arguments are not JSON: {error}") from error


def _arguments(tool: Callable[..., Any]) -> type[BaseModel]:
    fields: dict[str, Any] = {
        name: (parameter.annotation, ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in inspect.signature(tool).parameters.items()
    }
    return create_model(tool.__name__, __config__=ConfigDict(extra="forbid", coerce_numbers_to_str=True), **fields)


def _schema(arguments: type[BaseModel]) -> dict[str, object]:
    fields = {
        name: {key: value for key, value in field.items() if key not in ("title", "default")}
        for name, field in arguments.model_json_schema()["properties"].items()
    }
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_shortened(inner) for inner in value]
    return f"{value[:_LONGEST_TEXT]}..." if isinstance(value, str) and len(value) > _LONGEST_TEXT else value
