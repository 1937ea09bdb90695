"""A real Dask scheduler and two workers, on loopback."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace

import pytest

import simulations
from simulations.config.scenario import load_scenario
from simulations.execution.job import EpisodeJob
from simulations.store.provenance import bytecode_hashes, installed
from tests.support import contents, eventually, free_port, running
from trustlayer import TrustLayerError
from trustlayer.errors import Halt

DASK = [sys.executable, "-m", "dask"]
POLICY = """
import os, pathlib, time
from marketplace.services.policies.sellers import Cheat
class Mine(Cheat):
    def act(self, view):
        if mark := os.environ.get("HANG_AND_TOUCH"):
            pathlib.Path(mark).touch()
            time.sleep(600)
        return super().act(view)
"""


@pytest.mark.slow
def test_a_cluster_with_no_shared_files_gives_the_same_bytes_though_a_worker_is_killed(tmp_path):
    own, mark = tmp_path / "own", tmp_path / "hanging"
    own.mkdir()
    (own / "policy.py").write_text(POLICY)
    (own / "rule.py").write_text("from trustlayer.rules import Beta\nclass Wary(Beta):\n    prior = 5")
    changes = {"market.rounds": 4, "agents.cheat.policy": f"{own}/policy.py:Mine"}
    changes["market.trust_rule"] = f"{own}/rule.py:Wary"
    local = simulations.run(out=tmp_path / "local", seeds=2, changes=changes, workers=1)

    scheduler, quiet = f"tcp://127.0.0.1:{(port := free_port())}", {"stderr": subprocess.DEVNULL, "cwd": tmp_path}
    serve = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        stack.enter_context(running(*DASK, "scheduler", "--port", port, *serve, **quiet))
        work, workers = [*DASK, "worker", scheduler, "--nthreads", 1, "--no-nanny", *serve], []

        def progress(done, total):
            if not workers:  # the files have been read, and no worker can have seen them
                shutil.rmtree(own)
                for extra in ({"HANG_AND_TOUCH": str(mark)}, {}):
                    workers.append(stack.enter_context(running(*work, env=os.environ | extra, **quiet)))
            elif done and workers[0].poll() is None:
                eventually(mark.exists)
                workers[0].kill()
                workers[0].wait()

        scenario = load_scenario("warrants", ["seeds=2", *(f"{key}={value}" for key, value in changes.items())])
        remote = simulations.run(scenario, tmp_path / "remote", scheduler=scheduler, progress=progress)
    assert mark.exists()
    assert contents(remote.path) == contents(local.path)


def test_a_scheduler_that_is_down_is_named_and_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr("simulations.execution.cluster._CONNECT_SECONDS", 1)
    with pytest.raises(TrustLayerError, match=r"scheduler at tcp://127.0.0.1:\d+ cannot be reached"):
        simulations.run(out=tmp_path / "run", scheduler=f"tcp://127.0.0.1:{free_port()}")
    assert list(tmp_path.iterdir()) == []


def test_a_worker_with_other_versions_refuses_the_work():
    versions = {name: installed(name) for name in ("agent-trustlayer", "numpy", "scipy")}
    table = load_scenario("warrants", ["market.rounds=1"]).arms["none"]
    work = EpisodeJob("none", 0, table, "py-evm", {}, versions, bytecode_hashes())
    for change, message in [({"versions": versions | {"numpy": "1"}}, "numpy"), ({"bytecode": {}}, "other contracts")]:
        with pytest.raises(Halt, match=f"a worker has {message}"):
            replace(work, **change)(lambda: None)


@pytest.mark.slow
def test_losing_the_scheduler_gives_one_message(tmp_path):
    command = [sys.executable, "-m", "simulations.cli", "run", "--out", tmp_path, "--scheduler"]
    serve = [
        "--host",
        "127.0.0.1",
        "--port",
        port := free_port(),
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    with running(*DASK, "scheduler", *serve, stderr=subprocess.PIPE) as scheduler:
        next(line for line in scheduler.stderr if "Scheduler at" in line)
        with running(*command, f"tcp://127.0.0.1:{port}", stderr=subprocess.PIPE) as run:
            eventually((tmp_path / "scenario.json").exists)
            scheduler.kill()
            told = run.communicate(timeout=120)[1]
    assert (run.returncode, "Traceback" in told) == (1, False), told
    assert "the Dask scheduler was lost" in told
