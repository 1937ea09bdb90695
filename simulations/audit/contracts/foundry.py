"""A violation as a Foundry test, which fails for as long as the contract has the flaw."""

import re
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from simulations.audit.contracts.deployment import Deployment
from simulations.audit.contracts.properties import Violation
from simulations.audit.contracts.target import TOKEN, Call
from simulations.audit.contracts.world import World
from trustlayer.chain.abi.codec import members


def configuration(deployment: Deployment) -> str:
    """Returns a `foundry.toml` under which the tests run as they are."""
    return f'[profile.default]\nevm_version = "{deployment.mechanism.hardfork}"\ncode_size_limit = 10_000_000'


def as_test(deployment: Deployment, violation: Violation, name: str, claim: str, story: Sequence[str]) -> str:
    """Returns a test contract that needs no library. It deploys the same bytecode at the same addresses."""
    world, steps = World.deployed(deployment), []
    for call, sentence in zip(violation.calls, story, strict=True):
        world = world.at(call.time)
        steps.append({"call": call, "words": sentence, "time": world.chain.now(), "block": world.chain.height() + 1})
        world = world.attempt(call).world or world

    def arguments(call: Call) -> str:
        return f"{_constant(call.sender)}, {_constant(call.contract)}, {call.value}, {_calldata(deployment, call)}"

    environment = Environment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"constant": _constant, "arguments": arguments, "text": _text}
    return environment.from_string((files(__package__) / "violation.t.sol.jinja").read_text("utf-8")).render(
        name=name,
        claim=claim,
        violation=violation,
        deployment=deployment,
        steps=steps,
        token=None if deployment.description.in_ether else TOKEN,
    )


def _constant(name: str) -> str:
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])|\W", "_", name, flags=re.ASCII).upper()


def _text(words: str) -> str:
    """Returns what is safe in a comment and between quotes."""
    return re.sub(r'[^ -~]|["\\@]', "'", words)


def _calldata(deployment: Deployment, call: Call) -> str:
    function, data = deployment.function(call), deployment.calldata(call)
    kinds = function.inputs.types
    if any(members(kind) or "fixed" in kind or kind == "function" for kind in kinds):
        return f'hex"{data.hex()}"'
    values = deployment.decode(function.inputs, data[4:])
    literals = (_literal(deployment, kind, value) for kind, value in zip(kinds, values, strict=True))
    return "abi.encodeWithSignature({})".format(", ".join([f'"{function.signature}"', *literals]))


def _literal(deployment: Deployment, kind: str, value: Any) -> str:
    if kind == "address":
        return _constant(value) if value in deployment.addresses else f"address({value})"
    if kind == "string":
        return f'"{value}"' if value == _text(value) else f'hex"{value.encode().hex()}"'
    if isinstance(value, bytes):
        return f'{kind}(hex"{value.hex()}")' if any(value) or kind == "bytes" else f"{kind}(0)"
    return str(value).lower() if kind == "bool" or 0 <= value < 2**32 else f"{kind}({value})"
