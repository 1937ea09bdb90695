"""The search for best responses to a mix, by successive halving (Jamieson and Talwalkar, 2016)."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest
from operator import sub
from random import Random
from statistics import fmean
from typing import NamedTuple, TypeAlias

from marketplace.reporting.intervals import standard_error
from simulations.equilibrium import families
from simulations.equilibrium.families import Keys, Strategy, decode
from simulations.equilibrium.game import (
    EmpiricalGame,
    Observation,
    Profile,
    Trial,
    TrialFailed,
    deviate,
    draw_profile,
    lottery_of,
)
from simulations.equilibrium.populations import Mix, Population

Candidates: TypeAlias = Mapping[str, Sequence[Strategy]]
Gains: TypeAlias = dict[str, dict[Strategy, list[float]]]
"""By population and strategy, what a seat gained by switching to it in each seed."""

_BATCH = 8  # seeds
_CROWD = 3  # at most one seat in so many tries a candidate out in a shared episode


class _Stage(NamedTuple):
    keep: int | None
    seeds: int
    is_shared: bool


_STAGES = (_Stage(None, 2, True), _Stage(9, 4, True), _Stage(3, 6, False))
_SIMPLIFYING = _Stage(None, 3, False)


class Search:
    """`observations` collects every episode that it plays, for the fit of the game.

    `failed` holds each candidate that made its episode fail, with the error. It is not tried again.
    """

    def __init__(self, game: EmpiricalGame, tries: int) -> None:
        self.game = game
        self.observations: list[Observation] = []
        self.failed: dict[Strategy, str] = {}
        self._tries = tries

    def best_responses(self, mix: Mix, known: Candidates, random: Random) -> dict[str, Strategy]:
        """Returns the best deviation found for each population. `known` strategies are tried again, among new ones."""
        left: Candidates = {
            name: self._candidates(population, mix[name], known.get(name, ()), random)
            for name, population in self.game.populations.by_name.items()
        }
        gains: Gains = {name: defaultdict(list) for name in left}
        for stage in _STAGES:
            left, tried = self._play_stage(mix, left, stage, random.random())
            for name, found in tried.items():
                for strategy, samples in found.items():
                    gains[name][strategy] += samples
            left = {name: _best_first(own, gains[name]) for name, own in left.items()}
        return {name: own[0] for name, own in left.items()}

    def price(
        self, mix: Mix, name: str, strategy: Strategy, random: Random, *, within: float, most: int
    ) -> list[float]:
        """Returns a deviation's gain in each of some new seeds.

        It adds seeds until two standard errors are `within` the given amount, or a third of the gain.
        """
        found: list[float] = []
        while len(found) < most and not (found and 2 * standard_error(found) <= max(within, abs(fmean(found)) / 3)):
            found += self.gains(mix, {name: [strategy]}, _BATCH, random)[name][strategy]
        return found

    def simplify(self, mix: Mix, name: str, strategy: Strategy, slack: float, random: Random) -> Strategy:
        """Takes out of a response each setting that gains it nothing, so that idle moves do not pile up."""
        keys, seed = decode(strategy), random.random()
        alike = (usual for usual in map(decode, mix[name]) if usual["policy"] == keys["policy"])
        usual = next(alike, {"policy": keys["policy"]})
        for key in [key for key in keys | usual if keys.get(key) != usual.get(key)]:
            without = {other: value for other, value in decode(strategy).items() if other != key}
            simpler = self.game.populations.legal(name, without | ({key: usual[key]} if key in usual else {}))
            if simpler and simpler != strategy:
                found = self._play_stage(mix, {name: [strategy, simpler]}, _SIMPLIFYING, seed)[1][name]
                if {strategy, simpler} <= found.keys() and min(map(sub, found[simpler], found[strategy])) >= -slack:
                    strategy = simpler
        return strategy

    def gains(
        self, mix: Mix, tried: Candidates, seeds: int, random: Random, *, is_shared: bool = False, exact: bool = False
    ) -> Gains:
        """Plays each strategy in one seat against the mix, and the same seeds without it.

        In a shared episode several seats deviate at once. That is cheap, but they get in each other's way.
        """
        populations, plans = self.game.populations, []
        for sample in range(seeds):
            seed = random.getrandbits(62)
            seats = {name: random.sample(range(one.seats), one.seats) for name, one in populations.by_name.items()}
            for chance, profile in lottery_of(populations, mix, random):
                for moves in self._pack(tried, seats, is_shared):
                    plans.append((sample, chance, moves, Trial(profile, seed), Trial(_apply(profile, moves), seed)))
        trials = {repr(trial): trial for *_, usual, changed in plans for trial in (usual, changed)}
        played = dict(zip(trials, self.game.play(list(trials.values()), exact=exact), strict=True))
        self.observations += played.values()

        gains = {name: {strategy: [0.0] * seeds for strategy in own} for name, own in tried.items()}
        for sample, chance, moves, usual, changed in plans:
            before, after = played[repr(usual)].profits, played[repr(changed)].profits
            for name, seat, strategy in moves:
                gains[name][strategy][sample] += chance * (after[name][seat] - before[name][seat])
        return gains

    def can_play(self, mix: Mix) -> bool:
        """Returns whether a start can be played. Any strategy in it that fails among the scenario's own is noted."""
        populations = self.game.populations
        try:
            self.game.play([Trial(draw_profile(populations, mix, Random(0)), 0)])
        except TrialFailed as failure:
            self._blame(populations.start, failure)
            return False
        return True

    def _play_stage(self, mix: Mix, ranked: Candidates, stage: _Stage, seed: float) -> tuple[Candidates, Gains]:
        """Returns the best candidates that can be played, with their gains."""
        while True:
            left = {
                name: [one for one in own if one not in self.failed][: stage.keep] or list(mix[name])
                for name, own in ranked.items()
            }
            try:
                return left, self.gains(mix, left, stage.seeds, Random(seed), is_shared=stage.is_shared)
            except TrialFailed as failure:
                self._blame(mix, failure)

    def _blame(self, mix: Mix, failure: TrialFailed) -> None:
        """Notes the candidates that fail by themselves in this trial. If the mix fails without them, it raises."""
        assert failure.trial is not None
        profile, seed = failure.trial
        moves = [(name, *one) for name in profile for one in enumerate(profile[name]) if one[1] not in mix[name]]
        usual = _apply(profile, ((name, seat, next(iter(mix[name]))) for name, seat, _ in moves))
        self.game.play([Trial(usual, seed)])
        for name, seat, strategy in moves:
            try:
                self.game.play([Trial(deviate(usual, name, seat, strategy), seed)])
            except TrialFailed as alone:
                self.failed[strategy] = alone.cause
        if not any(strategy in self.failed for _, _, strategy in moves):
            raise failure

    def _pack(
        self, tried: Candidates, seats: Mapping[str, Sequence[int]], is_shared: bool
    ) -> Iterable[list[tuple[str, int, Strategy]]]:
        """Yields the deviations of each episode, as a population, a seat and a strategy."""
        room = max(sum(map(len, seats.values())) // _CROWD, 1) if is_shared else 1
        queues = {name: list(own) for name, own in tried.items()}
        while any(queues.values()):
            moves: list[tuple[str, int, Strategy]] = []
            for name in sorted(queues, key=lambda name: len(seats[name])):
                size = min(max(len(seats[name]) // _CROWD, 1), room - len(moves), len(queues[name]))
                moves += [(name, seat, queues[name].pop(0)) for seat in seats[name][:size]]
            yield moves

    def _candidates(
        self, population: Population, shares: Mapping[Strategy, float], known: Sequence[Strategy], random: Random
    ) -> list[Strategy]:
        """Returns what was played before and is now, and then neighbours of those and random draws, two to one."""
        populations = self.game.populations
        played = sorted(shares, key=lambda one: -shares[one])

        def near(strategy: Strategy) -> list[Keys]:
            keys = decode(strategy)
            own = (family for family in population.families if family.policy == keys["policy"])
            fields = populations.fields(population.role, keys["policy"])
            found = [one for family in own for one in families.neighbours(family, fields, keys, random)]
            return random.sample(found, len(found))

        def drawn() -> Iterable[Keys]:
            sizes = [1 + len(family.ranges) ** 2 for family in population.families]
            picks = random.choices(population.families, sizes, k=5 * self._tries) if sizes else []
            for number, family in enumerate([*population.families, *picks]):
                yield families.draw(
                    family, populations.fields(population.role, family.policy), random, whole=number % 4 == 3
                )

        close = iter(_in_turn(*map(near, [*played[:3], *known[:1]])))
        legal = (populations.legal(population.name, keys) for keys in _in_turn(close, close, drawn()))
        fresh = dict.fromkeys(played if len(played) > 1 else ())
        for strategy in legal:
            if len(fresh) >= self._tries:
                break
            if strategy and strategy not in shares and strategy not in known:
                fresh[strategy] = None
        return [*(one for one in known[: self._tries] if one not in shares), *fresh]


def _best_first(strategies: Iterable[Strategy], gains: Mapping[Strategy, Sequence[float]]) -> list[Strategy]:
    return sorted(strategies, key=lambda one: -fmean(gains[one]))


def _in_turn(*sources: Iterable[Keys]) -> Iterable[Keys]:
    return (keys for keys in chain.from_iterable(zip_longest(*sources)) if keys is not None)


def _apply(profile: Profile, moves: Iterable[tuple[str, int, Strategy]]) -> Profile:
    for move in moves:
        profile = deviate(profile, *move)
    return profile
