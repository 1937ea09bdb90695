"""A mean with its 95% confidence interval, as every result reports it."""

from collections.abc import Iterable, Sequence
from math import inf, sqrt
from statistics import fmean, stdev

from pydantic import BaseModel, ConfigDict
from scipy.special import betaincinv, stdtrit


class Record(BaseModel):
    """A part of a result. The docstring of each field is its description in the JSON Schema."""

    model_config = ConfigDict(
        frozen=True, use_attribute_docstrings=True, serialize_by_alias=True, validate_by_name=True
    )


class Interval(Record):
    """A mean with its 95% interval."""

    mean: float | None
    """The mean, or None if no seed defines it."""
    low: float | None = None
    """The interval's lower end. It takes two seeds or more."""
    high: float | None = None
    """The interval's upper end."""
    n: int = 0
    """How many seeds define the value."""


def interval(values: Iterable[float | None], *, share: bool = False) -> Interval:
    """Returns the mean and Student's t interval of the values that are not None.

    A share's interval is cut to 0 to 1, unless a value itself lies outside, as a share of a benchmark may.
    """
    known = [value for value in values if value is not None]
    if len(known) < 2:
        return Interval(mean=fmean(known) if known else None, low=None, high=None, n=len(known))
    mean, reach = fmean(known), float(stdtrit(len(known) - 1, 0.975)) * standard_error(known)
    floor, ceiling = (0.0, 1.0) if share and 0 <= min(known) <= max(known) <= 1 else (-inf, inf)
    return Interval(mean=mean, low=max(mean - reach, floor), high=min(mean + reach, ceiling), n=len(known))


def binomial(hits: float, cases: int) -> Interval:
    """Returns Clopper and Pearson's interval, which has a width even where all cases agree."""
    low = float(betaincinv(hits, cases - hits + 1, 0.025)) if hits else 0.0
    high = float(betaincinv(hits + 1, cases - hits, 0.975)) if hits < cases else 1.0
    return Interval(mean=hits / cases, low=low, high=high, n=cases)


def standard_error(values: Sequence[float]) -> float:
    return stdev(values) / sqrt(len(values))
