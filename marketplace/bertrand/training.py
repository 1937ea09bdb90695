"""Q-learning in self-play with one period of memory, after Calvano, Calzolari, Denicolò and Pastorello (2020).

A state is every firm's last price, as the digits of one number. Each period needs the one before, so NumPy makes the
payoffs and the draws in bulk, and a loop over plain lists does the rest.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from pydantic import Field

from marketplace import Settings
from marketplace.bertrand.demand import Demand
from marketplace.learning.beliefs import Array

MAX_VALUES = 4_000_000  # in all firms' tables together: four firms with 15 prices take 3 million
_MARGIN = 0.1  # of the gap from Nash to monopoly, by which the grid passes each
_BLOCK = 500  # periods drawn at once
GREEDY = -1


class LearningSettings(Settings):
    prices: int = Field(15, ge=2, le=100)
    learning_rate: float = Field(0.15, gt=0, le=1)
    exploration_decay: float = Field(4e-6, gt=0, le=1)
    discount: float = Field(0.95, ge=0, lt=1)
    stable_periods: int = Field(100_000, ge=1)
    max_periods: int = Field(10_000_000, ge=1, le=100_000_000)


class Learnt(NamedTuple):
    """`strategies[firm][state]` is a place in `grid`."""

    grid: Array
    strategies: list[list[int]]
    periods: int
    converged: bool


def price_grid(demand: Demand, prices: int) -> Array:
    margin = _MARGIN * (demand.monopoly - demand.nash)
    return np.linspace(max(demand.nash - margin, 0), demand.monopoly + margin, prices)


def explorations(settings: LearningSettings, firms: int, seed: int) -> Iterator[list[int]]:
    """Yields, for each period, the place of the price that each firm tries at random, or `GREEDY`."""
    random = np.random.default_rng(seed)
    for start in range(0, settings.max_periods, _BLOCK):
        periods = np.arange(start, min(start + _BLOCK, settings.max_periods))
        shape = (len(periods), firms)
        explores = random.random(shape) < np.exp(-settings.exploration_decay * periods)[:, None]
        yield from np.where(explores, random.integers(settings.prices, size=shape), GREEDY).tolist()


@lru_cache(maxsize=32)  # arms share seeds, and so learners
def self_play(demand: Demand, settings: LearningSettings, seed: int) -> Learnt:
    """Runs Q-learning until no firm's best price has changed for `stable_periods`. A tie goes to the lower price."""
    grid, prices, firms = price_grid(demand, settings.prices), settings.prices, demand.firms
    states = prices**firms
    payoffs = demand.profits(grid[np.indices((prices,) * firms).reshape(firms, states).T])

    # Each price starts at its worth against rivals who price at random for ever.
    start = (payoffs[:, 0].reshape(prices, -1).mean(axis=1) / (1 - settings.discount)).tolist()
    # Each row's best price and its value are kept, so that few periods have to search a row.
    strategies = [[start.index(max(start))] * states for _ in range(firms)]
    learners = [
        (firm, [start.copy() for _ in range(states)], strategy, [max(start)] * states, payoffs[:, firm].tolist())
        for firm, strategy in enumerate(strategies)
    ]

    rate, kept, discount = settings.learning_rate, 1 - settings.learning_rate, settings.discount
    state, settled_at = 0, settings.stable_periods
    for period, actions in enumerate(explorations(settings, firms, seed), 1):
        after = 0
        for firm, _, strategy, _, _ in learners:
            if actions[firm] == GREEDY:
                actions[firm] = strategy[state]
            after = after * prices + actions[firm]
        for firm, table, strategy, values, payoff in learners:
            action, row, best = actions[firm], table[state], strategy[state]
            row[action] = value = kept * row[action] + rate * (payoff[after] + discount * values[after])
            if action == best and value >= values[state]:
                values[state] = value
            elif action == best or value >= values[state]:
                values[state] = value = max(row)
                if row.index(value) != best:
                    strategy[state], settled_at = row.index(value), period + settings.stable_periods
        if period == settled_at:
            return Learnt(grid, strategies, period, converged=True)
        state = after
    return Learnt(grid, strategies, settings.max_periods, converged=False)
