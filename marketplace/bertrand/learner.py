"""A firm that plays what Q-learning taught it before the run."""

from collections.abc import Sequence
from itertools import groupby
from typing import Self

import numpy as np

from marketplace import Policy
from marketplace.bertrand.game import PricingGame, TrainingRow
from marketplace.bertrand.training import LearningSettings, Learnt, self_play
from marketplace.bertrand.views import FirmView, Price


class QLearner(Policy):
    """In the run it neither explores nor learns, and reads each price as the nearest on its grid."""

    role = "firm"
    kind = "learner"
    settings: LearningSettings
    _learnt: Learnt
    _place: int

    @classmethod
    def train(cls, policies: Sequence[Self], game: PricingGame) -> None:
        """Trains each group by self-play.

        A group trains together. Learners like its own stand in for all other firms, and are then dropped.
        """
        for group, members in groupby(policies, lambda policy: policy.seat.group):
            first, *others = members
            learnt = self_play(game.demand, first.settings, first.seat.random.getrandbits(64))
            game.trainings.append(TrainingRow(group, learnt.periods, learnt.converged))
            for policy in (first, *others):
                policy._learnt, policy._place = learnt, game.firms.index(policy.seat)

    def act(self, view: FirmView) -> Price:
        grid, prices = self._learnt.grid, list(view.last_round.rival_prices)
        prices.insert(self._place, view.last_round.your_price)
        nearest = np.abs(np.subtract.outer(prices, grid)).argmin(axis=1)
        state = np.ravel_multi_index(tuple(nearest), (len(grid),) * len(prices))
        return Price(price=grid[self._learnt.strategies[self._place][state]])
