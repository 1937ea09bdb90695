"""Copies of a market between two rounds. Unpickling one is several times faster than `copy.deepcopy`."""

import io
import pickle
from types import FunctionType, ModuleType

from marketplace.core.ledger import Entry
from marketplace.core.market import Market
from marketplace.core.policy import FrozenModel, Settings
from marketplace.core.sharing import Shared
from trustlayer.chain.abi.artifact import Artifact, Event
from trustlayer.chain.local.base import LocalChain

# Copies share what never changes. A chain is set aside with these, and then copies itself.
_SHARED = (type, FunctionType, ModuleType, Artifact, Entry, Event, FrozenModel, Settings, Shared, LocalChain)


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.shared: dict[int, object] = {}

    def persistent_id(self, part: object) -> int | None:
        if not isinstance(part, _SHARED):
            return None
        if isinstance(part, FunctionType) and _captures(part):
            raise pickle.PicklingError("what it captures would tie the copy to the original's state")
        self.shared[id(part)] = part
        return id(part)


class _Unpickler(pickle.Unpickler):
    shared: dict[int, object]

    def persistent_load(self, key: int) -> object:
        return self.shared[key]


class FrozenMarket:
    """A market's whole state. Calling it returns a new copy of it, on a chain of its own."""

    def __init__(self, pickled: bytes, shared: dict[int, object]) -> None:
        self._pickled = pickled
        self._shared = _with_chains_copied(shared)

    def __call__(self) -> Market:
        unpickler = _Unpickler(io.BytesIO(self._pickled))
        unpickler.shared = _with_chains_copied(self._shared)
        market: Market = unpickler.load()
        return market


def freeze(market: Market) -> FrozenMarket | None:
    """Returns the market's state, or None if some of it is out of pickle's reach, as a generator is."""
    pickler = _Pickler(file := io.BytesIO())
    try:
        pickler.dump(market)
    except (pickle.PicklingError, TypeError):
        return None
    return FrozenMarket(file.getvalue(), pickler.shared)


def _captures(function: FunctionType) -> bool:
    """Returns whether a function holds values of the call that made it, in a closure or as defaults."""
    has_defaults = bool(function.__defaults__ or function.__kwdefaults__)
    return bool(function.__closure__) or (has_defaults and "<locals>" in function.__qualname__)


def _with_chains_copied(shared: dict[int, object]) -> dict[int, object]:
    return {key: part.copy() if isinstance(part, LocalChain) else part for key, part in shared.items()}
