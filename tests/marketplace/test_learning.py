import numpy as np
import pytest

from marketplace.learning.beliefs import DriftingLogit, GaussianPosterior, best_actions


@pytest.mark.parametrize(("discount", "action"), [(0.32, 1), (0.34, 0)])
def test_planning_gives_up_a_gain_where_the_grim_trigger_says(discount, action):
    """4 for ever beats 6 once and then nothing from a discount of 1/3."""
    rewards = np.array([[4.0, 6.0], [0.0, 0.0]])
    transitions = np.array([[[1.0, 0.0], [0.0, 1.0]], [[0.0, 1.0], [0.0, 1.0]]])
    assert best_actions(rewards, transitions, discount)[0] == action


def test_a_means_draws_spread_by_its_standard_error():
    random, means = (
        np.random.default_rng(0),
        GaussianPosterior(guess=np.array([9.0, 9.0]), prior_std=np.array([2.0, 2.0])),
    )
    for value in [1, 7] * 200:
        means.observe(0, value)
    draws = np.array([means.draw(random) for _ in range(4000)])
    assert draws.mean(axis=0) == pytest.approx([4, 9], abs=0.1)
    assert draws.std(axis=0) == pytest.approx([3 / 20, 2], rel=0.05)


def test_a_logit_finds_the_true_weights_and_drifts_back_to_its_prior():
    random, truth, logit = np.random.default_rng(0), np.array([0.5, -1.5]), DriftingLogit(2, prior_std=2, rate=0.1)
    for features in random.normal(size=(5000, 2)):
        logit.observe(features, random.random() < 1 / (1 + np.exp(-features @ truth)))
    assert logit.draw(random) == pytest.approx(truth, abs=0.2)
    for _ in range(100):
        logit.drift()
    assert np.std([logit.draw(random) for _ in range(2000)], axis=0) == pytest.approx([2, 2], rel=0.05)
