"""Median, trimmed and funder, against closed forms and the standard statistics."""

import pickle
from random import Random
from statistics import fmean, median

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import trim_mean

from trustlayer import TrustLayerError
from trustlayer.rules import DAY, Rating, make_rule
from trustlayer.rules.votes import Trimmed

VOTES = ["median", "trimmed", "funder"]
histories = st.lists(st.lists(st.floats(0, 1), min_size=1, max_size=4), min_size=1, max_size=25)


def rule(name, ratings=(), **memory):
    made = make_rule(name, {"funder", "payment"}, **memory)
    for rating in ratings:
        made.observe(rating)
    return made


def wallets(values, label="honest", day=0, funder=None):
    return [Rating((label, number), "agent", value, day * DAY, funder=funder) for number, value in enumerate(values)]


def score(name, ratings, day=0, **memory):
    return rule(name, ratings, **memory).score("agent", day * DAY)


def by_rater(history):
    return [Rating(rater, "agent", value, 0) for rater, values in enumerate(history) for value in values]


def test_a_newcomer_has_no_median_or_trimmed_mean_and_one_half_by_funder():
    assert [score(name, []) for name in VOTES] == [None, None, 0.5]


@given(histories)
def test_the_median_is_that_of_each_raters_mean(history):
    assert score("median", by_rater(history)) == pytest.approx(median(map(fmean, history)))


@given(histories)
def test_the_trimmed_mean_is_scipys_once_a_fifth_of_the_votes_is_whole(history):
    assert score("trimmed", by_rater(history)) == pytest.approx(trim_mean([*map(fmean, history)] * 5, 0.2))


@given(histories)
def test_funder_is_beta_over_raters_that_stand_alone(history):
    assert score("funder", by_rater(history)) == pytest.approx((sum(map(fmean, history)) + 1) / (len(history) + 2))


@pytest.mark.parametrize("n", [1, 2, 10, 51])
def test_n_plus_one_wallets_set_the_median_and_n_minus_one_do_nothing(n):
    scores = [score("median", wallets([0.5] * n) + wallets([0.9] * fakes, "fake")) for fakes in (n - 1, n, n + 1)]
    assert scores == [0.5, 0.7, 0.9]


def test_a_fifth_of_the_wallets_cannot_move_the_trimmed_mean():
    assert score("trimmed", wallets([0.5] * 8 + [1] * 2)) == pytest.approx(0.5)
    assert score("trimmed", wallets([0.5] * 7 + [1] * 3)) == pytest.approx((5 * 0.5 + 1) / 6)


@pytest.mark.parametrize("name", VOTES)
def test_repeats_and_values_off_the_scale_gain_nothing(name):
    honest = wallets([0.2, 0.4])
    assert score(name, honest + wallets([1e36], "fake") * 1000) == score(name, honest + wallets([1], "fake"))
    assert score(name, honest + wallets([-1e36], "fake")) == score(name, honest + wallets([0], "fake"))


@pytest.mark.parametrize("half_life", [None, 7])
@pytest.mark.parametrize("fakes", [1, 2, 1000])
def test_extra_wallets_under_one_root_change_nothing(fakes, half_life):
    ratings = wallets([0, 0]) + wallets([1] * fakes, "fake", funder="root")
    assert score("funder", ratings, half_life=half_life) == (1 + 1) / (3 + 2)


def test_a_root_shares_its_vote_with_those_it_funds():
    ratings = [Rating("root", "agent", 0, 0), *wallets([1, 1, 1], funder="root")]
    assert score("funder", ratings) == pytest.approx((0.75 + 1) / (1 + 2))


def test_separately_funded_wallets_lift_funder_as_they_do_beta():
    assert score("funder", wallets([1] * 8)) == pytest.approx(0.9)


def test_funder_is_refused_a_source_without_funders():
    with pytest.raises(TrustLayerError, match="funder needs each rating's funder"):
        make_rule("funder", {"payment"})


@pytest.mark.parametrize("window", [None, 100])
def test_a_vote_weighs_half_after_a_half_life(window):
    old, new = [0.1, 0.2, 0.3, 0.9], [0.5, 0.7, 1.0]
    ratings = wallets(old) + wallets(new, "late", day=7)
    scores = [score(name, ratings, day=14, half_life=7, window=window) for name in VOTES]
    by_funder = (sum(old) / 4 + sum(new) / 2 + 1) / (4 / 4 + 3 / 2 + 2)
    assert scores == pytest.approx([median(old + new * 2), trim_mean(old + new * 2, 0.2), by_funder])


def test_a_vote_leans_to_the_raters_later_ratings():
    assert score("median", wallets([0]) + wallets([1], day=7), day=7, half_life=7) == pytest.approx(1 / 1.5)


def test_ancient_votes_still_have_a_median_but_leave_funder_at_its_prior():
    assert [score(name, wallets([0.8] * 3), day=10**6, half_life=7) for name in VOTES] == [0.8, 0.8, 0.5]


@pytest.mark.parametrize("name", VOTES)
@pytest.mark.parametrize("half_life", [None, 3])
def test_a_score_is_of_the_ratings_in_the_window_whatever_was_asked_before(name, half_life):
    random = Random(0)
    ratings = [Rating(random.randrange(6), "agent", random.random(), step * DAY / 2) for step in range(60)]
    asked = rule(name, half_life=half_life, window=4)
    for seen, rating in enumerate(ratings, 1):
        asked.observe(rating)
        recent = [earlier for earlier in ratings[:seen] if rating.time - earlier.time <= 4 * DAY]
        assert asked.score("agent", rating.time) == score(name, recent, rating.time / DAY, half_life=half_life)
    assert asked.score("agent", 40 * DAY) == score(name, [])


@pytest.mark.parametrize("name", ["mean", "beta", "paid", *VOTES])
@pytest.mark.parametrize("window", [None, 30])
def test_a_pickled_rule_carries_on(name, window):
    early, late = wallets([0.2, 1]), wallets([0.7], "late", day=1)
    copy = pickle.loads(pickle.dumps(rule(name, early, half_life=7, window=window)))
    copy.observe(*late)
    assert copy.score("agent", DAY) == score(name, early + late, 1, half_life=7, window=window)


@pytest.mark.parametrize("arguments", [{"trim": 0.5}, {"trim": -0.1}, {"half_life": 0}, {"window": -1}])
def test_a_senseless_setting_is_refused_by_name(arguments):
    with pytest.raises(TrustLayerError, match=next(iter(arguments))):
        Trimmed(**arguments)
