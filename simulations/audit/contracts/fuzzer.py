"""Looks for a sequence of calls that breaks a property.

It works through the neighbours of every honest deal, and beside that it varies sequences at random. As in ItyFuzz (Shou
et al. 2023), it keeps the states that were new, and goes on from those.
"""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from heapq import heappop, heappush
from itertools import islice, product
from random import Random

from simulations.audit.contracts.deployment import Deployment
from simulations.audit.contracts.endings import honest_deals
from simulations.audit.contracts.findings import Findings
from simulations.audit.contracts.inputs import Inputs
from simulations.audit.contracts.novelty import Novelty
from simulations.audit.contracts.properties import LONG_AFTER, violations
from simulations.audit.contracts.target import ANYONE, Call
from simulations.audit.contracts.world import World
from trustlayer.chain import Comparison, Trace

_WALK = 12  # calls from one state
_MOST_HONEST = 40  # deals to start from
_MOST_QUEUED = 2_000
_LONGEST = 120  # calls in a sequence
_WAITS = (1, 60, 3_600, 86_400, 30 * 86_400, 400 * 86_400)
_REWRITTEN = 12  # of a sequence's last calls, any of which may be changed
_SWEEPS, _EXTREMES = 0.07, 0.3  # of the steps; a sweep is some sixty calls
_EXAMINED = 0.2  # of the sequences that found nothing new


@dataclass
class _State:
    """`earlier` is the state before the last call. `deadlines` are times that the clock was compared with."""

    world: World
    earlier: "_State | None" = None
    deadlines: tuple[int, ...] = ()
    picks: int = 0

    def back(self, calls: int) -> "_State":
        return self.earlier.back(calls - 1) if calls and self.earlier else self

    def lineage(self) -> list["_State"]:
        return [*(self.earlier.lineage() if self.earlier else ()), self]


class Fuzzer:
    def __init__(self, deployment: Deployment, random: Random) -> None:
        self.findings = Findings()
        self._deployment, self._random = deployment, random
        self._audited = deployment.addresses[deployment.audited]
        self._inputs = Inputs(deployment, random)
        self._start = _State(World.deployed(deployment))
        self._states: dict[object, list[_State]] = {None: [self._start]}  # by a path, or a comparison
        self._novelty = Novelty()
        self._compared: Counter[tuple[str, int]] = Counter()
        self._queue: deque[tuple[_State, Sequence[Call]]] = deque(maxlen=_MOST_QUEUED)
        self._unswept: list[tuple[int, float, _State]] = []  # a heap, with the most urgent first
        self._honest = [self.replay(world.history) for _, world in islice(honest_deals(deployment), _MOST_HONEST)]
        used = (call._replace(time=0).by(ANYONE, call.value) for end in self._honest for call in end.world.history)
        self._repertoire = list({repr(call): call for call in used}.values())
        self._extremes = self._extreme_deals()
        steps = {repr(one.world.history): one for end in self._honest for one in end.lineage()}.values()
        self._deposits = max((one.world for one in (self._start, *steps)), key=lambda world: world.held).history
        self._asides: list[Call] = []
        for state in steps:
            self._await_sweep(state, urgency=0)
        self._try_the_rest()

    def replay(self, calls: Sequence[Call]) -> _State:
        """Tries a sequence from the start, and returns the state at its end."""
        wallets = self._deployment.wallets
        possible = [
            call._replace(reentry=call.reentry if call.reentry and call.reentry.sender in wallets else None, refuser="")
            for call in calls
        ]
        end = self._try_each(self._start, possible)
        self._examine(end.world.at(max((call.time for call in calls), default=0)), *self._deployment.parties)
        return end

    def step(self) -> None:
        """Does a piece of the systematic work, or tries a change to a known sequence, or a few more calls after one."""
        random, choice = self._random, self._random.random()
        if self._unswept and random.random() < _SWEEPS:
            self._sweep(heappop(self._unswept)[-1])
            self.findings.has_swept = not self._unswept or self._unswept[0][0] > 0
            return
        if random.random() < _EXTREMES and (extreme := next(self._extremes, None)):
            self._change_a_deal(*extreme)
            return
        if self._queue and choice < 0.3:
            start, calls = self._queue.popleft()
            state = self._try_each(start, calls)
        elif self._honest and choice < 0.6:
            self._change_a_deal(*self._mutated(random.choice(self._honest)), adapts=random.random() < 0.3)
            return
        elif (start := self._pick()).earlier and choice < 0.88:
            state = self._try_each(*self._mutated(start))
        else:
            state = start
            for _ in range(_WALK):
                time = self._later(state) if random.random() < 0.1 else 0
                state = self._try(state, self._inputs.call(state.world.at(time))._replace(time=time))
        if state is not start and random.random() < _EXAMINED:
            self._examine(state.world)

    def _await_sweep(self, state: _State, urgency: int) -> None:
        heappush(self._unswept, (urgency, self._random.random(), state))

    def _sweep(self, state: _State) -> None:
        """Has every party try every call that honest deals have, whether it is due here or not.

        One that moves money is then tried with each party making it again from within.

        If the contract is empty, another deal first puts money in, or a call that pays twice would fail for want of it.
        """
        if not state.world.held and any(call.contract == self._deployment.audited for call in state.world.history):
            state = self._follow(state, self._deposits)
        calls = product([*self._repertoire, *state.world.withdrawals], self._deployment.parties)
        for call in (one.by(party, one.value) for one, party in calls):
            if self._is_allowed(state, call) and self._try(state, call).world.held != state.world.held:
                for wallet in sorted(self._deployment.wallets):
                    self._try(state, call._replace(reentry=call.by(wallet, call.value)))

    def _is_allowed(self, state: _State, call: Call) -> bool:
        """Tries a call without learning from it, which is ten times faster. Most systematic calls revert."""
        is_allowed = state.world.at(call.time).transact(call)[1].success
        self.findings.calls += not is_allowed
        return is_allowed

    def _try_the_rest(self) -> None:
        """Has every party try each function that honest deals leave out, naming every party, and notes what works."""
        used = {self._deployment.function(call) for call in self._repertoire}
        for call in self._inputs.plain_calls(self._start.world, besides=used):
            if (after := self._try(self._start, call)) is not self._start:
                self._asides.append(call)
                self._await_sweep(after, urgency=1)

    def _extreme_deals(self) -> Iterator[tuple[_State, list[Call], bool]]:
        """Yields each honest deal with one call at an extreme or late, and whether the rest should adapt to it."""
        changes = []
        for end in self._honest:
            for place, (state, call) in enumerate(zip(end.lineage(), end.world.history, strict=False)):
                rest = end.world.history[place + 1 :]
                changes += [(state, [extreme, *rest], True) for extreme in self._inputs.extremes(call)]
                times = {call.time + _WAITS[-1], *(time + step for time in end.deadlines for step in (-1, 0, 1))}
                late = (call._replace(time=time) for time in sorted(times) if time > call.time)
                changes += [(state, [one, *rest], False) for one in (*late, *self._inputs.with_other_parties(call))]
        shuffled = self._random.sample(changes, len(changes))
        return (one for one in shuffled if self._is_allowed(one[0], one[1][0]))

    def _follow(self, state: _State, calls: Sequence[Call]) -> _State:
        """Makes each call as an honest party would now make it in the latest deal, or else as it is."""
        for call in calls:
            world = state.world.at(call.time)
            honest = [one for one in (*world.rights, *world.offers) if one[:2] == call[:2]]
            alike = [one for one in honest if one.args[1:] == call.args[1:]] or honest or [call]
            state = self._try(state, alike[-1]._replace(sender=alike[-1].sender or call.sender, time=call.time))
        return state

    def _change_a_deal(self, state: _State, calls: Sequence[Call], adapts: bool) -> None:
        """Makes the first call, which is the changed one, and plays the deal to its end."""
        changed = self._try_each(state, calls[:1])
        if changed is not state:
            self._examine((self._follow if adapts else self._try_each)(changed, calls[1:]).world)

    def _pick(self) -> _State:
        """Returns a short and seldom picked state. Each path has the same chance, so deep ones are not crowded out."""
        alike = self._random.choice(list(self._states.values()))
        state = min(self._random.choices(alike, k=3), key=lambda one: one.picks / 8 + len(one.world.history))
        state.picks += 1
        return state

    def _mutated(self, state: _State) -> tuple[_State, list[Call]]:
        """Returns an earlier state, and the calls since then with the first changed, late, moved or gone."""
        random, history = self._random, state.world.history
        first, *rest = history[-random.randint(1, min(len(history), _REWRITTEN)) :]
        earlier = state.back(1 + len(rest))
        match random.choice(("change",) * 6 + ("delay",) * 3 + ("repeat", "drop", "swap", "insert", "insert")):
            case "change":
                return earlier, [self._inputs.changed(first, earlier.world), *rest]
            case "delay":
                return earlier, [first._replace(time=self._later(replace(earlier, deadlines=state.deadlines))), *rest]
            case "repeat":
                return earlier, [first, *rest, first] if random.random() < 0.5 else [
                    *[first] * random.choice((2, 2, 6)),
                    *rest,
                ]
            case "drop":
                return earlier, rest
            case "swap":
                return earlier, [*rest[:1], first, *rest[1:]]
        is_aside = self._asides and random.random() < 0.6
        return earlier, [random.choice(self._asides) if is_aside else self._inputs.call(earlier.world), first, *rest]

    def _later(self, state: _State) -> int:
        ahead = [time for time in state.deadlines if time > state.world.time]
        if ahead and self._random.random() < 0.5:
            return self._random.choice(ahead) + self._random.choice((-1, 0, 1))
        return state.world.time + self._random.choice(_WAITS)

    def _try_each(self, state: _State, calls: Sequence[Call]) -> _State:
        return reduce(self._try, calls, state)

    def _try(self, state: _State, call: Call) -> _State:
        """Makes a call at its time and learns from it. Returns the state that follows, or the same if it reverts."""
        before, findings = state.world.at(call.time), self.findings
        call = call._replace(time=before.time)
        world, _, trace = before.attempt(call, traced=self._deployment.engine == "revm")
        trace = trace or Trace()
        path = frozenset((pc, taken) for code, pc, taken in trace.branches if code == self._audited)
        findings.calls += 1
        if fresh := path.difference(findings.branches):
            findings.branches |= dict.fromkeys(fresh, findings.calls)
            findings.corpus.append((*before.history, call))
        comparisons = [one for one in trace.comparisons if one.code == self._audited]
        state.deadlines = self._deadlines(state.deadlines, before, comparisons)
        closer = self._novelty.closer(comparisons)
        self._follow_up(state, call, comparisons)
        if world is None:
            if before.is_promised(call):
                self._examine(before)
            return state

        after, signature = _State(world, state, state.deadlines), self._deployment.function(call).signature
        if call.contract == self._deployment.audited:
            findings.allowed.add(signature)
        self._inputs.remember(call)
        if self._novelty.is_new(before, world, hash(path)) or closer or (world.breach and not before.breach):
            self._examine(world)
            if len(world.history) < _LONGEST:
                self._states.setdefault((signature, hash(path)), []).append(after)
                self._await_sweep(after, urgency=len(world.history) + _LONGEST * bool(world.breach))
                self._states |= {pc: [after] for pc in closer[:1]}
        return after

    def _deadlines(self, known: tuple[int, ...], world: World, comparisons: Sequence[Comparison]) -> tuple[int, ...]:
        """Returns the latest few deadlines, with those that these comparisons give away."""
        now, start = world.chain.now(), self._deployment.start
        others = (one.left + one.right - now for one in comparisons if now in (one.left, one.right))
        found = [other - start for other in others if now < other <= now + LONG_AFTER]
        return tuple(dict.fromkeys([*known, *found]))[-6:] if found else known

    def _follow_up(self, state: _State, call: Call, comparisons: Sequence[Comparison]) -> None:
        """Queues the calls that may turn a comparison, when a function makes it for the 1st, 2nd, 4th time and so on.

        If it has never turned, its operand may have come from an earlier call, so those are changed too. An equality
        that has never held comes first, since luck will not meet it.
        """
        now, history = self._deployment.start + call.time, state.world.history
        selector = int.from_bytes(self._deployment.function(call).selector)
        for comparison in comparisons:
            self._compared[key := (call.function, comparison.pc)] += 1
            if self._compared[key].bit_count() > 1 or selector in (comparison.left, comparison.right):
                continue
            solutions = [(state, [solved]) for solved in self._inputs.solutions(call, now, comparison)]
            if self._novelty.has_turned(comparison) or comparison.left == comparison.right:
                self._queue += solutions[: _MOST_QUEUED - len(self._queue)]
            else:
                changes = [
                    (state.back(back), [solved, *history[len(history) - back + 1 :], call])
                    for back, earlier in enumerate(reversed(history[-_REWRITTEN:]), 1)
                    for solved in self._inputs.solutions(earlier, None, comparison)
                ]
                add = self._queue.extendleft if comparison.operator == "eq" else self._queue.extend
                add([*solutions, *self._random.sample(changes, min(len(changes), 2))])

    def _examine(self, world: World, *idlers: str) -> None:
        known = self.findings.violations
        for idle in idlers or [self._random.choice(self._deployment.parties)]:
            for found in violations(world, idle):
                if (kind := found.kind()) not in known or len(found.calls) < len(known[kind].calls):
                    known[kind] = found
