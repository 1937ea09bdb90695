"""What must hold in every world. Each check plays the world on, so a violation is a sequence that anyone can replay."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from simulations.audit.contracts.target import ANYONE, Call
from simulations.audit.contracts.world import World

Property: TypeAlias = Literal["theft", "solvency", "access", "promise", "stuck"]

LONG_AFTER = 10 * 365 * 86_400  # seconds, by which every deadline has passed

_LONGEST_ENDING = 400  # calls


class Violation(NamedTuple):
    """A broken property, shown by `calls`. Those of one `kind` count as the same.

    If it is about a `function`, that is the last call's or its re-entry's, and `rule` is what forbids it or the words
    in which it was refused. If it is about money, `party` has gained `amount` where it should have gained `due`.
    No party means the contracts.
    """

    property: Property
    calls: tuple[Call, ...]
    function: str = ""
    rule: str = ""
    is_reentry: bool = False
    party: str = ""
    amount: int = 0
    due: int = 0
    idle: str = ""
    """The party that takes no step unless it pays."""

    def kind(self) -> tuple[str, ...]:
        return self.property, self.function, self.rule if self.property == "access" else ""


def violations(world: World, idle: str = "") -> Iterator[Violation]:
    """Yields what is wrong now, and then what is wrong once every deal has been brought to its end.

    On the way there the party `idle` takes only the steps that pay it.
    """
    if world.breach is None:
        yield from _refusals(world)
    yield from _misplaced_money(world, paid := cash_out(world))
    ended, is_flowing = wind_down(world, idle)
    if ended is not world:
        yield from _misplaced_money(ended, paid := cash_out(ended))
    if ended.breach:
        place, function, rule, is_reentry = ended.breach
        yield Violation("access", ended.history[: place + 1], function, rule, is_reentry)
    elif paid.held > _owed_to_outsiders(paid) and not is_flowing:
        late = paid.at(paid.time + LONG_AFTER)
        in_vain = [with_sender(late, one, idle)._replace(time=late.time) for one in late.rights]
        in_vain = [one for one in in_vain if one.sender != idle]
        short = [party for party in paid.deployment.parties if in_vain or paid.gains[party] < paid.owed[party]]
        calls = (*paid.history, *in_vain, *_withdrawals(paid, *short))  # so that they free it once it is fixed
        yield Violation("stuck", calls, amount=paid.held, due=_owed_to_outsiders(paid), idle=idle)


def cash_out(world: World, *parties: str) -> World:
    """Returns the world after these parties, by default all, have withdrawn what they can."""
    for party in parties or world.deployment.parties:
        for call in world.withdrawals:
            if (after := world.attempt(call.by(party)).world) and after.gain(party) != world.gain(party):
                world = after
    return world


def wind_down(world: World, idle: str = "") -> tuple[World, bool]:
    """Returns the world in which the parties have used each right that was left, and whether money is still flowing.

    They begin long afterwards. They use their rights again for as long as that releases money, since one call may pay
    each of several instalments. Money is still flowing if that takes more calls than are played.
    """
    before, ended = world, _use_rights(world, idle, LONG_AFTER)
    while 0 < ended.locked < before.locked:
        if len(ended.history) - len(world.history) >= _LONGEST_ENDING:
            return ended, True
        before = ended
        tries = (_use_rights(before, idle, wait) for wait in (0, LONG_AFTER))  # needless waits overflow a short clock
        ended = next((one for one in tries if one.locked < before.locked), before)
    return ended, False


def _use_rights(world: World, idle: str, wait: int) -> World:
    """Returns the world after each right has been used once. The parties `wait` before each pass through them."""
    tried: list[Call] = []
    while len(tried) < _LONGEST_ENDING:
        late, before = world.at(world.time + wait), len(tried)
        for right in late.rights:
            if right not in tried and right in late.rights:
                tried.append(right)
                after = late.attempt(with_sender(late, right, idle)).world
                if after and (not idle or right.sender != idle or after.owed[idle] > late.owed[idle]):
                    world = late = after
        if len(tried) == before:
            break
    return world


def _refusals(world: World) -> Iterator[Violation]:
    """Yields each right that the contract refuses, or that another party can block by refusing its own payment."""
    deployment = world.deployment
    for right in world.rights:
        call = with_sender(world, right)._replace(time=world.time)
        trials = [call]
        if deployment.description.in_ether and deployment.wallets and (after := world.attempt(call).world):
            paid = {party for party in deployment.parties if after.owed[party] > world.owed[party]}
            is_own_pay = call.sender in paid or (right.sender == ANYONE and len(paid) > 1)
            trials += [call._replace(refuser=one) for one in sorted(deployment.wallets - {call.sender}) if is_own_pay]
        for trial in trials:
            if not (receipt := world.transact(trial)[1]).success:
                name = deployment.function(trial).name
                yield Violation("promise", (*world.history, trial), name, deployment.reason(receipt.output))
                break


def _misplaced_money(world: World, paid: World) -> Iterator[Violation]:
    """Compares what each party has once all are `paid` with what it is owed. After a breach only a gain counts."""
    for party in world.deployment.parties:
        if paid.gains[party] != paid.owed[party]:
            is_over = paid.gains[party] > paid.owed[party]
            alone = cash_out(world, party)
            shown = alone if alone.gain(party) == paid.gains[party] else paid
            amount, due = shown.gains[party], shown.owed[party]
            if is_over:
                yield Violation("theft", shown.history, party=party, amount=amount, due=due)
            elif world.breach is None:
                calls = (*shown.history, *_withdrawals(shown, party))
                yield Violation("promise", calls, party=party, amount=amount, due=due)
    if paid.held < paid.locked:
        yield Violation("solvency", paid.history, amount=paid.held, due=paid.locked)


def _withdrawals(world: World, *parties: str) -> list[Call]:
    """Returns these parties' withdrawals, but for one that has just been made."""
    calls = [call.by(party)._replace(time=world.time) for party in parties for call in world.withdrawals]
    return [call for call in calls if call not in world.history[-1:]]


def _owed_to_outsiders(world: World) -> int:
    """Returns what the rules gave to addresses that the search cannot withdraw for."""
    return sum(amount for name, amount in world.owed.items() if name not in world.deployment.parties)


def with_sender(world: World, call: Call, idle: str = "") -> Call:
    """Returns the call with a sender. If it is open to anyone, that is the last party, which is often a stranger."""
    parties = world.deployment.parties
    return call._replace(sender=call.sender or next((one for one in reversed(parties) if one != idle), parties[0]))
