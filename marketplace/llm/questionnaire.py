"""The keys of one answer as a framing asks for them, and the way back from that answer to an action."""

import json
from collections.abc import Iterable, Mapping, Sequence
from random import Random
from typing import Any, NamedTuple

from marketplace.core.policy import Action, View
from marketplace.llm import forms
from marketplace.llm.framing import Unfit
from marketplace.llm.scaffolds import Scaffold, working
from trustlayer.errors import suggest

_INTRO = "Answer with minified JSON, on one line:"  # or models spend a third of their tokens on layout


class _Key(NamedTuple):
    """`meanings` holds the action's fields for each option. It is None where the answer is the field's own value."""

    schema: dict[str, Any]
    fields: frozenset[str]
    meanings: dict[Any, dict[str, Any]] | None = None
    is_listed: bool = True


def shuffled(order: object, items: Iterable[Any]) -> list[Any]:
    """Returns the items in an order of the seat's own. It lasts all episode, so the prompt's start can be cached."""
    ordered = list(items)
    Random(f"{order}/{ordered}").shuffle(ordered)
    return ordered


class Questionnaire:
    """Any decision that a framing does not ask for is asked under its own name, so none can be lost."""

    def __init__(self, view: View[Any], random: Random, order: int, scaffold: Scaffold) -> None:
        self.open = forms.decisions(view, random)
        self._view = view
        self._order = order
        self._before, self._after = scaffold.before, scaffold.after
        self._keys: dict[str, _Key] = {}
        self._fixed: dict[str, Any] = {}
        self.form_text = ""

    def ask(
        self,
        field: str,
        about: str | None = None,
        *,
        key: str | None = None,
        words: Mapping[Any, Any] | None = None,
        listed: bool = True,
        shuffle: bool = True,
    ) -> None:
        """Asks for one field, perhaps under another key, and with other `words` for its values."""
        self._require([field])
        self._require_values({field: value} for value in words or ())
        if field not in self.open:
            return
        schema = self.open[field] | ({} if about is None else {"description": about})
        values = forms.legal_values(self._view, field)
        if not values or schema.get("type") == "array":
            if words:
                raise Unfit(f"{field} is not one choice among options, so it takes no words")
            self._add(key or field, _Key(schema, frozenset([field]), None, listed))
            return
        values = shuffled(f"{self._order}/{field}", values) if shuffle else values
        meanings = {(words or {}).get(value, value): {field: value} for value in values}
        if len(meanings) < len(values):
            raise Unfit(f"two values of {field} have the same word")
        schema = {"description": schema.get("description", "")} | forms.one_of(list(meanings))
        self._add(key or field, _Key(schema, frozenset([field]), meanings if words else None, listed))

    def ask_plan(self, key: str, plans: Mapping[str, Mapping[str, Any]], about: str = "") -> None:
        """Asks for several fields at once. `plans` gives their values under each label."""
        fields = frozenset(field for plan in plans.values() for field in plan)
        self._require(fields)
        self._require_values(plans.values())
        schema = {"description": about} | forms.one_of(list(plans))
        self._add(key, _Key(schema, fields, {label: dict(plan) for label, plan in plans.items()}, is_listed=False))

    def fix(self, **values: Any) -> None:
        """Settles fields without asking, as where all their values come to the same."""
        self._require(values)
        self._require_values([values])
        self._fixed |= values

    def think_first(self, about: str | None = None, length: int | None = None) -> None:
        """Asks for the reason before the decision, unless the scaffold has fields of its own for that."""
        if self.form_text:
            raise Unfit("it calls think_first() after form()")
        if self._before.keys() <= {"reason"}:
            self._before, self._after = working(about, length), {}

    def form(self, *, reason: int | None = None, options: bool = True, intro: str = _INTRO) -> str:
        """Returns the whole answer's keys in words. `reason` limits the characters of a reason that comes last."""
        if reason is not None and self._after:
            brief = {"maxLength": reason, "description": f"Why, in {max(reason // 10, 1)} words or fewer."}
            self._after = {"reason": self._after["reason"] | brief} if reason else {}
        unlisted = [key for key, one in self._all_keys().items() if not (options and one.is_listed)]
        self.form_text = forms.spelt_out(self.schema, unlisted, intro)
        return self.form_text

    def options(self) -> str:
        """Returns the options that `form(options=false)` left out. In JSON, a list's would be copied as its answer."""
        schemas = {key: one.schema for key, one in self._all_keys().items()}
        single = {key: one["enum"] for key, one in schemas.items() if one.get("enum")}
        lines = [f"Options: {json.dumps(single, separators=(',', ':'))}"] if single else []
        for key, one in schemas.items():
            if values := one.get("items", {}).get("enum"):
                lines.append(f"Each item of {key} is one of: {' | '.join(map(json.dumps, values))}")
        return "\n".join(lines)

    @property
    def schema(self) -> dict[str, Any]:
        asked = {key: one.schema for key, one in self._all_keys().items()}
        return forms.form(self._before | asked | self._after, forms.action_schema(self._view.action).get("$defs"))

    def read(self, text: str) -> Action | str:
        """Returns the action, or what is wrong with the answer. A scaffold's thoughts are joined into its reason."""
        given = forms.read_object(text)
        if isinstance(given, str):
            return given
        if said := [str(given.pop(name)) for name in self._before if name != "reason" and name in given]:
            given["reason"] = "\n".join(said)
        keys, fields = self._all_keys(), dict(self._fixed)
        # A default must not stand in for a decision: silence would read as honesty.
        if missing := keys.keys() - given.keys():
            return f"it lacks {', '.join(sorted(missing))}"
        for key, value in given.items():
            if key not in keys:
                fields.setdefault(key, value)
            elif (meanings := keys[key].meanings) is None:
                fields |= dict.fromkeys(keys[key].fields, value)
            elif value in list(meanings):
                fields |= meanings[value]
            else:
                return f"{key} cannot be {value!r}: choose from {list(meanings)}"
        for key in (key for key, one in keys.items() if one.meanings and len(one.fields) > 1):
            fields |= (keys[key].meanings or {})[given[key]]  # a plan to offer nothing overrides how many
        return forms.as_action(self._view, fields)

    def _all_keys(self) -> dict[str, _Key]:
        """Returns the keys that were asked for, and then each decision that those leave open."""
        taken = set(self._fixed)
        for one in self._keys.values():
            taken |= set.intersection(*map(set, one.meanings.values())) if one.meanings else one.fields
        return self._keys | {name: _Key(one, frozenset([name])) for name, one in self.open.items() if name not in taken}

    def _add(self, key: str, asked: _Key) -> None:
        if self.form_text:
            raise Unfit(f"it asks for {key} after form()")
        if key in {*self._keys, *self._before, "reason", *(self.open.keys() - asked.fields)}:
            raise Unfit(f"the answer already has a key {key}")
        self._keys[key] = asked

    def _require(self, fields: Iterable[str]) -> None:
        known: Sequence[str] = [name for name in self._view.action.model_fields if name != "reason"]
        for field in fields:
            if field not in known:
                raise Unfit(f"{self._view.action.__name__} has no field {field!r}. {suggest(str(field), known)}")

    def _require_values(self, choices: Iterable[Mapping[str, Any]]) -> None:
        """Refuses a value that its field can never take, which would otherwise count as the model's mistake."""
        for field, value in (pair for choice in choices for pair in choice.items()):
            if fault := forms.misfit(self._view.action, field, json.dumps(value)):
                raise Unfit(f"{field} cannot be {value!r}: {fault}")
