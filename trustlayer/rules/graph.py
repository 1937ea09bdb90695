"""Who trusts whom: opinions as columns of numbers, and from them the matrix C, revised only in rows that change."""

from array import array
from collections.abc import Hashable
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trustlayer.rules.memory import Memory
from trustlayer.rules.opinions import Opinion

Vector = NDArray[np.float64]
Nodes = NDArray[np.intp]

_SPARE = 64  # places, so that the columns are not copied for each new edge
_NEUTRAL = 0.5 + 1e-9  # Rows are scaled up to one, so ratings that cancel must not leave a rounding error behind.
_NO_OPINION = 0.5, -inf, 0.0


class Edges(NamedTuple):
    """Each source passes a share of its trust to a target. A source's shares sum to one at most."""

    sources: Nodes
    targets: Nodes
    shares: Vector


class Graph:
    """Nodes are numbered from 0. An edge keeps its place for good, so sums always run in the same order."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.numbers: dict[Hashable, int] = {}
        self._places: dict[int, int] = {}
        self._changes = array("d")  # six numbers to a change

        # For each edge.
        self._sources, self._targets = np.zeros(0, np.intp), np.zeros(0, np.intp)
        self._means, self._times, self._counts, self._shares = np.zeros(0), np.zeros(0), np.zeros(0), np.zeros(0)

        # For each node.
        self._praised = np.zeros(0)  # the time of its newest edge with a positive balance
        self._rated = np.zeros(0, np.bool_)

    def connect(self, source: int, target: int, opinion: Opinion | None) -> None:
        place = self._places.setdefault(source * 2**32 + target, len(self._places))
        self._changes.fromlist([place, source, target, *(opinion or _NO_OPINION)])

    def edges(self, now: float) -> Edges:
        """Returns the graph's edges.

        Scaling a row to one would undo its fading, so it then fades as a whole, from its newest positive edge.
        """
        used = self._revise()
        sources, shares = self._sources[used], self._shares[used]
        if self._memory.half_life < inf:
            shares = shares * self._kept(now - self._praised)[sources]
        return Edges(sources, self._targets[used], shares)

    def evidence(self, now: float) -> tuple[Vector, Vector]:
        """Returns each edge's positive evidence, and its whole evidence."""
        used = self._revise()
        counts = self._counts[used]
        if self._memory.half_life < inf:
            counts = counts * self._kept(now - self._times[used])
        return self._means[used] * counts, counts

    def empty_rows(self) -> NDArray[np.bool_]:
        """Returns, for each node, whether it rates nobody well."""
        self._revise()
        return np.equal(self._praised, -inf)

    def rated(self) -> NDArray[np.bool_]:
        """Returns, for each node, whether it has ever been rated."""
        self._revise()
        return self._rated

    def mean_over_opinions(self, weights: Vector) -> float:
        """Returns the mean of their raters' weights, in which old opinions count for less."""
        self._revise()
        held = np.flatnonzero(self._counts > 0)
        if not held.size:
            return 1.0
        times = self._times[held]
        return float(np.average(weights[self._sources[held]], weights=self._kept(times.max() - times)))

    def _kept(self, ages: Vector) -> Vector:
        return np.exp2(np.maximum(ages, 0) / -self._memory.half_life)

    def _revise(self) -> slice:
        """Takes in the changes, and returns the places in use."""
        if self._changes:
            # Newest first, since `unique` finds the first change of each edge.
            changes = np.array(self._changes).reshape(-1, 6)[::-1]
            del self._changes[:]
            places, latest = np.unique(changes[:, 0].astype(np.intp), return_index=True)
            self._grow()
            columns = self._sources, self._targets, self._means, self._times, self._counts
            for column, values in zip(columns, changes[latest, 1:].T, strict=True):
                column[places] = values
            self._rated[self._targets[places]] = True
            self._scale(self._sources[places])
        return slice(len(self._places))

    def _grow(self) -> None:
        if len(self._places) > len(self._shares):
            size = len(self._places) + _SPARE
            self._sources, self._targets = _padded(self._sources, size), _padded(self._targets, size)
            self._means, self._times = _padded(self._means, size), _padded(self._times, size)
            self._counts, self._shares = _padded(self._counts, size), _padded(self._shares, size)
        if (size := len(self.numbers)) > len(self._praised):
            self._praised, self._rated = _padded(self._praised, size, -inf), _padded(self._rated, size)

    def _scale(self, rows: Nodes) -> None:
        changed = np.zeros(len(self._praised), np.bool_)
        changed[rows] = True
        places = np.flatnonzero(changed[self._sources])
        self._shares[places], self._praised[rows] = 0, -inf

        places = places[self._means[places] > _NEUTRAL]
        sources, times = self._sources[places], self._times[places]
        np.maximum.at(self._praised, sources, times)
        balances = (2 * self._means[places] - 1) * self._counts[places] * self._kept(self._praised[sources] - times)
        self._shares[places] = balances / np.bincount(sources, balances)[sources]


def _padded(column: NDArray[Any], size: int, blank: float = 0) -> NDArray[Any]:
    return np.concatenate([column, np.full(size - len(column), blank, column.dtype)])
