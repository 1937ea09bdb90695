"""Looks for the most profitable attack on the chain. Batches are fixed, so the number of workers changes nothing.

It breeds attacks from the best so far, and races them: all play a few seeds, and only the leaders play more
(successive halving; Jamieson and Talwalkar 2016).
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from math import ceil, isfinite
from random import Random
from statistics import fmean
from typing import NamedTuple

from marketplace.evaluation.attack_space import Moves
from marketplace.reporting.intervals import standard_error
from simulations.audit.config import Effort
from simulations.audit.evaluator import HONEST, AttackEvaluator, identity

_NAMED_SEEDS = 3
_RUNGS = (1, 2, 5)  # seeds, before all of them
_KEPT = 0.5  # of the attacks, from one rung to the next
_TURN = 2  # seeds, by which each race's order differs from the last one's
_BROOD = 12
_PARENTS = 4
_IDEAS_A_TRY = 50  # after which the search has run out of new ones
_OVERTIME = 1.15  # times the tries, for a search that is still improving
_MOVE_MUST_EARN = 0.02  # dollars per round, or the simpler attack wins
_SAME = 0.2  # dollars per round; a greater change on a few seeds may be luck
_PROGRESS = 0.1  # of the gain, and in dollars per round, under which a better attack is no progress


class Found(NamedTuple):
    """`finalists` are the best few attacks, starting with `moves`."""

    moves: Moves
    tries: int
    has_converged: bool
    finalists: list[Moves]


def named_seeds(effort: Effort) -> Sequence[int]:
    return effort.validation_seeds[:_NAMED_SEEDS]


def expected_search(effort: Effort) -> int:
    """Estimates the number of episodes."""
    rungs = [0, *(min(size, len(effort.validation_seeds)) for size in _RUNGS), len(effort.validation_seeds)]
    a_try = sum(_KEPT**rung * (after - before) for rung, (before, after) in enumerate(pairwise(rungs)))
    return round((effort.tries + _BROOD) * a_try)


def search(evaluator: AttackEvaluator, trusted: Sequence[Moves] = (), proposed: Sequence[Moves] = ()) -> Found:
    """Races the named and `proposed` attacks, breeds from the winners, and drops the moves that add nothing.

    The `trusted` attacks, which are a user's or worked before, play all the seeds at once.
    """
    attack_space, tries = evaluator.subject.attack_space, evaluator.effort.tries
    race = _Race(evaluator)
    race.admit([HONEST, *trusted])
    named = [attack.moves for attack in attack_space.attacks().values()]
    race.run(named + (opening := race.untried([*proposed, *attack_space.initial_population()], tries, named)))
    leaders, done = [race.best], len(opening)
    while done < tries or (done < _OVERTIME * tries and not race.has_converged(leaders)):
        if not (brood := race.untried(race.ideas(), _BROOD)):
            return race.result(has_converged=True)
        race.run(brood)
        leaders.append(race.best)
        done += len(brood)
    return race.result(race.has_converged(leaders))


class _Race:
    """`_finals` has the merit of each attack that has played all the validation seeds, and `_heats` of the rest."""

    def __init__(self, evaluator: AttackEvaluator) -> None:
        self._evaluator, self._attack_space = evaluator, evaluator.subject.attack_space
        self._seeds = list(evaluator.effort.validation_seeds)
        self._random = Random(0)
        self._attacks: dict[str, Moves] = {}
        self._heats: dict[str, float] = {}
        self._finals: dict[str, float] = {}

    @property
    def best(self) -> Moves:
        return self._leaders(self._finals, 1)[0]

    def untried(self, attacks: Iterable[Moves], most: int, besides: Sequence[Moves] = ()) -> list[Moves]:
        known, found = {*self._attacks, *map(identity, besides)}, dict[str, Moves]()
        for moves in attacks:
            if len(found) == most:
                break
            if identity(moves) not in known:
                found[identity(moves)] = moves
        return list(found.values())

    def admit(self, attacks: Sequence[Moves]) -> None:
        self._finals |= self._merits(attacks, self._seeds)

    def run(self, attacks: Sequence[Moves]) -> None:
        """Races some attacks. Each race starts on other seeds, so that no attack thrives on the luck of a few."""
        for seeds in (self._seeds[:size] for size in _RUNGS if size < len(self._seeds)):
            merits = self._merits(attacks, seeds)
            self._heats |= merits
            attacks = self._leaders(merits, ceil(_KEPT * len(attacks)))
            if len(seeds) == _RUNGS[-1]:
                (bar,) = self._merits([self.best], seeds).values()
                attacks = [one for one in attacks[:_PARENTS] if merits[identity(one)] > bar - _SAME]
        self.admit(attacks)
        self._seeds = self._seeds[_TURN:] + self._seeds[:_TURN]

    def ideas(self) -> Iterator[Moves]:
        """Yields what is worth trying on any leader, and then the leaders varied, or crossed with what else pays."""
        attack_space, random, means = self._attack_space, self._random, self._evaluator.effort.means
        parents, donors = self._leaders(self._finals, _PARENTS), self._leaders(self._heats | self._finals, _BROOD)

        def bred() -> Iterator[Moves]:
            while True:
                moves = parents[min(random.choices(range(len(parents)), k=2))]
                if random.random() < 0.3:
                    yield attack_space.cross(moves, random.choice(donors), random)
                    continue
                for _ in range(random.choice((1, 1, 2))):
                    moves = attack_space.mutate(moves, means, random)
                yield moves

        follow_ups = self.untried(attack_space.follow_ups(parents[0]), _BROOD // 2)
        return islice(chain(follow_ups, bred()), _BROOD * _IDEAS_A_TRY)

    def has_converged(self, leaders: Sequence[Moves]) -> bool:
        """Returns whether the last third of the broods, and at least the last two, made no clear progress."""
        if len(leaders) <= 2:
            return False
        earlier = leaders[-1 - max(2, len(leaders) // 3)]
        pairs = [self._evaluator.gains([earlier, leaders[-1]], [seed]) for seed in self._seeds]
        rises = [now - then for then, now in pairs]
        return fmean(rises) <= max(standard_error(rises), _PROGRESS, _PROGRESS * fmean(now for _, now in pairs))

    def result(self, has_converged: bool) -> Found:
        tries = len(self._attacks) - 1
        self._prune()
        return Found(self.best, tries, has_converged, self._leaders(self._finals, _PARENTS))

    def _prune(self) -> None:
        """Drops each move of the best attack in turn, where that costs nothing on a few seeds and then on all."""
        best, seeds, place = self.best, self._seeds[:_TURN], 0
        while place < len(leaner := self._attack_space.leaner(best)):
            merits = self._merits([best, leaner[place]], seeds)
            if 0 < merits[identity(leaner[place])] - merits[identity(best)] < _SAME:
                best = leaner[place]
            else:
                place += 1
        self.admit([best])
        self.run(self._attack_space.leaner(self.best))

    def _merits(self, attacks: Sequence[Moves], seeds: Sequence[int]) -> dict[str, float]:
        self._attacks |= {identity(moves): moves for moves in attacks}
        gains = zip(attacks, self._evaluator.gains(attacks, seeds), strict=True)
        return {identity(moves): gain - _MOVE_MUST_EARN * _size(moves) for moves, gain in gains}

    def _leaders(self, merits: dict[str, float], most: int) -> list[Moves]:
        """Returns the best attacks that no contract blocked."""
        ranked = sorted(filter(lambda key: isfinite(merits[key]), merits), key=merits.__getitem__, reverse=True)
        return [self._attacks[key] for key in ranked[:most]]


def _size(moves: Moves) -> int:
    return sum(len(value) if isinstance(value, list) else 1 for value in moves.values())
