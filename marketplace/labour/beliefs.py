"""A Bayesian logistic regression that starts from what was practised, and takes a round's outcomes together."""

import numpy as np
from scipy.special import expit

from marketplace.learning import Array


class Belief:
    def __init__(self, mean: Array, covariance: Array) -> None:
        self.mean, self._covariance = self._prior = mean, covariance

    def observe(self, features: Array, happened: Array, steps: int = 3) -> None:
        """Laplace's approximation, with a row of `features` for each outcome."""
        known, weights = np.linalg.inv(self._covariance), self.mean
        for _ in range(steps):
            chances = expit(features @ weights)
            # The floor damps Newton's step, which overshoots where a confident belief proves wrong.
            curvature = known + (features.T * np.maximum(chances * (1 - chances), 0.1)) @ features
            slope = features.T @ (happened - chances) - known @ (weights - self.mean)
            weights = weights + np.linalg.solve(curvature, slope)
        self.mean, self._covariance = weights, np.linalg.inv(curvature)

    def drift(self, rate: float) -> None:
        """Moves that share of the way back to where it started."""
        mean, covariance = self._prior
        self.mean = mean + (1 - rate) * (self.mean - mean)
        self._covariance = covariance + (1 - rate) ** 2 * (self._covariance - covariance)

    def draw(self, random: np.random.Generator) -> Array:
        """One plausible set of weights."""
        return self.mean + np.linalg.cholesky(self._covariance) @ random.standard_normal(len(self.mean))
