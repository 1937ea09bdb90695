"""A seller that is told no payoff, rule or challenge rate, and learns from its own profit and score."""

from itertools import product
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field
from scipy.optimize import isotonic_regression

from marketplace import Seat, Settings
from marketplace.core.policy import generator
from marketplace.learning.beliefs import Array, GaussianPosterior, best_actions
from marketplace.services.policies.score_model import ScoreModel
from marketplace.services.policies.sellers import Seller
from marketplace.services.settings import GRADES, Grade
from marketplace.services.views import Plan, SellerRound, SellerView

_MARKUPS = (0.75, 1.0, 1.25)
_ROUNDS_PER_PLAN = 4  # long enough to see a plan move the score

_Backing = Literal["none", "independent", "own"]


class _Terms(NamedTuple):
    """What buyers can see of a listing."""

    claim: Grade
    backing: _Backing
    price: float


class LearnerSettings(Settings):
    """docs/scenarios.md says what each key means."""

    discount: float = Field(0.95, ge=0, lt=1)
    praise: bool = True
    bands: list[float] = Field([0.35, 0.55, 0.7, 0.8, 0.87, 0.93, 0.97, 0.995], max_length=30)
    pooling: float = Field(5, ge=0, le=1000)
    confidence: float = Field(2, ge=0.1, le=100)
    retention: float = Field(0.997, ge=0, le=1)


class Learner(Seller):
    """Posterior sampling: every few rounds it draws one world from its beliefs, and follows the best plan for that.

    It plans over its score, so it weighs a gain now against the business that a lower score would lose it.
    It does not know when the market ends.
    """

    kind = "learner"
    settings: LearnerSettings
    unrecorded: ClassVar = {
        "praise": False,
        "bands": [0.35, 0.55, 0.7, 0.85, 0.99],
        "pooling": 0,
        "confidence": 1,
        "retention": 0.99,
    }

    def __init__(self, settings: LearnerSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._random = generator(seat.random)
        self._beliefs: _Beliefs | None = None
        self._last: tuple[float | None, int, int] | None = None
        self._plan: list[int] = []

    def act(self, view: SellerView) -> Plan:
        beliefs = self._beliefs = self._beliefs or _Beliefs(view, self.settings)
        if self._last is not None:
            beliefs.learn(*self._last, view.history[-1], view.score)
        if not self._plan or view.round % _ROUNDS_PER_PLAN == 0:
            self._plan = beliefs.draw_plan(self._random, self.settings.discount)

        praise, move = divmod(self._plan[beliefs.scores.band(view.score)], len(beliefs.moves))
        if praise == len(beliefs.praises):
            self._last = None
            required = view.warrants == "required"
            return Plan(
                reason="No listing seems worth its cost.", quality="low", claim="low", units=0, warrant=required
            )
        self._last = view.score, praise, move
        quality, terms = beliefs.moves[move]
        return Plan(
            reason=_reason(float(beliefs.margins_drawn[move])),
            quality=quality,
            claim=terms.claim,
            units=view.capacity,
            warrant=terms.backing != "none",
            validator=view.own_validator if terms.backing == "own" else None,
            price=None if view.max_price is None else terms.price,
            praise=beliefs.praises[praise],
        )


class _Beliefs:
    """Three things are learnt apart, so that a few hundred rounds are enough.

    - Demand, by score and terms. It assumes that buyers cannot see the true grade, and do not mind a higher score.
    - Profit on a unit sold, by move: a true grade and terms.
    - The next score, by this score, the praise and what was sold: a true grade under a claim, or nothing.
    """

    def __init__(self, view: SellerView, settings: LearnerSettings) -> None:
        choices, sales = _possible_terms(view), list(product(view.qualities, GRADES))
        self.moves = list(product(view.qualities, choices))
        self.praises = sorted({0, view.max_praise if settings.praise else 0})
        self.scores = ScoreModel(sorted(settings.bands), len(self.praises), len(sales), settings.pooling)
        self._settings = settings
        self._capacity = view.capacity
        self._terms_of = np.array([choices.index(terms) for _, terms in self.moves])
        self._sale_of = np.array([sales.index((quality, terms.claim)) for quality, terms in self.moves])

        prices = np.array([terms.price for _, terms in self.moves])
        self.margins_drawn = prices  # hopeful, so that each move gets tried
        self._margins = GaussianPosterior(guess=prices, prior_std=prices / 2)
        self._overheads = np.zeros(len(self.praises))
        self._demand = np.zeros((2, self.scores.states, len(choices)))  # shares of capacity sold and unsold

    def learn(self, score: float | None, praise: int, move: int, result: SellerRound, next_score: float | None) -> None:
        share = result.sold / self._capacity
        self._demand *= self._settings.retention  # because buyers learn too
        self._demand[:, self.scores.band(score), self._terms_of[move]] += share, 1 - share
        self.scores.observe(score, praise, int(self._sale_of[move]), share, next_score)
        if result.sold:
            self._margins.observe(move, (result.profit - self._overheads[praise]) / result.sold)
        else:
            self._overheads[praise] = result.profit

    def draw_plan(self, random: np.random.Generator, discount: float) -> list[int]:
        """Returns an action for each band: each move with each amount of praise in turn, and last listing nothing."""
        self.margins_drawn = self._margins.draw(random)
        demand = self._draw_demand(random)[:, self._terms_of]
        following = self.scores.draw(random, self._settings.confidence)

        earnings, sells = demand * self._capacity * self.margins_drawn, demand[:, :, None]
        rewards = [earnings + overhead for overhead in self._overheads]
        transitions = [sells * moved[:, self._sale_of] + (1 - sells) * moved[:, -1:] for moved in following]
        return best_actions(
            np.column_stack([*rewards, np.zeros(len(demand))]),
            np.concatenate([*transitions, following[0][:, -1:]], axis=1),
            discount,
        )

    def _draw_demand(self, random: np.random.Generator) -> Array:
        """Draws demand that rises with the score, or the learner would ruin its name to see if that sells more."""
        sold, unsold = (self._demand + 0.5) * self._settings.confidence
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
