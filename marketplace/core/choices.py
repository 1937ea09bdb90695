"""An action as a set of multiple-choice questions, which a learner or a test can answer without reading prose."""

from collections.abc import Iterable, Mapping, Sequence
from random import Random
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from marketplace.core.policy import Action, Pass, View, grid
from trustlayer import TrustLayerError

MOST_RANKED = 5
"""How many items of a ranked list are chosen."""


def is_list(field: FieldInfo) -> bool:
    return get_origin(field.annotation) is list


def closed_values(hint: Any) -> list[Any]:
    """Returns all the values of a type such as `bool` or a `Literal`, and none for a type with no end of them."""
    if hint in (bool, NoneType):
        return [False, True] if hint is bool else [None]
    if get_origin(hint) is Literal:
        return list(get_args(hint))
    if get_origin(hint) in (Union, UnionType, list):
        members = [closed_values(member) for member in get_args(hint)]
        return [value for values in members for value in values] if all(members) else []
    return []


def choices(view: View[Any]) -> dict[str, Sequence[Any]]:
    """Returns the values to choose from for each field of the view's action. Free text has none, and is left out."""
    known, found = {**view.action_grid(), **view.options()}, {}
    for name, field in view.action.model_fields.items():
        values = known[name] if name in known else closed_values(field.annotation) or _between_bounds(field)
        if values or name in known:
            found[name] = values
        elif field.is_required() and field.annotation is not str and not is_list(field):
            raise TrustLayerError(
                f"{view.action.__name__}.{name} has no values to choose from. Give the field the bounds ge and le, "
                f"or name it in the `options` or `action_grid` of {type(view).__name__}."
            )
    return found


def build_action(view: View[Any], values: Mapping[str, Sequence[Any]], picks: Iterable[tuple[str, Any]]) -> Action:
    """Returns a legal action from `picks`, each of which sets a field or adds an item to a list.

    `values` are the view's `choices`. If the picks break a rule together, each is kept only if it goes with those
    before it. With no legal action at all, the seat passes.
    """
    least: dict[str, Any] = {
        name: [] if is_list(field) else next(iter(values.get(name, ())), "")
        for name, field in view.action.model_fields.items()
        if name in values or field.is_required()
    }
    picks = list(picks)
    if whole := _legal(view, _with(least, picks)):
        return whole
    for pick in picks:
        if _legal(view, more := _with(least, [pick])):
            least = more
    return _legal(view, least) or Pass()


def random_action(view: View[Any], random: Random) -> Action:
    """Returns a legal action, with each field drawn from its choices."""
    values, picks = choices(view), list[tuple[str, Any]]()
    for name, known in values.items():
        most = min(len(known), MOST_RANKED)
        count = random.randint(0, most) if is_list(view.action.model_fields[name]) else min(most, 1)
        picks += [(name, value) for value in random.sample(known, count)]
    return build_action(view, values, picks)


def _between_bounds(field: FieldInfo) -> list[float]:
    low, high = ([getattr(rule, end) for rule in field.metadata if hasattr(rule, end)] for end in ("ge", "le"))
    if not (low and high and field.annotation in (int, float)):
        return []
    return list(dict.fromkeys(grid(low[0], high[0], whole=field.annotation is int)))


def _with(fields: Mapping[str, Any], picks: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    changed = dict(fields)
    for name, value in picks:
        changed[name] = [*changed[name], value] if isinstance(changed[name], list) else value
    return changed


def _legal(view: View[Any], fields: Mapping[str, Any]) -> Action | None:
    try:
        action = view.action(**fields)
    except ValidationError:
        return None
    return action if view.refusal(action) is None else None
