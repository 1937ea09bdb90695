"""Sequences of calls as plain data, to keep in a folder and to start another search from."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

from pydantic_core import to_jsonable_python

from simulations.audit.contracts.deployment import Deployment
from simulations.audit.contracts.target import Call
from simulations.schema.contracts import StoredCall
from trustlayer import TrustLayerError
from trustlayer.chain.abi.codec import map_leaves


def stored(deployment: Deployment, call: Call) -> StoredCall:
    function = deployment.function(call)
    values = deployment.decode(function.inputs, deployment.calldata(call)[4:])
    return StoredCall(
        sender=call.sender,
        contract=call.contract,
        function=function.signature,
        args=to_jsonable_python(list(map(partial(map_leaves, _as_json), function.inputs.types, values))),
        value=call.value,
        time=call.time,
        reentry=call.reentry and stored(deployment, call.reentry),
        refuser=call.refuser,
    )


def restored(deployment: Deployment, one: StoredCall) -> Call:
    """Returns the call, or raises if the target has no such party or function."""
    if one.sender not in deployment.parties:
        raise TrustLayerError(f"there is no party {one.sender!r}. The parties are {', '.join(deployment.parties)}.")
    inner = restored(deployment, one.reentry) if one.reentry else None
    call = Call(
        one.contract or deployment.audited, one.function, tuple(one.args), one.sender, one.value, one.time, inner
    )
    inputs = deployment.function(call).inputs
    try:
        call = call._replace(args=tuple(map(partial(map_leaves, _from_json), inputs.types, call.args)))
    except (ValueError, ArithmeticError) as error:
        raise TrustLayerError(f"{one.function}: {error}.") from error
    return call._replace(args=deployment.decode(inputs, deployment.calldata(call)[4:]))


def still_possible(deployment: Deployment, calls: Iterable[StoredCall]) -> Sequence[Call]:
    """Returns the calls that an edited target still has."""
    kept = []
    for one in calls:
        try:
            kept.append(restored(deployment, one))
        except TrustLayerError:
            continue
    return kept


def _as_json(kind: str, value: Any) -> Any:
    return f"0x{value.hex()}" if isinstance(value, bytes) else value


def _from_json(kind: str, value: Any) -> Any:
    return Decimal(str(value)) if "fixed" in kind else value
