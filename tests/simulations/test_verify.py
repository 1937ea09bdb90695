"""`verify` passes an honest folder, and fails an edited one even if its checksums were made to fit."""

import hashlib
import json

import polars as pl
import pytest

from simulations.config.scenario import load_scenario
from simulations.execution.runner import run
from simulations.verify import verify
from tests.support import need_revm, trustlayer
from trustlayer import TrustLayerError


def forge_checksums(path):
    names = [line.split("  ")[1] for line in (path / "SHA256SUMS").read_text().splitlines()]
    lines = (f"{hashlib.sha256((path / name).read_bytes()).hexdigest()}  {name}\n" for name in names)
    (path / "SHA256SUMS").write_text("".join(lines))


def test_an_honest_run_verifies_and_says_what_was_covered(finished_run):
    need_revm()
    covered = verify(finished_run.path)
    assert (covered.engine, covered.episodes, len(covered.sample)) == ("revm", 8, 4)
    assert 0 < covered.cross_checked < covered.transactions == finished_run.summary()["transactions"]
    assert {"rounds", "trades", "accounts"} <= set(covered.tables)
    assert not (covered.other_contracts or covered.redrawn)


@pytest.mark.slow
def test_on_py_evm_every_transaction_is_cross_checked(finished_run):
    covered = verify(finished_run.path, engine="py-evm")
    assert covered.cross_checked == finished_run.summary()["transactions"]


@pytest.mark.parametrize("name", ["summary.json", "scenario.json", "report.html", "episodes/none/1/notes.parquet"])
def test_any_changed_or_missing_file_fails(run_copy, name):
    (run_copy / name).write_bytes((run_copy / name).read_bytes() + b" ")
    with pytest.raises(TrustLayerError, match=f"{name} was changed"):
        verify(run_copy)
    (run_copy / name).unlink()
    with pytest.raises(TrustLayerError, match=f"{name} is missing"):
        verify(run_copy)


def test_a_run_without_checksums_fails(run_copy):
    (run_copy / "SHA256SUMS").unlink()
    with pytest.raises(TrustLayerError, match="unfinished"):
        verify(run_copy)


@pytest.mark.parametrize(
    ("table", "edit", "message"),
    [
        ("trades", lambda t: t.with_columns(counterfeit=False), "counterfeit of trades"),
        ("trades", lambda t: t.with_columns(score=1.0), "score of trades"),
        ("trades", lambda t: t.head(-1), "of trades"),
        ("trades", lambda t: t.drop("verdict"), "of trades"),
        ("rounds", lambda t: t.with_columns(pl.col("welfare") + 0.001), "welfare of rounds"),
        ("accounts", lambda t: t.with_columns(pl.col("profit") * 2), "profit of accounts"),
        ("notes", lambda t: t.with_columns(quality=pl.lit("high")), "its hash does not open"),
        ("notes", lambda t: t.head(-1), "do not fit its ledger"),
        ("ledger", lambda t: t.with_columns(pl.col("gas") - 1), "replays with other gas"),
        ("ledger", lambda t: t.filter(pl.col("call") != "giveFeedback"), "is not what the ledger gives"),
        ("ledger", lambda t: t.filter(pl.col("round") < 6), "is not what the ledger gives"),
        ("ledger", lambda t: t.with_columns(pl.col("round") * 2), "in no round of the scenario"),
    ],
)
def test_a_forged_table_fails(run_copy, table, edit, message):
    for arm in ("none", "ratings"):
        file = run_copy / "episodes" / arm / "0" / f"{table}.parquet"
        edit(pl.read_parquet(file)).write_parquet(file)
    forge_checksums(run_copy)
    with pytest.raises(TrustLayerError, match=f"seed 0.*{message}"):
        verify(run_copy, workers=1)


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("summary.json", ["arms", "warrants", "fraud_rate", "mean"], "arms/warrants/fraud_rate/mean is 0.01"),
        ("scenario.json", ["scenario", "arms", "none", "market", "gas_price"], "is not what the ledger gives"),
        ("scenario.json", ["scenario", "arms", "none", "market", "challenge_fee"], "other fees"),
        ("scenario.json", ["scenario", "arms", "none", "market", "high", "price"], "scenario does not allow"),
    ],
)
def test_a_forged_metric_or_setting_fails(run_copy, name, keys, message):
    whole = inner = json.loads((run_copy / name).read_text())
    for key in keys[:-1]:
        inner = inner[key]
    inner[keys[-1]] = 0.01
    (run_copy / name).write_text(json.dumps(whole))
    forge_checksums(run_copy)
    with pytest.raises(TrustLayerError, match=message):
        verify(run_copy, workers=1)


def test_arms_that_were_swapped_fail(run_copy):
    episodes = run_copy / "episodes"
    for old, new in [("ratings", "spare"), ("warrants", "ratings"), ("spare", "warrants")]:
        (episodes / old).rename(episodes / new)
    forge_checksums(run_copy)
    with pytest.raises(TrustLayerError, match="belongs to arm warrants, seed 0"):
        verify(run_copy, workers=1)


@pytest.mark.slow
def test_a_forged_report_is_pointed_out(run_copy):
    report = run_copy / "report.html"
    report.write_text(report.read_text().replace("changed fraud", "ended fraud"))
    forge_checksums(run_copy)
    (run_copy / "results/arms.csv").write_text("metric,arm,mean")
    (run_copy / "results/metrics.csv").unlink()
    assert verify(run_copy, workers=1).redrawn == ["report.html", "results/arms.csv"]


def test_a_run_verifies_after_its_rule_file_has_gone(tmp_path):
    rule = tmp_path / "rule.py"
    rule.write_text("from trustlayer.rules import Beta\nclass Wary(Beta):\n    prior = 5")
    changes = ["seeds=1", "market.rounds=2", f"market.trust_rule={rule}:Wary"]
    folder = run(load_scenario("reputation", changes), tmp_path / "run", workers=1)
    rule.unlink()
    covered = verify(folder.path, workers=1)
    assert (covered.episodes, covered.redrawn) == (4, [])


@pytest.mark.slow
def test_an_edit_to_a_module_that_a_rule_imports_does_not_reach_the_folders_copy(tmp_path, monkeypatch):
    (tmp_path / "rule.py").write_text(
        "from share import SHARE\nfrom trustlayer.rules import Beta\n"
        "class Part(Beta):\n    def score(self, *asked): return SHARE * super().score(*asked)"
    )
    (tmp_path / "share.py").write_text("SHARE = 1")
    run = ["run", "deterrence", "--out", "run", "--seeds", 1, "--workers", 1, "--set", "market.rounds=2"]
    run += ["--set", "market.trust_rule=rule.py:Part"]
    monkeypatch.setenv("PYTHONSAFEPATH", "1")  # as for the installed command
    assert "put its folder on PYTHONPATH" in trustlayer(*run, cwd=tmp_path).stderr
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert trustlayer(*run, cwd=tmp_path).returncode == 0
    (tmp_path / "share.py").write_text("SHARE = 0.25")
    assert "run is verified." in trustlayer("verify", "run", "--trust-code", cwd=tmp_path).stdout


@pytest.mark.parametrize("threads", ["1", "5"])
def test_a_runs_results_do_not_depend_on_the_number_of_cores(finished_run, monkeypatch, threads):
    monkeypatch.setenv("POLARS_MAX_THREADS", threads)
    assert json.loads(trustlayer("verify", finished_run.path, "--workers", 1, "--json").stdout)["redrawn"] == []
