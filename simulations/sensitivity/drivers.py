"""Works out from a sample which settings drive a difference, and where in their ranges it keeps its sign."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from marketplace import Span
from marketplace.evaluation.strategies import Range
from marketplace.learning.beliefs import Array
from simulations.analysis.statistics import paired_difference
from simulations.schema.base import Difference
from simulations.schema.sensitivity import Driver, Level
from simulations.sensitivity.design import problem
from simulations.studies.ranges import describe_range, describe_value, value_at

_HARMONICS = 6  # more follow a step more closely, but add noise
_SAMPLES_A_HARMONIC = 8
_SHUFFLES = 100
_PARTS = 3


def find_drivers(ranges: Mapping[str, Range], quantiles: Array, differences: Array, sign: float) -> list[Driver]:
    """Returns each setting's first-order index by RBD-FAST (Tarantola et al., 2006), the largest first."""
    indices = _indices(quantiles, differences)
    drivers = [
        Driver(key=key, effect=index, range=describe_range(values), levels=list(_levels(values, at, differences, sign)))
        for (key, values), index, at in zip(ranges.items(), indices.tolist(), quantiles.T, strict=True)
    ]
    return sorted(drivers, key=lambda driver: -driver.effect)


def noise_floor(quantiles: Array, differences: Array) -> float:
    """Returns the index that the largest of all stays below 19 times in 20, if the differences are shuffled."""
    random = np.random.default_rng(0)
    largest = [_indices(quantiles, random.permutation(differences)).max() for _ in range(_SHUFFLES)]
    return float(np.quantile(largest, 0.95))


def _indices(quantiles: Array, differences: Array) -> Array:
    from SALib.analyze import rbd_fast  # slow to import

    if np.ptp(differences) <= 1e-12:
        return np.zeros(quantiles.shape[1])
    harmonics, keys = (
        min(_HARMONICS, len(differences) // _SAMPLES_A_HARMONIC),
        list(map(str, range(quantiles.shape[1]))),
    )
    with np.errstate(invalid="ignore"):  # in its bootstrap, which is not used
        found = rbd_fast.analyze(problem(keys), quantiles, differences, harmonics, num_resamples=2, seed=0)
    indices: Array = np.clip(found["S1"], 0, 1)
    return indices


def mean_difference(differences: Array) -> Difference:
    return paired_difference(differences.tolist(), [0.0] * len(differences))


def share_with_sign(differences: Array, sign: float) -> float | None:
    return float(np.mean(np.sign(differences) == sign)) if len(differences) else None


def _levels(values: Range, quantiles: Array, differences: Array, sign: float) -> Iterator[Level]:
    for words, is_inside in _parts(values, quantiles):
        inside = differences[is_inside]
        yield Level(values=words, difference=mean_difference(inside), sign_holds=share_with_sign(inside, sign))


def _parts(values: Range, quantiles: Array) -> Iterator[tuple[str, Any]]:
    """Yields each choice or each third of a span, with a mask of the samples in it."""
    if not isinstance(values, Span):
        for place, value in enumerate(values):
            yield describe_value(value), (quantiles * len(values)).astype(int) == place
    elif values.is_whole and (count := int(values.high - values.low) + 1):
        parts, numbers = count if count <= 2 * _PARTS else _PARTS, (quantiles * count).astype(int)
        for first, end in pairwise(count * part // parts for part in range(parts + 1)):
            ends = dict.fromkeys(f"{values.low + number:,}" for number in (first, end - 1))
            yield " to ".join(ends), (first <= numbers) & (numbers < end)
    else:
        for part in range(_PARTS):
            words = " to ".join(f"{value_at(values, end / _PARTS):.3g}" for end in (part, part + 1))
            yield words, (quantiles * _PARTS).astype(int) == part
