"""Runs jobs on a Dask cluster. Dask gives the jobs of a worker that dies to the others."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

from simulations.execution.workers import Job, Outcomes, Result, WorkerPool, perform
from trustlayer import TrustLayerError
from trustlayer.errors import Halt

Play: TypeAlias = Callable[[Sequence[Job[Any]]], Outcomes[Any]]

_CONNECT_SECONDS = 10


@contextmanager
def connected(scheduler: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise TrustLayerError("--scheduler needs Dask, here and on the workers: pip install '.[cluster]'") from None
    try:
        client: Any = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TrustLayerError(f"the Dask scheduler at {scheduler} cannot be reached: {error}") from error
    # What matters in Dask's log reaches the user as an error of ours.
    levels = {log: log.level for log in map(logging.getLogger, ("distributed", "distributed.client"))}
    for log in levels:
        log.setLevel(logging.CRITICAL)
    try:
        with client:
            if not client.nthreads():
                logging.getLogger("trustlayer").warning("the scheduler has no workers yet, so the run waits for one")
            yield client
    finally:
        for log, level in levels.items():
            log.setLevel(level)


@contextmanager
def workers_or_cluster(workers: int | None, scheduler: str | None) -> Iterator[Play]:
    """Yields a way to play batches of jobs. The workers last from one to the next, with whatever they have cached."""
    if scheduler:
        with connected(scheduler) as client:
            yield partial(on_cluster, client=client)
    else:
        with WorkerPool.of_processes(workers) as pool:
            yield pool.run


def on_cluster(jobs: Sequence[Job[Result]], client: Any) -> Outcomes[Result]:
    from distributed import KilledWorker, as_completed

    try:
        places = {client.submit(perform, job, pure=False): place for place, job in enumerate(jobs)}
    except Exception as error:  # Dask has no one error for a client that is cut off
        raise Halt(f"the Dask scheduler was lost: {error}") from error
    try:
        for future in as_completed(list(places), loop=client.loop):
            try:
                outcome = future.result()
            except KilledWorker:
                outcome = TrustLayerError("it killed one worker after another, perhaps for lack of memory")
            except (CancelledError, OSError) as error:
                outcome = Halt(f"the Dask scheduler was lost, or cancelled the work: {error}")
            except Exception as error:
                outcome = error
            future.release()  # or the cluster would hold every episode's tables to the end
            yield places.pop(future), outcome
    finally:
        if client.status == "running" and places:
            client.cancel(list(places))
