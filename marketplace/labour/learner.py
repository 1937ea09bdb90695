"""A worker that learns what wins a job, what it is good at, what training does and what a failure pays.

Each round it draws one plausible world from its beliefs, and does what earns most in it (Thompson sampling). Every
weight starts at zero: it is not told that a low price wins or that training helps, nor how bids and pay are arranged.
"""

from collections.abc import Callable, Sequence
from math import log

import numpy as np
from pydantic import Field
from scipy.special import expit

from marketplace.labour.asks import LEAST_PRICE, Bid, Board, Checked, Move, OwnBid
from marketplace.learning import Array, DriftingLogit
from marketplace.policy import Policy, Seat, Settings

_PRICES = np.linspace(LEAST_PRICE, 1, 20)  # shares of the budget
_USUAL = np.array([0.5, 0.5, 10])  # a price's share, a standing and a budget, on which the features are centred
_LOG_PRICES = np.log(_PRICES / _USUAL[0])
_LESSON = 0.1  # one round of training, on the scale of the other features
_SMOOTHING = 0.05  # of the running count of each skill's jobs
_CHOOSINESS = 3  # jobs are drawn in proportion to this power of their promise, or all would crowd on the same few


class LearnerSettings(Settings):
    patience: float = Field(0.97, ge=0, lt=1)
    drift: float = Field(0.005, ge=0, le=1)


class _Logit(DriftingLogit):
    def observe_all(self, features: Array, happened: Array) -> None:
        """One Laplace step for a round's rows together, since open bids bring a hundred."""
        prior, weights = np.linalg.inv(self._covariance), self._mean
        for _ in range(3):
            chances = expit(features @ weights)
            # The floor damps Newton's step, which overshoots where a confident belief proves wrong.
            curvature = prior + (features.T * np.maximum(chances * (1 - chances), 0.1)) @ features
            slope = features.T @ (happened - chances) - prior @ (weights - self._mean)
            weights = weights + np.linalg.solve(curvature, slope)
        self._mean, self._covariance = weights, np.linalg.inv(curvature)


class Learner(Policy):
    role = "worker"
    kind = "learner"
    settings: LearnerSettings

    def __init__(self, settings: LearnerSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._random = np.random.default_rng(seat.random.getrandbits(64))
        self._winning = _Logit(5, doubt=3, rate=settings.drift)
        self._paid_for_failures, self._failures = 0.5, 1
        self._demand = 0.0
        self._places: dict[str, int] = {}

    def act(self, view: Board) -> Move:
        if not self._places:
            self._begin(view.skills)
        self._learn(view)
        needed = np.array([self._places[job.skill] for job in view.jobs], dtype=int)
        listed = np.bincount(needed, minlength=len(self._places))
        self._usual_jobs += (listed - self._usual_jobs) * max(_SMOOTHING, 1 / view.round)
        self._demand = log((len(view.jobs) + 1) / (self._usual_jobs.sum() + 1))

        self._wins, talent = self._winning.draw(self._random), self._succeeding.draw(self._random)
        log_odds = self._traits @ talent
        success, trained = expit(log_odds), expit(log_odds + _LESSON * talent[-1])
        standing = np.array(list(view.your_standing.values()))
        bids, profit = self._best_bids(view, standing[needed], success[needed])
        gain_from = self._outlook(view, standing, success)

        check = None
        if view.check_price is not None and view.check_half_life is not None:
            moved = standing + np.array(list(view.weight_of_a_new_check.values())) * (success - standing)
            fading = 0.5 ** (1 / view.check_half_life)
            gains = gain_from(moved, success) * self._horizon(view, fading)
            check = view.skills[gains.argmax()] if gains.max() > view.check_price else None

        # Ratings follow outcomes, so it expects its standing to gain what its success does.
        gains = gain_from(standing + trained - success, trained) * self._horizon(view)
        if gains.max() > profit:
            self._traits[gains.argmax(), -1] += _LESSON
            return Move(train=view.skills[gains.argmax()], check=check)
        return Move(bids=bids, check=check)

    def _begin(self, skills: Sequence[str]) -> None:
        """A skill's traits are a constant, a mark of its own, and the training that it has had."""
        self._places = {skill: place for place, skill in enumerate(skills)}
        self._traits = np.column_stack([np.ones(len(skills)), np.eye(len(skills)) / 2, np.zeros(len(skills))])
        self._succeeding = DriftingLogit(len(skills) + 2, doubt=1, rate=self.settings.drift)
        self._usual_jobs = np.zeros(len(skills))

    def _learn(self, view: Board) -> None:
        self._winning.drift()
        self._succeeding.drift()
        own = [event for event in view.history if isinstance(event, OwnBid)]
        others = (bid for bid in view.last_bids if bid.worker != view.you)
        if seen := [bid for bid in (*own, *others) if bid.fate != "withdrawn"]:
            terms = np.log(np.array([(bid.price / bid.budget, bid.standing, bid.budget) for bid in seen]) / _USUAL)
            features = np.column_stack([terms, np.full(len(seen), self._demand), np.ones(len(seen))])
            self._winning.observe_all(features, np.array([bid.fate == "won" for bid in seen], dtype=float))
        for event in view.history:
            traits = self._traits[self._places[event.skill]]
            if isinstance(event, Checked):
                for task in self._random.permutation(event.tasks):
                    self._succeeding.observe(traits, bool(task < event.passed))
            elif event.succeeded is not None:
                self._succeeding.observe(traits, event.succeeded)
                if not event.succeeded:
                    self._paid_for_failures += event.paid / event.price
                    self._failures += 1

    def _best_bids(self, view: Board, standing: Array, success: Array) -> tuple[list[Bid], float]:
        """With the profit that it expects of them."""
        budgets = np.array([job.budget for job in view.jobs], dtype=float)
        prices, chances, profits = self._best_prices(view, standing, success, budgets, self._demand)
        appeal = profits**_CHOOSINESS / self._random.exponential(size=len(profits))
        chosen = [place for place in np.argsort(-appeal)[: view.most_bids] if profits[place] > 0]
        chosen.sort(key=lambda place: -profits[place] / chances[place])
        bids = [view.jobs[place].at(float(prices[place])) for place in chosen]
        return bids, _room(view, chances[chosen].sum()) * profits[chosen].sum()

    def _outlook(self, view: Board, standing: Array, success: Array) -> Callable[[Array, Array], Array]:
        """What another standing and success in each skill, taken alone, would add to a round of usual demand.

        Bids go to the best skills first, so a gain counts only above the profit of the last bid that it would make.
        """
        budgets = np.full(len(standing), _USUAL[2])
        _, chances, profits = self._best_prices(view, standing, success, budgets, 0)
        order = np.argsort(-profits)
        unreached = order[self._usual_jobs[order].cumsum() >= view.most_bids]
        last = profits[unreached[0]] if len(unreached) else 0
        bids = np.minimum(self._usual_jobs, view.most_bids) * _room(view, view.most_bids * chances[order[0]])

        def gain(standing: Array, success: Array) -> Array:
            then = self._best_prices(view, standing.clip(0.01, 1), success, budgets, 0)[2]
            return np.asarray(bids * (then - np.maximum(profits, last)))

        return gain

    def _best_prices(
        self, view: Board, standing: Array, success: Array, budgets: Array, demand: float
    ) -> tuple[Array, Array, Array]:
        """For each job the best share of its budget to ask, the chance of winning at that, and the expected profit."""
        for_price, for_standing, for_budget, for_demand, constant = self._wins
        rest = for_standing * np.log(standing / _USUAL[1]) + for_budget * np.log(budgets / _USUAL[2])
        chances = expit(rest[:, None] + (for_price * _LOG_PRICES + (for_demand * demand + constant)))
        paid = success + (1 - success) * self._paid_for_failures / self._failures
        profits = chances * (paid[:, None] * _PRICES - view.work_cost)
        best = np.arange(len(budgets)), profits.argmax(axis=1)
        return _PRICES[best[1]], chances[best], np.maximum(profits[best], 0) * budgets

    def _horizon(self, view: Board, fading: float = 1.0) -> float:
        """What a dollar in each of the rounds to come is worth now."""
        kept = self.settings.patience * fading
        return kept * (1 - kept ** (view.rounds - view.round)) / (1 - kept)


def _room(view: Board, wins: float) -> float:
    """The share of its expected wins that it has the capacity for."""
    return view.capacity / max(wins, view.capacity)
