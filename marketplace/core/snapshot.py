"""Copies of a market between two rounds. Unpickling one is several times faster than `copy.deepcopy`.

What never changes is set aside and shared, so a copy costs about the same however long the market has run.
"""

import gc
import io
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from random import Random
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from marketplace.core.ledger import Entry
from marketplace.core.market import Market
from marketplace.core.policy import FrozenModel, Settings
from marketplace.core.sharing import Shared
from trustlayer._io.shallow import ShallowDict, ShallowList
from trustlayer.chain.abi.artifact import Artifact, Event
from trustlayer.chain.local.base import LocalChain

_SHARED = (type, FunctionType, ModuleType, Artifact, Entry, Event, FrozenModel, Settings, Shared)

_Part = tuple[Callable[[Any], Any] | None, Any]
"""What is set aside, after the function that makes a copy's own object from it. With none, copies share it."""


def _part(number: int) -> Any:
    """Stands in a pickle for `FrozenMarket._part`."""
    raise NotImplementedError


class _Pickler(pickle.Pickler):
    def __init__(self) -> None:
        self._file = io.BytesIO()
        self._parts: list[_Part] = []
        super().__init__(self._file, pickle.HIGHEST_PROTOCOL)

    def freeze(self, market: Market) -> "FrozenMarket":
        self.dump(market)
        return FrozenMarket(self._file.getvalue(), self._parts)

    def reducer_override(self, found: Any) -> Any:
        """Sets an object aside, if it can be. Unlike `persistent_id`, this is not called for plain data."""
        if found is _part or (set_aside := _way_to_set_aside(found.__class__)) is None:
            return NotImplemented
        self._parts.append(set_aside(found))
        return _part, (len(self._parts) - 1,)


class _Unpickler(pickle.Unpickler):
    part: Callable[[int], Any]

    def find_class(self, module: str, name: str) -> Any:
        return self.part if (module, name) == (__name__, _part.__name__) else super().find_class(module, name)


class FrozenMarket:
    """A market's whole state. Calling it returns a new copy of it, on a chain of its own."""

    def __init__(self, pickled: bytes, parts: list[_Part]) -> None:
        self._pickled = pickled
        self._parts = parts

    def __call__(self) -> Market:
        unpickler = _Unpickler(io.BytesIO(self._pickled))
        unpickler.part = self._part
        with _without_collections():
            market: Market = unpickler.load()
        return market

    def _part(self, number: int) -> Any:
        make, kept = self._parts[number]
        return kept if make is None else make(kept)


def freeze(market: Market) -> FrozenMarket | None:
    """Returns the market's state, or None if some of it is out of pickle's reach, as a generator is."""
    try:
        with _without_collections():
            return _Pickler().freeze(market)
    except (pickle.PicklingError, TypeError):
        return None


@contextmanager
def _without_collections() -> Iterator[None]:
    """Pauses the garbage collector, which would take pickle's many new objects for old ones and scan the whole heap."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@cache
def _way_to_set_aside(kind: type) -> Callable[[Any], _Part] | None:
    if kind is FunctionType:
        return _function
    if issubclass(kind, _SHARED):
        return lambda shared: (None, shared)
    if issubclass(kind, LocalChain):
        return lambda chain: (kind.copy, chain.copy())
    if kind in (ShallowDict, ShallowList):
        return lambda container: (kind, kind(container))
    # Pickle would first seed each of these from the operating system, which takes longer than all the rest.
    if kind is Random:
        return lambda random: (_random, random.getstate())
    if kind is np.random.PCG64:
        return lambda bits: (_bit_generator, (bits.seed_seq.state, bits.state))
    return None


def _function(function: FunctionType) -> _Part:
    """Shares a function, unless it holds values of the call that made it, in a closure or as defaults."""
    has_defaults = bool(function.__defaults__ or function.__kwdefaults__)
    if function.__closure__ or (has_defaults and "<locals>" in function.__qualname__):
        raise pickle.PicklingError("what it captures would tie the copy to the original's state")
    return None, function


def _random(state: tuple[Any, ...]) -> Random:
    random = Random.__new__(Random)
    random.setstate(state)
    return random


def _bit_generator(states: tuple[Any, Any]) -> np.random.PCG64:
    bits = np.random.PCG64(np.random.SeedSequence(**states[0]))
    bits.state = states[1]
    return bits
