"""Solves a game whose payoffs are linear in the shares of the strategies that others play (a polymatrix game)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from marketplace.learning.beliefs import Array
from trustlayer import TrustLayerError

_FAVOUR = 3  # moving a share costs a distance of 2
_ROUNDING = 1e-6  # of the spread of payoffs


class PolymatrixGame(NamedTuple):
    """With the shares x, the strategies earn `base + slopes @ x`, give or take `errors`.

    The strategies of all populations lie in one vector, and `sizes` says how many each has.
    """

    sizes: Sequence[int]
    base: Array
    slopes: Array
    errors: Array


def nearest_equilibrium(game: PolymatrixGame, near: Array, favoured: Array) -> Array:
    """Returns the Nash equilibrium that gives most to the `favoured` strategies, and is otherwise closest to `near`.

    Payoffs that agree within their errors are ties.

    This is the mixed-integer program of Sandholm, Gilpin and Conitzer (2005). Its variables are the shares, whether
    each strategy may be played, each share's distance from `near`, and each population's best payoff.
    """
    count, owner = len(near), np.repeat(np.eye(len(game.sizes)), game.sizes, axis=0)
    base = game.base - owner @ (owner.T @ game.base / game.sizes)
    scale = 2 * (np.abs(base) + np.abs(game.slopes).max(axis=1) * len(game.sizes)).max() or 1.0
    base, slopes, slack = base / scale, game.slopes / scale, game.errors / scale + _ROUNDING
    one, none, no_best = np.eye(count), np.zeros((count, count)), np.zeros_like(owner)

    constraints = [
        LinearConstraint(np.vstack([owner, no_best, no_best, 0 * owner.T @ owner]).T, 1, 1),
        LinearConstraint(np.hstack([one, -one, none, no_best]), ub=0),  # only a strategy that may be played has a share
        LinearConstraint(np.hstack([slopes, none, none, -owner]), ub=slack - base),  # none earns more than the best
        LinearConstraint(np.hstack([slopes, -one, none, -owner]), lb=-slack - base - 1),  # and those played earn it
        LinearConstraint(np.hstack([one, none, -one, no_best]), ub=near),
        LinearConstraint(np.hstack([one, none, one, no_best]), lb=near),
    ]
    parts = [count, count, count, len(game.sizes)]
    found = milp(
        np.repeat([0, 0, 1, 0], parts) - _FAVOUR * np.pad(favoured, (0, sum(parts) - count)),
        constraints=constraints,
        integrality=np.repeat([0, 1, 0, 0], parts),
        bounds=Bounds(np.repeat([0, 0, 0, -1], parts), 1),
        options={"presolve": False},  # with it, HiGHS may print to standard output
    )
    if found.x is None:
        raise TrustLayerError(f"the empirical game could not be solved: {found.message}")
    shares: Array = found.x[:count].clip(0)
    return shares
