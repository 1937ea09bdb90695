"""Finds the numbers of a market's hidden columns among those that its views show."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from math import comb, gcd, isfinite, log
from typing import Any, NamedTuple

from marketplace.core.market import ConformanceError, Market, Tables
from trustlayer.errors import suggest

_DECIMALS = 6  # a number with more does not turn up by chance
_BEYOND_CHANCE = log(1e-6)
_NUMERAL = re.compile(r"\d+(?:\.\d+)?")


class HiddenColumn(NamedTuple):
    """The sizes of a column's numbers. One `precise` number proves a leak, but it takes several `coarse` ones."""

    name: str
    precise: set[float]
    coarse: set[float]

    @property
    def is_traceable(self) -> bool:
        return bool(self.precise) or self.is_among(self.coarse)

    def is_among(self, shown: set[float]) -> bool:
        """Returns whether more of its numbers are among those `shown` than chance would put there."""
        if not self.precise.isdisjoint(shown):
            return True
        if (matches := len(self.coarse & shown)) < 2:
            return False
        whole = sorted(round(number * 10**_DECIMALS) for number in self.coarse)
        possible = (whole[-1] - whole[0]) // gcd(*(number - whole[0] for number in whole)) + 1
        return log(comb(len(shown), matches)) + matches * log(len(whole) / possible) < _BEYOND_CHANCE


def hidden_columns(market: type[Market], tables: Tables) -> Iterator[HiddenColumn]:
    known = [f"{name}.{column}" for name, table in tables.items() for column in table.columns]
    for table, columns in market.hidden.items():
        for column in columns:
            if (name := f"{table}.{column}") not in known:
                raise ConformanceError(f"`hidden` names {name}, which no table has. {suggest(name, known)}")
            numbers = {number for value in tables[table][column] for number in _numbers(value)}
            coarse = {number for number in numbers if round(number, _DECIMALS) == number}
            yield HiddenColumn(name, numbers - coarse, coarse)


def numbers_by_field(views: Iterable[tuple[str, Mapping[str, Any]]]) -> dict[str, set[float]]:
    """Returns the numbers in each field, given each view's class and values. The items of a list count as one field."""
    found = defaultdict[str, set[float]](set)
    for kind, values in views:
        for path, value in values.items():
            found[re.sub(r"\.\d+\b", "", f"{kind}.{path}")].update(_numbers(value))
    return found


def _numbers(value: object) -> list[float]:
    """Returns the size of a number, or of each one that a text spells out."""
    if isinstance(value, str):
        return [number for number in map(float, _NUMERAL.findall(value)) if isfinite(number)]
    return [abs(value)] if isinstance(value, int | float) and isfinite(value) else []
