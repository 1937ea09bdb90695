"""A sweep crosses settings: each arm is played at every combination of their values."""

import json
from collections.abc import Iterable, Mapping
from itertools import product
from math import prod
from typing import Any, TypeAlias

from pydantic import Field

from marketplace import SettingError, Settings
from marketplace.llm.framing import name_of
from simulations.config.validation import leaves, merged, nested

MAX_ARMS = 1_000

FRAMING = "framing"
"""The swept key that words the game anew for every group of models at once."""

_STEM = 40  # characters of an arm's name, which leaves room for its places

Value: TypeAlias = bool | int | float | str


class SweepCell(Settings):
    """Where in the sweep an arm is."""

    base: str = Field(description="The arm of the scenario's file that it came from.")
    point: dict[str, Value] = Field(description="The value of each swept key.")

    def changes(self, llm_groups: Iterable[str] = ()) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for key, value in self.point.items():
            for place in [f"agents.{group}.{key}" for group in llm_groups] if key == FRAMING else [key]:
                table = merged(table, nested(place, value))
        return table

    def shown(self) -> "SweepCell":
        """Returns it as results give it, where a framing's file goes by its name alone."""
        return SweepCell(base=self.base, point={key: as_shown(key, value) for key, value in self.point.items()})

    def __str__(self) -> str:
        return ", ".join(f"{short(key)} = {json.dumps(value)}" for key, value in self.shown().point.items())


def axes(table: Mapping[str, Any]) -> dict[str, list[Value]]:
    """Returns each swept key's values by its dotted name, whether the file quotes it or not."""
    found = dict(leaves(table))
    for key, values in found.items():
        if key != FRAMING and not key.startswith(("market.", "agents.")):
            raise SettingError(
                f"sweep.{key}", "only framing, and keys under market and agents such as market.rounds, can be swept."
            )
        if not (isinstance(values, list) and values and all(isinstance(value, Value) for value in values)):
            raise SettingError(f"sweep.{key}", "must be a list of numbers or of text, such as [1, 2, 4].")
        if len({as_shown(key, value) for value in values}) < len(values):
            raise SettingError(f"sweep.{key}", "has a value twice. Remove one.")
    return found


def cells(bases: list[str], swept: Mapping[str, list[Value]]) -> dict[str, SweepCell]:
    """Returns the sweep's arms. Each is named by its base and the place of each value in its list, from 1."""
    if (total := len(bases) * prod(map(len, swept.values()))) > MAX_ARMS:
        raise SettingError("sweep", f"{total:,} arms are more than the limit of {MAX_ARMS:,}. Sweep fewer values.")
    if len({base[:_STEM] for base in bases}) < len(bases):
        raise SettingError("arms", f"in a sweep, arms' names must differ within their first {_STEM} characters.")
    return {
        "-".join([base[:_STEM], *(str(place) for place, _ in picks)]): SweepCell(
            base=base, point={key: value for key, (_, value) in zip(swept, picks, strict=True)}
        )
        for picks in product(*(list(enumerate(values, 1)) for values in swept.values()))
        for base in bases
    }


def short(key: str) -> str:
    return key.partition(".")[2] or key


def as_shown(key: str, value: Value) -> Value:
    return name_of(str(value)) if key == FRAMING else value
