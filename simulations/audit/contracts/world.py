"""A moment in a sequence of calls: the chain, and beside it what the description says should be so."""

import pickle
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from simulations.audit.contracts.deployment import Deployment, own_artifact
from simulations.audit.contracts.target import ANYONE, Call, Context, Forbidden, Target
from trustlayer import TrustLayerError
from trustlayer.chain import LocalChain, Receipt, Trace
from trustlayer.chain.abi.codec import WORD

BLOCK_TIME = 12

_MOST_TRACED_GAS = 3_000_000  # a loop that runs out of gas would make millions of comparisons


class Breach(NamedTuple):
    """The first call that the contract allowed and the description does not, with its place in the history."""

    place: int
    function: str
    rule: str
    is_reentry: bool


class Attempt(NamedTuple):
    """`world` is the one after the call, or None if it reverted."""

    world: "World | None"
    receipt: Receipt
    trace: Trace | None


class _Step(NamedTuple):
    call: Call
    output: bytes
    chain: LocalChain[Any]  # which the description reads
    is_reentry: bool = False


@dataclass(frozen=True)
class World:
    """It never changes, so a search can go on from any world that it has seen. `history` has no reverted calls."""

    deployment: Deployment
    chain: LocalChain[Any]
    state: bytes
    history: tuple[Call, ...] = ()
    breach: Breach | None = None
    numbers: tuple[int, ...] = ()
    """The last few numbers that calls returned, which are often those of new deals."""

    @classmethod
    def deployed(cls, deployment: Deployment) -> Self:
        return cls(deployment, deployment.chain.copy(), _pickled(deployment.target))

    @property
    def time(self) -> int:
        """Seconds since the deployment."""
        return self.chain.now() - self.deployment.start

    @cached_property
    def offers(self) -> list[Call]:
        return self._calls("offers")

    @cached_property
    def rights(self) -> list[Call]:
        return self._calls("rights")

    @cached_property
    def withdrawals(self) -> list[Call]:
        return self._calls("withdrawals")

    @property
    def owed(self) -> dict[str, int]:
        """What the rules have given each party, less what it has put in."""
        return self._target.owed

    @property
    def locked(self) -> int:
        """What the parties have put in, and the rules have not yet given out."""
        return -sum(self.owed.values())

    @cached_property
    def gains(self) -> dict[str, int]:
        """What each party and each contract has gained since the deployment."""
        return {name: self.gain(name) for name in self.deployment.opening_balances}

    def gain(self, name: str) -> int:
        return self.deployment.balance(self.chain, name) - self.deployment.opening_balances[name]

    @property
    def held(self) -> int:
        """The money that has come into the target's contracts, and not left."""
        return sum(self.gains[name] for name in self.deployment.contracts)

    def at(self, time: int) -> "World":
        """Returns the world once the clock has reached that time."""
        if time <= self.time:
            return self
        chain = self.chain.copy()
        chain.advance(time - self.time)
        chain.mine((time - self.time) // BLOCK_TIME)
        return replace(self, chain=chain)

    def transact(self, call: Call, traced: bool = False) -> tuple[LocalChain[Any], Receipt, Trace | None]:
        """Makes a call on a copy of the chain, and leaves the description out."""
        chain, transactions, trace = self.chain.copy(), self.deployment.transactions(call), None
        if call.value and call.value > chain.balance(self.deployment.addresses[call.sender]):
            return chain, Receipt(False, 0, b"", (), 0, None), None
        receipt = chain.send_each(transactions)[len(transactions) // 2]
        if traced and receipt.gas < _MOST_TRACED_GAS:
            with (twin := self.chain.copy()).trace() as trace:
                twin.send_each(transactions)
        return chain, receipt, trace

    def attempt(self, call: Call, traced: bool = False) -> Attempt:
        """Makes a call now, whatever its `time`."""
        chain, receipt, trace = self.transact(call, traced)
        if not receipt.success:
            return Attempt(None, receipt, trace)
        steps = [_Step(call, receipt.output, self.chain)]
        if call.reentry and (output := self._reentered(call.reentry, receipt)) is not None:
            steps.append(_Step(call.reentry, output, chain, is_reentry=True))
        state, breach = self._described(steps)
        if breach and len(steps) > 1 and not (swapped := self._described(steps[::-1]))[1]:
            state, breach = swapped  # a call that re-enters may count as made just before the other, or just after
        made = call._replace(time=self.time, reentry=call.reentry if len(steps) > 1 else None)
        numbers = (*self.numbers[-2:], int.from_bytes(receipt.output)) if len(receipt.output) == WORD else self.numbers
        after = World(self.deployment, chain, state, (*self.history, made), self.breach or breach, numbers)
        return Attempt(after, receipt, trace)

    def is_promised(self, call: Call) -> bool:
        return any(right[:3] == call[:3] and right.sender in (call.sender, ANYONE) for right in self.rights)

    def after(self, calls: Iterable[Call]) -> "World":
        """Returns the world after these calls, each at its time. One that reverts only moves the clock."""
        world = self
        for call in calls:
            world = world.at(call.time)
            world = world.attempt(call).world or world
        return world

    @cached_property
    def _target(self) -> Target:
        return self._revived()

    def _revived(self) -> Target:
        target: Target = pickle.loads(self.state)
        target.stage, target.now = self.deployment, self.chain.now()
        return target

    def _calls(self, method: str) -> list[Call]:
        self.deployment.reading = self.chain
        with self.deployment.describing():
            if isinstance(given := getattr(self._target, method)(), Call):
                raise TrustLayerError(f"the target's {method} returns a call. Write `yield` in place of `return`.")
            calls = list(given)
        if strays := [one for one in calls if not isinstance(one, Call)]:
            raise TrustLayerError(f"the target's {method} gave {strays[0]!r}, and not a call such as escrow.fund(1).")
        senders = ANYONE, *self.deployment.parties
        for call in calls:
            if call.value and not self._target.in_ether:
                raise TrustLayerError(f"the target sends wei with {call.function}, so give it `in_ether = True`.")
            if call.sender not in senders:
                self.deployment.address(call.sender)  # which raises for a misspelt name
        return [call for call in calls if call.sender in senders]  # a deal may name an address that is no party

    def _reentered(self, inner: Call, receipt: Receipt) -> bytes | None:
        """Returns what the inner call returned, or None if it was not made or reverted."""
        wallet, event = self.deployment.addresses[inner.sender], own_artifact("ReentrantWallet").events["Reentered"]
        return next((event.decode(log).args["result"] for log in receipt.logs if log.address == wallet), None)

    def _described(self, steps: Sequence[_Step]) -> tuple[bytes, Breach | None]:
        """Returns the description's state after these calls. One that it forbids leaves that as it was."""
        deployment, state, breach = self.deployment, self.state, None
        for call, output, chain, is_reentry in steps:
            function, rule = deployment.function(call), ""
            if handler := deployment.handlers.get((call.contract, function.name)):
                target, deployment.reading = replace(self, state=state)._revived(), chain
                with deployment.describing():
                    target.call = Context(call.sender, call.value, deployment.result(call, output))
                    try:
                        handler(target, *deployment.decode(function.inputs, deployment.calldata(call)[4:]))
                        state = _pickled(target)
                    except Forbidden as error:
                        rule = str(error)
                    except KeyError:
                        if len(steps) == 1 and self.is_promised(call):
                            raise  # the deal is there, so this is a slip in the description
                        rule = "there is no such deal"
            if rule and not breach:
                breach = Breach(len(self.history), function.name, rule, is_reentry)
        return state, breach


def _pickled(target: Target) -> bytes:
    try:
        return pickle.dumps(target, pickle.HIGHEST_PROTOCOL)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise TrustLayerError(
            f"the target cannot be copied: {error}. Keep only plain data in its attributes."
        ) from error
