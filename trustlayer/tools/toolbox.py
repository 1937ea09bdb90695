"""Turns `Actions` into the `openai` package's tool definitions, and runs the calls that a model makes."""

import json
import threading
from collections.abc import Collection
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError
from pydantic_core import from_json

from trustlayer.chain import Address, Chain
from trustlayer.chain.accounts import DEVELOPMENT_CHAINS, checksummed
from trustlayer.chain.amounts import Amount
from trustlayer.clients.warrants import MAX_PUBLISHED_BYTES
from trustlayer.errors import TrustLayerError, suggest
from trustlayer.layer import TrustLayer
from trustlayer.offchain.documents import as_json
from trustlayer.tools.actions import Actions
from trustlayer.tools.budget import Budget
from trustlayer.tools.catalogue import choose_tools

if TYPE_CHECKING:
    from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionToolMessageParam

_LONGEST_TEXT = 1000  # of a stranger's, so that one cannot fill the model's context
_WHOLE = ("task", "result")  # what was paid for, so it is not cut if it could have been published


class Toolbox:
    """Pass `definitions` as `tools=`, and each tool call to `answer`. Safe across threads.

    `spending_limit` is in the market's token, over the toolbox's life. `max_writes` bounds the gas: it is how many
    calls may try to change the chain. `only` names the tools on offer. With no `sender`, it only reads.

    With a `usage_file`, both limits are for any 24 hours, and count all that this sender has done on this chain through
    toolboxes with that file. So a restart does not renew them.
    """

    def __init__(
        self,
        layer: TrustLayer[Chain],
        sender: Address | None,
        *,
        spending_limit: Amount = 0,
        max_writes: int = 100,
        only: Collection[str] | None = None,
        usage_file: str | Path | None = None,
    ) -> None:
        sender = None if sender is None else checksummed(sender)
        if usage_file is None:
            self._budget = Budget(spending_limit, max_writes)
        else:
            self._budget = Budget(spending_limit, max_writes, Path(usage_file), f"{_name_of(layer.chain)} {sender}")
        self._lock = threading.Lock()
        self._actions = Actions(layer, sender, self._budget)
        self._tools = choose_tools(only, has_account=sender is not None)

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
                    "description": tool.description,
                    "parameters": tool.schema(strict=True),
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
                if self._tools[name].writes:
                    self._budget.count_write()
                result = getattr(self._actions, name)(**checked)
        except TrustLayerError as error:
            result = {"error": str(error)}
        return _shortened(as_json({"done": True} if result is None else result))

    def _checked(self, name: str, arguments: str | dict[str, Any] | None) -> dict[str, Any]:
        try:
            given = from_json(arguments.encode(errors="replace") or b"{}") if isinstance(arguments, str) else arguments
            return dict(self._tools[name].arguments.model_validate(given or {}))
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, fault['loc'])) or 'arguments'}: {fault['msg']}" for fault in error.errors())
            raise TrustLayerError("; ".join(faults)) from error
        except ValueError as error:
            raise TrustLayerError(f"the arguments are not JSON: {error}") from error


def _name_of(chain: Chain) -> str:
    """Names a chain. Development chains share their ids, so they are told apart by their first blocks."""
    first = chain.block_hash(0) if chain.chain_id in DEVELOPMENT_CHAINS else None
    return f"{chain.chain_id}:{(first or b'').hex()}"


def _shortened(value: Any, most: int = _LONGEST_TEXT) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(one, MAX_PUBLISHED_BYTES if key in _WHOLE else most) for key, one in value.items()}
    if isinstance(value, list):
        return [_shortened(inner) for inner in value]
    return f"{value[:most]}..." if isinstance(value, str) and len(value) > most else value
