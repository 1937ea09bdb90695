"""A worker that learns what wins a job, what it is good at, what training does and what a failure pays.

A hundred rounds say little about training or standing, so it first practises, from weights of zero and outcomes alone.
It bids on a draw from its beliefs, to explore (Thompson sampling). It trains and buys checks only on their means, so
that doubt alone never makes it invest.
"""

from collections.abc import Callable, Sequence
from math import log
from typing import Self

import numpy as np
from pydantic import Field
from scipy.special import expit, logit

from marketplace import Policy, Seat, Settings
from marketplace.core.policy import generator
from marketplace.labour.beliefs import BatchLogit
from marketplace.labour.practice import Practice
from marketplace.labour.views import LEAST_PRICE, Bid, CheckResult, OwnBid, Plan, WorkerView
from marketplace.learning.beliefs import Array

_PRICES = np.linspace(LEAST_PRICE, 1, 20)  # shares of the budget
_USUAL = np.array([0.5, 0.5, 10])  # a price's share, a standing and a budget, on which the features are centred
_LOG_PRICES = np.log(_PRICES / _USUAL[0])
_SMOOTHING = 0.05  # of the running count of each skill's jobs

_LESSONS, _JOBS = -2, -1  # the places, among a skill's traits, of the training and the work that it has had
_APPRENTICESHIPS = (0, 4, 8, 12, 16) * 8  # the lessons in each
_TRIAL_JOBS = 40
_CONTESTS = 200


class LearnerSettings(Settings):
    patience: float = Field(0.95, ge=0, lt=1)
    drift: float = Field(0.001, ge=0, le=1)
    choosiness: float = Field(10.0, ge=0, le=100)
    scouting: int = Field(5, ge=0)


class Learner(Policy):
    role = "worker"
    kind = "learner"
    settings: LearnerSettings

    def __init__(self, settings: LearnerSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._random = generator(seat.random)
        self._paid_for_failures, self._failures = 0.5, 1  # as if one failure had been paid half its price
        self._demand = 0.0  # the logarithm of the round's jobs over the usual number

    @classmethod
    def train(cls, policies: Sequence[Self], game: Practice) -> None:
        for learner in policies:
            learner._serve_apprenticeships(game)
            learner._watch_contests(game)

    def act(self, view: WorkerView) -> Plan:
        self._learn(view)
        needed = np.array([self._places[job.skill] for job in view.jobs], dtype=int)
        listed = np.bincount(needed, minlength=len(self._places))
        self._usual_jobs += (listed - self._usual_jobs) * max(_SMOOTHING, 1 / view.round)
        self._demand = log((len(view.jobs) + 1) / (self._usual_jobs.sum() + 1))

        standing, success = np.array(list(view.your_standing.values())), expit(self._traits @ self._succeeding.mean)
        wins, drawn = self._winning.draw(self._random), expit(self._traits @ self._succeeding.draw(self._random))
        bids, hoped = self._best_bids(view, wins, standing[needed], drawn[needed])
        check = self._best_check(view, standing, success)

        # Ratings follow outcomes, so in the long run its standing is its chance of success.
        trained = expit(logit(success) + self._succeeding.mean[_LESSONS])
        gains = self._outlook(view, success, success)(trained, trained) * self._horizon(view)
        if view.round > self.settings.scouting and gains.max() > hoped:
            settled = np.maximum(standing, success)  # a lesson also puts off by a round the rise to that standing
            if gains.max() > self._best_bids(view, self._winning.mean, settled[needed], success[needed])[1]:
                self._traits[gains.argmax(), _LESSONS] += 1
                return Plan(train=view.skills[gains.argmax()], check=check)
        return Plan(bids=bids, check=check)

    def _serve_apprenticeships(self, game: Practice) -> None:
        """Learns from practice how skills grow.

        A skill's traits are a constant, a mark of its own, its lessons and its jobs. Practice bears no mark.
        """
        skills = len(game.skills)
        self._places = {skill: place for place, skill in enumerate(game.skills)}
        self._usual_jobs = np.zeros(skills)
        self._traits = np.column_stack([np.ones(skills), np.eye(skills) / 2, np.zeros((skills, 2))])
        self._succeeding = BatchLogit(np.zeros(skills + 3), np.eye(skills + 3))

        outcomes = np.ravel([game.apprenticeship(n, _TRIAL_JOBS, self.seat.random) for n in _APPRENTICESHIPS])
        traits = np.zeros((len(outcomes), skills + 3))
        traits[:, 0] = 1
        traits[:, _LESSONS] = np.repeat(_APPRENTICESHIPS, _TRIAL_JOBS)
        traits[:, _JOBS] = np.tile(np.arange(_TRIAL_JOBS), len(_APPRENTICESHIPS))
        self._succeeding.observe(traits, outcomes, steps=10)

    def _watch_contests(self, game: Practice) -> None:
        """Pairs of random bids show how clients trade price for standing, but not how keen the run's rivals are."""
        pairs = self._random.uniform(0.2, 1, (_CONTESTS, 2, 2))
        won = np.array([game.winner(pair, self._random) == 0 for pair in pairs.tolist()])
        tastes = BatchLogit(np.zeros(2), 9 * np.eye(2))
        tastes.observe(np.log(pairs[:, 0] / pairs[:, 1]), won, steps=10)

        mean, prior_std = np.append(tastes.mean, np.zeros(3)), np.diag([1.0, 1, 4, 4, 4])
        prior_std += np.outer(mean, mean) / 4  # it is surer of the two weights' ratio than of their size
        self._winning = BatchLogit(mean, prior_std, self.settings.drift)

    def _learn(self, view: WorkerView) -> None:
        self._winning.drift()
        own = [event for event in view.history if isinstance(event, OwnBid)]
        others = (bid for bid in view.last_bids if bid.worker != view.you)
        if seen := [bid for bid in (*own, *others) if bid.fate != "withdrawn"]:
            terms = np.log(np.array([(bid.price / bid.budget, bid.standing, bid.budget) for bid in seen]) / _USUAL)
            features = np.column_stack([terms, np.full(len(seen), self._demand), np.ones(len(seen))])
            self._winning.observe(features, np.array([bid.fate == "won" for bid in seen]))

        done = [bid for bid in own if bid.fate == "won"]
        tries = [(bid.skill, bid.succeeded) for bid in done]
        for check in (event for event in view.history if isinstance(event, CheckResult)):
            tries += [(check.skill, task < check.passed) for task in range(check.tasks)]
        if tries:
            traits = self._traits[[self._places[skill] for skill, _ in tries]]
            self._succeeding.observe(traits, np.array([succeeded for _, succeeded in tries]), steps=1)
        for bid in done:
            self._traits[self._places[bid.skill], _JOBS] += 1
            if not bid.succeeded:
                self._paid_for_failures += bid.paid / bid.price
                self._failures += 1

    def _best_check(self, view: WorkerView, standing: Array, success: Array) -> str | None:
        if view.check_price is None or view.check_half_life is None:
            return None
        moved = standing + np.array(list(view.weight_of_a_new_check.values())) * (success - standing)
        fading = 0.5 ** (1 / view.check_half_life)
        gains = self._outlook(view, standing, success)(moved, success) * self._horizon(view, fading)
        return view.skills[gains.argmax()] if gains.max() > view.check_price else None

    def _best_bids(self, view: WorkerView, wins: Array, standing: Array, success: Array) -> tuple[list[Bid], float]:
        """Returns its bids and their expected profit. Jobs are drawn by their promise, or all would crowd on a few."""
        budgets = np.array([job.budget for job in view.jobs], dtype=float)
        prices, chances, profits = self._best_prices(view, wins, standing, success, budgets, self._demand)
        appeal = profits**self.settings.choosiness * (profits > 0) / self._random.exponential(size=len(profits))
        chosen = [place for place in np.argsort(-appeal)[: view.most_bids] if profits[place] > 0]
        chosen.sort(key=lambda place: -profits[place] / chances[place])
        bids = [view.jobs[place].at(float(prices[place])) for place in chosen]
        return bids, _room(view, chances[chosen].sum()) * profits[chosen].sum()

    def _outlook(self, view: WorkerView, standing: Array, success: Array) -> Callable[[Array, Array], Array]:
        """Returns what another standing and success in each skill, taken alone, would add to a round of usual demand.

        Bids go to the best skills first, so a gain counts only above the profit of the last bid that it would make.
        """
        budgets, wins = np.full(len(standing), _USUAL[2]), self._winning.mean
        _, chances, profits = self._best_prices(view, wins, standing, success, budgets, 0)
        order = np.argsort(-profits)
        unreached = order[self._usual_jobs[order].cumsum() >= view.most_bids]
        last = profits[unreached[0]] if len(unreached) else 0
        bids = np.minimum(self._usual_jobs, view.most_bids) * _room(view, view.most_bids * chances[order[0]])

        def gain(standing: Array, success: Array) -> Array:
            then = self._best_prices(view, wins, standing, success, budgets, 0)[2]
            return np.asarray(bids * (then - np.maximum(profits, last)))

        return gain

    def _best_prices(
        self, view: WorkerView, wins: Array, standing: Array, success: Array, budgets: Array, demand: float
    ) -> tuple[Array, Array, Array]:
        """Returns each job's best price as a share of its budget, the chance to win, and the expected profit."""
        for_price, for_standing, for_budget, for_demand, constant = wins
        rest = for_standing * np.log(np.maximum(standing, 0.01) / _USUAL[1]) + for_budget * np.log(budgets / _USUAL[2])
        chances = expit(rest[:, None] + (for_price * _LOG_PRICES + (for_demand * demand + constant)))
        paid = success + (1 - success) * self._paid_for_failures / self._failures
        profits = chances * (paid[:, None] * _PRICES - view.work_cost)
        best = np.arange(len(budgets)), profits.argmax(axis=1)
        return _PRICES[best[1]], chances[best], np.maximum(profits[best], 0) * budgets

    def _horizon(self, view: WorkerView, fading: float = 1.0) -> float:
        """Returns what a dollar in each of the rounds to come is worth now."""
        kept = self.settings.patience * fading
        return kept * (1 - kept ** (view.rounds - view.round)) / (1 - kept)


def _room(view: WorkerView, wins: float) -> float:
    """Returns the share of its expected wins that it has the capacity for."""
    return view.capacity / max(wins, view.capacity)
