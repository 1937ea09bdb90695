"""The learner's model of whether a bid wins, and of whether a job succeeds."""

import numpy as np
from scipy.special import expit

from marketplace.learning.beliefs import Array, WeightPosterior


class BatchLogit(WeightPosterior):
    """A Bayesian logistic regression that takes a round's outcomes together."""

    def observe(self, features: Array, happened: Array, steps: int = 3) -> None:
        """Updates the belief by Laplace's approximation, with a row of `features` for each outcome."""
        known, weights = np.linalg.inv(self._covariance), self.mean
        for _ in range(steps):
            chances = expit(features @ weights)
            # The floor damps Newton's step, which overshoots where a confident belief proves wrong.
            # It stays in the covariance, so the belief is too sure where chances are above 89% or below 11%.
            curvature = known + (features.T * np.maximum(chances * (1 - chances), 0.1)) @ features
            slope = features.T @ (happened - chances) - known @ (weights - self.mean)
            weights = weights + np.linalg.solve(curvature, slope)
        self.mean, self._covariance = weights, np.linalg.inv(curvature)
