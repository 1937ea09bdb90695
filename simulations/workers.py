"""Runs jobs in local processes, and reports their progress."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeAlias, TypeVar

from trustlayer import TrustLayerError

Result = TypeVar("Result")
Tick: TypeAlias = Callable[[], None]
Progress: TypeAlias = Callable[[int, int], None]
"""Told how many steps are done, and of how many."""

_shared: dict[str, Any] = {}  # in a worker: the count of steps, and the flag that asks it to stop


class _Stopped(BaseException):
    """Ends a job because another failed or the user interrupted."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_jobs(
    jobs: Sequence[Callable[[Tick], Result]], *, steps: int, workers: int | None, progress: Progress | None
) -> list[Result]:
    """Results in the jobs' order. Each job ticks once a step. The first failure stops the rest at their next tick."""
    report = progress or (lambda done, total: None)
    report(0, steps)
    processes = min(workers or cores(), len(jobs))
    if processes <= 1:
        ticks = iter(range(1, steps + 1))
        return [_perform(job, lambda: report(next(ticks, steps), steps)) for job in jobs]

    context = multiprocessing.get_context("spawn")  # Polars' threads do not survive a fork
    done, stop = context.Value("q", 0), context.Event()
    with ProcessPoolExecutor(processes, context, _start_worker, (done, stop)) as pool:
        futures = [pool.submit(_perform, job, _tick) for job in jobs]
        try:
            while True:
                finished, running = wait(futures, timeout=0.2, return_when=FIRST_EXCEPTION)
                results = {future: future.result() for future in finished}
                report(done.get_obj().value, steps)
                if not running:
                    return [results[future] for future in futures]
        except BrokenProcessPool as error:
            raise TrustLayerError("a worker process died, perhaps for lack of memory. Try fewer --workers.") from error
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def _perform(job: Callable[[Tick], Result], tick: Tick) -> Result:
    """A job keeps nearly all it makes, so at its usual pace the garbage collector would search in vain."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        return job(tick)
    finally:
        gc.set_threshold(*usual)


def _start_worker(done: Any, stop: Any) -> None:
    _shared.update(done=done, stop=stop)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what an interrupt means
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _tick() -> None:
    if _shared["stop"].is_set():
        raise _Stopped
    with _shared["done"].get_lock():
        _shared["done"].value += 1
