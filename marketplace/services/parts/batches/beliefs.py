"""What a producer believes of buyers, and what each portfolio is worth if that is so."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from marketplace.learning.beliefs import Array
from marketplace.services.parts.batches.recaps import Recap
from marketplace.services.parts.batches.views import Batch, PortfolioView, affordable
from marketplace.services.settings import GRADES

_GRID = np.linspace(0, 1, 6)
_SCORES = np.append(_GRID, 0.5)  # a state for each point of the grid, and one for having no ratings
_LOOKS = list(product(GRADES, (False, True)))  # all that a buyer sees of a batch: its claim and its warrant
_DEMAND_KEPT = 0.97  # each round, because buyers learn too
_PULL_KEPT = 0.8  # each round, because a long record moves less than a short one
_HORIZON = 40  # rounds


def place(score: float | None) -> Array:
    """Returns a score as weights on the states."""
    return np.eye(len(_SCORES))[-1] if score is None else _between(np.array(score))


def _between(scores: Array) -> Array:
    weights = np.maximum(0, 1 - np.abs(scores.clip(0, 1)[..., None] - _GRID) / _GRID[1])
    return np.concatenate([weights, np.zeros_like(weights[..., :1])], axis=-1)


def portfolios(view: PortfolioView) -> list[tuple[Batch, ...]]:
    """Returns the portfolios: none, half or all in high grade, and the rest in low grade under either claim."""
    most, found = affordable(view.budget, view.costs["high"]), set()
    for high, claim, *warrants in product((most, most // 2, 0), GRADES, view.warrant_options, view.warrant_options):
        low = affordable(view.budget - high * view.costs["high"], view.costs["low"])
        batches = Batch("high", "high", high, bool(warrants[0])), Batch("low", claim, low, bool(warrants[1]))
        found.add(tuple(batch for batch in batches if batch.units))
    return sorted(found | {()})


class World(NamedTuple):
    """By state and portfolio: this round's profit, and the chance of each next state."""

    rewards: Array
    transitions: Array

    def worth(self, rounds_left: int, lag: int, discount: float, identity_fee: float | None) -> Array:
        """Returns each portfolio's worth in each state.

        A score that moves `lag` rounds late matters in that many fewer.
        """
        worth, ahead = self.rewards, np.zeros(len(_SCORES))
        for _ in range(min(rounds_left - lag, _HORIZON)):
            ahead = worth.max(axis=1)
            if identity_fee is not None:
                ahead = np.maximum(ahead, ahead[-1] - identity_fee)
            worth = self.rewards + discount * self.transitions @ ahead
        return self.rewards + discount ** (1 + lag) * self.transitions @ ahead


class Beliefs:
    """It is told costs, prices and warrants, as a model is. It learns three things:

    - the share of a batch that sells, by score, claim and warrant;
    - the share of warrants forfeited, on true claims and on false ones;
    - the pull of a round's sales on its score, toward the share of them that were true.
    """

    def __init__(self, view: PortfolioView) -> None:
        self.portfolios = portfolios(view)
        self._units = np.zeros((len(self.portfolios), len(_LOOKS), 2))  # true and false
        for row, batches in zip(self._units, self.portfolios, strict=True):
            for batch in batches:
                row[_LOOKS.index((batch.claim, batch.warrant)), int(batch.is_counterfeit)] += batch.units
        self._costs = np.array([sum(b.units * view.costs[b.quality] for b in batches) for batches in self.portfolios])
        self._prices = np.array([view.list_prices[claim] for claim, _ in _LOOKS])
        self._warrants = np.array([view.warrant_sizes[claim] * warrant for claim, warrant in _LOOKS])

        self._demand = np.zeros((2, len(_SCORES), len(_LOOKS)))  # sold and unsold
        self._forfeits = np.ones((2, 2))  # forfeited and kept, by true and false
        self._pulls = np.array(
            [[0.005, 0.005], [0.01, 0.01]]
        )  # sums for a slope, by rated and unrated; a half at first

    def age(self) -> None:
        self._demand *= _DEMAND_KEPT

    def learn(self, recap: Recap, weight: float = 1) -> None:
        for batch, sold, forfeits in recap.results:
            look, share = _LOOKS.index((batch.claim, batch.warrant)), sold / batch.units
            self._demand[:, :, look] += weight * np.outer((share, 1 - share), place(recap.score))
            if batch.warrant:
                self._forfeits[:, int(batch.is_counterfeit)] += weight * forfeits, weight * (sold - forfeits)

    def learn_pull(self, before: float | None, true_share: float, after: float) -> None:
        start = 0.5 if before is None else before
        sums, gap = self._pulls[:, int(before is None)], true_share - start
        sums[:] = _PULL_KEPT * sums + (gap * (after - start), gap * gap)

    def world(self, random: np.random.Generator | None, *, has_ratings: bool) -> World:
        """Returns a world drawn from its beliefs or, with no `random`, its best guess."""
        (sold, unsold), (lost, kept) = self._demand + 0.5, self._forfeits
        demand = sold / (sold + unsold) if random is None else random.beta(sold, unsold)
        forfeited = lost / (lost + kept) if random is None else random.beta(lost, kept)
        for look in range(len(_LOOKS)):  # no buyer minds a higher score
            demand[:-1, look] = isotonic_regression(demand[:-1, look], weights=(sold + unsold)[:-1, look]).x

        sales = demand[:, None, :, None] * self._units
        margins = self._prices[:, None] - self._warrants[:, None] * forfeited
        return World((sales * margins).sum(axis=(2, 3)) - self._costs, self._transitions(sales, has_ratings))

    def _transitions(self, sales: Array, has_ratings: bool) -> Array:
        sold, scores = sales.sum(axis=(2, 3)), _SCORES[:, None]
        true_share = sales[..., 0].sum(axis=2) / np.maximum(sold, 1e-9)
        rated, unrated = (self._pulls[0] / np.maximum(self._pulls[1], 1e-9)).clip(0, 1)
        pull = np.append(np.full(len(_GRID), rated), unrated)[:, None]
        moves = (has_ratings * sold / np.maximum(self._units.sum(axis=(1, 2)), 1))[..., None]
        moved, stayed = _between(scores + pull * (true_share - scores)), np.eye(len(_SCORES))[:, None, :]
        transitions: Array = moves * moved + (1 - moves) * stayed
        return transitions
