"""What the loops share. They store nothing: after a restart the chain says what is left to do."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, TypeAlias

from trustlayer.chain import Address, Chain
from trustlayer.chain.abi.artifact import Event
from trustlayer.chain.accounts import checksummed
from trustlayer.chain.failures import Pruned, Stuck
from trustlayer.chain.history import windows_back
from trustlayer.chain.interface import NodeHistory, RemoteChain
from trustlayer.errors import TrustLayerError, printable
from trustlayer.layer import TrustLayer

Task: TypeAlias = tuple[str, Callable[[], str | None]]
"""An open matter's name, and a function that moves it on and says how."""

_log = logging.getLogger("trustlayer")
_OVERLAP = 32  # blocks that are read again, in case they were replaced
_BLOCKS_A_PASS = 100_000  # of old logs, at most
_TASKS_A_PASS = 32  # of those with no deadline, before the chain is looked at again


class Duty(ABC):
    """Works in passes: it looks at what is new, does what has a deadline, and only then some of the rest."""

    _workers: ClassVar[int] = 1
    """How many tasks may wait on a node at once."""

    def __init__(self, layer: TrustLayer[Chain], sender: Address) -> None:
        self.layer = layer
        self.sender = checksummed(sender)
        self.failures = 0
        self._stop = threading.Event()

    def run(self, *, poll: float = 2, stop: threading.Event | None = None) -> None:
        """Steps every `poll` seconds until `stop` is set. A node that is down is waited for."""
        self._stop, last = stop or threading.Event(), None
        while not self._stop.is_set():
            try:
                self.step()
                last = None
            except TrustLayerError as error:
                if str(error) != last:
                    _log.warning("%s Will try again.", printable(last := str(error)))
            self._stop.wait(poll)
        self._stop = threading.Event()  # so that a later step is whole

    def step(self) -> list[str]:
        """Does all that is due now, and returns what it did. One that fails is logged, and counted in `failures`."""
        return [deed for done in self._passes() for deed in done]

    def _passes(self) -> Iterator[list[str]]:
        chain, tried = self.layer.chain, set[str]()
        while not self._stop.is_set():
            try:
                chain.drain(self.sender)  # what is still pending must not be sent again
            except Stuck as stuck:
                yield self._displace(stuck)
                return
            self._notice()
            done = self._do(list(self._urgent_tasks()), self._workers)
            others = [task for task in self._other_tasks() if task[0] not in tried]
            tried.update(subject for subject, _ in others[:_TASKS_A_PASS])
            yield done + self._do(others[:_TASKS_A_PASS], self._workers)
            if len(others) <= _TASKS_A_PASS and not self._look_back():
                return

    def _displace(self, stuck: Stuck) -> list[str]:
        """Meets deadlines in the place of a transaction that holds up the key, such as one left by a crash."""
        self._notice()
        while not (urgent := list(self._urgent_tasks())):
            if not self._look_back():
                raise stuck
        assert isinstance(self.layer.chain, RemoteChain)
        _log.warning("%s Whatever has a deadline is sent in its place.", stuck)
        with self.layer.chain.displacing(self.sender):
            return self._do(urgent, workers=1)

    def _do(self, tasks: Sequence[Task], workers: int) -> list[str]:
        if workers > 1 and len(tasks) > 1 and isinstance(self.layer.chain, RemoteChain):
            pool = ThreadPoolExecutor(workers)
            try:
                outcomes = list(pool.map(_attempt, tasks))
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
        else:
            outcomes = list(map(_attempt, tasks))
        self.failures += sum(isinstance(outcome, TrustLayerError) for outcome in outcomes)
        return [outcome for outcome in outcomes if isinstance(outcome, str)]

    @abstractmethod
    def _notice(self) -> None:
        """Takes note of new work. The first time, that is the most recent."""

    @abstractmethod
    def _look_back(self) -> bool:
        """Takes note of some older work. False once there is none left to look at."""

    @abstractmethod
    def _urgent_tasks(self) -> Iterator[Task]:
        """Yields the tasks that have a deadline, most urgent first."""

    @abstractmethod
    def _other_tasks(self) -> Iterator[Task]: ...


def _attempt(task: Task) -> str | TrustLayerError | None:
    subject, move_on = task
    try:
        deed = move_on()
    except TrustLayerError as error:
        _log.warning("%s: %s", subject, printable(str(error)))
        return error
    if not deed:
        return None
    _log.info("%s: %s", subject, deed)
    return f"{subject}: {deed}"


class EventsByKey(dict[Any, Event]):
    """Events by one of their fields. Those of blocks that are read again are replaced, as the blocks may have been."""

    def refresh(self, first: int, last: int | None, events: Iterable[Event], key: str) -> None:
        fresh = {event.args[key]: event for event in events}
        for name, event in list(self.items()):
            if first <= event.block and (last is None or event.block <= last):
                del self[name]
        self.update({name: event for name, event in fresh.items() if name not in self})


class LogDuty(Duty):
    """A duty that learns of its work from logs. It reads the newest first, and keeps its place if the node fails."""

    _seen: int | None = None
    _read_from = 0

    def _notice(self) -> None:
        height = self.layer.chain.height()
        if self._seen is None:
            self._read_from, _ = next(windows_back(0, height))
            self._read_from = self._read_kept(self._read_from, None, height)
        else:
            self._read_kept(max(min(self._seen, height) - _OVERLAP, 0), None, height)
        self._seen = height

    def _look_back(self) -> bool:
        chain, first = self.layer.chain, self.layer.deployment.first_block
        if self._read_from > first and self._lacks_history():
            span = min(4 * max(chain.height() - self._read_from, _OVERLAP), _BLOCKS_A_PASS)
            start = max(self._read_from - span, first)
            try:
                start = self._read_kept(start, self._read_from - 1, self._read_from - 1)
                is_pruned = isinstance(chain, NodeHistory) and chain.has_pruned(start)
            except Pruned:
                is_pruned = True
            if is_pruned:
                _log.warning("The node has pruned the logs of block %d, so work from that time is not seen.", start)
            self._read_from = 0 if is_pruned else start
            return True
        self._read_from = 0
        return False

    def _read_kept(self, first: int, last: int | None, end: int) -> int:
        """Reads the blocks up to `end`, or their newer part if the node has pruned some. Returns the first read."""
        while True:
            try:
                self._read(first, last)
            except Pruned:
                if first >= end:
                    raise
                first = (first + end + 1) // 2
            else:
                return first

    @abstractmethod
    def _read(self, first: int, last: int | None) -> None:
        """Takes note of the events of these blocks. With no `last`, up to the latest."""

    @abstractmethod
    def _lacks_history(self) -> bool:
        """Returns whether the contracts' state shows work that no block read so far does."""
