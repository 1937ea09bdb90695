"""Works out from a sample which settings drive a difference, and where in their ranges it keeps its sign."""

from collections.abc import Iterator, Mapping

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
_PARTS = 3


def find_drivers(ranges: Mapping[str, Range], quantiles: Array, differences: Array, sign: float) -> list[Driver]:
    """Returns each setting's first-order index by RBD-FAST (Tarantola et al., 2006), the largest first."""
    from SALib.analyze import rbd_fast  # slow to import

    indices = np.zeros(len(ranges))
    if np.ptp(differences) > 1e-12:
        harmonics = min(_HARMONICS, len(differences) // _SAMPLES_A_HARMONIC)
        with np.errstate(invalid="ignore"):  # in its bootstrap, which is not used
            found = rbd_fast.analyze(problem(list(ranges)), quantiles, differences, harmonics, num_resamples=2, seed=0)
        indices = np.clip(found["S1"], 0, 1)
    drivers = [
        Driver(key=key, effect=index, range=describe_range(values), levels=list(_levels(values, at, differences, sign)))
        for (key, values), index, at in zip(ranges.items(), indices.tolist(), quantiles.T, strict=True)
    ]
    return sorted(drivers, key=lambda driver: -driver.effect)


def mean_difference(differences: Array) -> Difference:
    return paired_difference(differences.tolist(), [0.0] * len(differences))


def share_with_sign(differences: Array, sign: float) -> float | None:
    return float(np.mean(np.sign(differences) == sign)) if len(differences) else None


def _levels(values: Range, quantiles: Array, differences: Array, sign: float) -> Iterator[Level]:
    """Yields each choice, or each third of a span."""
    if isinstance(values, Span) and values.is_whole and values.high - values.low < 2 * _PARTS:
        values = list(range(int(values.low), int(values.high) + 1))
    parts = _PARTS if isinstance(values, Span) else len(values)
    for part in range(parts):
        inside = differences[np.minimum((quantiles * parts).astype(int), parts - 1) == part]
        if isinstance(values, Span):
            ends = (value_at(values, end / parts) for end in (part, part + 1))
            words = " to ".join(f"{end:,}" if values.is_whole else f"{end:.3g}" for end in ends)
        else:
            words = describe_value(values[part])
        yield Level(values=words, difference=mean_difference(inside), sign_holds=share_with_sign(inside, sign))
