"""How far the work in a folder has got, for another process to read.

The lock cannot tell that work is under way: to test it is to take it, and a run that started just then would fail.
"""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from simulations.store.files import write_whole

FILE = ".progress"

_PERIOD, _STALE = 1, 15  # seconds


class Heartbeat:
    """Writes the share that is `done` to the folder every second, while `beating`."""

    def __init__(self, folder: Path) -> None:
        self.done = 0.0
        self._file = folder / FILE

    @contextmanager
    def beating(self) -> Iterator[None]:
        ended = threading.Event()

        def beat() -> None:
            while not ended.wait(_PERIOD):
                self._write()

        self._write()
        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
            self._file.unlink(missing_ok=True)

    def read(self) -> float | None:
        """Returns the share that is done, or None if no process is at work. A killed one leaves a stale file."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            if time.time() - self._file.stat().st_mtime < _STALE:
                return max(0.0, min(float(json.loads(self._file.read_bytes())["done"]), 1.0))
        return None

    def _write(self) -> None:
        with suppress(OSError):  # a full disk is for the work itself to report
            write_whole(self._file, json.dumps({"done": self.done}))
