"""Solves x = p + Cᵀx: the trust that passes each node, when p is poured in and each edge hands on its share."""

from collections.abc import Callable
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from trustlayer.rules.graph import Edges, Vector

Solver = Callable[[Vector], Vector]

# The residual allowed, relative to p. Digits are dear in a large graph, so there scores are good to four decimals.
_FINE, _COARSE, _MANY_EDGES = 1e-9, 1e-4, 10_000
_MOST_STEPS = 30
_MOST_HUBS, _MOST_CELLS = 100, 1_000_000


def solver(edges: Edges, hubs: NDArray[np.bool_]) -> Solver:
    """Returns a solver from p to x. Every edge needs a hub at one end, and a source's shares must sum to under one."""
    count = np.count_nonzero(hubs)
    if count <= _MOST_HUBS and count * len(hubs) <= _MOST_CELLS:
        return _Direct(edges, hubs)
    return _Iterative(edges, len(hubs))


class _Direct:
    """Exact, with one equation for each hub: a market has few sellers, however many its buyers."""

    def __init__(self, edges: Edges, hubs: NDArray[np.bool_]) -> None:
        self._hubs = np.flatnonzero(hubs)
        size, count, rank = len(hubs), len(self._hubs), np.cumsum(hubs) - 1

        def dense(chosen: NDArray[np.bool_], hub: NDArray[np.intp], other: NDArray[np.intp]) -> Vector:
            cells = np.bincount(rank[hub[chosen]] * size + other[chosen], edges.shares[chosen], count * size)
            return cells.reshape(count, size).astype(float, copy=False)

        inward = hubs[edges.targets]
        self._into = dense(inward, edges.targets, edges.sources)
        # Row h is where a unit at hub h stands before it next reaches a hub: at h, and at those that h passes it to.
        self._onward = dense(~inward, edges.sources, edges.targets)
        self._onward[np.arange(count), self._hubs] = 1
        self._returns = np.linalg.inv(np.eye(count) - self._into @ self._onward.T)

    def __call__(self, poured: Vector) -> Vector:
        outside = poured.copy()
        outside[self._hubs] = 0
        return outside + self._returns @ (poured[self._hubs] + self._into @ outside) @ self._onward


class _Iterative:
    """Always from a cold start, so that an answer owes nothing to earlier questions."""

    def __init__(self, edges: Edges, size: int) -> None:
        self._matrix: Any = coo_array((edges.shares, (edges.targets, edges.sources)), shape=(size, size))
        self._tolerance = _COARSE if len(edges.shares) > _MANY_EDGES else _FINE

    def __call__(self, poured: Vector) -> Vector:
        even = self._even_steps(poured)
        if even is None:
            return self._series(poured)
        even += self._matrix @ even
        return np.maximum(even, 0)

    def _even_steps(self, poured: Vector) -> Vector | None:
        """Solves y = p + M²y by Arnoldi's method (FOM), in a quarter of the series' products. None if it stalls.

        scipy's GMRES spends longer between products than in them. `einsum` keeps BLAS from waking its threads.
        """
        basis, hessenberg = np.empty((_MOST_STEPS + 1, len(poured))), np.zeros((_MOST_STEPS + 1, _MOST_STEPS))
        basis[0] = poured / (scale := _length(poured))
        gains = np.ones(_MOST_STEPS + 1)  # by how much each step has divided the residual
        for size in range(1, _MOST_STEPS + 1):
            step = self._matrix @ (self._matrix @ basis[size - 1])
            hessenberg[:size, size - 1] = parts = np.einsum("ij,j->i", basis[:size], step)
            step -= np.einsum("i,ij->j", parts, basis[:size])
            hessenberg[size, size - 1] = rest = _length(step)
            gain = gains[size - 1] - gains[:size] @ parts
            if rest < self._tolerance * abs(gain):
                mix = np.linalg.solve(np.eye(size) - hessenberg[:size, :size], scale * np.eye(size)[0])
                even: Vector = np.einsum("i,ij->j", mix, basis[:size])
                return even
            np.divide(step, rest, out=basis[size])
            gains[size] = gain / rest
        return None

    def _series(self, poured: Vector) -> Vector:
        """Solves by summing the series, which is slow but sure."""
        total = step = poured
        while step.sum() > self._tolerance * poured.max():
            step = self._matrix @ step
            total = total + step
        return total


def _length(vector: Vector) -> float:
    return sqrt(np.einsum("i,i", vector, vector))
