"""Looks for a sequence of calls that breaks a property.

As in ItyFuzz (Shou et al. 2023), it keeps the states that were new, and goes on from those. A state is new if it was
reached by a new path through the code, came closer to turning a comparison, or paid a party as none had before.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import islice
from random import Random

from simulations.audit.contracts.deployment import Deployment, Mechanism
from simulations.audit.contracts.endings import honest_deals
from simulations.audit.contracts.inputs import Inputs
from simulations.audit.contracts.properties import LONG_AFTER, Violation, violations
from simulations.audit.contracts.target import ANYONE, Call
from simulations.audit.contracts.world import World
from simulations.execution.workers import Tick
from trustlayer.chain import Comparison, Trace

CALLS_A_TICK = 1_000

_OVERTIME = 2  # times the budget, for a search that still finds new code
_NEXT_TO_NO = 0.02  # of the branches
_WALK = 12  # calls from one state
_MOST_HONEST = 40  # deals to start from
_LONGEST = 120  # calls in a sequence
_WAITS = (1, 60, 3_600, 86_400, 30 * 86_400, 400 * 86_400)
_REWRITTEN = 12  # of a sequence's last calls, any of which may be changed
_EXAMINED = 0.2  # of the sequences that found nothing new


@dataclass
class Findings:
    """`violations` has the shortest of each kind. `corpus` has the sequences that first took each branch.

    `branches` are those of the audited contract, each with the number of the call that first took it.
    """

    violations: dict[tuple[str, ...], Violation] = field(default_factory=dict)
    corpus: list[tuple[Call, ...]] = field(default_factory=list)
    branches: dict[tuple[int, bool], int] = field(default_factory=dict)
    allowed: set[str] = field(default_factory=set)
    calls: int = 0


def has_converged(*searches: Findings) -> bool:
    """Returns whether the searches' second halves added next to no branches to those of their first."""
    taken = {branch for one in searches for branch in one.branches}
    early = {branch for one in searches for branch, call in one.branches.items() if call <= one.calls / 2}
    return len(taken - early) <= _NEXT_TO_NO * len(taken)


@dataclass(frozen=True)
class FuzzJob:
    """One search, in which the parties among `wallets` are contracts. It tries the sequences `starts` first."""

    mechanism: Mechanism
    engine: str
    wallets: Sequence[str]
    calls: int
    starts: Sequence[Sequence[Call]] = ()

    def __call__(self, tick: Tick) -> Findings:
        fuzzer = Fuzzer(Deployment(self.mechanism, self.engine, self.wallets), Random(len(self.wallets)))
        for calls in self.starts:
            fuzzer.replay(calls)
        found = fuzzer.findings
        for limit in range(0, _OVERTIME * self.calls, CALLS_A_TICK):
            if found.calls >= self.calls and (has_converged(found) or found.violations):
                break
            while found.calls < min(limit + CALLS_A_TICK, _OVERTIME * self.calls):
                fuzzer.step()
            tick()
        return found


@dataclass
class _State:
    """`earlier` is the state before the last call. `deadlines` are times that the clock was compared with."""

    world: World
    earlier: "_State | None" = None
    deadlines: tuple[int, ...] = ()
    picks: int = 0

    def back(self, calls: int) -> "_State":
        return self.earlier.back(calls - 1) if calls and self.earlier else self


class Fuzzer:
    def __init__(self, deployment: Deployment, random: Random) -> None:
        self.findings = Findings()
        self._deployment, self._random = deployment, random
        self._audited = deployment.addresses[deployment.audited]
        self._inputs = Inputs(deployment, random)
        self._start = _State(World.deployed(deployment))
        self._states: dict[object, list[_State]] = {None: [self._start]}  # by a path, or a comparison
        self._seen: set[object] = set()
        self._outcomes: defaultdict[int, set[bool]] = defaultdict(set)  # of each comparison, by its place in the code
        self._closest: dict[int, int] = {}
        self._compared: Counter[tuple[str, int]] = Counter()
        self._queue: deque[tuple[_State, Sequence[Call]]] = deque(maxlen=2_000)
        self._honest = [self.replay(world.history) for _, world in islice(honest_deals(deployment), _MOST_HONEST)]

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
        """Tries what a comparison suggests, a change to an honest deal or another sequence, or a few more calls."""
        random, choice = self._random, self._random.random()
        if self._queue and choice < 0.3:
            start, calls = self._queue.popleft()
            state = self._try_each(start, calls)
        elif self._honest and choice < 0.6:
            self._examine(self._try_each(*self._mutated(random.choice(self._honest))).world)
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
        match random.choice(("change",) * 6 + ("delay",) * 3 + ("repeat", "drop", "swap", "insert")):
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
        return earlier, [self._inputs.call(earlier.world), first, *rest]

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
        closer = self._closer(comparisons)
        self._follow_up(state, call, comparisons)
        if world is None:
            if any(right[:3] == call[:3] and right.sender in (call.sender, ANYONE) for right in before.rights):
                self._examine(before)
            return state

        after, signature = _State(world, state, state.deadlines), self._deployment.function(call).signature
        if call.contract == self._deployment.audited:
            findings.allowed.add(signature)
        self._inputs.remember(call)
        features = self._features(before, world, signature, hash(path))
        if closer or not features <= self._seen or (world.breach and not before.breach):
            self._seen |= features
            self._examine(world)
            if len(world.history) < _LONGEST:
                self._states.setdefault((signature, hash(path)), []).append(after)
                self._states |= {pc: [after] for pc in closer[:1]}
        return after

    def _features(self, before: World, world: World, signature: str, path: int) -> set[object]:
        """Returns what sets a call apart: its path, its parties, the rights around it, and its sender's profit."""
        call = world.history[-1]
        named = next((one for one in call.args if isinstance(one, str) and one in self._deployment.addresses), None)
        was_right = any(right[:3] == call[:3] for right in before.rights)
        profit, inner = world.gain(call.sender), call.reentry and call.reentry.function
        return {
            (signature, path, bool(world.breach)),
            (signature, call.sender, named),
            (signature, inner),
            (signature, was_right, frozenset(right.function for right in world.rights) if was_right else None),
            (call.sender, max(profit, 0).bit_length() // 8, profit > world.owed[call.sender]),
        }

    def _deadlines(self, known: tuple[int, ...], world: World, comparisons: Sequence[Comparison]) -> tuple[int, ...]:
        """Returns the latest few deadlines, with those that these comparisons give away."""
        now, start = world.chain.now(), self._deployment.start
        others = (one.left + one.right - now for one in comparisons if now in (one.left, one.right))
        found = [other - start for other in others if now < other <= now + LONG_AFTER]
        return tuple(dict.fromkeys([*known, *found]))[-6:] if found else known

    def _follow_up(self, state: _State, call: Call, comparisons: Sequence[Comparison]) -> None:
        """Queues the calls that may turn a comparison, when a function makes it for the 1st, 2nd, 4th time and so on.

        If it has never turned, its operand may have come from an earlier call, so those are changed too.
        """
        now, history = self._deployment.start + call.time, state.world.history
        selector = int.from_bytes(self._deployment.function(call).selector)
        for comparison in comparisons:
            self._compared[key := (call.function, comparison.pc)] += 1
            if self._compared[key].bit_count() > 1 or selector in (comparison.left, comparison.right):
                continue
            self._queue += ((state, [solved]) for solved in self._inputs.solutions(call, now, comparison))
            if len(self._outcomes[comparison.pc]) == 1 and comparison.left != comparison.right:
                changes = [
                    (state.back(back), [solved, *history[len(history) - back + 1 :], call])
                    for back, earlier in enumerate(reversed(history[-_REWRITTEN:]), 1)
                    for solved in self._inputs.solutions(earlier, None, comparison)
                ]
                self._queue += self._random.sample(changes, min(len(changes), 2))

    def _closer(self, comparisons: Sequence[Comparison]) -> list[int]:
        """Returns the comparisons that have always gone one way, and came closer than ever to going the other."""
        closer = []
        for _, pc, operator, left, right in comparisons:
            outcomes = self._outcomes[pc]
            outcomes.add(left == right if operator == "eq" else left < right if "l" in operator else left > right)
            gap = abs(left - right)
            distance = gap if gap < 64 else 64 + gap.bit_length() // 4
            if len(outcomes) == 1 and distance < self._closest.setdefault(pc, distance):
                self._closest[pc] = distance
                closer.append(pc)
        return closer

    def _examine(self, world: World, *idlers: str) -> None:
        known = self.findings.violations
        for idle in idlers or [self._random.choice(self._deployment.parties)]:
            for found in violations(world, idle):
                if (kind := found.kind()) not in known or len(found.calls) < len(known[kind].calls):
                    known[kind] = found
