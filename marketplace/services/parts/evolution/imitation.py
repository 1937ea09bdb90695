"""Noisy imitation with mutation: one step of a population, whatever its game."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from marketplace.learning.beliefs import Array

Types: TypeAlias = NDArray[np.int64]


def imitate(
    types: Types,
    fitness: Array,
    random: np.random.Generator,
    *,
    revision: float,
    sharpness: float,
    mutation: float,
    mutants: Sequence[int],
) -> Types:
    """Returns each member's next type.

    With the chance `revision` it meets another, and copies it by a logit of its lead.

    A share `mutation` of revisions end in one of `mutants` instead. Without those, a large population follows the
    replicator equation x' = x(1 - x)s, where s = revision * tanh(sharpness * lead / 2).
    """
    size = len(types)
    others = (np.arange(size) + random.integers(1, size, size)) % size
    revises, copies, mutates = random.random((3, size))
    copied = np.where(copies < expit(sharpness * (fitness[others] - fitness)), types[others], types)
    revised = np.where(mutates < mutation, random.choice(mutants, size), copied)
    return np.where(revises < revision, revised, types)
