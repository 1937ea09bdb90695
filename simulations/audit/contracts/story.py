"""A violation in words."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import accumulate
from typing import Any

from simulations.audit.contracts.deployment import Deployment
from simulations.audit.contracts.properties import Violation
from simulations.audit.contracts.target import Call
from simulations.audit.contracts.world import World
from simulations.report.formatting import listed
from trustlayer.chain import ZERO_ADDRESS
from trustlayer.errors import printable

_UNITS = {"year": 365 * 86_400, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}


def claim(deployment: Deployment, violation: Violation) -> str:
    """Returns what is wrong, in a sentence."""
    party, amount, due = violation.party, violation.amount, violation.due
    gap = money(deployment, abs(amount - due))
    if violation.property == "access":
        last = violation.calls[-1]
        caller = last.reentry if last.reentry and violation.is_reentry else last
        return f"The {caller.sender} could call {violation.function}, though {violation.rule}."
    if violation.property == "theft":
        return f"The {party} ends with {gap} more than the rules give it."
    if violation.property == "solvency":
        return f"The contract holds {gap} less than its open deals have locked."
    if violation.property == "stuck":
        idle = f", if the {violation.idle} takes no step that does not pay it" * bool(violation.idle)
        return f"Ten years on, {gap} is still in the contract and nobody can get it out{idle}."
    if not violation.function:
        return f"The {party} can get {gap} less than the rules give it."
    last = violation.calls[-1]
    return f"The {last.sender} has a right to call {violation.function}, and is refused: {printable(violation.rule)}."


def steps(deployment: Deployment, calls: Sequence[Call]) -> list[str]:
    """Returns a sentence or two for each call, with the money that it moves."""
    world, sentences = World.deployed(deployment), []
    for call in calls:
        opening = f"After {_duration(call.time - world.time)}, the" if call.time > world.time else "The"
        world = world.at(call.time)
        sentence = f"{opening} {call.sender} calls {spelt(deployment, call)}."
        if call.reentry:
            sentence += f" Called back, the {call.reentry.sender} calls {spelt(deployment, call.reentry)}."
        if call.refuser:
            sentence += f" The {call.refuser} refuses to be paid."
        if (after := world.attempt(call).world) is None:
            sentences.append(f"{sentence} It reverts.")
            continue
        changes = {party: after.gain(party) - world.gain(party) for party in deployment.parties}
        moved = [
            f"the {party} {'gets' if change > 0 else 'pays'} {money(deployment, abs(change))}"
            for party, change in changes.items()
            if change
        ]
        sentences.append(f"{sentence} T{listed(moved)[1:]}." if moved else sentence)
        world = after
    return sentences


def balances(deployment: Deployment, calls: Sequence[Call]) -> dict[str, list[dict[str, Decimal]]]:
    """Returns a violation's `gains` and `owed` after each call."""
    _, *worlds = accumulate(calls, lambda world, call: world.after([call]), initial=World.deployed(deployment))
    return {
        "gains": [{name: in_whole_units(deployment, gain) for name, gain in one.gains.items()} for one in worlds],
        "owed": [
            {name: in_whole_units(deployment, one.owed.get(name, 0)) for name in deployment.parties} for one in worlds
        ],
    }


def spelt(deployment: Deployment, call: Call) -> str:
    """Returns a call as Solidity would write it with named arguments."""
    contract = "" if call.contract == deployment.audited else f"{call.contract}."
    return printable(f"{contract}{deployment.function(call).name}({', '.join(named_arguments(deployment, call))})")


def named_arguments(deployment: Deployment, call: Call) -> list[str]:
    """Returns each argument of a call as `name: value`."""
    function = deployment.function(call)
    values = deployment.decode(function.inputs, deployment.calldata(call)[4:])
    pairs = zip(function.parameters, map(_shown, values), strict=True)
    return [printable(f"{name}: {value}" if name else value) for name, value in pairs]


def in_whole_units(deployment: Deployment, amount: int) -> Decimal:
    """Returns an amount in dollars or in ether."""
    return Decimal(f"{amount}e{-18 if deployment.description.in_ether else -6}")


def money(deployment: Deployment, amount: int) -> str:
    whole, _, fraction = f"{in_whole_units(deployment, amount):,f}".partition(".")
    if deployment.description.in_ether:
        return f"{whole}.{fraction}".rstrip("0").removesuffix(".") + " ether"
    return f"${whole}.{fraction.rstrip('0'):0<2}".removesuffix(".00")


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ("[{}]" if isinstance(value, list) else "({})").format(", ".join(map(_shown, value)))
    if isinstance(value, bytes):
        return f"0x{value[:4].hex()}{'...' * (len(value) > 4)}" if any(value) else "0" if value else '""'
    return "nobody" if value == ZERO_ADDRESS else str(value) or '""'


def _duration(seconds: int) -> str:
    parts = []
    for unit, length in _UNITS.items():
        count, seconds = divmod(seconds, length)
        if count:
            parts.append(f"{count} {unit}{'s' * (count != 1)}")
    return listed(parts)
