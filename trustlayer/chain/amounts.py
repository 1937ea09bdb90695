"""Exact decimals, to and from the integers that contracts hold."""

from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from functools import lru_cache
from typing import TypeAlias

from trustlayer.errors import TrustLayerError

Amount: TypeAlias = Decimal | int | float | str
"""A float counts as the shortest decimal that prints it, so 0.1 is one tenth."""

_MAX_DIGITS = 78  # of a 256-bit number


def to_fixed_point(amount: Amount) -> tuple[int, int]:
    """Returns (value, decimals) with the decimals as written: "87.50" is (8750, 2)."""
    if type(amount) is int:
        return amount, 0
    try:
        sign, digits, exponent = Decimal(str(amount)).as_tuple()
    except (InvalidOperation, ValueError):
        raise TrustLayerError(f"{amount!r} is not a number") from None
    if not isinstance(exponent, int) or abs(exponent) > _MAX_DIGITS or len(digits) > _MAX_DIGITS:
        raise TrustLayerError(f"{amount!r} is not a number that a contract can hold")
    return int(Decimal((sign, digits, max(exponent, 0)))), max(-exponent, 0)


@lru_cache(maxsize=4096, typed=True)
def to_units(amount: Amount, decimals: int) -> int:
    """Converts an amount to a token's smallest unit. It refuses to round."""
    value, written = to_fixed_point(amount)
    units, dust = divmod(value * int(10**decimals), int(10**written))
    if dust or units < 0:
        raise TrustLayerError(f"{amount} is not an amount of money: it must be 0 or more, in {decimals} decimals")
    return units


def from_units(units: int, decimals: int) -> Decimal:
    """Converts a token's smallest units to an amount, exactly, whatever the thread's decimal precision is."""
    return Decimal(f"{units}e-{decimals}")


def mean(values: Sequence[Decimal]) -> Decimal:
    """Returns the exact mean, rounded to 18 decimals if it recurs."""
    exact = sum(map(Fraction, values), Fraction()) / len(values)
    decimals = next((places for places in range(_MAX_DIGITS) if 10**places % exact.denominator == 0), 18)
    return from_units(round(exact * 10**decimals), decimals)


def plain(amount: Decimal) -> str:
    """Formats a number with no exponent and no trailing zeros."""
    text = f"{amount:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text
