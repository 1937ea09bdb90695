"""Cuts a violation down to the few plain calls that still show it."""

from collections.abc import Collection, Iterator
from typing import Any, TypeAlias

from simulations.audit.contracts.deployment import Deployment
from simulations.audit.contracts.inputs import with_argument
from simulations.audit.contracts.properties import Violation, violations
from simulations.audit.contracts.target import DOLLAR, Call
from simulations.audit.contracts.world import World
from trustlayer import Reverted

Calls: TypeAlias = tuple[Call, ...]

_MOST_REPLAYS = 3_000


def reproduce(start: World, calls: Calls, wanted: Violation) -> Violation | None:
    """Returns the violation of that kind which follows from these calls, if one does."""
    found = violations(start.after(calls), wanted.idle)
    return next((one for one in found if one.kind() == wanted.kind()), None)


def shrink(deployment: Deployment, violation: Violation) -> tuple[Deployment, Violation]:
    """Returns a violation of the same kind with no call, wait or contract wallet that it can do without."""
    start, calls, tried = World.deployed(deployment), violation.calls, set[str]()
    is_shrinking = True
    while is_shrinking and len(tried) < _MOST_REPLAYS:
        is_shrinking = False
        for simpler in _simpler(start, calls):
            if repr(simpler) not in tried:
                tried.add(repr(simpler))
                found = reproduce(start, simpler, violation)
                if found and len(found.calls) <= len(violation.calls):
                    calls, violation, is_shrinking = simpler, found, True
                    break
    if violation.idle and (regardless := reproduce(start, violation.calls, violation._replace(idle=""))):
        violation = regardless
    return _with_fewest_wallets(deployment, violation)


def _with_fewest_wallets(deployment: Deployment, violation: Violation) -> tuple[Deployment, Violation]:
    needed: Collection[str] = {call.reentry.sender if call.reentry else call.refuser for call in violation.calls} - {""}
    try:
        plainer = Deployment(deployment.mechanism, deployment.engine, needed)
    except Reverted:
        return deployment, violation
    found = reproduce(World.deployed(plainer), violation.calls, violation)
    return (plainer, found) if found else (deployment, violation)


def _simpler(start: World, calls: Calls) -> Iterator[Calls]:
    """Yields sequences that are shorter, and then those with one call made plainer."""
    size = len(calls)
    while size := size // 2:
        yield from (calls[:first] + calls[first + size :] for first in range(0, len(calls), size))
    yield from _renumbered(start.deployment, calls)
    for place, call in enumerate(calls):
        before = start.after(calls[:place])
        for plainer in _plainer(before, call):
            yield *calls[:place], plainer, *calls[place + 1 :]


def _renumbered(deployment: Deployment, calls: Calls) -> Iterator[Calls]:
    """Yields each way to drop a call that made a deal, and to give the later deals the numbers that they then get."""
    names = dict.fromkeys(name for call in calls for name in deployment.function(call).parameters)
    world = World.deployed(deployment)
    for place, call in enumerate(calls):
        after, receipt, _ = (world := world.at(call.time)).attempt(call)
        if after and isinstance(dropped := deployment.result(call, receipt.output), int):
            for name in names:
                later = (_without_number(deployment, one, name, dropped) for one in calls[place + 1 :])
                yield *calls[:place], *filter(None, later)
        world = after or world


def _without_number(deployment: Deployment, call: Call, name: str, dropped: int) -> Call | None:
    if call.reentry:
        call = call._replace(reentry=_without_number(deployment, call.reentry, name, dropped))
    parameters = deployment.function(call).parameters
    number = call.args[parameters.index(name)] if name in parameters else None
    if not isinstance(number, int) or isinstance(number, bool) or number < max(dropped, 1):
        return call
    return None if number == dropped else with_argument(call, parameters.index(name), number - 1)


def _plainer(before: World, call: Call) -> Iterator[Call]:
    """Yields the call with no re-entry or wait, and with arguments that are more like those of honest use."""
    if call.reentry:
        yield call._replace(reentry=None)
        yield call.reentry._replace(time=call.time)
    if call.time > before.time:
        wait = call.time - before.time
        yield from (call._replace(time=before.time + less) for less in (0, 3_601, 86_401, wait // 2) if less < wait)
    function, now = before.deployment.function(call), before.at(call.time)
    honest = [one for one in (*now.offers, *now.rights) if before.deployment.function(one) is function]
    yield from (call._replace(value=one.value) for one in honest[:1] if one.value != call.value)
    if any(one.args == call.args for one in honest):
        return
    for place, (kind, value) in enumerate(zip(function.inputs.types, call.args, strict=True)):
        usual: list[Any] = [one.args[place] for one in honest[:1]]
        if kind.startswith("uint") and kind[4:].isdigit():
            usual += [less for less in (1, DOLLAR, 100 * DOLLAR) if less < value]
        if not usual or value != usual[0]:
            yield from (with_argument(call, place, other) for other in usual)
