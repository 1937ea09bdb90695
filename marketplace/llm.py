"""The one LLM policy: it plays any role in any market from the instructions, the view and the action's schema."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field, ValidationError
from pydantic_core import from_json

from marketplace.policy import Action, Policy, Refused, Settings, View

_REASON_LENGTH = 300  # keeps a small model from talking until it is cut off
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}


class LLMSettings(Settings):
    model: str | None = None
    persona: str = ""
    temperature: float = Field(1.0, ge=0, le=2)
    max_tokens: int = Field(1024, ge=1)


class LLM(Policy):
    """A bad answer gets one attempt at repair, and then is a counted pass. Every prompt and answer is recorded."""

    kind = "llm"
    settings: LLMSettings

    def act(self, view: View[Any]) -> Action:
        options = view.options()
        # A field with one legal value is no decision, so the model is not asked about it.
        forced = {name: values[0] for name, values in options.items() if len(values) == 1 and not _is_list(view, name)}
        if forced.keys() == view.action.model_fields.keys() - {"reason"}:
            return view.action(**forced)

        schema = self._schema(view, options, forced)
        messages = [
            {"role": "system", "content": f"{self.seat.instructions}\n\n{self.settings.persona}".strip()},
            {"role": "user", "content": _prompt(view, schema)},
        ]
        for attempt in (1, 2):
            assert self.seat.endpoint is not None  # the runner resolves one for any scenario with this policy
            completion = self.seat.endpoint.complete(
                messages,
                schema,
                model=self.settings.model,
                temperature=self.settings.temperature,
                max_completion_tokens=self.settings.max_tokens,
            )
            answer = _read(view, completion.text, forced)
            if isinstance(answer, str) and completion.finish_reason == "length":
                answer = f"it was cut off at {self.settings.max_tokens} tokens"
            problem = answer if isinstance(answer, str) else None
            asked = {"seat": self.seat.name, "round": view.round, "attempt": attempt, "model": self.settings.model}
            self.seat.record(
                {**asked, "messages": messages, "schema": schema, **completion._asdict(), "problem": problem}
            )
            if isinstance(answer, Action):
                return answer
            messages = [
                *messages,
                {"role": "assistant", "content": completion.text},
                {"role": "user", "content": f"That answer was refused: {problem}. Answer again, with JSON only."},
            ]
        raise Refused(f"the model's answer was refused twice: {problem}")

    def _schema(
        self, view: View[Any], options: Mapping[str, Sequence[Any]], forced: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The action's schema, narrowed to what is legal now, in the subset that OpenAI's strict mode takes."""
        whole = view.action.model_json_schema()
        fields = {
            name: {key: value for key, value in field.items() if key not in ("title", "default")}
            for name, field in whole["properties"].items()
            if name not in forced
        }
        fields["reason"]["maxLength"] = _REASON_LENGTH
        for name, field in fields.items():
            values = list(options.get(name, field.get("enum", ())))
            if not values:
                continue
            self.seat.random.shuffle(values)  # models favour what comes first
            kinds = sorted({_JSON_TYPES[type(value)] for value in values})
            choice: dict[str, Any] = {"type": kinds[0] if len(kinds) == 1 else kinds, "enum": values}
            if _is_list(view, name):
                choice = {"type": "array", "items": choice, "maxItems": len(values)}
            fields[name] = {"description": field.get("description", ""), **choice}
        schema = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
        return schema | ({"$defs": whole["$defs"]} if "$defs" in whole else {})


def _is_list(view: View[Any], field: str) -> bool:
    return getattr(view.action.model_fields[field].annotation, "__origin__", None) is list


def _prompt(view: View[Any], schema: dict[str, Any]) -> str:
    """Servers enforce a schema without showing it to the model, so the prompt spells the fields out."""
    lines = []
    for name, field in schema["properties"].items():
        values = field.get("items", field).get("enum")
        lines.append(
            f"- {name}: {field.get('description', '')}" + (f" Options: {json.dumps(values)}" if values else "")
        )
    fields = "\n".join(lines)
    return f"{view.question}\n\nWhat you know:\n{view.model_dump_json()}\n\nAnswer with a JSON object:\n{fields}"


def _read(view: View[Any], text: str, forced: Mapping[str, Any]) -> Action | str:
    """The action, or what is wrong with the answer."""
    try:
        given = from_json(text.strip().removeprefix("```json").strip("`"))  # unlike `json`, it limits nesting
    except ValueError:
        return "it is not JSON"
    if not isinstance(given, dict):
        return "it is not a JSON object"
    # A default must not stand in for a decision: silence would read as honesty.
    if missing := view.action.model_fields.keys() - given.keys() - forced.keys() - {"reason"}:
        return f"it lacks {', '.join(sorted(missing))}"
    try:
        action = view.action.model_validate_json(json.dumps({**forced, **given}))
    except ValidationError as error:
        return "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
    return view.refusal(action) or action
