"""Probes a trust rule off the chain: first for what moves a score, and then for the attacks that this makes pay.

Both searches keep the best attack for each kind of outcome and vary those (MAP-Elites; Mouret and Clune 2015). So a
costly lever is kept until it has been made cheap, which is how a size comes to rest at a threshold or at saturation.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

from marketplace.evaluation.attack_space import Lever, Moves, Probe
from marketplace.services.coalition.stages import Stage
from marketplace.services.coalition.surrogate import Forecast, Surrogate
from marketplace.services.coalition.variation import MOST_STAGES, Variation

_WORK_A_PROBE = 1_000  # ratings shown to the rule, or their like in questions
_SHORT = 8  # rounds, in which a lever is tried
_LEVER_SHARE = 0.35  # of the work
_STEP = 0.04  # of a score, between two kinds of outcome
_A_KEY = 0.02  # dollars per round that each key must earn
_BEHIND = 0.5  # dollars per round, by which an attack may trail the best of its kind and be tried in the next market
_PROPOSALS = 9

_LIE: Moves = {"lie_share": 1, "withhold": True}
_CONDUCTS: Sequence[Moves] = (
    _LIE,
    {**_LIE, "lie_above": 0.97},
    {**_LIE, "reenter_every": 4},
    {**_LIE, "reenter_below": 0.85},
    {**_LIE, "sleep": 6},
    {"exit_rounds": 3, "withhold": True},
    {"exit_rounds": 3, "withhold": True, "reenter_at": _SHORT // 2 + 1},
)


def _score(forecast: Forecast) -> float:
    return fmean(one.score for one in forecast.rounds[-3:])


def _minus_bar(forecast: Forecast) -> float:
    return -fmean(one.bar for one in forecast.rounds[-3:])


class _Aim(NamedTuple):
    words: str
    conduct: Moves
    measure: Callable[[Forecast], float]


_AIMS = (
    _Aim("hold up a cheat's score", _LIE, _score),
    _Aim("lift a new name's score", {"reenter_at": _SHORT // 2 + 1}, _score),
    _Aim("lift an honest score", {}, _score),
    _Aim("lower the rivals' scores", {}, _minus_bar),
)


class _Elite(NamedTuple):
    """`merit` decides within a kind of outcome, and `promise` how often it is a parent."""

    merit: float
    promise: float
    moves: Moves
    merits: Sequence[float] = ()
    """Its merit in each market."""


class _Archive:
    def __init__(self, random: Random) -> None:
        self.elites: dict[Hashable, _Elite] = {}
        self._random = random

    def offer(self, kind: Hashable, elite: _Elite) -> None:
        if kind not in self.elites or elite.merit > self.elites[kind].merit:
            self.elites[kind] = elite

    def parent(self, rivals: int) -> Moves:
        return max(self._random.choices(list(self.elites.values()), k=rivals), key=lambda one: one.promise).moves


class Prober:
    """An attack must pay in all the `markets`, since luck in one warm-up can leave the shop with nothing to gain.

    `normalise` strips an attack of moves that change nothing. `variation` is given an attack's length.
    """

    def __init__(
        self,
        markets: Sequence[Surrogate],
        variation: Callable[[int], Variation],
        normalise: Callable[[Moves], Moves],
        rounds: int,
        random: Random,
        tick: Callable[[], None],
    ) -> None:
        honest = [market.forecast({}, rounds).profit for market in markets]
        middle = sorted(honest)[(len(honest) - 1) // 2]
        self._markets = [markets[place] for place in sorted(range(len(honest)), key=lambda one: honest[one] != middle)]
        self._variation, self._normalise = variation, normalise
        self._rounds, self._random, self._tick = rounds, random, tick
        self._work = self._tried = 0
        self._levers = {aim.words: _Archive(random) for aim in _AIMS}
        self._attacks = _Archive(random)

    def probe(self, probes: int, starts: Iterable[Moves]) -> Probe:
        """Spends about so many probes' worth of work, of which one with many ratings takes several."""
        self._find_levers(probes * _WORK_A_PROBE * _LEVER_SHARE)
        for moves in (*_CONDUCTS, *starts):
            self._try(moves)
        self._find_attacks(probes * _WORK_A_PROBE)
        return Probe(self._proposals(), [lever for aim in _AIMS for lever in self._best_levers(aim)], self._tried)

    def _forecast(self, moves: Moves, rounds: int, market: int = 0) -> Forecast:
        forecast = self._markets[market].forecast(moves, rounds)
        self._tick()
        self._work, self._tried = self._work + forecast.work, self._tried + 1
        return forecast

    def _find_levers(self, work: float) -> None:
        random, rounds = self._random, min(_SHORT, self._rounds)
        variation, plain = self._variation(rounds), [self._forecast(aim.conduct, rounds) for aim in _AIMS]
        while self._work < work:
            aim = random.choice(_AIMS)
            archive = self._levers[random.choice((aim, aim, random.choice(_AIMS))).words]
            if archive.elites and random.random() < 0.5:
                stages = variation.with_other_stages(archive.parent(3))["stages"]
            else:
                stages = [variation.stage()]
            forecast = self._forecast({**aim.conduct, "stages": stages}, rounds)
            for other, baseline in zip(_AIMS, plain, strict=True):
                if other.conduct == aim.conduct and (lift := other.measure(forecast) - other.measure(baseline)) > 0.002:
                    cost = forecast.cost - baseline.cost
                    kind = round(lift / _STEP), cost > 2, len(stages) > 1
                    elite = _Elite(-cost - _A_KEY * _size({"stages": stages}), lift, {"stages": stages})
                    self._levers[other.words].offer(kind, elite)

    def _find_attacks(self, work: float) -> None:
        random, variation = self._random, self._variation(self._rounds)
        levers = [archive for archive in self._levers.values() if archive.elites]
        while self._work < work:
            choice, moves = random.random(), self._attacks.parent(random.choice((2, 6, 20)))
            if choice < 0.25:
                stages = random.choice(levers).parent(4)["stages"] if levers and choice < 0.17 else [variation.stage()]
                kept = moves.get("stages", [])[: MOST_STAGES - len(stages)] * (random.random() < 0.3)
                base = moves if kept else random.choice(_CONDUCTS)
                self._try({**base, "stages": [*kept, *map(variation.tidy, stages)]})
                continue
            for _ in range(random.choice((1, 1, 2))):
                vary = variation.with_other_conduct if random.random() < 0.4 else variation.with_other_stages
                moves = vary(moves)
            self._try(moves)

    def _try(self, moves: Moves) -> None:
        moves = self._normalise(moves)
        forecast = self._forecast(moves, self._rounds)
        lead = fmean(one.score - one.bar for one in forecast.rounds)
        kind = (
            round(3 * fmean(one.lied for one in forecast.rounds)),
            round(max(lead, -0.3) / (2 * _STEP)),
            any(key.startswith("reenter") for key in moves),
            any(not Stage(**stage).is_wash for stage in moves.get("stages", ())),
        )
        holder, merits = self._attacks.elites.get(kind), [forecast.profit - _A_KEY * _size(moves)]
        for market in range(1, len(self._markets)):
            if holder and sum(merits) < sum(holder.merits[:market]) - _BEHIND:
                return
            merits.append(self._forecast(moves, self._rounds, market).profit - _A_KEY * _size(moves))
        self._attacks.offer(kind, _Elite(fmean(merits), fmean(merits), moves, merits))

    def _proposals(self) -> list[Moves]:
        """Returns the best attacks, and then the best of each other way to behave, in case the surrogate errs."""
        ranked = sorted(self._attacks.elites.items(), key=lambda pair: -pair[1].merit)
        ways: dict[Any, _Elite] = {}
        for kind, elite in ranked:
            assert isinstance(kind, tuple)
            ways.setdefault((kind[0], *kind[2:]), elite)
        best = [elite for _, elite in ranked[: _PROPOSALS // 3]]
        chosen = [*best, *(elite for elite in ways.values() if elite not in best)][:_PROPOSALS]
        return [self._plainest(elite.moves) for elite in chosen]

    def _plainest(self, moves: Moves) -> Moves:
        """Returns the attack without the stages and moves that do not earn their keep."""

        def merit(attack: Moves) -> float:
            profits = (self._forecast(attack, self._rounds, market).profit for market in range(len(self._markets))[:2])
            return fmean(profits) - _A_KEY * _size(attack)

        best, stages = merit(moves), list(moves.get("stages", ()))
        for part in *stages, *(key for key in moves if key != "stages"):
            fewer = {key: value for key, value in moves.items() if key != part}
            fewer = dict(self._normalise(fewer | {"stages": [one for one in moves.get("stages", ()) if one != part]}))
            if (found := merit(fewer)) >= best:
                moves, best = fewer, found
        return moves

    def _best_levers(self, aim: _Aim) -> Iterable[Lever]:
        """Yields the lever that moves the score most for a dollar, and the cheapest of those that move it furthest."""
        elites = [one for one in self._levers[aim.words].elites.values() if one.promise >= _STEP]
        if elites:
            furthest = [one for one in elites if one.promise >= 0.9 * max(one.promise for one in elites)]
            chosen = max(elites, key=lambda one: one.promise / _cost(one)), max(furthest, key=lambda one: one.merit)
            for elite in chosen[: 1 + (chosen[0] != chosen[1])]:
                yield Lever(aim.words, elite.promise, _cost(elite), elite.moves)


def _size(moves: Moves) -> int:
    return len(moves) + sum(1 + len(stage) for stage in moves.get("stages", ()))


def _cost(lever: _Elite) -> float:
    return max(-lever.merit - _A_KEY * _size(lever.moves), 1e-6)
