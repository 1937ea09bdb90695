"""A market paused after its warm-up, of which any number of copies can be played on."""

import io
import pickle
from types import FunctionType, ModuleType

from marketplace import Market, Settings
from marketplace.core.ledger import Entry
from marketplace.core.policy import FrozenModel
from trustlayer.chain.abi.artifact import Artifact, Event
from trustlayer.chain.local.base import LocalChain

# Copies share what never changes, and the chain, which has snapshots of its own.
_SHARED = (type, FunctionType, ModuleType, Artifact, Entry, Event, FrozenModel, Settings, LocalChain)


class _Freezer(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.shared: dict[int, object] = {}

    def persistent_id(self, part: object) -> int | None:
        if not isinstance(part, _SHARED):
            return None
        self.shared[id(part)] = part
        return id(part)


class _Thawer(pickle.Unpickler):
    shared: dict[int, object]

    def persistent_load(self, key: int) -> object:
        return self.shared[key]


class WarmMarket:
    """Only the latest copy may be played. Unpickling is several times faster than `copy.deepcopy`."""

    def __init__(self, market: Market, rounds: int) -> None:
        market.episode.until = rounds
        market.play()
        freezer = _Freezer(frozen := io.BytesIO())
        freezer.dump(market)
        self._frozen, self._shared = frozen.getvalue(), freezer.shared
        self._snapshots = [(one, one.snapshot()) for one in self._shared.values() if isinstance(one, LocalChain)]

    def copy(self) -> Market:
        for chain, snapshot in self._snapshots:
            chain.restore(snapshot)
        thawer = _Thawer(io.BytesIO(self._frozen))
        thawer.shared = self._shared
        market: Market = thawer.load()
        return market
