import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from simulations.config.scenario import load_scenario
from simulations.execution.runner import run
from simulations.store.run_folder import RunFolder
from simulations.verify import verify
from tests.support import contents, need_revm
from trustlayer import TrustLayerError

SMALL = ["seeds=2", "market.rounds=6"]


def test_the_runner_report_and_verify_know_no_market(tmp_path):
    shutil.copy(Path(__file__).with_name("coins.py"), tmp_path)
    (tmp_path / "coins.toml").write_text(
        'seeds = 3\nmarket = { kind = "coins.py:Coins", rounds = 4 }\n'
        'agents.players = { role = "player", policy = "bold" }\n'
        "arms.never.market.heads = 0\narms.always.market.heads = 1\n"
    )
    folder = run(load_scenario(tmp_path / "coins.toml"), tmp_path / "out", workers=2)
    report = folder.report_file.read_text("utf-8")
    assert folder.summary()["transactions"] == 0
    assert folder.summary()["arms"]["always"]["winnings"] == {"mean": 2, "low": 2, "high": 2, "n": 3}
    assert "Luck" in report
    assert not any(word in report for word in ("fraud", "seller", "welfare"))
    assert verify(folder.path, workers=1, trust_code=True).episodes == 6


def test_a_seed_gives_the_same_tables_on_both_engines_and_another_seed_differs():
    need_revm()
    played = load_scenario("warrants", ["market.rounds=8"]).arm("captured")
    fast, portable, other = played.play(0, "revm"), played.play(0, "py-evm"), played.play(1, "revm")
    assert fast["trades"]["challenged"].any()
    assert [name for name in fast if not fast[name].equals(portable[name])] == []
    assert not fast["trades"].drop("result_hash").equals(other["trades"].drop("result_hash"))


@pytest.mark.slow
def test_the_number_of_workers_changes_no_byte(finished_run, tmp_path):
    assert contents(run(load_scenario("warrants", SMALL), tmp_path, workers=2).path) == contents(finished_run.path)


def test_a_run_folder_holds_what_it_takes_to_repeat_and_analyse_it(finished_run):
    manifest = json.loads(finished_run.request_file.read_text())
    assert manifest["format"] == 1
    assert manifest["scenario"]["arms"]["ratings"]["market"]["high"]["price"] == 8
    assert (len(manifest["bytecode"]), manifest["versions"]["py-evm"]) == (5, "0.12.1b1")

    summary = finished_run.summary()
    assert summary["transactions"] == len(pl.read_parquet(finished_run.path / "episodes/*/*/ledger.parquet"))
    trades = pl.read_parquet(finished_run.path / "episodes/*/*/trades.parquet").filter(pl.col("round") > 3)
    rates = dict(
        trades.group_by("arm", "seed").agg(pl.mean("counterfeit")).group_by("arm").agg(pl.mean("counterfeit")).rows()
    )
    assert {arm: metrics["fraud_rate"]["mean"] for arm, metrics in summary["arms"].items()} == pytest.approx(rates)
    first = summary["comparisons"][0]
    assert (first["metric"], first["arm"], first["against"]) == ("fraud_rate", "warrants", "ratings")
    assert first["difference"] == pytest.approx(rates["warrants"] - rates["ratings"])


def test_a_finished_run_is_never_overwritten(run_copy):
    before = contents(run_copy)
    with pytest.raises(TrustLayerError, match="finished run, which is never overwritten"):
        run(load_scenario("warrants", SMALL), run_copy)
    assert contents(run_copy) == before


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(TrustLayerError, match="not empty"):
        run(load_scenario("warrants", SMALL), tmp_path)
    assert contents(tmp_path) == {Path("report.html"): b"mine"}


def test_the_same_run_finishes_an_interrupted_folder_and_another_run_is_refused(finished_run, tmp_path):
    def interrupt(done, total):
        if done == 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(load_scenario("warrants", SMALL), tmp_path, workers=1, progress=interrupt)
    with pytest.raises(
        TrustLayerError, match=r"unfinished run that differs in its scenario\.arms\.none\.market\.capacity"
    ):
        run(load_scenario("warrants", [*SMALL, "market.capacity=1"]), tmp_path)

    totals = set()
    run(load_scenario("warrants", SMALL), tmp_path, workers=1, progress=lambda done, total: totals.add(total))
    assert totals == {(8 - 3) * 6}
    assert contents(tmp_path) == contents(finished_run.path)


def test_a_folder_of_a_later_format_is_refused(run_copy):
    (run_copy / "scenario.json").write_text('{"format": 2}')
    with pytest.raises(TrustLayerError, match="has format 2, and this release reads format 1"):
        _ = RunFolder(run_copy).manifest
