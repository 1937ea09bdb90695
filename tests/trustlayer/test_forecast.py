"""The rule that forecasts an agent's next rating."""

import pickle

import numpy as np
import pytest

from benchmarks.forecast_fit import fit
from simulations.backtest.protocol import backtest, replay
from tests import networks
from tests.support import shared
from trustlayer.ratings_file import read_ratings
from trustlayer.rules.forecast import WEIGHTS, Forecast


@pytest.fixture(scope="module")
def otc():
    return read_ratings(shared("data/bitcoin-otc.csv.gz"), hindsight=False).ratings


def scores(ratings):
    return [score for _, score in replay(Forecast(), ratings)]


def test_the_shipped_weights_come_from_the_first_70_percent_of_bitcoin_otc(otc):
    mark = int(0.7 * len(otc))
    blanked = [one._replace(rater="nobody", agent="nobody", value=0.0) for one in otc[mark:]]
    assert fit(otc[:mark] + blanked) == pytest.approx(WEIGHTS, abs=0.002)


def test_the_forecast_reaches_an_auc_of_088_on_bitcoin_otc(otc):
    assert backtest(otc, ["forecast"]).rules["forecast"].auc >= 0.88


@pytest.mark.parametrize(
    ("network", "margin"), [(networks.stars, -0.02), (networks.market, 0.03), (networks.exits, 0.03)]
)
def test_the_forecast_beats_mean_and_beta_where_conduct_changes_and_is_close_where_it_does_not(network, margin):
    found = backtest(network(seed=0), ["forecast", "mean", "beta"], workers=1).rules
    assert found["forecast"].auc > max(found["mean"].auc, found["beta"].auc) + margin


@pytest.mark.parametrize("network", [networks.stars, networks.market, networks.exits])
def test_the_mean_score_is_the_share_of_ratings_that_are_not_negative(network):
    cases = list(replay(Forecast(), network(seed=1)))
    assert np.mean([score for _, score in cases]) == pytest.approx(
        np.mean([c.value >= 0.5 for c, _ in cases]), abs=0.04
    )


def test_neither_the_pace_nor_the_size_of_values_changes_a_score():
    ratings = networks.exits(seed=2)
    other = [one._replace(time=1e6 + one.time / 1_000, value=0.5 + (one.value - 0.5) * 1e9) for one in ratings]
    assert scores(other) == pytest.approx(scores(ratings))


def test_a_pickled_forecast_goes_on_as_the_original_does_however_that_was_questioned():
    ratings, rule = networks.market(seed=3, rounds=20), Forecast()
    for rating in ratings[:400]:
        rule.observe(rating)
    copy = pickle.loads(pickle.dumps(rule))
    for rating in ratings[400:]:
        assert 0 < rule.score(rating.agent, rating.time) < 1
        rule.observe(rating)
        copy.observe(rating)
    assert [copy.score(one, 1e9) for one in ("s1", "new")] == [rule.score(one, 1e9) for one in ("s1", "new")]
