"""Asks a trust rule what moves a score: a cheat's, a newcomer's, an honest shop's and its rivals'.

A lever is some stages of an attack. The cheapest is kept for each size of effect, so a costly one stays until it has
been made cheap, and its size comes to rest at a threshold or at saturation. One that has no effect yet is kept too, if
it went a new way through the rule's code, or came nearer to one.
"""

from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

from marketplace.evaluation.attack_space import Lever, Moves
from marketplace.services.coalition.coverage import Coverage
from marketplace.services.coalition.elites import Archive, Elite, complexity
from marketplace.services.coalition.leads import Leads
from marketplace.services.coalition.shrinking import shrunk
from marketplace.services.coalition.surrogate import Effect, Surrogate
from marketplace.services.coalition.variation import Variation
from marketplace.services.record import trust_rule

_SHORT, _LONG = 7, 20  # rounds in which a lever is tried; the second for a rule that rewards age
_STEP = 0.04  # of a score, between two sizes of effect
_AT_RANDOM = 200  # levers, over which leads come to get their full share
_WORK_A_DOLLAR = 5_000  # so that of two leads the quicker is kept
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
        self._coverage = Coverage(type(trust_rule(market.settings)))
        self._leads = Leads[tuple[_Aim, Moves, int]](random)
        self._archives = {aim.words: Archive(random) for aim in _AIMS}
        self._baselines = {(aim, length): self._effect(aim, {}, length) for aim in _AIMS for length in self._lengths}

    def search(self, work: float) -> None:
        random = self._random
        while self._work < work:
            aim, length = random.choice((_AIMS[0], *_AIMS)), self._lengths[random.random() < 0.08]
            archive, choice = self._archives[random.choice((aim, random.choice(_AIMS))).words], random.random()
            if self._leads and choice < 0.55 * min(self.tries / _AT_RANDOM, 1):
                usual_aim, lever, usual_length = self._leads.pick()
                aim = usual_aim if random.random() < 0.5 else aim
                length = max(length, usual_length) if random.random() < 0.6 else length
                lever = self._varied(lever, self._variations[length])
            elif archive.elites and choice > 0.75:
                lever = self._varied(archive.parent(4), self._variations[length])
            else:
                lever = {"stages": [self._variations[length].stage()]}
            self._pull(aim, lever, length)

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
        random, lever = self._random, {**lever, "stages": list(map(variation.tidy, lever["stages"]))}
        if (choice := random.random()) < 0.04:
            return {**lever, "new_owner_every": random.choice((1, 2, 4))}
        if choice < 0.2 and self._leads:
            return variation.joined(lever, self._leads.pick()[1])
        return variation.amplified(lever) if choice < 0.45 else variation.with_other_stages(lever)

    def _effect(self, aim: _Aim, lever: Moves, length: int) -> Effect:
        self._tick()
        effect = self._market.effect({**aim.conduct(length), **lever}, length, aim.share, self._coverage)
        self._work, self.tries = self._work + effect.work, self.tries + 1
        size = complexity(lever) + effect.work / _WORK_A_DOLLAR
        self._leads.offer((aim, {"stages": [], **lever}, length), size, self._coverage.distances())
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

        def is_as_good(plainer: Moves) -> bool:
            tried = self._pull(aim, plainer, length)
            return tried[0] >= 0.97 * change and tried[1] <= cost + 1e-9

        lever = shrunk(lever, is_as_good, sizes=True)
        return Lever(aim.words, *self._pull(aim, lever, length), lever)
