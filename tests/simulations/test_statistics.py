import pytest
from scipy import stats

import simulations
from marketplace import Metric
from marketplace.reporting.intervals import interval
from simulations.analysis.statistics import holm, mann_whitney, paired_difference, ranks
from simulations.config.arm import Arm, ArmTable
from tests.simulations.coins import Coins


def numbers(record):
    return tuple(record.model_dump().values())


def test_an_interval_is_students_and_leaves_out_undefined_seeds():
    values = [3.0, 5.5, 4.0, 9.0]
    assert numbers(interval([*values, None])) == pytest.approx(
        (5.375, *stats.ttest_1samp(values, 0).confidence_interval(), 4)
    )


def test_a_shares_interval_stays_within_zero_and_one():
    assert numbers(interval([0, 1], share=True)) == (0.5, 0, 1, 2)


def test_fewer_than_two_seeds_give_no_interval():
    assert [numbers(interval([None])), numbers(interval([2]))] == [(None, None, None, 0), (2, None, None, 1)]
    assert numbers(paired_difference([1, None], [3, 4])) == (-2, None, None, 1, None, None)


def test_a_comparison_is_a_paired_t_test():
    arm, against = [3.0, 5.5, 4.0, 9.0], [2.0, 5.0, 4.5, 7.0]
    test = stats.ttest_rel(arm, against)
    expected = (0.75, *test.confidence_interval(), 4, test.pvalue, test.statistic / 4**0.5)
    assert numbers(paired_difference([*arm, 1], [*against, None])) == pytest.approx(expected)


def test_identical_arms_do_not_differ():
    assert numbers(paired_difference([1, 2], [1, 2])) == (0, 0, 0, 2, 1, None)


def test_equal_differences_get_the_sign_tests_p():
    assert paired_difference([1, 1, 1], [0, 0, 0]).p == stats.binomtest(3, 3).pvalue


def test_five_seeds_a_side_cannot_give_a_mann_whitney_p_below_2_in_252():
    assert mann_whitney([1, 2, 3, 4, 5, None], [6, 7, 8, 9, 10]) == pytest.approx(2 / 252)
    assert (mann_whitney([1, 1], [1, 1]), mann_whitney([1], [2, 3])) == (1, None)


def test_holm_multiplies_each_p_by_those_still_in_play_and_keeps_their_order():
    assert holm([0.01, 0.04, None, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, None, 0.09, 0.025, 0.9])


@pytest.mark.slow
def test_identical_arms_on_independent_seeds_differ_about_one_time_in_twenty():
    market = {"kind": "tests.simulations.coins:Coins", "rounds": 30}
    coins = Arm(ArmTable(market=market, agents={"players": {"role": "player", "policy": "bold"}}))
    metrics = (coins.market.measure(coins.play(seed))[0].value for seed in range(10**6))
    experiments = [[[next(metrics) for _ in range(10)] for _ in "ab"] for _ in range(600)]
    p_values = [paired_difference(*arms).p for arms in experiments]
    low, high = stats.binom.interval(0.99, 600, 0.05)
    assert low <= sum(p < 0.05 for p in p_values) <= high
    assert sum(mann_whitney(*arms) < 0.05 for arms in experiments) <= high  # ties make it cautious

    reports = [p_values[start : start + 10] for start in range(0, 600, 10)]
    assert sum(min(holm(report)) < 0.05 for report in reports) <= stats.binom.ppf(0.995, 60, 0.05)
    assert sum(min(report) < 0.05 for report in reports) > stats.binom.ppf(0.995, 60, 0.05)


def test_differences_that_are_equal_but_for_rounding_get_the_sign_test():
    found = paired_difference([0.1 + 0.2, 0.3], [0.0, 0.0])
    assert (found.p, found.effect_size) == (0.5, None)


def test_a_rank_is_certain_only_where_the_seeds_agree():
    luck = [0, 50, -50, 20, -20, 5]  # shared by the arms, so it says nothing of their order
    gaps = {"last": [0] * 6, "second": [3, 1] * 3, "third": [1, 2.9] * 3, "first": [9] * 6}
    found = ranks({arm: [one + two for one, two in zip(luck, gap, strict=True)] for arm, gap in gaps.items()})
    assert [(arm, numbers(rank)) for arm, rank in found.items()] == [
        ("first", (1, 1, 1)),
        ("second", (2, 2, 3)),
        ("third", (3, 2, 3)),
        ("last", (4, 4, 4)),
    ]
    assert [(arm, numbers(rank)) for arm, rank in ranks({"a": [1, None], "b": [2, 0]}).items()] == [
        ("b", (1, None, None)),
        ("a", (2, None, None)),
    ]


class Lucky(Coins):
    @classmethod
    def measure(cls, tables):
        won = bool(tables["tosses"]["won"][0])
        return [Metric("winnings", won, "lucky starts", "share"), Metric("rare", 1 if won else None, "rare")]


def test_a_yes_or_no_metric_has_a_binomial_interval_and_a_metric_of_few_seeds_says_how_few(tmp_path):
    scenario = (
        f'market = {{ kind = "{__file__}:Lucky", rounds = 1 }}\nagents.p = {{ role = "player", policy = "bold" }}'
    )
    (tmp_path / "lucky.toml").write_text(scenario)
    run = simulations.run(tmp_path / "lucky.toml", tmp_path / "run", workers=1)
    wins, found = int(run.metrics["winnings"].sum()), run.summary["arms"]["main"]["winnings"]
    assert (found["low"], found["high"]) == pytest.approx(stats.binomtest(wins, 10).proportion_ci())
    assert f"n = {wins}" in (run.path / "report.html").read_text()
