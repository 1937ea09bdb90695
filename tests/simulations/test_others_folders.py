"""Opening somebody's results runs none of their code, and a folder needs nothing outside it."""

import importlib.util
import json
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import simulations
import simulations.verify as verifying
from marketplace import MARKETS
from simulations.api import choose_scenario
from simulations.config.arm import ArmTable
from simulations.config.loading import BUNDLED, read
from simulations.config.scenario import load_scenario
from simulations.config.validation import leaves, merged, nested
from simulations.execution.runner import run
from simulations.report import rebuild
from simulations.store.provenance import read_modules, source_digests
from simulations.store.run_folder import RunFolder
from simulations.verify import verify
from tests.support import need_revm, trustlayer
from trustlayer import TrustLayerError

TRAP = "import os, pathlib\npathlib.Path(os.environ['SPRUNG']).touch()\n"
CODE = f"""{TRAP}
from marketplace.services import ServiceMarket
from marketplace.services.policies.sellers import Honest
from trustlayer.rules import Beta

class Harsh(Beta):
    def score(self, agent, now, viewer=None):
        import tuning.late
        return super().score(agent, now, viewer) * tuning.late.SHARE

class Mine(Honest): pass
class Own(ServiceMarket): pass
"""
SMALL = ["--seeds", 1, "--workers", 1, "--set", "market.rounds=4"]
NAMED = {
    "rule": ["--set", "market.trust_rule=mine.py:Harsh"],
    "policy": ["--set", "agents.honest.policy=mine.py:Mine"],
    "market": ["--set", "market.kind=mine.py:Own"],
    "sweep": ["--set", "agents.honest.policy=mine.py:Mine", "--set", "sweep.market.quality_noise=[0.1, 0.2]"],
}


@pytest.fixture
def sprung(tmp_path, monkeypatch):
    """The file that any of the author's code makes as it is imported."""
    monkeypatch.setenv("SPRUNG", str(tmp_path / "sprung"))
    return tmp_path / "sprung"


@pytest.fixture
def sent(tmp_path, monkeypatch, sprung):
    """Runs a command in an author's folder, and returns its output folder after all else of theirs is gone."""

    def send(*command):
        (home := tmp_path / "author").joinpath("tuning").mkdir(parents=True)
        (home / "mine.py").write_text(CODE)
        (home / "tuning/__init__.py").write_text(TRAP)
        (home / "tuning/late.py").write_text("SHARE = 0.5\n")
        with monkeypatch.context() as patch:
            patch.setenv("PYTHONPATH", str(home), prepend=":")
            result = trustlayer(*command, "--out", "out", cwd=home)
        assert result.returncode == 0, result.stderr
        shutil.move(home / "out", tmp_path / "sent")
        shutil.rmtree(home)
        sprung.unlink()
        return tmp_path / "sent"

    return send


@pytest.mark.slow
@pytest.mark.parametrize("kind", NAMED)
def test_a_run_is_checked_without_its_code_and_wholly_with_it(sent, sprung, tmp_path, kind):
    folder = sent("run", "audit", *SMALL, *NAMED[kind])
    page = (folder / "report.html").read_bytes()
    covered = json.loads(trustlayer("verify", folder, "--workers", 1, "--json").stdout)
    assert (covered["whole"], covered["metrics"] > 0) == (kind == "policy", kind != "market")
    assert covered["transactions"] > 0
    assert covered["rescored"] == (["accounts.score", "trades.score"] if kind == "rule" else [])
    reported = trustlayer("report", folder)
    assert (reported.returncode, "--trust-code" in reported.stderr) == (0, kind in ("market", "sweep"))
    assert (folder / "report.html").read_bytes() == page
    assert "--trust-code" in trustlayer("run", "--replay", folder, cwd=tmp_path).stderr
    assert not sprung.exists()

    covered = json.loads(trustlayer("verify", folder, "--workers", 1, "--json", "--trust-code").stdout)
    assert (covered["whole"], covered["rescored"], covered["redrawn"]) == (True, [], [])
    assert sprung.exists() == (kind != "policy")


@pytest.mark.slow
def test_an_audits_rule_and_attack_run_only_on_trust_and_need_nothing_else(sent, sprung, tmp_path):
    need_revm()
    small = ["--quick", "--tries", 0, "--seeds", 2, "--rounds", 2, "--warm-up", 2, "--workers", 1]
    folder = sent("audit", *small, "--rule", "mine.py:Harsh")
    for command in (["run", folder / "attack.toml", "--workers", 1], ["audit", *small, "--rule", folder]):
        assert "mine.py:Harsh" in trustlayer(*command, cwd=tmp_path).stderr
        assert not sprung.exists()
        assert trustlayer(*command, "--trust-code", cwd=tmp_path).returncode == 0
        sprung.unlink()


@pytest.mark.slow
def test_a_certification_is_checked_without_its_candidate(sent, sprung):
    folder = sent("certify", "--policy", "mine.py:Mine", "--quick", "--workers", 1)
    assert [trustlayer(command, folder).returncode for command in ("verify", "report")] == [0, 0]
    assert not sprung.exists()


@pytest.mark.slow
@pytest.mark.parametrize("kind", MARKETS)
def test_no_text_in_a_forged_manifest_gets_code_run(kind, sprung, tmp_path, monkeypatch):
    (trap := tmp_path / "trap.py").write_text(f"{TRAP}raise ImportError")
    name = next(name for name, path in BUNDLED.items() if _is_plain(read(path), kind))
    scenario = load_scenario(name)
    arm, table = next(iter(scenario.arms.items()))
    table.market["rounds"] = min(table.market["rounds"], 2)
    scenario = scenario.model_copy(update={"seeds": 1, "arms": {arm: table}, "compare": [], "sweep": {}, "cells": {}})
    monkeypatch.setattr(verifying, "_SAMPLE", 1)
    folder = run(scenario, tmp_path / "run", workers=1)
    manifest = json.loads(folder.request_file.read_text())
    texts = [key for key, value in leaves(manifest["scenario"]["arms"][arm]) if isinstance(value, str | None)]
    assert "market.kind" in texts
    for key in texts:
        forged = merged(manifest, nested(f"scenario.arms.{arm}.{key}", f"{trap}:Trap"))
        folder.request_file.write_text(json.dumps(forged))
        folder.write_checksums()
        with suppress(TrustLayerError):
            verify(folder.path, workers=1)
        with suppress(TrustLayerError):
            replayed = choose_scenario(None, [], None, may_shrink=False, replay=folder.path, trust_code=False)
            source_digests(*replayed.arms.values())
        assert not sprung.exists(), key


@pytest.mark.slow
def test_no_module_in_a_folder_is_imported_from_within_it_or_by_adding_seeds(run_copy, sprung, monkeypatch):
    (run_copy / "selectors.py").write_text(TRAP)
    command = [str(Path(sys.executable).with_name("trustlayer")), "verify", ".", "--workers", "2"]
    assert subprocess.run(command, cwd=run_copy, capture_output=True).returncode == 0
    assert not sprung.exists()

    (run_copy / "plugins/modules").mkdir(parents=True)
    (run_copy / "plugins/modules/optional.py").write_text(TRAP)
    RunFolder(run_copy).write_checksums()
    monkeypatch.setattr(sys, "path", list(sys.path))
    simulations.run("warrants", run_copy, seeds=3, changes={"market.rounds": 6}, workers=1)
    assert importlib.util.find_spec("optional") is None


@pytest.mark.parametrize("link", ["results/arms.csv", "report.html.partial"])
def test_nothing_is_written_through_a_link_in_a_folder(run_copy, tmp_path, link):
    (mine := tmp_path / "thesis.tex").write_text("mine")
    (run_copy / link).unlink(missing_ok=True)
    (run_copy / link).symlink_to(mine)
    with suppress(TrustLayerError):
        rebuild(RunFolder(run_copy))
    assert mine.read_text() == "mine"


def test_a_module_that_a_plugin_may_import_is_copied_without_being_run(tmp_path, sprung, monkeypatch):
    (tmp_path / "plots").mkdir()
    for name in ("__init__.py", "draw.py"):
        (tmp_path / "plots" / name).write_text(TRAP)
    (file := tmp_path / "rule.py").write_text("if __name__ == '__main__':\n    from plots import draw\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert set(read_modules(ArmTable(market={"trust_rule": f"{file}:Mine"}))) == {"plots/__init__.py", "plots/draw.py"}
    assert not sprung.exists()


def _is_plain(file, kind):
    text = str(file)
    return file.get("market", {}).get("kind", "services") == kind and "llm" not in text and "outsider" not in text
