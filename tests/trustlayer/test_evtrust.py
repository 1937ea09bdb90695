"""The rule after Ev-Trust, against sums done by hand and Student's t."""

from random import Random

import numpy as np
import pytest
from scipy.stats import t as student

from trustlayer.rules import Rating, make_rule
from trustlayer.rules.evtrust import has_drifted

DAY = 86_400


def rule(*ratings, **memory):
    """Each rating is a rater, an agent and a value, all at time 0."""
    made = make_rule("evtrust", set(), **memory)
    for rating in ratings:
        made.observe(Rating(*rating, 0))
    return made


@pytest.mark.parametrize("spread", [0.02, 0.1, 5])
def test_steady_gaussian_quality_raises_three_false_alarms_in_a_hundred_whatever_its_variance(spread):
    assert student.cdf(-2, 19) == pytest.approx(0.030, abs=1e-4)
    records = np.random.default_rng(int(100 * spread)).normal(0.7, spread, (60_000, 21)).tolist()
    assert np.mean([has_drifted(one[-1], one[:-1]) for one in records]) == pytest.approx(0.030, abs=0.002)


def test_the_same_dip_is_drift_in_a_steady_seller_and_noise_in_an_erratic_one():
    assert (has_drifted(0.6, [0.78, 0.82] * 10), has_drifted(0.6, [0.6, 1.0] * 10)) == (True, False)


def test_a_short_record_a_rise_and_a_hairs_dip_from_a_spotless_record_raise_no_alarm():
    assert not (has_drifted(0, [1] * 4) or has_drifted(1, [0] * 20) or has_drifted(0.99, [1] * 20))


def test_a_newcomer_has_one_half():
    assert [rule(("me", "other", 1)).score("new", 0, viewer) for viewer in (None, "me")] == [0.5, 0.5]


@pytest.mark.parametrize("n", [0, 1, 2, 3])
def test_own_trust_weighs_n_in_n_plus_two_after_n_dealings(n):
    own, direct, indirect = n / (n + 2), (n + 1) / (n + 2), 1 / 3
    score = rule(("peer", "shop", 0), *[("me", "shop", 1)] * n).score("shop", 0, "me")
    assert score == pytest.approx(own * direct + (1 - own) * indirect)


def test_the_gate_reads_only_which_side_of_the_middle_a_value_is():
    scores = [rule(("peer", "shop", value)).score("shop", 0) for value in (-9, 0.4, 0.5, 0.6, 1e30)]
    assert scores == pytest.approx([1 / 3, 1 / 3, 1 / 2, 2 / 3, 2 / 3])


@pytest.mark.parametrize(
    "past",
    [[("me", "friend", 1), ("me", "foe", 0)], [("friend", "old", 1), ("foe", "old", 0), ("me", "old", 1)]],
    ids=["rated", "agreed with"],
)
def test_a_peer_is_heard_as_far_as_the_viewer_trusts_it(past):
    made = rule(*past, ("friend", "shop", 1), ("foe", "shop", 0))
    assert made.score("shop", 0, "me") == pytest.approx(2 / 3 * 2 / 3 + 1 / 3 * 1 / 3)
    assert made.score("shop", 0, "stranger") == pytest.approx(0.5)


def test_evidence_halves_each_half_life():
    assert rule(*[("peer", "shop", 1)] * 4, half_life=3).score("shop", 3 * DAY) == pytest.approx((2 + 1) / (2 + 2))


def test_an_alarm_halves_the_passes_that_every_rater_has_counted():
    passed = [("peer", "shop", 1)] * 8
    assert rule(*passed).score("shop", 0) == pytest.approx(9 / 10)
    assert rule(*passed, ("victim", "shop", 0)).score("shop", 0) == pytest.approx(
        np.average([5 / 6, 1 / 3], weights=[4 / 6, 1 / 3])
    )


def test_asking_changes_no_later_answer():
    random, asked, silent = Random(0), rule(half_life=7), rule(half_life=7)
    for day in range(300):
        rating = Rating(random.randrange(8), random.randrange(5), random.choice([0, 0.5, 1, 1, 1, 1]), day * DAY / 9)
        asked.observe(rating)
        silent.observe(rating)
        asked.score(random.randrange(5), rating.time, random.randrange(8))
    pairs = [(agent, 40 * DAY, viewer) for agent in range(5) for viewer in (None, *range(8))]
    assert [asked.score(*pair) for pair in pairs] == [silent.score(*pair) for pair in pairs]
