"""What the loops share. They store nothing: after a restart the chain says what is left to do."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from trustlayer.chain import Address, Chain
from trustlayer.chain.abi import Event
from trustlayer.chain.accounts import checksummed
from trustlayer.errors import TrustLayerError, printable
from trustlayer.layer import TrustLayer

_log = logging.getLogger("trustlayer")
_OVERLAP = 32  # blocks that are read again, in case they were replaced


class EventsByKey(dict[Any, Event]):
    """Events by one of their fields. Those of blocks that are read again are replaced, as the blocks may have been."""

    def refresh(self, from_block: int, events: Iterable[Event], key: str) -> None:
        fresh = {event.args[key]: event for event in events}
        for stale in [name for name, event in self.items() if event.block >= from_block]:
            del self[stale]
        self.update({name: event for name, event in fresh.items() if name not in self})


class Duty(ABC):
    def __init__(self, layer: TrustLayer[Chain], sender: Address) -> None:
        self.layer = layer
        self.sender = checksummed(sender)
        self.failures = 0
        self._seen = 0

    def run(self, *, poll: float = 2, stop: threading.Event | None = None) -> None:
        """Steps every `poll` seconds until `stop` is set. A node that is down is waited for."""
        stop, last = stop or threading.Event(), None
        while not stop.is_set():
            try:
                self.step()
                last = None
            except TrustLayerError as error:
                if str(error) != last:
                    _log.warning("%s Will try again.", printable(last := str(error)))
            stop.wait(poll)

    def step(self) -> list[str]:
        """Does all that is due now, and returns what it did. One that fails is logged, and counted in `failures`."""
        self.layer.chain.drain(self.sender)  # what is still pending must not be sent again
        height = self.layer.chain.height()
        self._notice(max(min(self._seen, height) - _OVERLAP, 0))
        self._seen, done = height, []
        for subject, task in list(self._tasks()):
            try:
                if deed := task():
                    done.append(f"{subject}: {deed}")
                    _log.info("%s", done[-1])
            except TrustLayerError as error:
                self.failures += 1
                _log.warning("%s: %s", subject, printable(str(error)))
        return done

    @abstractmethod
    def _notice(self, from_block: int) -> None:
        """Takes note of new work."""

    @abstractmethod
    def _tasks(self) -> Iterator[tuple[str, Callable[[], str | None]]]:
        """Each open matter, most urgent first, with a function that moves it on and says how."""
