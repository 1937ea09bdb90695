"""A run that is killed, runs out of disk, meets a second process, grows, or has a seed that fails."""

import errno
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

import simulations
from simulations.execution.runner import Incomplete
from simulations.store import heartbeat
from simulations.store.run_folder import RunFolder
from simulations.verify import verify
from tests.support import contents, eventually, running, trustlayer
from trustlayer import TrustLayerError

SMALL = {"market.rounds": 6}
COINS = """
seeds = 4
market = { kind = "tests.simulations.coins:Coins", rounds = 3 }
agents.players = { role = "player", policy = "player.py:Player" }
"""
PLAYER = """
import os, pathlib, random, time
from tests.simulations.coins import Bold
class Player(Bold):
    def act(self, view):
        if view.round == 1 and self.seat.random.random() == random.Random("2/players-1/policy").random():
            if pathlib.Path(FLAG).exists():
                FAULT
        return super().act(view)
"""


def coins(folder, fault="pass"):
    """In seed 2 the player does `fault`, as long as the file `flag` is there."""
    (folder / "flag").touch()
    (folder / "player.py").write_text(PLAYER.replace("FAULT", fault).replace("FLAG", repr(str(folder / "flag"))))
    (folder / "coins.toml").write_text(COINS)
    return folder / "coins.toml"


@pytest.mark.slow
def test_a_run_killed_again_and_again_ends_with_the_same_bytes(finished_run, tmp_path):
    command = ["run", "--seeds", 2, "--set", "market.rounds=6", "--workers", 2, "--out", tmp_path]
    for mark in ("scenario.json", "episodes/warrants/0"):
        with running(sys.executable, "-m", "simulations.cli", *command, stderr=subprocess.DEVNULL):
            eventually((tmp_path / mark).exists)
        assert not RunFolder(tmp_path).finished
    assert trustlayer(*command).returncode == 0
    assert contents(tmp_path) == contents(finished_run.path)


def test_a_disk_that_fills_in_the_middle_of_any_write_loses_nothing(tmp_path, monkeypatch):
    scenario, write = coins(tmp_path), Path.write_bytes
    whole = contents(simulations.run(scenario, tmp_path / "whole", seeds=2, workers=1).path)
    for room in count():
        writes = count()

        def fill(path, content, writes=writes, room=room):
            if heartbeat.FILE not in path.name and next(writes) < room:  # the clock decides how many beats there are
                return write(path, content)
            write(path, content[: len(content) // 2])
            raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch:
            patch.setattr(Path, "write_bytes", fill)
            try:
                simulations.run(scenario, tmp_path / str(room), seeds=2, workers=1)
                break
            except TrustLayerError as error:
                assert "No space left" in str(error) and "the same command goes on" in str(error)
        assert contents(simulations.run(scenario, tmp_path / str(room), seeds=2, workers=1).path) == whole
    assert room == 3 + 2 * 4 + 3 + 5  # the scenario, policy and market; the tables; the closing files; results


def test_more_seeds_play_only_the_new_ones_and_give_what_one_run_would(finished_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulations.run(seeds=1, changes=SMALL, workers=1)
    totals = set()
    grown = simulations.run(seeds=2, changes=SMALL, workers=1, progress=lambda done, total: totals.add(total))
    assert (grown.path, totals) == (Path("runs/warrants"), {4 * 6})
    assert contents(grown.path) == contents(finished_run.path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": 1, "changes": SMALL}, "Only --seeds above 2"),
        ({"seeds": 3, "changes": {"market.rounds": 7}}, r"Its scenario\.arms\.none\.market\.rounds differs"),
    ],
)
def test_fewer_seeds_or_another_scenario_are_refused(run_copy, options, message):
    with pytest.raises(TrustLayerError, match=message):
        simulations.run(out=run_copy, **options)
    assert RunFolder(run_copy).check_files()


def test_more_seeds_do_not_seal_in_an_edit(run_copy):
    (run_copy / "episodes/none/0/trades.parquet").write_bytes(b"")
    with pytest.raises(TrustLayerError, match="was edited after its run"):
        simulations.run(out=run_copy, seeds=3, changes=SMALL)


def test_a_second_process_is_refused_until_the_first_is_dead(tmp_path):
    scenario, out = coins(tmp_path, "time.sleep(600)"), tmp_path / "out"
    with running(sys.executable, "-m", "simulations.cli", "run", scenario, "--out", out, "--workers", 1):
        eventually((out / "episodes/main/1").exists)
        with pytest.raises(TrustLayerError, match="another process is running"):
            simulations.run(scenario, out)
    (tmp_path / "player.py").write_text((original := (tmp_path / "player.py").read_text()) + "# changed")
    with pytest.raises(TrustLayerError, match="differs in its plugins"):
        simulations.run(scenario, out)
    (tmp_path / "player.py").write_text(original)
    (tmp_path / "flag").unlink()
    assert len(simulations.run(scenario, out, workers=1).episodes) == 4


@pytest.mark.parametrize(
    ("fault", "workers", "message"),
    [
        ("1 / 0", 1, r"ZeroDivisionError.*player\.py"),
        ("raise SystemExit", 1, "SystemExit"),
        ("1 / 0", 2, "ZeroDivisionError"),
        ("os._exit(1)", 2, "died"),
    ],
)
def test_one_failing_seed_is_reported_and_costs_no_other(tmp_path, fault, workers, message):
    scenario, out = coins(tmp_path, fault), tmp_path / "out"
    with pytest.raises(Incomplete, match=f"1 of 4 episodes failed:\n  arm main, seed 2: .*{message}"):
        simulations.run(scenario, out, workers=workers)
    partial = simulations.load(out, trust_code=True)
    assert (partial.metrics["seed"].to_list(), partial.summary["arms"]["main"]["winnings"]["n"]) == ([0, 1, 3], 3)
    report = (out / "report.html").read_text()
    assert "1 of 4 episodes failed and are left out" in report and "Means over 3 seeds" in report

    (tmp_path / "flag").unlink()
    assert "failures" not in simulations.run(scenario, out, workers=1).summary
    assert verify(out, workers=1, trust_code=True).episodes == 4


def test_a_script_with_no_main_guard_can_run_in_parallel_and_read_the_tables(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import simulations\n"
        f"run = simulations.run({str(coins(tmp_path))!r}, {str(tmp_path / 'out')!r}, workers=2)\n"
        "print(run['tosses'].columns, len(run['tosses']))"
    )
    output = subprocess.check_output([sys.executable, script], text=True, env={"PYTHONPATH": "."})
    assert output == "['arm', 'seed', 'round', 'won'] 12\n"
