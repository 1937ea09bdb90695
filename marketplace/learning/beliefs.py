"""Beliefs that learning agents hold and draw from, and planning ahead on a draw (posterior sampling)."""

from math import tanh
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]


class GaussianPosterior:
    """The unknown means of several noisy quantities, each with an unknown spread.

    `guess` stands in until a quantity is first observed; `prior_std` is its spread before the data say otherwise.
    """

    def __init__(self, guess: Array, prior_std: Array) -> None:
        self._counts = np.zeros_like(guess)
        self._means = guess.copy()
        self._squares = prior_std**2

    def observe(self, which: int, value: float) -> None:
        self._counts[which] += 1
        surprise = value - self._means[which]
        self._means[which] += surprise / self._counts[which]
        self._squares[which] += surprise * (value - self._means[which])

    def draw(self, random: np.random.Generator) -> Array:
        counts = np.maximum(self._counts, 1)
        return random.normal(self._means, np.sqrt(self._squares) / counts)


class LinearPosterior:
    """A Bayesian linear regression. Its noise is estimated from the residuals, and starts at `noise_std`."""

    def __init__(self, features: int, prior_std: float, noise_std: float) -> None:
        self._prior = np.eye(features) / prior_std**2
        self._gram = np.zeros((features, features))
        self._moments = np.zeros(features)
        self._count, self._squares = 2, 2 * noise_std**2
        self._variance = noise_std**2

    def observe(self, features: Array, value: float) -> None:
        self._gram += np.outer(features, features)
        self._moments += features * value
        self._count += 1
        self._squares += value**2

    def draw(self, random: np.random.Generator) -> tuple[Array, float]:
        """Returns one plausible set of weights, and the noise's standard deviation."""
        covariance = np.linalg.inv(self._gram / self._variance + self._prior)
        mean = covariance @ self._moments / self._variance
        self._variance = float(self._squares - mean @ (2 * self._moments - self._gram @ mean)) / self._count
        return mean + np.linalg.cholesky(covariance) @ random.standard_normal(len(mean)), self._variance**0.5


class WeightPosterior:
    """A normal belief about a regression's weights. They may drift, so that it never stops exploring."""

    def __init__(self, mean: Array, covariance: Array, rate: float = 0.0) -> None:
        self._prior = mean, covariance
        self._kept = 1 - rate
        self.mean, self._covariance = mean.copy(), covariance.copy()

    def drift(self) -> None:
        """Moves a share `rate` of the way back to the prior."""
        mean, covariance = self._prior
        self.mean = mean + self._kept * (self.mean - mean)
        self._covariance = covariance + self._kept**2 * (self._covariance - covariance)

    def draw(self, random: np.random.Generator) -> Array:
        """Returns one plausible set of weights."""
        return self.mean + np.linalg.cholesky(self._covariance) @ random.standard_normal(len(self.mean))


class DriftingLogit(WeightPosterior):
    """A Bayesian logistic regression that starts from weights of zero. Each observation is a Laplace step."""

    def __init__(self, features: int, prior_std: float, rate: float) -> None:
        super().__init__(np.zeros(features), np.eye(features) * prior_std**2, rate)

    def observe(self, features: Array, happened: bool) -> None:
        chance = logistic(float(features @ self.mean))
        spread = self._covariance @ features
        curvature = chance * (1 - chance)
        damping = 1 + curvature * float(features @ spread)
        self.mean += spread * ((happened - chance) / damping)
        self._covariance -= spread[:, None] * (spread * (curvature / damping))


def logistic(log_odds: float) -> float:
    return 0.5 + 0.5 * tanh(0.5 * log_odds)


def best_actions(rewards: Array, transitions: Array, discount: float) -> list[int]:
    """Returns the best action in each state, by policy iteration on `rewards[s, a]` and `transitions[s, a, next]`."""
    states = np.arange(len(rewards))
    actions = rewards.argmax(axis=1)
    while True:
        values = np.linalg.solve(
            np.eye(len(states)) - discount * transitions[states, actions], rewards[states, actions]
        )
        worth = rewards + discount * transitions @ values
        better = worth.max(axis=1) > worth[states, actions] + 1e-9  # the margin keeps rounding from cycling
        if not better.any():
            return [int(action) for action in actions]
        actions = np.where(better, worth.argmax(axis=1), actions)
