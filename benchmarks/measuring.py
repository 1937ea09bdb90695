"""What the benchmarks share."""

import multiprocessing
import resource
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from trustlayer.chain.waiting import polls


def apart(function: Any, *arguments: Any) -> Any:
    """In a new process, so that its peak of memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_megabytes() -> float:
    """Linux's `ru_maxrss` starts at the parent's peak, so there it is read from /proc."""
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def free_port() -> int:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return int(free.getsockname()[1])


@contextmanager
def anvil(*flags: str) -> Iterator[str]:
    """Starts anvil, and yields its URL once it listens."""
    if not shutil.which("anvil"):
        sys.exit("This needs anvil on the PATH. `npm install --ignore-scripts` in tests/clients gets one for make.")
    port = free_port()
    command = ["anvil", "--host", "127.0.0.1", "--port", str(port), "--silent", "--prune-history", *flags]
    with subprocess.Popen(command) as process:
        try:
            for _ in polls(30):
                with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()
