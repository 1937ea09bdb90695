"""A compiled contract: its bytecode, and how its calls, events and errors are encoded."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from operator import call
from typing import Any, NamedTuple

from eth_hash.auto import keccak
from eth_utils.abi import collapse_if_tuple

from trustlayer.chain.abi.codec import WORD, Layout, decoder, topic_type
from trustlayer.chain.interface import ZERO_HASH, Log, Topics

CONTRACTS = ("IdentityRegistry", "ReputationRegistry", "ValidationRegistry", "TestDollar", "WarrantMarket")

_Entry = Mapping[str, Any]


class Event(NamedTuple):
    """A decoded log. `args` has the names in the Solidity source; an indexed string, array or struct is a hash."""

    name: str
    args: dict[str, Any]
    block: int
    time: int
    transaction: bytes = ZERO_HASH


class Function:
    """A function or custom error."""

    def __init__(self, entry: _Entry) -> None:
        self.name: str = entry["name"]
        self.signature = _signature(entry)
        self.selector = keccak(self.signature.encode())[:4]
        self.inputs = _layout(entry["inputs"])
        self.outputs = _layout(entry.get("outputs", ()))
        self.parameters: list[str] = [field.get("name", "") for field in entry["inputs"]]
        self.mutability: str = entry.get("stateMutability", "nonpayable")


class EventType:
    def __init__(self, entry: _Entry) -> None:
        self.name: str = entry["name"]
        fields = [{**field, "name": field["name"] or f"_{place}"} for place, field in enumerate(entry["inputs"])]
        indexed = [field for field in fields if field["indexed"]]
        plain = [field for field in fields if not field["indexed"]]
        self._names = [field["name"] for field in indexed + plain]
        self._indexed = dict(zip(self._names, map(topic_type, _layout(indexed).types), strict=False))
        self._topics = list(map(decoder, self._indexed.values()))
        self._data = _layout(plain)
        self.topic = keccak(_signature(entry).encode())

    def topics(self, **wanted: Any) -> Topics:
        """Returns a filter for this event, with these values of its indexed fields."""
        words = {name: Layout([self._indexed[name]]).encode([value]) for name, value in wanted.items()}
        topics = [self.topic, *map(words.get, self._indexed)]
        while topics[-1] is None:
            topics.pop()
        return topics

    def integer(self, log: Log, field: str) -> int:
        """Returns one unsigned field, without the cost of decoding the rest."""
        position = self._names.index(field) - len(self._topics)
        return int.from_bytes(
            log.topics[position] if position < 0 else log.data[WORD * position : WORD * (position + 1)]
        )

    def decode(self, log: Log) -> Event:
        _, topics, data, block, time, transaction, _ = log
        if len(topics) != len(self._topics) + 1:
            raise ValueError(f"{self.name} has {len(self._topics) + 1} topics, not {len(topics)}")
        values = [*map(call, self._topics, topics[1:]), *self._data.decode(data)]
        return Event(self.name, dict(zip(self._names, values, strict=False)), block, time, transaction)


class Artifact:
    """`functions` is keyed by signature, and also by bare name where that is not overloaded."""

    def __init__(self, compiled: Mapping[str, Any]) -> None:
        self.abi: list[dict[str, Any]] = compiled["abi"]
        self.bytecode = bytes.fromhex(compiled["bytecode"].removeprefix("0x"))

        functions = [Function(entry) for entry in self._entries("function")]
        uses = Counter(function.name for function in functions)
        self.functions = {function.signature: function for function in functions}
        self.functions |= {function.name: function for function in functions if uses[function.name] == 1}
        self.errors = [Function(entry) for entry in self._entries("error")]
        self.constructor = _layout([field for entry in self._entries("constructor") for field in entry["inputs"]])
        self.events = {entry["name"]: EventType(entry) for entry in self._entries("event")}
        self._by_topic = {event.topic: event for event in self.events.values()}

    def decode_log(self, log: Log) -> Event | None:
        """Decodes a log, or returns None for an event that this contract does not declare, such as a proxy's."""
        event_type = self._by_topic.get(log.topics[0]) if log.topics else None
        return None if event_type is None else event_type.decode(log)

    def _entries(self, kind: str) -> list[_Entry]:
        return [entry for entry in self.abi if entry["type"] == kind]


@cache
def artifact(name: str) -> Artifact:
    """Returns one of `CONTRACTS`, as committed."""
    return Artifact(json.loads((files("trustlayer") / "artifacts" / f"{name}.json").read_bytes()))


def revert_reason(data: bytes, errors: Iterable[Function] = ()) -> str:
    """Returns revert data in words. It knows `errors` and those of all our contracts, as one passes up another's."""
    error = next((one for one in errors if one.selector == data[:4]), _errors().get(data[:4]))
    try:
        values = None if error is None else error.inputs.decode(data[4:])
    except ValueError:
        values = None
    if error is None or values is None:
        return f"unknown error 0x{data.hex()}" if data else "no reason given"
    if error.name == "Error":
        return str(values[0])
    return f"{error.name}({', '.join(f'0x{v.hex()}' if isinstance(v, bytes) else str(v) for v in values)})"


@cache
def function_names() -> dict[bytes, str]:
    """Returns the name behind each selector of our contracts."""
    return {function.selector: function.name for name in CONTRACTS for function in artifact(name).functions.values()}


@cache
def _errors() -> dict[bytes, Function]:
    built_in = [("Error", "string"), ("Panic", "uint256")]
    errors = [Function({"name": name, "inputs": [{"type": kind}]}) for name, kind in built_in]
    errors += [error for name in CONTRACTS for error in artifact(name).errors]
    return {error.selector: error for error in errors}


def _layout(fields: Sequence[_Entry]) -> Layout:
    return Layout([collapse_if_tuple(dict(field)) for field in fields])


def _signature(entry: _Entry) -> str:
    return f"{entry['name']}({','.join(_layout(entry['inputs']).types)})"
