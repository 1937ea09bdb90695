"""Rules that follow trust from rater to rated: t = (1 - a)Cᵀt + ap.

C holds each rater's positive balance per agent, in rows that sum to one; a value v adds 2v - 1 to a balance. A rater
and an agent with equal keys are one node. An empty row is p, and so is the part of a row that has faded. Sending that
to p only rescales t, so these rules solve x = p + (1 - a)Cᵀx without it, and use ratios of x.
"""

from collections.abc import Hashable
from math import inf
from typing import NamedTuple

import numpy as np

from trustlayer.errors import TrustLayerError
from trustlayer.rules.flow import Solver, solver
from trustlayer.rules.graph import Edges, Graph, Vector
from trustlayer.rules.memory import Memory
from trustlayer.rules.opinions import Opinions
from trustlayer.rules.rule import Rating, TrustRule

_MOST_CACHED = 4_000_000  # scores, over all viewers
_NOBODY = -1  # in place of a viewer's number, where None is a viewer that is not known


class _Walk(TrustRule):
    def __init__(self, half_life: float | None, window: float | None, restart: float) -> None:
        if not 0 < restart < 1:
            raise TrustLayerError("a rule's restart must be above 0 and below 1")
        self._restart = restart
        self._memory = Memory(half_life, window)
        self._opinions: Opinions[int] = Opinions(self._memory)
        self._graph = Graph(self._memory)
        self._walked_at: float | None = None

    def observe(self, rating: Rating) -> None:
        numbers = self._graph.numbers
        source, target = numbers.setdefault(rating.rater, len(numbers)), numbers.setdefault(rating.agent, len(numbers))
        self._graph.connect(source, target, self._opinions.add(source, target, rating.value, rating.time))
        self._walked_at = None

    def _moved_on(self, now: float) -> bool:
        """Brings the graph up to `now`, and says whether it has changed since the last call."""
        if now == self._walked_at:
            return False
        expired = self._opinions.expire(now)
        for source, target in expired:
            self._graph.connect(source, target, self._opinions.of(target).get(source))
        changed = self._walked_at is None or bool(expired) or self._memory.half_life < inf
        self._walked_at = now
        return changed

    def _solver(self, edges: Edges) -> Solver:
        return solver(edges._replace(shares=edges.shares * (1 - self._restart)), self._graph.rated())


class EigenTrust(_Walk):
    """Kamvar et al. 2003, with a uniform p, which pays every Sybil. `restart` is a.

    The score is t, scaled so that the most trusted has 1 and one whom nobody rates well has 0, be it new or known to
    be bad. There is no score while nobody is rated well.
    """

    def __init__(self, half_life: float | None = None, window: float | None = None, restart: float = 0.15) -> None:
        super().__init__(half_life, window, restart)
        self._scores: Vector | None = None

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float | None:
        if self._moved_on(now):
            self._scores = self._walk(now)
        if self._scores is None:
            return None
        number = self._graph.numbers.get(agent)
        return 0.0 if number is None else float(self._scores[number])

    def _walk(self, now: float) -> Vector | None:
        edges, size = self._graph.edges(now), len(self._graph.numbers)
        # Pouring in what p's first step hands on gives x - p itself, which keeps its precision as it fades.
        first = np.bincount(edges.targets, edges.shares, size)
        if not first.any():
            return None
        received = self._solver(edges)(first / first.max())
        return received / float(received.max())


class _View(NamedTuple):
    """What all viewers share until the graph changes."""

    edges: Edges
    positive: Vector
    evidence: Vector
    solve: Solver


class Personal(_Walk):
    """Beta, with each rater weighted by the walk that has p on the viewer. The viewer's own rating counts as one.

    Nobody rates a market's buyers, so trust could never reach one. With `echo`, a node that rates nobody well passes
    its trust back to those who rate it well, in proportion to their entries in C.

    With no viewer, or one that rates nobody well, p is uniform and the average opinion's rater counts as one. That
    gives a newcomer something to go on, but no shelter from Sybils. With no viewer there is no echo either: it
    finds those who share a viewer's taste, and without one would only make praise outweigh blame.
    """

    personal = True

    def __init__(
        self, half_life: float | None = None, window: float | None = None, restart: float = 0.15, echo: bool = True
    ) -> None:
        super().__init__(half_life, window, restart)
        self._echo = echo
        self._view: _View | None = None
        self._scores: dict[int | None, Vector] = {}

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        if self._moved_on(now):
            self._view, self._scores = None, {}
        numbers = self._graph.numbers
        if agent not in numbers:
            return 0.5
        source = _NOBODY if viewer is None else numbers.get(viewer)
        if source not in self._scores:
            if len(self._scores) * len(numbers) > _MOST_CACHED:
                self._scores.clear()
            self._scores[source] = self._score_all(source, now)
        return float(self._scores[source][numbers[agent]])

    def _score_all(self, source: int | None, now: float) -> Vector:
        if self._view is None:
            edges = self._graph.edges(now)
            solve = self._solver(self._echoed(edges) if self._echo else edges)
            self._view = _View(edges, *self._graph.evidence(now), solve)
        edges, positive, evidence, solve = self._view
        if source == _NOBODY:
            source, solve = None, self._solver(edges) if self._echo else solve
        weights, size = self._weights(source, solve)[edges.sources], len(self._graph.numbers)
        return (np.bincount(edges.targets, weights * positive, size) + 1.0) / (
            np.bincount(edges.targets, weights * evidence, size) + 2.0
        )

    def _weights(self, source: int | None, solve: Solver) -> Vector:
        empty = self._graph.empty_rows()
        if source is None or empty[source]:
            trust = solve(np.ones(len(empty)))
            trust /= self._graph.mean_over_opinions(trust)
            if source is not None:
                trust[source] = 1
            return trust
        poured = np.zeros(len(empty))
        poured[source] = 1
        trust = solve(poured)
        return trust / float(trust[source])

    def _echoed(self, edges: Edges) -> Edges:
        ends = np.flatnonzero(self._graph.empty_rows()[edges.targets] & (edges.shares > 0))
        raters, rated, shares = edges.sources[ends], edges.targets[ends], edges.shares[ends]
        return Edges(
            np.concatenate([edges.sources, rated]),
            np.concatenate([edges.targets, raters]),
            np.concatenate([edges.shares, shares / np.bincount(rated, shares)[rated]]),
        )
