"""Checks that a run used an engine and sent the transactions of another run: same_run.py RUN ENGINE OTHER_RUN"""

import sys
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from simulations.store.run_folder import RunFolder

run, engine, other = sys.argv[1:]
if (used := RunFolder(run).summary().engine) != engine:
    sys.exit(f"{run} ran on {used}, not on {engine}")
assert_frame_equal(*(pl.read_parquet(Path(one, "episodes/*/*/ledger.parquet")) for one in (run, other)))
