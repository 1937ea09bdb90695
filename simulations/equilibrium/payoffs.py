"""Fits a game to sampled episodes, since ten seats with a few strategies have too many profiles to play them all.

Each strategy's payoff is regressed on the shares of the strategies around it, with most weight on episodes that are
like the present mix. With two players that is the exact payoff matrix, and with more it is a local approximation.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from marketplace.learning.beliefs import Array
from simulations.equilibrium.families import Strategy
from simulations.equilibrium.game import Observation
from simulations.equilibrium.solver import PolymatrixGame

_LEAST_WEIGHT = 1e-3  # so that a distant episode still counts where there is no nearer one
_PRIOR_ROWS = 3  # for which a strategy's own noise is taken to be its population's


def fit_game(
    observations: Sequence[Observation], strategies: Mapping[str, Sequence[Strategy]], near: Array
) -> PolymatrixGame:
    """Returns the game among these strategies near the shares `near`. Each must have been observed."""
    places = {key: place for place, key in enumerate((name, one) for name in strategies for one in strategies[name])}
    owners = np.array([name for name, _ in places])
    rows: list[list[tuple[Array, float, float]]] = [[] for _ in places]
    for profile, profits in observations:
        played = Counter((name, one) for name, seats in profile.items() for one in seats)
        if played.keys() <= places.keys():
            counts, seats = np.array([played[key] for key in places]), np.array([len(profile[one]) for one in owners])
            for name, own in played:
                others = seats - (owners == name)
                shares = (counts - (np.arange(len(places)) == places[name, own])) / np.maximum(others, 1)
                offset = np.where(others > 0, shares - near, 0)
                weight = max(float(np.exp(-0.5 * others @ offset**2)), _LEAST_WEIGHT)
                earned = (profit for one, profit in zip(profile[name], profits[name], strict=True) if one == own)
                rows[places[name, own]] += [(offset, profit, weight) for profit in earned]

    base, slopes, errors = np.zeros(len(places)), np.zeros((len(places), len(places))), np.zeros(len(places))
    for name in strategies:
        members = np.flatnonzero(owners == name)
        data = [[np.array(column) for column in zip(*rows[place], strict=True)] for place in members]
        spread = float(np.concatenate([profits for _, profits, _ in data]).var()) or 1.0
        residuals = [_residuals(*columns) for columns in data]
        pooled = sum(squares for squares, _ in residuals) / max(sum(freedom for _, freedom in residuals), 1)
        for place, (offsets, earnings, weights), (squares, freedom) in zip(members, data, residuals, strict=True):
            noise = (squares + _PRIOR_ROWS * pooled) / (freedom + _PRIOR_ROWS)
            payoff, slopes[place], errors[place] = _regress(offsets, earnings, weights, noise, 4 * spread)
            base[place] = payoff - slopes[place] @ near
    return PolymatrixGame([len(own) for own in strategies.values()], base, slopes, errors)


def _design(offsets: Array, weights: Array) -> Array:
    design: Array = np.column_stack([np.ones(len(offsets)), offsets]) * np.sqrt(weights)[:, None]
    return design


def _residuals(offsets: Array, profits: Array, weights: Array) -> tuple[float, float]:
    """Returns the weighted sum of squares that no linear fit explains, and its degrees of freedom."""
    design, targets = _design(offsets, weights), profits * np.sqrt(weights)
    hat = np.linalg.pinv(design, rcond=1e-9)
    leverage = np.einsum("ij,ji->i", design, hat)
    return float(((targets - design @ (hat @ targets)) ** 2).sum()), max(float(weights @ (1 - leverage)), 0.0)


def _regress(offsets: Array, profits: Array, weights: Array, noise: float, prior: float) -> tuple[float, Array, float]:
    """Returns the payoff at no offset, its slopes and its standard error, by Bayesian ridge regression."""
    design = _design(offsets, weights)
    ridge = np.diag([0.0, *[noise / prior + 1e-9] * offsets.shape[1]])
    inverse = np.linalg.inv(design.T @ design + ridge)
    fitted = inverse @ design.T @ (profits * np.sqrt(weights))
    return float(fitted[0]), fitted[1:], float(np.sqrt(noise * inverse[0, 0]))
