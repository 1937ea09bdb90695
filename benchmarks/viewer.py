"""The viewer on a million transactions: in one large episode, and in many small ones."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
import requests

from benchmarks.scale import large_scenario
from simulations.cli.terminal import progress_bar, show, show_table
from simulations.config.scenario import load_scenario
from simulations.execution.runner import run

MOST_SECONDS = 2
_SEEDS = 13  # of the default scenario, for a million transactions
_EPISODE = "arm={arm}&seed=0"
_VIEWS = {
    "the run": "folder?",
    "an arm": "arm?arm={arm}",
    "an episode": f"episode?{_EPISODE}",
    "its last round": f"round?{_EPISODE}&round={{round}}",
    "an agent": f"agent?{_EPISODE}&seat={{seller}}",
    "its last order": f"order?{_EPISODE}&order={{order}}",
    "that order's events": f"events?{_EPISODE}&order={{order}}",
    "the same again": f"events?{_EPISODE}&order={{order}}",
}


def measure() -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        many = load_scenario("warrants", [f"seeds={_SEEDS}"])
        columns = dict[str, dict[str, float]]()
        for name, scenario in {"one episode": large_scenario(), f"{len(many.episodes())} episodes": many}.items():
            with progress_bar(name) as progress:
                folder = run(scenario, Path(scratch, str(len(columns))), progress=progress)
            heading = f"{folder.summary().transactions:,} transactions in {name}"
            columns[heading] = time_views(folder.path, list(scenario.arms)[-1])
    rows = [[view, *(f"{times[view]:.2f} s" for times in columns.values())] for view in next(iter(columns.values()))]
    show_table(["first view of", *columns], rows)
    slowest = max(times["the run"] for times in columns.values())
    show(f"A run opens in {slowest:.2f} s (at most {MOST_SECONDS} s)")
    return slowest <= MOST_SECONDS


def time_views(folder: Path, arm: str) -> dict[str, float]:
    """Returns the seconds that a new viewer takes to start and to send each page, and those of reading every table."""
    last = pl.read_parquet(folder / "episodes" / arm / "0/trades.parquet").row(-1, named=True)
    command = [sys.executable, "-m", "simulations.cli", "view", str(folder), "--port", "0", "--json"]
    start, times = time.perf_counter(), {}
    with subprocess.Popen(command, stdout=subprocess.PIPE) as viewer:
        try:
            url = json.loads(viewer.stdout.readline() if viewer.stdout else "")["url"]
            times["(starting the viewer)"] = time.perf_counter() - start
            for view, address in _VIEWS.items():
                start = time.perf_counter()
                requests.get(url + address.format(**last), timeout=600).raise_for_status()
                times[view] = time.perf_counter() - start
        finally:
            viewer.kill()
    start = time.perf_counter()
    for file in folder.glob("episodes/*/*/*.parquet"):
        pl.read_parquet(file)
    return times | {"(reading every table)": time.perf_counter() - start}
