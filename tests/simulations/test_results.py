"""What a researcher takes away: the files in `results/`, and the answer to the question that was asked."""

import csv
import io
import sys
from statistics import fmean
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from scipy import stats

import simulations
from marketplace import Metric
from simulations.config.scenario import load_scenario
from simulations.models.dry_run import estimate
from simulations.report.formatting import as_cell
from simulations.report.text import Findings
from simulations.report.warnings import cautions
from simulations.schema import Difference, Interval
from simulations.store.export import as_csv, file_stem
from tests.simulations.coins import Coins
from tests.support import trustlayer
from trustlayer import TrustLayerError

COINS = """
market = { kind = "tests.simulations.coins:Coins", rounds = 20 }
agents.players = { role = "player", policy = "bold" }
"""
BENT = "seeds = 6\narms.fair = {}\narms.bent.market.heads = 0.6\n"


@pytest.fixture
def play(tmp_path):
    def played(text, out="out", **flags):
        (tmp_path / "coins.toml").write_text(COINS + text)
        return simulations.run(tmp_path / "coins.toml", tmp_path / out, workers=1, **flags)

    return played


def rows(run, name):
    with (run.path / "results" / name).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_tables_are_what_scipy_makes_of_the_episodes(play):
    run = play(BENT)
    won = {
        arm: [float(row["winnings"]) for row in rows(run, "metrics.csv") if row["arm"] == arm]
        for arm in run.scenario.arms
    }
    assert (
        won["bent"]
        == run["tosses"].filter(arm="bent").group_by("seed").agg(pl.mean("won")).sort("seed")["won"].to_list()
    )
    level, gap = rows(run, "arms.csv")[1], rows(run, "comparisons.csv")[0]
    assert (level["arm"], gap["arm"], gap["against"]) == ("bent", "bent", "fair")
    for row, test in ((level, stats.ttest_1samp(won["bent"], 0)), (gap, stats.ttest_rel(won["bent"], won["fair"]))):
        assert (float(row["low"]), float(row["high"])) == pytest.approx(tuple(test.confidence_interval()))
    assert run.comparisons["p"][0] == pytest.approx(test.pvalue)


def test_each_chart_is_a_whole_svg_beside_its_numbers(play):
    run = play(BENT)
    charts = {path.stem: ElementTree.parse(path) for path in (run.path / "results").glob("*.svg")}
    assert set(charts) == {"luck", "winnings-a-toss-by-arm", "differences-in-winnings-a-toss"}
    for name, chart in charts.items():
        assert chart.getroot().tag == "{http://www.w3.org/2000/svg}svg" and rows(run, f"{name}.csv")
        assert any("bent" in text for text in chart.getroot().itertext())
    first = rows(run, "luck.csv")[0]
    assert (first["arm"], first["round"]) == ("fair", "1")
    assert float(first["mean"]) == pytest.approx(run["tosses"].filter(arm="fair", round=1)["won"].mean())


def test_an_edited_result_does_not_keep_a_run_from_growing(play):
    (play(BENT).path / "results/arms.csv").write_text("saved again by a spreadsheet")
    assert rows(play(BENT, seeds=7), "arms.csv")[0]["n"] == "7"


def test_primary_metrics_are_corrected_only_among_themselves(play):
    run = play(BENT + 'arms.worse.market.heads = 0.3\nprimary = ["winnings"]')
    tests = run.comparisons.filter(metric="winnings").sort("p")
    assert len(run.comparisons) == 4 and tests["p_holm"][0] == pytest.approx(2 * tests["p"][0])


def test_a_misspelt_primary_metric_stops_the_run_after_one_seed_and_loses_nothing(play, tmp_path):
    with pytest.raises(TrustLayerError, match=r"no metric 'winings'\. Did you mean 'winnings'"):
        play(BENT + 'primary = ["winings"]')
    assert len(simulations.load(tmp_path / "out").episodes) == 2
    assert len(play(BENT + 'primary = ["winnings"]').episodes) == 12


def test_a_reworded_question_gets_a_new_report_from_the_same_episodes(play):
    files = {file: file.stat().st_mtime_ns for file in play(BENT).path.rglob("*.parquet")}
    run = play(BENT + 'description = "Is it bent?"')
    assert "Is it bent?" in (run.path / "report.html").read_text() and run.verify(workers=1).redrawn == []
    assert {file: file.stat().st_mtime_ns for file in run.path.rglob("*.parquet")} == files != {}
    with pytest.raises(TrustLayerError, match="never overwritten"):
        play(BENT + 'description = "Is it bent?"')
    with pytest.raises(TrustLayerError, match="no metric 'winings'"):
        play(BENT + 'primary = ["winings"]')
    assert simulations.load(run.path, trust_code=True).verify(workers=1).redrawn == []


def test_a_sweeps_frames_name_the_arm_of_the_file_and_take_its_values_from_numpy(play):
    run = play(BENT, changes={"sweep.market.rounds": np.array([5, 10])}, seeds=2)
    assert set(run.metrics.filter(base_arm="bent")["arm"]) == {"bent-1", "bent-2"}
    assert set(run.effects["base_arm"]) == set(run.arms["base_arm"]) == {"fair", "bent"}
    assert "ledger" in run and "winnings" not in run


@pytest.mark.parametrize(
    ("p", "p_holm", "said"), [(0.2, 0.4, "told from chance"), (0.03, 0.06, "but not after Holm's"), (0.01, 0.02, "")]
)
def test_a_caution_tells_chance_from_a_correction(play, p, p_holm, said):
    run = play(BENT)
    run.summary.comparisons[0] = run.summary.comparisons[0].model_copy(update={"p": p, "p_holm": p_holm})
    told = "".join(cautions(Findings(run.scenario, run.summary)))
    assert said in told and bool(said) == bool(told)


def test_arms_that_play_alike_are_pointed_out(play):
    assert "had no effect" in (play("arms = { one = {}, two = {} }").path / "report.html").read_text()


def test_arms_that_differ_only_where_nothing_reads_are_refused():
    fee = "arms.ratings.market.challenge_fee=3"
    assert load_scenario("warrants", [fee])
    with pytest.raises(
        TrustLayerError, match="challenge_fee: the arms differ in it, but it does nothing while warrants"
    ):
        load_scenario("reputation", ["arms.m1.market.challenge_fee=3"])


def test_a_swept_keys_effect_is_its_mean_over_the_other_key(play):
    run = play("seeds = 4\nsweep.market = { heads = [0.2, 0.5, 0.9], rounds = [10, 30] }")
    by_seed = run.metrics.group_by("market.heads", "seed").agg(pl.mean("winnings")).sort("seed")
    last, first = (by_seed.filter(pl.col("market.heads") == heads)["winnings"] for heads in (0.9, 0.2))
    effect = run.effects.filter(metric="winnings", key="market.heads").row(0, named=True)
    assert effect["difference"] == pytest.approx(fmean(last - first)) == pytest.approx(2 * 0.7, abs=0.25)
    assert effect["low"] == pytest.approx(stats.ttest_rel(last, first).confidence_interval().low)
    assert "heads 0.2 to 0.9" in (run.path / "results/effects-on-winnings-a-toss.svg").read_text()
    assert ">winnings a toss<" in (run.path / "results/winnings-a-toss.svg").read_text()


def test_a_bound_just_below_zero_keeps_its_sign():
    assert str(as_cell(Difference(mean=-0.0187, low=-0.0373, high=-0.0001), "share")) == "-1.9 points (-3.7 to -0.0)"


@pytest.mark.parametrize(
    "text", ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", " =1", "a;=1+1", 'a;"=1"', "a\r\n=1", "\uff1d1+1"]
)
def test_no_cell_can_start_a_formula_whatever_the_separator(text):
    written = as_csv(pl.DataFrame({text: [text], "number": [-1.5]})).removeprefix("\ufeff")
    header, row = csv.reader(io.StringIO(written, newline=""))
    assert header[0].replace("'", "") == row[0].replace("'", "") == text and row[1] == "-1.5"
    for separator in ",;\t":
        cells = [cell for line in csv.reader(io.StringIO(written, newline=""), delimiter=separator) for cell in line]
        assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@\uff1d")) and cell != "-1.5"] == []


def test_only_a_file_beyond_ascii_has_the_mark_that_excel_needs():
    assert [as_csv(pl.DataFrame({"name": [name]})) for name in ("Zoe", "Zoë")] == ["name\nZoe\n", "\ufeffname\nZoë\n"]


def test_a_title_cannot_leave_the_folder_or_take_another_files_name():
    assert [file_stem(title, ["arms"]) for title in ("../../Sellers' pay", "Arms", "?")] == [
        "sellers-pay",
        "arms-2",
        "untitled",
    ]


def test_a_whole_table_is_exported_with_its_text_made_safe(tmp_path):
    changes = {"market.rounds": 1, "agents.learners.policy": "tests.marketplace.services.policies:Fixed"}
    changes["agents.learners.plan"] = {"quality": "low", "warrant": True, "reason": "=cmd|'/c calc'!A1 \x1b[2J"}
    run = simulations.run("deterrence", tmp_path, seeds=1, changes=changes, workers=1)
    notes = list(csv.DictReader(io.StringIO(trustlayer("export", run.path, "notes").stdout)))
    assert len(notes) == len(run["notes"]) > 0
    assert all(r"'=cmd|'/c calc'!A1 \x1b[2J" in "".join(row.values()) for row in notes)


@pytest.mark.parametrize(
    ("text", "name", "fix"),
    [
        ("[arms.one]\ncompare = []", "coins.toml", "Move it above the first"),
        ("arms.one.market.heads = [0.1, 0.9]", "coins.toml", "put the key under sweep"),
        ("", "coins", r"Did you mean .*coins\.toml"),
    ],
)
def test_a_newcomers_slip_is_told_its_fix(tmp_path, text, name, fix):
    (tmp_path / "coins.toml").write_text(COINS + text)
    with pytest.raises(TrustLayerError, match=fix):
        load_scenario(tmp_path / name)


def test_categories_are_made_safe_too_and_lists_are_json():
    frame = pl.DataFrame({"kind": pl.Series(["=1"], dtype=pl.Categorical), "bids": [[1, 2]]})
    assert list(csv.reader(io.StringIO(as_csv(frame))))[1] == ["'=1", "[1, 2]"]


def test_a_tiny_metric_is_not_shown_as_zero():
    assert str(as_cell(Interval(mean=0.0008, low=0.00052, high=0.0011), "number")) == "0.0008 (0.0005 to 0.0011)"


ODD = """
from typing import NamedTuple
from marketplace import table
from tests.simulations.coins import *

class OddSettings(CoinSettings):
    primary: int = 1

class Odd(Coins):
    settings: OddSettings
"""


@pytest.fixture
def odd(play, tmp_path, monkeypatch):
    """Plays a user's market, imported as a module, with some lines added to its class."""

    def played(lines="", changes=None, **flags):
        (tmp_path / "odd_market.py").write_text(f"{ODD}    {lines}\n")
        return play("seeds = 2", changes={"market.kind": "odd_market:Odd"} | (changes or {}), **flags)

    monkeypatch.syspath_prepend(tmp_path)
    yield played
    sys.modules.pop("odd_market", None)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("headline = ['winings']", "headline: this market has no metric 'winings'"),
        ("measure = classmethod(lambda *_: [Metric('winnings', 1, ''), Metric('seed', 1, '')])", "a metric seed"),
        ("def play(self): return {'tosses': super().play()['tosses'].with_columns(arm=7)}", "has a column arm"),
    ],
    ids=["headline", "metric", "column"],
)
def test_a_name_that_a_report_cannot_take_stops_the_run_early(odd, lines, message):
    with pytest.raises(TrustLayerError, match=message):
        odd(lines)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("headline = 'winnings'", "its headline is a text"),
        ("settings = OddSettings", "Write `settings: OddSettings`"),
        ("check = classmethod(lambda *_: 1 / 0)", r"Odd failed in its check: ZeroDivision.*odd_market.py, line 11"),
        ("def play(self): super().play()", "must return its tables"),
        ("def play(self): return {'ledger': super().play()['tosses']}", "a table ledger, which a run adds"),
        ("def play(self): return {'tosses': [1]}", "each made by `table`"),
        ("def play(self): table(Row := NamedTuple('Row', [('n', None | int)]), [Row(0.5)])", "Row.n holds what its"),
        ("measure = classmethod(lambda *_: None)", "must return its metrics"),
        ("def play(self): View(round=1, rond=2)", "rond"),
        ("def play(self): table(NamedTuple('Row', [('bids', list[int])]), [])", r"cannot hold list\[int\]"),
        ("measure = classmethod(lambda _, tables: tables['tosses']['no'])", r"in its measure: ColumnNotFound.*line 11"),
        ("measure = classmethod(lambda *_: [Metric('winnings', pl.Series([1]), '')])", "winnings is a Series"),
        ("measure = classmethod(lambda *_: [Metric('winnings', 1, '', 'percent')])", "no known unit: 'percent'"),
        ("charts = [Chart('line', 'A', '', 'x', 'y', len)]", "of no known kind: 'line'"),
        ("charts = [Chart('curve', 'A', '', 'x', 'y', lambda tables: tables['tosses'])]", "the columns x, y"),
        ("stories = classmethod(lambda *_: 1 / 0)", "stories: ZeroDivisionError"),
    ],
    ids=range(16),
)
def test_a_fault_in_a_users_market_is_named_with_its_place(odd, lines, message):
    with pytest.raises(TrustLayerError, match=message):
        odd(lines)


def test_a_retrace_with_no_return_is_named_and_idle_settings_need_none(odd):
    run = odd("retrace = idle_settings = classmethod(lambda *_: None)")
    with pytest.raises(TrustLayerError, match="retrace must return its tables"):
        run.verify(workers=1)


def test_a_dry_run_names_a_fault_in_a_users_market(odd, tmp_path):
    with pytest.raises(TrustLayerError):
        odd("def play(self): 1 / 0")
    changes = ["market.kind=odd_market:Odd", "agents.players.policy=llm"]
    with pytest.raises(TrustLayerError, match=r"Odd failed in its play: ZeroDivision.*line 11"):
        estimate(load_scenario(tmp_path / "coins.toml", changes=changes))


def test_control_characters_are_spelt_out_in_the_report_and_its_charts(odd):
    points = "lambda _: pl.DataFrame({'x': [1, 2], 'y': [1, 2]})"
    run = odd(rf"charts = [Chart('curve', 'A', '<i>\u202e', 'x\x1b\0', 'y', {points})]")
    assert r"&lt;i&gt;\u202e" in (run.path / "report.html").read_text()
    assert r"x\x1b\x00" in ElementTree.parse(run.path / "results" / "a.svg").getroot().itertext()


def test_a_frame_with_no_rows_has_its_columns(play):
    alone, swept = play("seeds = 2"), play(BENT + "sweep.market.rounds = [5, 10]", out="swept")
    assert alone.effects.is_empty() and alone.effects.columns == swept.effects.columns
    assert alone.comparisons.filter(pl.col("metric") == "winnings", pl.col("p_holm") < 0.05).is_empty()


def test_a_chart_with_nothing_but_nan_is_left_out(odd):
    run = odd(
        "charts = [Chart('curve', 'Void', '', 'x', 'y', lambda _: pl.DataFrame({'x': [1], 'y': [float('nan')]}))]"
    )
    assert "Void" not in (run.path / "report.html").read_text()


def test_seeds_are_not_added_once_a_users_module_or_setting_has_changed(odd):
    odd()
    with pytest.raises(TrustLayerError, match=r"market\.primary differs"):
        odd(changes={"market.primary": 2}, seeds=3)
    with pytest.raises(TrustLayerError, match=r"odd_market\.py differs"):
        odd("highlights = ()", seeds=3)


def test_a_later_release_that_measures_more_still_verifies_an_older_run(play, monkeypatch):
    path, measure = play(BENT).path, Coins.measure
    monkeypatch.setattr(Coins, "measure", lambda tables: [*measure(tables), Metric("more", 1, "more")])
    with pytest.raises(TrustLayerError, match="metrics/more is nothing"):
        simulations.load(path, trust_code=True).verify(workers=1)
    monkeypatch.setattr("simulations.verify.installed", lambda package: "99")
    assert simulations.load(path, trust_code=True).verify(workers=1).redrawn == ["results/metrics.csv"]
