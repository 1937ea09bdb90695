"""Asks a trust rule what moves a score: a cheat's, a newcomer's, an honest shop's and its rivals'.

A lever is some stages of an attack. The cheapest is kept for each size of effect, so a costly one stays until it has
been made cheap, and its size comes to rest at a threshold or at saturation. One that has no effect yet is kept too, if
it reached new code in the rule.
"""

from collections.abc import Callable, Iterator
from math import ceil
from random import Random
from typing import NamedTuple

from marketplace.evaluation.attack_space import Lever, Moves
from marketplace.services.coalition.coverage import Coverage
from marketplace.services.coalition.elites import Archive, Elite, complexity
from marketplace.services.coalition.surrogate import Effect, Surrogate
from marketplace.services.coalition.variation import StageKeys, Variation

_SHORT, _LONG = 5, 20  # rounds in which a lever is tried; the second for a rule that rewards age
_STEP = 0.04  # of a score, between two sizes of effect
_FOLLOWED = 25  # variations of each lever that reached new code
_STRONGEST = 3  # levers for each aim


class _Aim(NamedTuple):
    """The shop sells a fixed `share` of its stock, so that a lever shows what the rule does and not what buyers do."""

    words: str
    conduct: Callable[[int], Moves]
    share: float
    measure: Callable[[Effect], float]


def _honest(rounds: int) -> Moves:
    return {}


_AIMS = (
    _Aim("hold up a cheat's score", lambda rounds: {"lie_share": 1}, 0.6, lambda effect: effect.score),
    _Aim(
        "lift a new name's score", lambda rounds: {"reenter_at": max(rounds - 1, 1)}, 0.2, lambda effect: effect.score
    ),
    _Aim("lift an honest score", _honest, 0.3, lambda effect: effect.score),
    _Aim("lower the rivals' scores", _honest, 0.3, lambda effect: -effect.rivals),
)


class LeverSearch:
    """`variation` is given a lever's length, which is at most `rounds`."""

    def __init__(
        self,
        market: Surrogate,
        variation: Callable[[int], Variation],
        rounds: int,
        random: Random,
        tick: Callable[[], None],
    ) -> None:
        self.tries = self._work = 0
        self._market, self._random, self._tick = market, random, tick
        self._lengths = min(_SHORT, rounds), min(_LONG, rounds)
        self._variations = {length: variation(length) for length in self._lengths}
        self._coverage = Coverage()
        self._archives = {aim.words: Archive(random) for aim in _AIMS}
        self._baselines = {(aim, length): self._effect(aim, {}, length) for aim in _AIMS for length in self._lengths}
        self._leads: list[tuple[_Aim, Moves]] = []

    def search(self, work: float) -> None:
        random = self._random
        while self._work < work:
            aim, length = random.choice((_AIMS[0], *_AIMS)), self._lengths[random.random() < 0.08]
            variation, archive = (
                self._variations[length],
                self._archives[random.choice((aim, random.choice(_AIMS))).words],
            )
            if self._leads and random.random() < 0.4:
                aim, lead = self._leads.pop(random.randrange(len(self._leads)))
                length = self._lengths[random.random() < 0.2]
                lever = self._varied(lead, self._variations[length])
            elif archive.elites and random.random() < 0.35:
                lever = self._varied(archive.parent(3), variation)
            else:
                lever = {"stages": [variation.stage()]} | ({"new_owner_every": 1} if random.random() < 0.03 else {})
            known = len(self._coverage.reached)
            self._pull(aim, lever, length)
            if len(self._coverage.reached) > known:
                self._leads += [(random.choice((aim, _AIMS[0])), lever) for _ in range(_FOLLOWED)]

    def pick(self) -> Moves:
        """Returns a lever that works, most often a strong one."""
        archives = [archive for archive in self._archives.values() if archive.elites]
        return self._random.choice(archives).parent(4) if archives else {"stages": []}

    def strongest(self) -> Iterator[Moves]:
        """Yields for each aim the levers that go furthest, allowing a little for their cost."""
        for archive in self._archives.values():
            ranked = sorted(archive.elites.values(), key=lambda one: -one.promise - _STEP * one.merit)
            yield from (elite.moves for elite in ranked[:_STRONGEST])

    def best(self) -> list[Lever]:
        """Returns for each aim the lever that does most for a dollar, and the cheapest of those that go furthest."""
        found = []
        for aim in _AIMS:
            if elites := [one for one in self._archives[aim.words].elites.values() if one.promise >= _STEP]:
                furthest = [one for one in elites if one.promise >= 0.9 * max(one.promise for one in elites)]
                chosen = max(elites, key=lambda one: one.promise / -one.merit), max(furthest, key=lambda one: one.merit)
                cheap, far = (self._plainest(aim, elite.moves, elite.rounds) for elite in chosen)
                is_further = far.change > cheap.change + _STEP and far.cost > cheap.cost
                found += [cheap, far] if is_further else [max(cheap, far, key=lambda one: one.change / one.cost)]
        return found

    def _varied(self, lever: Moves, variation: Variation) -> Moves:
        stages = [variation.tidy(stage) for stage in lever["stages"]]
        if stages and self._random.random() < 0.4:
            place = self._random.randrange(len(stages))
            return {**lever, "stages": [*stages[:place], variation.amplified(stages[place]), *stages[place + 1 :]]}
        return variation.with_other_stages({**lever, "stages": stages})

    def _effect(self, aim: _Aim, lever: Moves, length: int) -> Effect:
        self._tick()
        effect = self._market.effect({**aim.conduct(length), **lever}, length, aim.share, self._coverage)
        self._work, self.tries = self._work + effect.work, self.tries + 1
        return effect

    def _pull(self, aim: _Aim, lever: Moves, length: int) -> tuple[float, float]:
        """Tries a lever, and keeps it for each aim that it serves. Returns its effect on this one, and its cost."""
        effect, baseline = self._effect(aim, lever, length), self._baselines[aim, length]
        cost = max(effect.cost - baseline.cost, 1e-6)
        for other in _AIMS:
            if other.conduct is aim.conduct and (lift := other.measure(effect) - other.measure(baseline)) > 0.002:
                kind = round(lift / _STEP), cost > 2, length
                self._archives[other.words].offer(kind, Elite(-cost - complexity(lever), lift, lever, length))
        return aim.measure(effect) - aim.measure(baseline), cost

    def _plainest(self, aim: _Aim, lever: Moves, length: int) -> Lever:
        """Returns the lever without the keys that it can spare, and with the smallest sizes that go as far."""
        change, cost = self._pull(aim, lever, length)
        least = 0.97 * change
        while True:
            for plainer in _plainer(lever):
                if (tried := self._pull(aim, plainer, length))[0] >= least and tried[1] <= cost + 1e-9:
                    lever, (change, cost) = plainer, tried
                    break
            else:
                return Lever(aim.words, change, cost, lever)


def _plainer(lever: Moves) -> Iterator[Moves]:
    stages = lever["stages"]
    if len(lever) > 1:
        yield {"stages": stages}
    for place, stage in enumerate(stages):
        others: list[list[StageKeys]] = [[], *([{one: stage[one] for one in stage if one != key}] for key in stage)]
        for key in filter(stage.__contains__, ("wallets", "times", "price")):
            sizes = dict.fromkeys((int(stage[key] / 2), int(0.9 * stage[key]), ceil(stage[key]) - 1))
            others += [[{**stage, key: size}] for size in sizes if size > 0]
        yield from ({**lever, "stages": [*stages[:place], *instead, *stages[place + 1 :]]} for instead in others)
