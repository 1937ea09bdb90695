"""Policy-space response oracles (Lanctot et al., 2017): add each role's best response, solve the game, and repeat."""

import logging
from collections.abc import Callable, Mapping, Sequence
from random import Random
from statistics import fmean

import numpy as np

from marketplace.learning.beliefs import Array
from marketplace.reporting.intervals import standard_error
from simulations.equilibrium.families import Strategy
from simulations.equilibrium.game import Trial, deviate, draw_profile, enumerate_profiles
from simulations.equilibrium.payoffs import fit_game
from simulations.equilibrium.populations import Mix
from simulations.equilibrium.search import Candidates, Search
from simulations.equilibrium.solver import nearest_equilibrium

_BENCH = 3  # strategies that nobody plays, but that stay in the game
_STEPS, _EPISODES_A_STEP = 3, 16
_MOST_SEEDS = 24  # to price a response
_SMALL_GAME = 100  # profiles, which can all be played
_EXPLORING = 0.25
_LEAST_SHARE = 0.01
_PRECISION = 0.001  # of the tolerance: a likely gain above this is still followed
_TIE = 0.5  # standard errors

Tolerance = Callable[[float], float]
"""Gives the regret that counts as none, for a population with this profit."""


class ResponseOracles:
    """`known` holds each population's strategies so far, the latest first. They last from one start to the next."""

    def __init__(self, search: Search, tolerance: Tolerance, advance: Callable[[int], None]) -> None:
        self.search = search
        self.known: dict[str, list[Strategy]] = {name: [] for name in search.game.populations.by_name}
        self._game = search.game
        self._tolerance = tolerance
        self._advance = advance

    def converge(self, start: str, mix: Mix, iterations: int) -> tuple[Mix, int]:
        """Returns the mix at which the search stops, and how many iterations that took."""
        for iteration in range(1, iterations + 1):
            random, seen = self._game.random(start, iteration), len(self.search.observations)
            responses = self.search.best_responses(mix, self.known, random)
            worth = {
                name: self._worth_adding(mix, name, one, self._profit(name, seen), random)
                for name, one in responses.items()
            }
            better = {name: strategy for name, strategy in worth.items() if strategy}
            logging.getLogger("trustlayer").debug("%s from %s: %s; %s", self._game.name, start, mix, better)
            self._advance(1)
            for name, known in self.known.items():
                new = [better[name]] if name in better else []
                known[:] = dict.fromkeys([*new, *mix[name], *known])
            if not better:
                self._advance(iterations - iteration)
                return mix, iteration
            mix = self._solve(mix, better, random)
        return mix, iterations

    def _profit(self, name: str, since: int) -> float:
        return fmean(profit for one in self.search.observations[since:] for profit in one.profits[name])

    def _worth_adding(self, mix: Mix, name: str, response: Strategy, profit: float, random: Random) -> Strategy | None:
        """Returns the response in its simplest form, if on new seeds its gain is likely or could matter."""
        tolerance = self._tolerance(profit)
        gains = self.search.price(mix, name, response, random, within=tolerance / 4, most=_MOST_SEEDS)
        if fmean(gains) <= max(_PRECISION * tolerance, min(standard_error(gains), tolerance / 2)) + 1e-9:
            return None
        return self.search.simplify(mix, name, response, min(tolerance, fmean(gains)) / 10, random)

    def _solve(self, mix: Mix, better: Mapping[str, Strategy], random: Random) -> Mix:
        """Solves the game among the known strategies by Newton's method: fit it near the mix, solve, and repeat."""
        strategies = {name: known[: len(mix[name]) + _BENCH] for name, known in self.known.items()}
        shares = np.array([mix[name].get(one, 0.0) for name, own in strategies.items() for one in own])
        favoured = np.array([better.get(name) == one for name, own in strategies.items() for one in own], float)
        step, pace = np.zeros_like(shares), 1.0
        for _ in range(_STEPS):
            self.search.observations += self._game.play(self._trials(strategies, _as_mix(strategies, shares), random))
            fitted = fit_game(self.search.observations, strategies, shares)
            move = nearest_equilibrium(fitted._replace(errors=_TIE * fitted.errors), shares, favoured) - shares
            pace /= 2 if move @ step < 0 else 1  # it has overshot
            step = pace * move
            shares = shares + step
        return _as_mix(strategies, shares)

    def _trials(self, strategies: Candidates, mix: Mix, random: Random) -> list[Trial]:
        """Returns every profile of a small game. In a large one, some seats of each draw try the other strategies."""
        populations = self._game.populations
        even = {name: dict.fromkeys(own, 1 / len(own)) for name, own in strategies.items()}
        if lottery := enumerate_profiles(populations, even, _SMALL_GAME):
            seeds = [random.getrandbits(62) for _ in range(max(_EPISODES_A_STEP // len(lottery), 1))]
            return [Trial(profile, seed) for seed in seeds for _, profile in lottery]
        exploring = {
            name: {one: (1 - _EXPLORING) * mix[name].get(one, 0) + _EXPLORING * share for one, share in own.items()}
            for name, own in even.items()
        }
        trials = []
        for number in range(max(_EPISODES_A_STEP, *map(len, strategies.values()))):
            profile = draw_profile(populations, exploring, random)
            for name, own in strategies.items():
                if number < len(own) and own[number] not in profile[name]:  # so that each is seen
                    profile = deviate(profile, name, 0, own[number])
            trials.append(Trial(profile, random.getrandbits(62)))
        return trials


def _as_mix(strategies: Mapping[str, Sequence[Strategy]], shares: Array) -> Mix:
    """Returns the shares by strategy, the largest first, without those that are only rounding."""
    mix, rest = {}, iter(shares.tolist())
    for name, own in strategies.items():
        kept = {one: share for one in own if (share := next(rest)) >= _LEAST_SHARE}
        mix[name] = {one: round(kept[one] / sum(kept.values()), 4) for one in sorted(kept, key=lambda one: -kept[one])}
    return mix
