"""Burn-in, drift, power, listed seeds, and the comparison of two runs."""

import json

import numpy as np
import pytest
from scipy import stats

import simulations
from marketplace.core.window import RoundWindow
from simulations.analysis.power import detectable, seeds_needed
from simulations.analysis.statistics import paired_difference
from simulations.config.scenario import load_scenario
from simulations.config.seeds import read_seeds
from simulations.report.text import Findings
from tests.simulations.toy_games import formula
from tests.support import contents, trustlayer
from trustlayer import TrustLayerError


def play(out, seeds=3, changes=None, **market):
    return simulations.run(formula(**market), out, seeds=seeds, changes=changes, workers=1)


def test_a_transient_is_not_stated_as_the_finding_until_a_burn_in_leaves_it_out(tmp_path):
    run = play(tmp_path, transient=1)
    assert run.drift.select("difference", "verdict").rows() == [(-1, "drifting")] * 2
    assert Findings(run.scenario, run.summary).sentence().startswith("There is no steady finding, because the level")
    episodes = contents(tmp_path / "episodes")

    run = play(tmp_path, changes={"burn_in": 10}, transient=1)
    assert contents(tmp_path / "episodes") == episodes and set(run.drift["verdict"]) == {"steady"}
    assert (run.summary.arms["treated"]["level"].mean, run.summary.arms["treated"]["last"].mean) == (2, 10)
    assert Findings(run.scenario, run.summary).sentence().startswith("Compared with control, treated changed")
    assert run.verify(workers=1).metrics


def test_a_change_within_the_tolerance_is_steady_and_one_seed_cannot_tell(tmp_path):
    assert set(play(tmp_path / "small", transient=0.03).drift["verdict"]) == {"steady"}  # 2% of 2 is 0.04
    assert set(play(tmp_path / "one", seeds=1, transient=1).drift["verdict"]) == {"unclear"}


@pytest.mark.parametrize(("burn_in", "rounds", "left_out"), [(0.5, 41, 20), (0.29, 100, 29), (1, 5, 1), (30, 40, 30)])
def test_a_burn_in_is_a_share_or_a_number_of_rounds(burn_in, rounds, left_out):
    assert load_scenario(formula(rounds=rounds) | {"burn_in": burn_in}).rounds_left_out("control") == left_out


@pytest.mark.parametrize(("burn_in", "message"), [(20, "leaves none of the 20"), (2.5, "whole number"), (-1, "0")])
def test_a_burn_in_that_cannot_be_is_refused(burn_in, message):
    with pytest.raises(TrustLayerError, match=f"burn_in: .*{message}"):
        load_scenario(formula() | {"burn_in": burn_in})


def test_a_market_whose_tables_have_no_round_is_neither_called_steady_nor_given_a_burn_in(tmp_path):
    undated = {"kind": "tests.simulations.toy_games:Undated", "transient": 1}
    run = play(tmp_path / "a", **undated)
    assert set(run.drift["verdict"]) == {"unclear"} and "Drift was not tested" in (run.path / "report.html").read_text()
    with pytest.raises(TrustLayerError, match="no table with a column `round`"):
        play(tmp_path / "b", changes={"burn_in": 0.5}, **undated)


@pytest.mark.parametrize(
    ("name", "burn_in", "most"),
    [("bertrand", 0.9, "at most 263"), ("herding", 1, "no round"), ("asset-market", 1, "no round")],
)
def test_a_burn_in_is_refused_where_a_metric_needs_those_rounds(name, burn_in, most):
    with pytest.raises(TrustLayerError, match=most):
        load_scenario(name, [f"burn_in={burn_in}"])


@pytest.mark.parametrize(("name", "metric"), [("labour", "profit"), ("double-auction", "efficiency")])
def test_a_mean_per_round_is_the_mean_of_its_two_halves(name, metric):
    arm = load_scenario(name, ["market.rounds=8"]).arm()
    tables = arm.play(0)
    whole, *halves = (
        next(one.value for one in arm.measure(part) if one.name == metric)
        for part in (tables, RoundWindow(tables, 0, 4), RoundWindow(tables, 4, 8))
    )
    assert whole == pytest.approx(sum(halves) / 2) and whole > 0


def test_the_service_markets_metrics_after_a_burn_in_are_those_of_its_later_rows(finished_run):
    tables, found = (
        finished_run.tables("ratings", 0),
        {one.name: one.value for one in finished_run.metrics("ratings", 0)},
    )
    late = tables["rounds"][4:]
    assert found["trades"] == late["trades"].sum()
    assert found["fraud_rate"] == pytest.approx(late["counterfeits"].sum() / late["trades"].sum())
    assert found["welfare"] == pytest.approx(late["welfare"].mean(), abs=0.2)  # the set-up's gas still counts


@pytest.mark.parametrize(("size", "seeds"), [(0.2, 199), (0.5, 34), (0.8, 15), (1.0, 10)])
def test_the_seeds_that_an_effect_needs_are_those_of_the_textbook_table(size, seeds):
    spread = paired_difference([-3.0, 0.0, 3.0], [0.0] * 3)  # a standard deviation of 3, about a mean of 0
    assert seeds_needed(spread, 3 * size) == seeds


def test_a_difference_of_the_detectable_size_is_found_four_times_in_five():
    random = np.random.default_rng(0)
    gaps = random.normal(5, 2, 6)
    size = detectable(paired_difference(gaps.tolist(), [0.0] * 6))
    found = stats.ttest_1samp(random.normal(size, gaps.std(ddof=1), (20_000, 6)), 0, axis=1).pvalue < 0.05
    assert found.mean() == pytest.approx(0.8, abs=0.01)


def test_seeds_that_all_agree_say_nothing_of_power():
    even = paired_difference([1.0] * 5, [0.0] * 5)
    assert detectable(even) is seeds_needed(even, 0.1) is None


def test_power_reads_a_finished_run(tmp_path):
    run = play(tmp_path, seeds=5, noise=1)
    (row,) = json.loads(trustlayer("power", tmp_path, "--effect", 0.5, "--json").stdout)["comparisons"]
    assert row["seeds_needed"] == run.seeds_needed("level", 0.5) > 5
    assert row["detectable"] == run.summary.comparisons[0].detectable > 0.5


@pytest.mark.parametrize(
    ("given", "seeds"),
    [(3, [0, 1, 2]), ("3", [0, 1, 2]), ("7,", [7]), ("8, 3,10-12", [3, 8, 10, 11, 12]), ([5, 2], [2, 5])],
)
def test_seeds_are_a_count_or_a_list(given, seeds):
    assert read_seeds(given) == seeds


@pytest.mark.parametrize("given", [0, [], [1, 1], [-1], "5-3", "1,000", "0-99999999999", 2.5, True, [1.5], "x"])
def test_seeds_that_make_no_sense_are_refused(given):
    with pytest.raises(TrustLayerError):
        read_seeds(given)


def test_listed_seeds_play_as_they_do_among_others_and_more_can_be_added(tmp_path):
    whole, listed = play(tmp_path / "all", seeds=8, noise=1), play(tmp_path / "some", seeds=[7, 3], noise=1)
    assert listed.metrics.equals(whole.metrics.filter(whole.metrics["seed"].is_in([3, 7])))
    assert listed.summary.seeds == 2 and listed.verify(workers=1).metrics
    with pytest.raises(TrustLayerError, match="Only --seeds that include 3,7 can add"):
        play(tmp_path / "some", seeds=5, noise=1)
    assert play(tmp_path / "some", seeds=range(8), noise=1).summary == whole.summary


def test_two_runs_are_paired_on_shared_seeds_and_otherwise_get_welchs_test(tmp_path):
    first, same, other = (
        play(tmp_path / name, seeds, noise=1, a=a) for name, seeds, a in [("a", 4, 1), ("b", 6, 2), ("c", "10-15", 2)]
    )
    found = first.compare(same)
    assert found.settings == {"market.a": [1, 2]} and all(row.paired and row.n == 4 for row in found.changes)
    assert [(row.arm, row.against, round(row.mean, 9)) for row in found.changes] == [
        ("control", None, 0),
        ("treated", None, 2),
        ("treated", "control", 2),
    ]
    welch = stats.ttest_ind(*(run.metrics.filter(arm="treated")["level"] for run in (other, first)), equal_var=False)
    row = first.compare(other).changes[1]
    assert not row.paired and (row.p, row.low, row.high) == pytest.approx((welch.pvalue, *welch.confidence_interval()))


def test_compare_prints_what_differs_however_long_the_paths(finished_run, run_copy):
    second = run_copy.rename(run_copy.with_name("long" * 30))
    result = trustlayer("compare", finished_run.path, second, "--metric", "welfare")
    assert f"second: {second}" in result.stdout
    assert "warrants against ratings" in result.stdout and "Paired on the 2 seeds" in result.stdout
