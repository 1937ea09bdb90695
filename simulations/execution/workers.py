"""Runs jobs on this machine, each as soon as a worker is free, and reports their progress."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

from trustlayer import TrustLayerError

Result = TypeVar("Result")
Tick: TypeAlias = Callable[[], None]
Job: TypeAlias = Callable[[Tick], Result]
Progress: TypeAlias = Callable[[int, int], None]
"""Told how many steps are done, and of how many."""

Outcomes: TypeAlias = Generator[tuple[int, Result | Exception], None, None]
"""Each job's place in the list with its result or its error, as they finish. Closing it stops the rest."""

_POLL = 0.2  # seconds
_GARBAGE_LIMIT = 2_000_000  # new objects between searches
_spawning = multiprocessing.get_context("spawn")  # Polars' threads do not survive a fork
_own: dict[str, "_Meter"] = {}  # in a worker process


class _Stopped(BaseException):
    """Ends a job because the run is over."""


class _Meter:
    """One worker's count of steps, and its flag to stop. It has no lock, which a killed worker could take with it."""

    def __init__(self) -> None:
        self.steps, self.stop = _spawning.RawValue("q", 0), _spawning.RawValue("b", 0)

    def tick(self) -> None:
        if self.stop.value:
            raise _Stopped
        self.steps.value += 1


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_jobs(
    jobs: Sequence[Job[Result]], *, steps: int, workers: int | None, progress: Progress | None
) -> list[Result]:
    """Runs the jobs, and returns their results in order. The first failure is raised, and stops the rest."""
    results = {}
    with closing(in_processes(jobs, workers, Counter(steps, progress).add)) as outcomes:
        for place, outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
            results[place] = outcome
    return [results[place] for place in range(len(jobs))]


class Counter:
    def __init__(self, total: int, progress: Progress | None) -> None:
        self._done, self._total, self._progress = 0, total, progress
        self.add(0)

    def add(self, steps: int) -> None:
        self._done = min(self._done + steps, self._total)
        if self._progress:
            self._progress(self._done, self._total)


class WorkerPool:
    """Workers that last from one list of jobs to the next.

    Each has an executor of its own, so that one that dies takes only its own job with it. With no `make_executor`,
    jobs run in this thread. At the end `release` is called, to make any jobs that are left stop waiting.
    """

    def __init__(
        self, size: int, make_executor: Callable[["_Meter"], Executor] | None, release: Tick = lambda: None
    ) -> None:
        self._meters = [_Meter() for _ in range(size)]
        self._pools: dict[_Meter, Executor] = {}
        self._running: dict[Future[Any], tuple[int, _Meter]] = {}
        self._make_executor = make_executor
        self._release = release

    @classmethod
    def of_processes(cls, workers: int | None) -> "WorkerPool":
        size = workers or cores()
        return cls(size, (lambda meter: ProcessPoolExecutor(1, _spawning, _start, (meter,))) if size > 1 else None)

    def __enter__(self) -> "WorkerPool":
        return self

    def __exit__(self, *_: object) -> None:
        for meter in self._meters:
            meter.stop.value = 1
        self._release()
        while wait(self._running, _POLL).not_done:  # under Polars' signal handler, an endless wait ignores Ctrl-C
            pass
        for pool in self._pools.values():
            pool.shutdown()

    def run(self, jobs: Sequence[Job[Result]], advance: Callable[[int], None] = lambda steps: None) -> Outcomes[Result]:
        if self._make_executor is None:
            yield from _in_turn(jobs, advance)
            return
        make_executor, pools, self._running = self._make_executor, self._pools, {}
        waiting, running, counted = iter(enumerate(jobs)), self._running, self._steps()

        def feed(meter: _Meter) -> None:
            for place, job in waiting:
                with _spawning_plainly():
                    pool = pools[meter] = pools.get(meter) or make_executor(meter)
                    is_thread = isinstance(pool, ThreadPoolExecutor)
                    running[pool.submit(job, meter.tick) if is_thread else pool.submit(perform, job)] = place, meter
                return

        for meter in self._meters:
            feed(meter)
        while running:
            finished, _ = wait(running, _POLL, return_when=FIRST_COMPLETED)
            advance((total := self._steps()) - counted)
            counted = total
            for future in finished:
                (place, meter), error = running.pop(future), future.exception()
                if isinstance(error, BrokenProcessPool):
                    del pools[meter]
                    error = TrustLayerError("its worker process died, perhaps for lack of memory")
                if error is None:
                    feed(meter)  # first, so that the worker is not idle while the result is stored
                    yield place, future.result()
                else:
                    yield place, error if isinstance(error, Exception) else TrustLayerError(f"it raised {error!r}")
                    feed(meter)

    def _steps(self) -> int:
        return sum(meter.steps.value for meter in self._meters)


def in_processes(jobs: Sequence[Job[Result]], workers: int | None, advance: Callable[[int], None]) -> Outcomes[Result]:
    with WorkerPool.of_processes(min(workers or cores(), len(jobs)) or 1) as pool:
        yield from pool.run(jobs, advance)


def in_threads(
    jobs: Sequence[Job[Result]], workers: int, advance: Callable[[int], None], release: Callable[[], None]
) -> Outcomes[Result]:
    """Runs jobs that mostly wait in threads."""
    with WorkerPool(min(workers, len(jobs)), lambda meter: ThreadPoolExecutor(1), release) as pool:
        yield from pool.run(jobs, advance)


def perform(job: Job[Result], tick: Tick | None = None) -> Result:
    """Runs a job with less garbage collection, since a job keeps nearly all that it makes."""
    usual = gc.get_threshold()
    gc.set_threshold(_GARBAGE_LIMIT)
    try:
        return job(tick or (_own["meter"].tick if _own else lambda: None))
    finally:
        gc.set_threshold(*usual)


def _in_turn(jobs: Sequence[Job[Result]], advance: Callable[[int], None]) -> Outcomes[Result]:
    for place, job in enumerate(jobs):
        try:
            outcome: Result | Exception = perform(job, lambda: advance(1))
        except Exception as error:
            outcome = error
        except SystemExit as error:
            outcome = TrustLayerError(f"it raised {error!r}")
        yield place, outcome


@contextmanager
def _spawning_plainly() -> Iterator[None]:
    """Keeps a spawned process from running the user's script again, which would start the run again.

    Nor should each worker's NumPy start a thread for every core: they would only wait for one another. And it
    must import nothing from the working folder as it starts, since that may be somebody else's run.
    """
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    unset = [name for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PYTHONSAFEPATH") if name not in os.environ]
    os.environ.update(dict.fromkeys(unset, "1"))
    try:
        yield
    finally:
        sys.modules["__main__"] = main
        for name in unset:
            del os.environ[name]


def _start(meter: Any) -> None:
    _own["meter"] = meter
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what an interrupt means
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
