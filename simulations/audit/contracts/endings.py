"""Every way in which one honest deal can end, and what each party then has."""

from collections import deque
from collections.abc import Iterator, Sequence

from simulations.audit.contracts.deployment import Deployment
from simulations.audit.contracts.properties import LONG_AFTER, cash_out, with_sender
from simulations.audit.contracts.story import in_whole_units, named_arguments, spelt
from simulations.audit.contracts.target import ANYONE, Call
from simulations.audit.contracts.world import World
from simulations.schema.contracts import Ending
from trustlayer import TrustLayerError

_MOST_WORLDS = 500


def endings(deployment: Deployment) -> list[Ending]:
    """Returns the shortest honest deal for each ending, with the balances that it leaves."""
    found: dict[object, Ending] = {}
    for steps, world in honest_deals(deployment):
        gains = {party: float(in_whole_units(deployment, world.gain(party))) for party in deployment.parties}
        found.setdefault((*steps[-2:], *gains.values()), Ending(steps=list(steps), gains=gains))
    return list(found.values())


def honest_deals(deployment: Deployment) -> Iterator[tuple[tuple[str, ...], World]]:
    """Plays each choice of honest steps, with the first offer of each function. Yields each deal that has ended.

    A right is used again only once more money has been released, as when one call pays each of several milestones.
    """
    waiting = deque[tuple[tuple[str, ...], World, tuple[Call, ...]]]([((), World.deployed(deployment), ())])
    for _ in range(_MOST_WORLDS):
        if not waiting:
            return
        steps, world, used = waiting.popleft()
        for step, after in _choices(world, used):
            if world.locked and not after.locked:
                yield (*steps, step), cash_out(after)
            else:
                waiting.append(
                    ((*steps, step), after, () if after.locked < world.locked else (*used, after.history[-1]))
                )


def require_honest_use(deployment: Deployment) -> None:
    """Raises unless some offer is allowed at the start, since a search of a dead contract would find it sound."""
    world = World.deployed(deployment)
    if not world.offers:
        raise TrustLayerError(f"the target {deployment.description.__name__} offers no call to start a deal with.")
    attempts = [world.attempt(with_sender(world, offer)) for offer in world.offers]
    if not any(attempt.world for attempt in attempts):
        call, reason = spelt(deployment, world.offers[0]), deployment.reason(attempts[0].receipt.output)
        raise TrustLayerError(f"the contract refuses every honest start of a deal, such as {call}: {reason}.")


def _choices(world: World, used: Sequence[Call]) -> Iterator[tuple[str, World]]:
    """Yields each offer not yet made and each right not among `used`, now or once the deadlines have passed."""
    late, taken = world.at(world.time + LONG_AFTER), {call.function for call in world.history}
    for offer in world.offers:
        if offer.function not in taken and (after := _taken(world, offer)):
            taken.add(offer.function)
            yield _words(world, offer), after
    for now in world, late:
        for right in now.rights:
            is_new = now is world or right not in world.rights
            if is_new and all(right[:3] != call[:3] for call in used) and (after := _taken(now, right)):
                yield _words(now, right) + " after the deadline" * (now is late), after


def _taken(world: World, call: Call) -> World | None:
    return world.attempt(with_sender(world, call)).world


def _words(world: World, call: Call) -> str:
    """Returns who calls what, with the arguments that tell the call from the same party's other choices."""
    deployment, function = world.deployment, world.deployment.function(call)
    others = [one.args for one in world.rights if one.sender == call.sender and deployment.function(one) is function]
    chosen = [
        argument
        for place, argument in enumerate(named_arguments(deployment, call))
        if any(args[place] != call.args[place] for args in others)
    ]
    step = f"{'anyone' if call.sender == ANYONE else call.sender}: {function.name}"
    return f"{step}({', '.join(chosen)})" if chosen else step
