import pytest
from scipy import stats

from simulations.statistics import interval, paired_difference


def test_an_interval_is_students_and_leaves_out_undefined_seeds():
    values = [3.0, 5.5, 4.0, 9.0]
    assert interval([*values, None]) == pytest.approx((5.375, *stats.ttest_1samp(values, 0).confidence_interval(), 4))


def test_a_shares_interval_stays_within_zero_and_one():
    assert interval([0, 1], share=True) == (0.5, 0, 1, 2)


def test_fewer_than_two_seeds_give_no_interval():
    assert [interval([None]), interval([2])] == [(None, None, None, 0), (2, None, None, 1)]
    assert paired_difference([1, None], [3, 4]) == (-2, None, None, None, 1)


def test_a_comparison_is_a_paired_t_test():
    arm, against = [3.0, 5.5, 4.0, 9.0], [2.0, 5.0, 4.5, 7.0]
    test = stats.ttest_rel(arm, against)
    expected = (0.75, *test.confidence_interval(), test.pvalue, 4)
    assert paired_difference([*arm, 1], [*against, None]) == pytest.approx(expected)


def test_identical_arms_do_not_differ():
    assert paired_difference([1, 2], [1, 2]) == (0, 0, 0, 1, 2)
