"""A seller's belief about how its score moves, learnt from its own rounds."""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from marketplace.learning.beliefs import Array, LinearPosterior
from marketplace.services.record import as_chance

_LEAST_PRIOR = 0.01  # rounds, so that no step is ruled out


class ScoreModel:
    """A Dirichlet belief about the next band of score, for each band, amount of praise and kind of sale.

    The states are the bands between the `edges`, and last no score at all. The last kind of sale is selling nothing.
    Counts alone would take thousands of rounds to fill. So each count starts from a regression over all bands, which
    is worth `pooling` rounds. With no pooling it starts from one round, in which the score probably stays.
    """

    def __init__(self, edges: Sequence[float], praises: int, sales: int, pooling: float) -> None:
        self.states = len(edges) + 2
        self._edges = edges
        self._sales = sales
        self._pooling = pooling
        self._counts = np.zeros((praises, self.states, sales + 1, self.states))
        self._middles = np.append(np.convolve([0, *edges, 1], [0.5, 0.5], "valid"), as_chance(None))
        cases = np.ndindex(self._counts.shape[:-1])
        features = [self._features(self._middles[band], praise, sale, sale < sales) for praise, band, sale in cases]
        self._cases = np.reshape(features, (*self._counts.shape[:-1], -1))
        self._step = LinearPosterior(self._cases.shape[-1], prior_std=0.3, noise_std=0.1)

    def band(self, score: float | None) -> int:
        return self.states - 1 if score is None else bisect_right(self._edges, score)

    def observe(self, score: float | None, praise: int, sale: int, share: float, following: float | None) -> None:
        """Takes in a round in which a `share` of the capacity was sold."""
        self._counts[praise, self.band(score), sale if share else -1, self.band(following)] += 1
        if following is not None:
            now = as_chance(score)
            self._step.observe(self._features(now, praise, sale, share), as_chance(following) - now)

    def draw(self, random: np.random.Generator, confidence: float) -> Array:
        """Returns one plausible set of chances, by praise, band, sale and next band."""
        prior = self._pooled(random) if self._pooling else 0.5 / self.states + 0.5 * np.eye(self.states)[:, None, :]
        weights: Array = random.gamma((self._counts + prior) * confidence)
        weights /= weights.sum(axis=-1, keepdims=True)
        return weights

    def _pooled(self, random: np.random.Generator) -> Array:
        weights, noise = self._step.draw(random)
        expected = self._middles[:, None] + self._cases @ weights
        bands = np.diff(ndtr((self._edges - expected[..., None]) / noise), prepend=0, append=1)
        by_sale = self._counts.sum(axis=1, keepdims=True)
        overall = (by_sale[..., -1].sum() + _LEAST_PRIOR) / (by_sale.sum() + 1)
        lapses = (by_sale[..., -1:] + overall) / (by_sale.sum(axis=-1, keepdims=True) + 1)  # to no score at all
        chances: Array = np.concatenate(
            [(1 - lapses) * bands, np.broadcast_to(lapses, (*bands.shape[:-1], 1))], axis=-1
        )
        return self._pooling * chances + _LEAST_PRIOR

    def _features(self, score: float, praise: int, sale: int, share: float) -> Array:
        """Returns the causes of a step. Each may pull in proportion to the score, and to what it lacks of 1."""
        causes = np.zeros(self._sales + 3)
        causes[[0, 1, 2 + sale]] = 1, praise, share
        return np.concatenate([score * causes[:-1], (1 - score) * causes[:-1]])
