"""Numbers and lists as every report and terminal shows them."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from marketplace.reporting.specs import Unit
from simulations.schema import Difference, Interval

UNDEFINED = "n/a"
_ROUNDING = 1e-9


class Cell(NamedTuple):
    """`interval` is empty where there is none."""

    value: str
    interval: str

    def __str__(self) -> str:
        return f"{self.value} ({self.interval})" if self.interval else self.value


def dollars(amount: float | None) -> str:
    return "no price set" if amount is None else f"${amount:,.{4 if 0 < amount < 1 else 2}f}"


def as_cell(found: Interval, unit: Unit) -> Cell:
    """Formats a mean with its interval. A `Difference` is shown with its sign."""
    if found.mean is None:
        return Cell(UNDEFINED, "")
    centre, sign = found.mean, "+" if isinstance(found, Difference) else "-"
    size = max(abs(value or 0) for value in (centre, found.low, found.high))
    number = partial(_number, unit=unit, sign=sign, is_tiny=0.00005 <= size < 0.01)
    ends = [number(end) for end in (found.low, found.high) if end is not None]
    suffix = "" if unit != "share" else "%" if sign == "-" else " points"
    return Cell(number(centre) + suffix, " to ".join(ends))


def as_size(size: float, unit: Unit) -> str:
    """Formats the size of a difference, which has no sign."""
    return as_cell(Difference(mean=size), unit).value.removeprefix("+")


def _number(value: float, unit: Unit, sign: str, is_tiny: bool) -> str:
    sign += "z" * (sign == "-" or abs(value) < _ROUNDING)  # a difference keeps its sign, however small
    if unit == "share":
        return f"{100 * value:{sign}.1f}"
    decimals = 4 if is_tiny else 0 if abs(value) >= 99.95 else 1 if unit == "count" or abs(value) >= 9.995 else 2
    return f"{value:{sign},.{decimals}f}"


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.2g}"


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
