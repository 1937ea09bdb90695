"""Q-learning: the fast trainer against the textbook, and Calvano's result."""

from itertools import product
from statistics import fmean

import numpy as np
import pytest
from pytest import approx

from marketplace import Episode
from marketplace.bertrand.demand import Demand
from marketplace.bertrand.settings import BertrandSettings
from marketplace.bertrand.training import GREEDY, LearningSettings, explorations, price_grid, self_play
from tests.marketplace.bertrand.pricing import MONOPOLY, NASH, firms, metrics, prices, pricing

BRIEF = {"prices": 5, "exploration_decay": 1e-3, "stable_periods": 500}


def demand(count):
    return Demand.of(BertrandSettings(), count)


def textbook(market, settings, seed):
    """The strategies, the periods played and whether it converged, with a search of the table at every step."""
    grid, everyone = price_grid(market, settings.prices), range(market.firms)
    states = list(product(range(settings.prices), repeat=market.firms))
    profits = {state: market.profits(grid[list(state)]) for state in states}
    first = [fmean(profits[state][0] for state in states if state[0] == own) for own in range(settings.prices)]
    q = [{state: np.array(first) / (1 - settings.discount) for state in states} for _ in everyone]
    state, period, stable, draws = states[0], 0, 0, explorations(settings, market.firms, seed)
    while stable < settings.stable_periods and (tries := next(draws, None)):
        greedy = [q[firm][state].argmax() for firm in everyone]
        actions = tuple(greedy[firm] if tries[firm] == GREEDY else tries[firm] for firm in everyone)
        for firm, action in enumerate(actions):
            target = profits[actions][firm] + settings.discount * q[firm][actions].max()
            old = q[firm][state][action]
            q[firm][state][action] = (1 - settings.learning_rate) * old + settings.learning_rate * target
        stable = stable + 1 if greedy == [q[firm][state].argmax() for firm in everyone] else 0
        state, period = actions, period + 1
    strategies = [[q[firm][state].argmax() for state in states] for firm in everyone]
    return strategies, period, stable == settings.stable_periods


@pytest.mark.parametrize(
    ("count", "keys", "converges"),
    [
        (2, BRIEF, True),
        (3, BRIEF | {"prices": 3}, True),
        (2, BRIEF | {"learning_rate": 1, "discount": 0, "prices": 6}, True),
        (2, {"max_periods": 10_250}, False),
    ],
    ids=["two", "three", "myopic", "cut-short"],
)
def test_the_trainer_learns_what_the_textbook_does_from_the_same_draws(count, keys, converges):
    settings = LearningSettings(**keys)
    learnt = self_play(demand(count), settings, 7)
    assert learnt[1:] == textbook(demand(count), settings, 7)
    assert learnt.converged is converges


def test_the_grid_passes_nash_and_monopoly_by_a_tenth_of_their_gap():
    margin = (MONOPOLY - NASH) / 10
    assert price_grid(demand(2), 15) == approx(np.linspace(NASH - margin, MONOPOLY + margin, 15))


def test_exploration_decays_exponentially_and_tries_every_price():
    tries = np.array(list(explorations(LearningSettings(exploration_decay=1e-4, max_periods=30_000), 2, 0)))
    expected = [np.exp(-span) - np.exp(-span - 1) for span in range(3)]
    assert (tries != GREEDY).reshape(3, -1).mean(axis=1) == approx(expected, abs=0.01)
    assert set(tries.ravel()) == {GREEDY, *range(15)}


@pytest.mark.slow
def test_learners_at_calvanos_settings_gain_three_quarters_or_more_and_punish():
    arm = pricing(firms("q-learning"), rounds=300, deviation=True)
    found = [metrics(arm.play(seed)) for seed in range(5)]
    assert 0.75 < fmean(one["profit_gain"] for one in found) < 0.95
    assert all(one["converged"] for one in found)
    assert sum(one["punished"] and not one["deviation_paid"] for one in found) >= 4


def test_a_learner_in_any_place_plays_that_places_strategy_at_the_nearest_prices():
    arm = pricing(firms("fixed", 1, price=0.2), firms("q-learning", 1, **BRIEF), firms("fixed", 1, price=1.7))
    seed = Episode(arm.groups, seed=0, rounds=1).seats("firm")[1].random.getrandbits(64)
    grid, strategies, *_ = self_play(demand(3), LearningSettings(**BRIEF), seed)
    played = [list(grid).index(price) for price in prices(arm.play(0), "b-1")]
    assert played[1:] == [np.reshape(strategies[1], (5, 5, 5))[0, own, 2] for own in played[:-1]]


def test_a_group_trains_once_for_all_arms_and_another_group_or_seed_trains_apart():
    self_play.cache_clear()
    learner = firms("q-learning", 1, **BRIEF)
    together = pricing(learner | {"count": 2}).play(0)["training"]
    assert pricing(learner, firms("best-response", 1)).play(0)["training"].equals(together)
    assert self_play.cache_info().misses == 1
    assert pricing(learner, learner).play(0)["training"]["group"].to_list() == ["a", "b"]
    pricing(learner | {"count": 2}).play(1)
    assert self_play.cache_info().misses == 3
