"""Where the search's calls come from: honest use, changes to it, the bare ABI, and what the contract compared."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from itertools import islice, product
from random import Random
from typing import Any

from simulations.audit.contracts.deployment import Deployment, writers
from simulations.audit.contracts.properties import LONG_AFTER
from simulations.audit.contracts.target import ANYONE, Call
from simulations.audit.contracts.world import World
from trustlayer.chain import ZERO_ADDRESS, Comparison
from trustlayer.chain.abi.artifact import Function
from trustlayer.chain.abi.codec import map_leaves, members

_SMALL = (0, 1, 1, 1, 2, 2, 3)
_SOON = (0, 1, 60, 3_600, 86_400)  # seconds from now
_SHORTEST_WINDOW = 60  # seconds
_MOST_PLAIN_CALLS, _MANY = 80, 1_000  # of one function, and of those from which they are drawn
_MOST_REMEMBERED = 64  # values for each parameter


class Inputs:
    """Makes calls. It remembers the values that each parameter has had in calls that were allowed."""

    def __init__(self, deployment: Deployment, random: Random) -> None:
        self._deployment, self._random = deployment, random
        self._seen: defaultdict[str, list[Any]] = defaultdict(list)
        self._addresses = [*deployment.parties * 3, *deployment.contracts, *[ZERO_ADDRESS] * 5]
        self._functions = {name: list(writers(deployment.artifacts[name])) for name in deployment.contracts}
        self._names = {int(address, 16): name for name, address in deployment.addresses.items()}
        self._wallets = sorted(deployment.wallets)

    def remember(self, call: Call) -> None:
        function = self._deployment.function(call)
        for name, kind, value in zip(function.parameters, function.inputs.types, call.args, strict=True):
            for seen in self._seen[kind], self._seen[f"{kind} {name}"]:
                if value not in seen:
                    seen.insert(self._random.randrange(len(seen) + 1), value)
                    del seen[_MOST_REMEMBERED:]

    def call(self, world: World) -> Call:
        """Returns a call to try. Where parties are contracts, one of them may re-enter."""
        call = self._plain_call(world)
        return self._reentered(call, world) if self._wallets and self._random.random() < 0.4 else call

    def changed(self, call: Call, world: World) -> Call:
        """Returns the call with another sender, argument or value, or with a re-entry."""
        random, function = self._random, self._deployment.function(call)
        if self._wallets and random.random() < 0.3:
            return self._reentered(call, world)
        if function.mutability == "payable" and random.random() < 0.3:
            return call._replace(value=max(random.choice([0, call.value - 1, call.value + 1, 2 * call.value]), 0))
        if not call.args or random.random() < 0.3:
            return call._replace(sender=random.choice(self._deployment.parties))
        place = random.randrange(len(call.args))
        kind = function.inputs.types[place]
        if "int" in kind and random.random() < 0.3:
            nudged = map_leaves(lambda leaf, value: _shifted(leaf, value, self._nudge(value)), kind, call.args[place])
            return with_argument(call, place, nudged)
        return with_argument(call, place, self._value(kind, function.parameters[place], world))

    def plain_calls(self, world: World, besides: Collection[Function]) -> Iterator[Call]:
        """Yields calls of the other functions, with each party as the sender and in each address, and small numbers."""
        parties = self._deployment.parties
        plain: dict[str, Sequence[Any]] = {"address": parties, "bool": (True,), "uint256": (0, 1, 2)}
        for contract, functions in self._functions.items():
            for function in (one for one in functions if one not in besides):
                choices = [plain.get(kind) or [self._value(kind, "", world)] for kind in function.inputs.types]
                arguments = list(islice(product(*choices), _MANY))
                calls = [Call(contract, function.signature, args, party) for args in arguments for party in parties]
                yield from self._random.sample(calls, min(len(calls), _MOST_PLAIN_CALLS))

    def extremes(self, call: Call) -> Iterator[Call]:
        """Yields the call with each number in turn at its least and most, and at sizes where narrow sums overflow."""
        for place, kind in enumerate(self._deployment.function(call).inputs.types):
            if "int" in kind and members(kind) is None:
                allowed = _range(kind)
                sizes = 1, call.args[place] + 1, *(2**bits - 1 for bits in (32, 64, 96, 128)), allowed[-1]
                yield from (with_argument(call, place, one) for one in sorted({allowed[0], *sizes}) if one in allowed)
        yield from (call._replace(value=wei) for wei in (1, call.value + 1) if call.value)

    def with_other_parties(self, call: Call) -> Iterator[Call]:
        """Yields the call with each address in turn as that of each party, and of nobody."""
        for place, kind in enumerate(self._deployment.function(call).inputs.types):
            if kind == "address":
                yield from (with_argument(call, place, one) for one in (*self._deployment.parties, ZERO_ADDRESS))

    def solutions(self, call: Call, now: int | None, comparison: Comparison) -> Iterator[Call]:
        """Yields changes of a call that may turn a comparison. `now` is when it is made, unless that must stay.

        An operand that is an argument, the sender or the time takes the other's value, as in Redqueen (Aschermann et
        al. 2019). The gap between the operands is also tried as a wait, for a contract that compares durations.
        """
        near, gap = (0,) if comparison.operator == "eq" else (-1, 0, 1), abs(comparison.left - comparison.right)
        for ours, theirs in (comparison.left, comparison.right), (comparison.right, comparison.left):
            for step in near:
                yield from self._substituted(call, ours, theirs + step)
        if now is not None and _SHORTEST_WINDOW <= gap < LONG_AFTER and comparison.operator != "eq":
            is_clock = now in (comparison.left, comparison.right)
            if is_clock or min(comparison.left, comparison.right) <= call.time:
                yield from (call._replace(time=call.time + gap + step) for step in near)

    def _substituted(self, call: Call, old: int, new: int) -> Iterator[Call]:
        if old == call.value > 0 and 0 <= new < 2**128:
            yield call._replace(value=new)
        names = self._names
        if names.get(old) == call.sender and names.get(new) in self._deployment.parties:
            yield call._replace(sender=names[new])

        def swapped(kind: str, value: Any) -> Any:
            if kind == "address" and str(value) == names.get(old):
                return names.get(new, value)
            if kind == "bytes32" and value == old.to_bytes(32):
                return (new % 2**256).to_bytes(32)
            return _shifted(kind, value, new - old) if value == old else value

        for place, kind in enumerate(self._deployment.function(call).inputs.types):
            if (value := map_leaves(swapped, kind, call.args[place])) != call.args[place]:
                yield with_argument(call, place, value)

    def _plain_call(self, world: World) -> Call:
        random, parties = self._random, self._deployment.parties
        sources = world.rights, world.offers, world.withdrawals, world.history[-8:], [None]
        weights = [weight * bool(source) for weight, source in zip((7, 4, 1, 3, 5), sources, strict=True)]
        source = random.choices(sources, weights)[0]
        call: Call | None = random.choice(source)
        if call is None:
            call = self._any_call(world)
        call = call._replace(sender=call.sender or random.choice(parties))
        while random.random() < 0.3:
            call = self.changed(call, world)
        return call._replace(reentry=None)

    def _any_call(self, world: World) -> Call:
        random, deployment = self._random, self._deployment
        contract = deployment.audited if random.random() < 0.6 else random.choice(deployment.contracts)
        contract = contract if self._functions[contract] else deployment.audited
        function = random.choice(self._functions[contract])
        fields = zip(function.inputs.types, function.parameters, strict=True)
        args = tuple(self._value(kind, name, world) for kind, name in fields)
        value = self._value("uint64", "value", world) if function.mutability == "payable" else 0
        sender = world.history[-1].sender if world.history and random.random() < 0.3 else ANYONE
        return Call(contract, function.signature, args, sender, value)

    def _reentered(self, call: Call, world: World) -> Call:
        inner = call._replace(reentry=None) if self._random.random() < 0.3 else self._plain_call(world)
        sender = self._random.choice([inner.sender, call.sender, self._random.choice(self._wallets)])
        return call._replace(reentry=inner._replace(sender=sender, time=0))

    def _nudge(self, value: Any) -> Any:
        return self._random.choice((-1, 1, value))

    def _value(self, kind: str, name: str, world: World) -> Any:
        """Returns a value of any ABI type."""
        random = self._random
        if (seen := self._seen[f"{kind} {name}" if random.random() < 0.8 else kind]) and random.random() < 0.3:
            return random.choice(seen)
        if held := members(kind):
            kinds, repeats = held
            parts = kinds * (random.choice(_SMALL) if repeats is None else repeats)
            return (list if kind.endswith("]") else tuple)(self._value(part, name, world) for part in parts)
        if kind == "address":
            return random.choice(self._addresses)
        if kind == "bool":
            return random.random() < 0.5
        if kind == "string":
            return random.choice(("", "a"))
        if kind.startswith("bytes") or kind == "function":
            size = 24 if kind == "function" else int(kind[5:] or random.choice((0, 1, 32, 65)))
            return bytes([random.choice((0, 0, 1, 255))]) * size
        if "fixed" in kind:
            return Decimal(random.choice(_SMALL))
        allowed = _range(kind)
        is_deal = world.numbers and any(seen in world.numbers for seen in self._seen[f"{kind} {name}"][:4])
        if random.random() < (0.6 if is_deal else 0.1) and (number := random.choice(world.numbers or (1,))) in allowed:
            return number
        power, later = 2 ** random.randrange(allowed.stop.bit_length()), world.chain.now() + random.choice(_SOON)
        edges = allowed.start, -1, allowed.stop // 2, allowed.stop - 1, allowed.stop - 1
        others = power, power - 1, random.randrange(power), 10 ** random.randrange(12), later
        number = random.choice(random.choice((_SMALL, edges, others)))
        return min(max(number, allowed.start), allowed.stop - 1)


def _range(kind: str) -> range:
    bits = int(kind.partition("int")[2])
    return range(2**bits) if kind.startswith("u") else range(-(2 ** (bits - 1)), 2 ** (bits - 1))


def _shifted(kind: str, value: Any, by: Any) -> Any:
    """Returns an integer moved by so much, if that fits its type. Anything else stays as it is."""
    return value + by if "int" in kind and value + by in _range(kind) else value


def with_argument(call: Call, place: int, value: Any) -> Call:
    return call._replace(args=(*call.args[:place], value, *call.args[place + 1 :]))
