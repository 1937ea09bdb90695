"""Who trusts whom: the matrix C of EigenTrust, revised only in the rows that change."""

from collections.abc import Hashable
from itertools import chain
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trustlayer.rules.memory import Memory
from trustlayer.rules.opinions import Opinion

Vector = NDArray[np.float64]
Nodes = NDArray[np.intp]

_SPARE = 64
_NEUTRAL = 0.5 + 1e-9  # Rows are scaled up to one, so ratings that cancel must not leave a rounding error behind.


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
        self._rows: list[dict[int, int]] = []  # for each source, the place of its edge to each target
        self._places = 0
        self._changes: list[float] = []  # flat, five numbers to a change
        self._sources, self._targets = np.zeros(0, np.intp), np.zeros(0, np.intp)
        self._balances, self._times, self._shares = np.zeros(0), np.zeros(0), np.zeros(0)
        self._praised = np.zeros(0)  # for each node, the time of its newest edge with a positive balance
        self._rated = np.zeros(0, np.bool_)

    def number(self, key: Hashable) -> int:
        number = self.numbers.get(key)
        if number is None:
            number = self.numbers[key] = len(self._rows)
            self._rows.append({})
        return number

    def connect(self, source: int, target: int, opinion: Opinion | None) -> None:
        place = self._rows[source].setdefault(target, self._places)
        self._places += place == self._places
        mean, time, count = opinion or (0.0, -inf, 0.0)
        self._changes += place, source, target, (2 * mean - 1) * count if mean > _NEUTRAL else 0.0, time

    def edges(self, now: float) -> Edges:
        """Scaling a row to one would undo its fading, so it then fades as a whole, from its newest positive edge."""
        self._revise()
        sources, targets, shares = (
            self._sources[: self._places],
            self._targets[: self._places],
            self._shares[: self._places],
        )
        if self._memory.half_life < inf:
            shares = shares * self.kept(now - self._praised)[sources]
        return Edges(sources, targets, shares)

    def empty_rows(self) -> NDArray[np.bool_]:
        """For each node, whether it rates nobody well."""
        self._revise()
        return np.equal(self._praised, -inf)

    def rated(self) -> NDArray[np.bool_]:
        """For each node, whether it has ever been rated."""
        self._revise()
        return self._rated

    def mean_over_opinions(self, weights: Vector) -> float:
        """The mean of their raters' weights, in which old opinions count for less."""
        self._revise()
        held = np.flatnonzero(self._times > -inf)
        if not held.size:
            return 1.0
        times = self._times[held]
        return float(np.average(weights[self._sources[held]], weights=self.kept(times.max() - times)))

    def kept(self, ages: Vector) -> Vector:
        """`Memory.kept` for many ages. An infinite one stands for no rating, and is only kept from giving NaN."""
        return np.exp2(np.minimum(np.maximum(ages, 0), 1e300) / -self._memory.half_life)

    def _revise(self) -> None:
        if not self._changes:
            return
        # Newest first, since `unique` finds the first change of each edge.
        changes = np.array(self._changes).reshape(-1, 5)[::-1]
        self._changes = []
        places, latest = np.unique(changes[:, 0].astype(np.intp), return_index=True)
        self._grow()
        columns = self._sources, self._targets, self._balances, self._times
        for column, values in zip(columns, changes[latest, 1:].T, strict=True):
            column[places] = values
        self._rated[self._targets[places]] = True
        self._scale(np.unique(self._sources[places]))

    def _grow(self) -> None:
        if self._places > len(self._shares):
            # With room to spare, so that the columns are not copied for each new edge.
            size = (self._places // _SPARE + 1) * _SPARE
            self._sources, self._targets = _padded(self._sources, size, 0), _padded(self._targets, size, 0)
            self._balances, self._shares = _padded(self._balances, size, 0), _padded(self._shares, size, 0)
            self._times = _padded(self._times, size, -inf)
        if (size := len(self._rows)) > len(self._praised):
            self._praised, self._rated = _padded(self._praised, size, -inf), _padded(self._rated, size, False)

    def _scale(self, rows: Nodes) -> None:
        places = np.fromiter(chain.from_iterable(self._rows[row].values() for row in rows.tolist()), np.intp)
        self._shares[places], self._praised[rows] = 0, -inf
        places = places[self._balances[places] > 0]
        sources, times = self._sources[places], self._times[places]
        np.maximum.at(self._praised, sources, times)
        faded = self._balances[places] * self.kept(self._praised[sources] - times)
        self._shares[places] = faded / np.bincount(sources, faded)[sources]


def _padded(column: NDArray[Any], size: int, blank: float) -> NDArray[Any]:
    return np.concatenate([column, np.full(size - len(column), blank, column.dtype)])
