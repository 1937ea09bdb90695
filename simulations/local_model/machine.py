"""What a local model needs of this machine: disk, memory, and a place to keep what is made once."""

import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from filelock import FileLock, Timeout

from trustlayer import TrustLayerError

GB = 10**9
CONTEXT = 16_384
"""The most tokens that a question and its answer may have."""

_OVERHEAD = GB // 2


def require_disk(needs: dict[Path, int], purpose: str) -> None:
    """Raises unless each folder has room for its bytes. Folders on one disk share its room."""
    existing = {folder: next(one for one in (folder, *folder.parents) if one.exists()) for folder in needs}
    for folder, place in existing.items():
        needed = sum(needs[other] for other, its in existing.items() if its.stat().st_dev == place.stat().st_dev)
        if needed > (free := shutil.disk_usage(place).free):
            raise TrustLayerError(
                f"{purpose} needs {needed / GB:.1f} GB of disk at {folder}, and {free / GB:.1f} GB is free. "
                "Free some, or point XDG_CACHE_HOME at another disk."
            )


def free_memory() -> int:
    """Returns the bytes that a new process may use, within a container's limit if there is one."""
    limit = Path("/sys/fs/cgroup/memory.max")
    allowed = limit.read_text("ascii").strip() if limit.exists() else "max"
    available: int = psutil.virtual_memory().available
    return available if allowed == "max" else min(available, int(allowed))


def memory_needed(weights: int, context: int = 0, key_numbers: int = 0) -> int:
    """Returns the bytes that a server takes. A token has `key_numbers` over all layers, and as many for its values."""
    return weights + min(context, CONTEXT) * 2 * key_numbers * 2 + _OVERHEAD


def require_memory(needed: int, purpose: str) -> None:
    if needed > (free := free_memory()):
        raise TrustLayerError(
            f"{purpose} needs {needed / GB:.1f} GB of memory, and {free / GB:.1f} GB is free. "
            "Close other programs, or name a smaller model."
        )


def make_once(target: Path, make: Callable[[Path], Path]) -> Path:
    """Returns `target`. If it is missing, `make` is given an empty folder, and returns the file that it made there.

    Two commands do not make it twice, and one that is killed leaves no half of it.
    """
    if not target.exists():
        with _locked(target):
            if not target.exists():
                for left in target.parent.glob(f"{target.name}.*.partial"):
                    shutil.rmtree(left, ignore_errors=True)
                with TemporaryDirectory(".partial", f"{target.name}.", target.parent) as scratch:
                    make(Path(scratch)).replace(target)
    return target


@contextmanager
def _locked(target: Path) -> Iterator[None]:
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{target}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logging.getLogger("trustlayer").info("Waiting for another command, which is making %s.", target)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
