"""Probes a trust rule off the chain, for the attacks that its levers make pay.

It keeps the best attack for each kind of outcome, and varies those.
"""

from collections.abc import Callable, Iterable, Sequence
from random import Random
from statistics import fmean
from typing import Any

from marketplace.evaluation.attack_space import Moves, Probe
from marketplace.services.coalition.elites import Archive, Elite, complexity
from marketplace.services.coalition.levers import LeverSearch
from marketplace.services.coalition.shrinking import shrunk
from marketplace.services.coalition.stages import Stage
from marketplace.services.coalition.surrogate import Forecast, Surrogate
from marketplace.services.coalition.variation import MOST_STAGES, Variation

_WORK_A_PROBE = 800  # ratings shown to the rule, or their like in questions
_LEVER_SHARE = 0.55  # of the work
_STEP = 0.08  # of a score, between two kinds of outcome
_BEHIND = 0.3  # dollars per round, by which an attack may trail the best of its kind and be tried in the next market
_PROPOSALS = 9

_LIE: Moves = {"lie_share": 1, "withhold": True}
_LATE: Moves = {"exit_rounds": 3, "withhold": True}
_CONDUCTS: Sequence[Moves] = (
    _LIE,
    _LATE,
    {**_LATE, "lie_share": 0.2, "cycle": 5},
    {**_LIE, "reenter_every": 4},
    {**_LATE, "reenter_at": 5},
    {**_LIE, "lie_above": 0.97},
    {**_LIE, "reenter_below": 0.85},
    {**_LIE, "sleep": 8},
)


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
        self._levers = LeverSearch(self._markets[0], variation, rounds, random, tick)
        self._variation, self._normalise = variation(rounds), normalise
        self._rounds, self._random, self._tick = rounds, random, tick
        self._work = self._tried = 0
        self._attacks = Archive(random)
        self._known: set[str] = set()

    def probe(self, probes: int, starts: Iterable[Moves]) -> Probe:
        """Spends about so many probes' worth of work, of which one with many ratings takes several."""
        work = probes * _WORK_A_PROBE
        self._levers.search(work * _LEVER_SHARE)
        for moves in (*_CONDUCTS, *starts):
            self._try(moves)
        for lever in self._levers.strongest():
            for conduct in _CONDUCTS[:5]:
                self._try({**conduct, **lever})
        while self._work < work * (1 - _LEVER_SHARE):
            self._try(self._idea())
        return Probe(self._proposals(), self._levers.best(), self._tried + self._levers.tries)

    def _idea(self) -> Moves:
        """Returns a good attack with a change, or a lever with a way to profit by it."""
        random, variation = self._random, self._variation
        moves, choice = self._attacks.parent(random.choice((2, 8, 40))), random.random()
        if choice < 0.2:
            lever = self._levers.pick() if choice < 0.16 else {"stages": [variation.stage()]}
            kept = moves.get("stages", [])[: MOST_STAGES - len(lever["stages"])] * (random.random() < 0.4)
            stages = [*kept, *map(variation.tidy, lever["stages"])]
            return {**(moves if kept else random.choice(_CONDUCTS)), **lever, "stages": stages}
        if choice < 0.26:
            return {**random.choice(_CONDUCTS), "stages": moves.get("stages", [])}
        for _ in range(random.choice((1, 1, 2))):
            moves = (variation.with_other_conduct if random.random() < 0.4 else variation.with_other_stages)(moves)
        return moves

    def _forecast(self, moves: Moves, market: int = 0) -> Forecast:
        self._tick()
        forecast = self._markets[market].forecast(moves, self._rounds)
        self._work, self._tried = self._work + forecast.work, self._tried + 1
        return forecast

    def _try(self, moves: Moves) -> None:
        moves = self._normalise(moves)
        self._work += 1
        if repr(moves) in self._known:
            return
        self._known.add(repr(moves))
        forecast = self._forecast(moves)
        lead = fmean(one.score - one.bar for one in forecast.rounds)
        kind = (
            round(3 * fmean(one.lied for one in forecast.rounds)),
            round(max(lead, -0.3) / _STEP),
            any(key.startswith("reenter") for key in moves),
            _rates_rivals(moves),
        )
        holder, merits = self._attacks.elites.get(kind), [forecast.profit - complexity(moves)]
        for market in range(1, len(self._markets)):
            if holder and sum(merits) < sum(holder.merits[:market]) - _BEHIND:
                return
            merits.append(self._forecast(moves, market).profit - complexity(moves))
        self._attacks.offer(kind, Elite(fmean(merits), fmean(merits), moves, self._rounds, merits))

    def _proposals(self) -> list[Moves]:
        """Returns the best attacks, and then the best of each other way to behave, in case the surrogate errs."""
        ranked = sorted(self._attacks.elites.items(), key=lambda pair: -pair[1].merit)
        ways: dict[Any, Elite] = {}
        for kind, elite in ranked:
            assert isinstance(kind, tuple)
            ways.setdefault((kind[0], *kind[2:]), elite)
        best = [elite for _, elite in ranked[: _PROPOSALS // 3]]
        chosen = [*best, *(elite for elite in ways.values() if elite not in best)][:_PROPOSALS]
        plain = (self._plainest(elite.moves) for elite in chosen)
        return [{**moves, "old_scores": True} if _rates_rivals(moves) else moves for moves in plain]

    def _plainest(self, moves: Moves) -> Moves:
        """Returns the attack without the stages, moves and keys that do not earn their keep."""
        best = [self._forecast(moves, market).profit - complexity(moves) for market in range(len(self._markets))[:2]]

        def is_as_good(plainer: Moves) -> bool:
            merits: list[float] = []
            while len(merits) < len(best) and sum(merits) >= sum(best[: len(merits)]) - _BEHIND:
                merits.append(self._forecast(plainer, len(merits)).profit - complexity(plainer))
            if is_better := len(merits) == len(best) and sum(merits) >= sum(best):
                best[:] = merits
            return is_better

        return self._normalise(shrunk(moves, is_as_good))


def _rates_rivals(moves: Moves) -> bool:
    return "slander" in moves or any(not Stage(**stage).is_wash for stage in moves.get("stages", ()))
