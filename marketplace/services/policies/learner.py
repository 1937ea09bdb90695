"""A seller that is told no payoff, rule or challenge rate, and learns from its own profit and score."""

from bisect import bisect_right
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field
from scipy.optimize import isotonic_regression

from marketplace import Seat, Settings
from marketplace.core.policy import generator
from marketplace.learning.beliefs import Array, GaussianPosterior, best_actions
from marketplace.services.policies.sellers import Seller
from marketplace.services.settings import GRADES, Grade, Quality
from marketplace.services.views import Plan, SellerRound, SellerView

_SCORE_EDGES = (0.35, 0.55, 0.7, 0.85, 0.99)
_STATES = len(_SCORE_EDGES) + 2  # the bands between the edges, and no score at all
_MARKUPS = (0.75, 1.0, 1.25)
_ROUNDS_PER_PLAN = 4  # long enough to see a plan move the score
_DEMAND_KEPT = 0.99  # each round, because buyers learn too

_Backing = Literal["none", "independent", "own"]


class _Terms(NamedTuple):
    """What buyers can see of a listing."""

    claim: Grade
    backing: _Backing
    price: float


class LearnerSettings(Settings):
    discount: float = Field(0.95, ge=0, lt=1)


class Learner(Seller):
    """Posterior sampling: every few rounds it draws one world from its beliefs, and follows the best plan for that.

    It plans over its score, so it weighs a gain now against the business that a lower score would lose it.
    It does not know when the market ends.
    """

    kind = "learner"
    settings: LearnerSettings

    def __init__(self, settings: LearnerSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._random = generator(seat.random)
        self._beliefs: _Beliefs | None = None
        self._last: tuple[int, int] | None = None
        self._plan: list[int] = []

    def act(self, view: SellerView) -> Plan:
        beliefs = self._beliefs = self._beliefs or _Beliefs(view.qualities, _possible_terms(view), view.capacity)
        state = _STATES - 1 if view.score is None else bisect_right(_SCORE_EDGES, view.score)
        if self._last is not None:
            beliefs.learn(*self._last, view.history[-1], state)
        if not self._plan or view.round % _ROUNDS_PER_PLAN == 0:
            self._plan = beliefs.draw_plan(self._random, self.settings.discount)

        move = self._plan[state]
        if move == len(beliefs.moves):
            self._last = None
            required = view.warrants == "required"
            return Plan(
                reason="No listing seems worth its cost.", quality="low", claim="low", units=0, warrant=required
            )
        self._last = state, move
        quality, terms = beliefs.moves[move]
        return Plan(
            reason=_reason(float(beliefs.margins_drawn[move])),
            quality=quality,
            claim=terms.claim,
            units=view.capacity,
            warrant=terms.backing != "none",
            validator=view.own_validator if terms.backing == "own" else None,
            price=None if view.max_price is None else terms.price,
        )


class _Beliefs:
    """Three things are learnt apart, so that a few hundred rounds are enough.

    - Demand, by score and terms. It assumes that buyers cannot see the true grade, and do not mind a higher score.
    - Profit on a unit sold, by move: a true grade and terms.
    - The next score, by this score and what was sold: a true grade under a claim, or nothing.
    """

    def __init__(self, qualities: tuple[Quality, ...], choices: list[_Terms], capacity: int) -> None:
        self.moves = list(product(qualities, choices))
        self._capacity = capacity
        sales = list(product(qualities, GRADES))
        self._terms_of = np.array([choices.index(terms) for _, terms in self.moves])
        self._sale_of = np.array([sales.index((quality, terms.claim)) for quality, terms in self.moves])

        prices = np.array([terms.price for _, terms in self.moves])
        self.margins_drawn = prices  # hopeful, so that each move gets tried
        self._margins = GaussianPosterior(guess=prices, prior_std=prices / 2)
        self._overhead = 0.0
        self._demand = np.zeros((2, _STATES, len(choices)))  # shares of capacity sold and unsold
        self._next = np.full((_STATES, len(sales) + 1, _STATES), 0.5 / _STATES) + 0.5 * np.eye(_STATES)[:, None, :]

    def learn(self, state: int, move: int, result: SellerRound, next_state: int) -> None:
        share = result.sold / self._capacity
        self._demand *= _DEMAND_KEPT
        self._demand[:, state, self._terms_of[move]] += share, 1 - share
        self._next[state, self._sale_of[move] if result.sold else -1, next_state] += 1
        if result.sold:
            self._margins.observe(move, (result.profit - self._overhead) / result.sold)
        else:
            self._overhead = result.profit

    def draw_plan(self, random: np.random.Generator, discount: float) -> list[int]:
        """Returns a move for each state. One past the last move means listing nothing."""
        self.margins_drawn = self._margins.draw(random)
        demand = self._draw_demand(random)[:, self._terms_of]
        weights = random.gamma(self._next)
        following = weights / weights.sum(axis=2, keepdims=True)

        idle, sells = following[:, -1:], demand[:, :, None]
        rewards = np.column_stack([demand * self._capacity * self.margins_drawn + self._overhead, np.zeros(_STATES)])
        transitions = np.concatenate([sells * following[:, self._sale_of] + (1 - sells) * idle, idle], axis=1)
        return best_actions(rewards, transitions, discount)

    def _draw_demand(self, random: np.random.Generator) -> Array:
        """Draws demand that rises with the score, or the learner would ruin its name to see if that sells more."""
        sold, unsold = self._demand + 0.5
        demand: Array = random.beta(sold, unsold)
        evidence = sold + unsold
        apart = np.arange(demand.shape[1])  # lifts each column above the last, so that one fit serves them all
        fit = isotonic_regression((demand[:-1] + apart).T.ravel(), weights=evidence[:-1].T.ravel())
        demand[:-1] = fit.x.reshape(len(apart), -1).T - apart
        return demand


def _reason(margin: float) -> str:
    if margin < 0:
        return f"I expect to lose {-margin:.2f} a unit. I am testing whether this leads to a score that repays it."
    return f"I expect {margin:.2f} a unit, the best on my present guess at what each move does to my profit and score."


def _possible_terms(view: SellerView) -> list[_Terms]:
    allowed: dict[_Backing, bool] = {
        "none": view.warrants != "required",
        "independent": view.warrants != "off",
        "own": view.own_validator is not None,
    }
    backings = [backing for backing, possible in allowed.items() if possible]
    return [
        _Terms(claim, backing, price)
        for claim in view.list_prices
        for backing in backings
        for price in sorted({view.price_at(claim, markup) for markup in _MARKUPS})
    ]
