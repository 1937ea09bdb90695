"""The default scenario on two workers against one, as local processes and on a Dask cluster. Times are the wall's."""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from typing import Any

from benchmarks.measuring import free_port
from simulations.cli.terminal import show_table
from simulations.config.scenario import load_scenario
from simulations.execution import cluster, runner

TARGET = 1.7
_PRIVATE = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def measure() -> bool:
    _seconds(["seeds=1", "market.rounds=1"], workers=1)  # imports what the report needs, which no side should pay for
    times = {"local processes": [_seconds([], workers=count) for count in (1, 2)], "Dask": _on_dask()}
    rows = [[name, f"{one:.0f}", f"{two:.0f}", f"{one / two:.2f} x"] for name, (one, two) in times.items()]
    show_table(["seconds", "one worker", "two", f"target {TARGET} x"], rows)
    return all(one / two >= TARGET for one, two in times.values())


def _on_dask() -> list[float]:
    address, times = f"tcp://127.0.0.1:{(port := free_port())}", []
    with ExitStack() as stack:

        def start(*arguments: str) -> None:
            command = [sys.executable, "-m", "dask", *arguments, *_PRIVATE]
            stack.callback(stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL)).kill)

        start("scheduler", "--port", str(port))
        for count in (1, 2):
            start("worker", address, "--nthreads", "1", "--no-nanny")
            with cluster.connected(address) as client:
                client.wait_for_workers(count)
            times.append(_seconds([], scheduler=address))
    return times


def _seconds(changes: list[str], **where: Any) -> float:
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        runner.run(load_scenario("warrants", changes), out, **where)
        return time.perf_counter() - start
