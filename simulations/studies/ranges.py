"""Reads the ranges that a study's table gives to settings, and picks values from them."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from math import isfinite
from typing import Any

from marketplace import SettingError
from marketplace.evaluation.strategies import Range, Span
from simulations.config.loading import parse_changes
from trustlayer import TrustLayerError

_ENDS = {"from", "to"}
_FIGURES = 4
_SPAN = r"\s*(-?\d*\.?\d+)\s*\.\.\s*(-?\d*\.?\d+)\s*"


def split_ranges(table: Mapping[str, Any], at: str) -> tuple[dict[str, Range], dict[str, Any]]:
    """Returns a table's ranges and its fixed values, each by dotted key.

    A range is a list of choices, `{ from = 1, to = 5 }`, or the same as the text `1..5`.
    """
    ranges, fixed = dict[str, Range](), dict[str, Any]()
    for key, value in _entries(table):
        if isinstance(value, str) and (ends := re.fullmatch(_SPAN, value)):
            value = {
                end: (float if "." in text else int)(text)
                for end, text in zip(("from", "to"), ends.groups(), strict=True)
            }
        if isinstance(value, dict):
            ranges[key] = _span(value, f"{at}.{key}")
        elif isinstance(value, list):
            if not value or len({json.dumps(one, default=str) for one in value}) < len(value):
                raise SettingError(f"{at}.{key}", "a list of choices must have at least one, and none twice.")
            ranges[key] = value
        else:
            fixed[key] = value
    return ranges, fixed


def read_assignments(assignments: Sequence[str]) -> dict[str, Any]:
    """Returns the table that `--vary` arguments give. Each is `KEY=LOW..HIGH` or `KEY=A,B,C`."""
    table: dict[str, Any] = {}
    for assignment in assignments:
        key, _, text = assignment.partition("=")
        parts = text.split(",") if "," in text and text.strip()[0] not in "[{" else [text]
        values = [value for part in parts for _, value in _entries(parse_changes([f"{key}={part}"]))]
        if len(values) == 1 and not (isinstance(values[0], list | dict) or re.fullmatch(_SPAN, str(values[0]))):
            raise TrustLayerError(f"--vary {assignment}: expected KEY=LOW..HIGH or KEY=A,B,C. To fix a key, use --set.")
        if len(values) > 1 and any(".." in part for part in parts if "/" not in part):
            raise TrustLayerError(f"--vary {assignment}: write the ends of a range with a decimal point, as in 0.2..1.")
        table[key.strip()] = values if len(values) > 1 else values[0]
    return table


def value_at(values: Range, quantile: float) -> Any:
    """Returns the value at this place from 0 to 1. Each choice or whole number takes an equal part of that."""
    quantile = min(max(quantile, 0.0), 1.0)
    if not isinstance(values, Span):
        return values[min(int(quantile * len(values)), len(values) - 1)]
    if values.is_whole:
        return min(values.low + int(quantile * (values.high - values.low + 1)), values.high)
    width = values.high - values.low
    decimals = _FIGURES - int(f"{width:e}".partition("e")[2]) - 1  # money takes at most six
    return float(min(max(round(values.low + quantile * width, decimals), values.low), values.high))


def describe_range(values: Range) -> str:
    if isinstance(values, Span):
        return f"{values.low:g} to {values.high:g}"
    return " or ".join(map(describe_value, values))


def describe_value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _entries(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict) and not _ENDS & value.keys():
            yield from ((f"{key}.{inner}", leaf) for inner, leaf in _entries(value))
        else:
            yield key, value


def _span(ends: Mapping[str, Any], at: str) -> Span:
    are_numbers = all(type(end) in (int, float) and isfinite(end) for end in ends.values())
    if ends.keys() != _ENDS or not are_numbers or ends["from"] >= ends["to"]:
        raise SettingError(at, "a range goes from a number to a larger one, as in { from = 0.2, to = 1.0 }.")
    return Span(ends["from"], ends["to"])
