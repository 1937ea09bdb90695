"""Families of strategies: the ranges of a policy's settings, and strategies drawn from them or near a given one."""

import json
from collections.abc import Iterator, Mapping
from math import inf
from random import Random
from typing import Any, Literal, TypeAlias, get_args, get_origin

from pydantic.fields import FieldInfo

from marketplace import Family, Span
from marketplace.evaluation.strategies import Range
from simulations.config.validation import leaves, merged, nested
from simulations.studies.ranges import value_at

Strategy: TypeAlias = str
"""A policy with the settings that differ from its defaults, as JSON, so that equal strategies are one key."""

Keys: TypeAlias = dict[str, Any]

_AT_AN_END = 0.1  # the chance of each end of a span, where a best response often lies
_CHANGED = 0.4  # the chance that a drawn strategy leaves a setting's default
_OPEN_END = {int: 5, float: 1.0}  # the least width of a range whose setting has no bound


def encode(keys: Mapping[str, Any]) -> Strategy:
    return json.dumps({"policy": keys["policy"]} | dict(sorted(keys.items())))


def decode(strategy: Strategy) -> Keys:
    return dict(json.loads(strategy))


def infer_family(policy: str, fields: Mapping[str, FieldInfo], given: Mapping[str, Any]) -> Family | None:
    """Returns the family that a policy's types and bounds allow, or None if a required setting has no range.

    A setting with no range keeps its `given` value.
    """
    ranges: dict[str, Range] = {}
    for name, field in fields.items():
        if values := _infer_range(field, given.get(name, field.default)):
            ranges[name] = values
        elif given.get(name) is not None:
            ranges[name] = [given[name]]
        elif field.is_required():
            return None
    return Family(policy, ranges)


def draw(family: Family, fields: Mapping[str, FieldInfo], random: Random, *, whole: bool) -> Keys:
    """Returns a random member. Unless it is drawn `whole`, most settings that may keep their defaults do."""
    keys: Keys = {"policy": family.policy}
    for key, values in family.ranges.items():
        default = fields[key].default if key in fields else None
        if whole or not _holds(values, default) or random.random() < _CHANGED:
            keys = merged(keys, nested(key, value_at(values, _quantile(values, random))))
    return keys


def neighbours(family: Family, fields: Mapping[str, FieldInfo], keys: Keys, random: Random) -> Iterator[Keys]:
    """Yields the members that differ from these keys in one setting. Along a span they lie at many distances."""
    defaults = {key: field.default for key, field in fields.items() if isinstance(field.default, int | float)}
    present = defaults | dict(leaves(keys))
    for key, values in family.ranges.items():
        others: Any = values
        if isinstance(values, Span):
            here = (present.get(key, values.low) - values.low) / (values.high - values.low)
            steps = (sign * random.uniform(0.5, 1) / 2**scale for scale in range(10) for sign in (-1, 1))
            others = [value_at(values, here + step) for step in steps]
        yield from (merged(keys, nested(key, value)) for value in others)


def _quantile(values: Range, random: Random) -> float:
    return random.uniform(-_AT_AN_END, 1 + _AT_AN_END) if isinstance(values, Span) else random.random()


def _holds(values: Range, value: object) -> bool:
    if isinstance(values, Span):
        return isinstance(value, int | float) and values.low <= value <= values.high
    return value in values


def _infer_range(field: FieldInfo, usual: object) -> Range | None:
    kind = field.annotation
    if kind is bool:
        return [False, True]
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    if kind not in _OPEN_END:
        return None
    bounds = {
        key: value
        for one in field.metadata
        for key in ("ge", "gt", "le", "lt")
        if (value := getattr(one, key, None)) is not None
    }
    low, high = bounds.get("ge", bounds.get("gt", -inf)), bounds.get("le", bounds.get("lt", inf))
    centre = usual if isinstance(usual, int | float) else 0
    low = min(0, 2 * centre, high - _OPEN_END[kind]) if low == -inf else low
    high = max(low + _OPEN_END[kind], 2 * centre) if high == inf else high
    step = 1 if kind is int else (high - low) / 1000
    low, high = kind(low + step * ("gt" in bounds)), kind(high - step * ("lt" in bounds))
    return Span(low, high) if low < high else [low]
