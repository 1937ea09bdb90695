"""Learners against closed forms. They are told none of the numbers that these tests use."""

from statistics import fmean

import polars as pl
import pytest

from simulations.config.scenario import load_scenario
from tests.support import arm, metrics, need_revm

SEEDS = range(3)


@pytest.fixture(autouse=True)
def fast_engine():
    need_revm()


def late_fraud(scenario, name, *changes):
    played = load_scenario(scenario, changes).arm(name)
    return fmean(metrics(played, seed)["late_fraud_rate"] for seed in SEEDS)


def late(trades, rounds):
    return trades.filter(pl.col("round") > rounds * 3 / 4)


def test_in_one_seed_most_sales_are_lies_at_one_challenge_in_five_and_few_at_three_in_ten():
    rare, frequent = (metrics(load_scenario("deterrence").arm(name))["late_fraud_rate"] for name in ("c20", "c30"))
    assert rare > 0.5 > frequent


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "above", "below"), [("c10", 0.8, 1), ("c20", 0.5, 1), ("c30", 0, 0.3), ("c60", 0, 0.05)]
)
def test_a_warranted_lie_stops_paying_above_one_challenge_in_four(name, above, below):
    assert above <= late_fraud("deterrence", name) <= below


@pytest.mark.slow
@pytest.mark.parametrize("memory", [1, 2, 4, 8])
def test_a_learner_is_mostly_honest_when_the_business_at_stake_passes_the_cost_saved(memory):
    at_stake = 0.2 * 4 * sum(0.95**later for later in range(1, memory + 1))
    assert (late_fraud("reputation", f"m{memory}") < 0.5) == (at_stake > 4 - 2)


@pytest.mark.slow
def test_a_learner_with_no_care_for_the_future_cheats_whatever_is_at_stake():
    assert late_fraud("reputation", "m8", "agents.learners.discount=0") > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ratings", "warrants"])
def test_in_the_default_market_learners_earn_nearly_what_the_honest_script_does_from_the_first_round(name):
    played = load_scenario("warrants", ["market.rounds=200"]).arm(name)
    found = [metrics(played, seed) for seed in SEEDS]
    assert fmean(one["profit_honest"] - one["profit_learner"] for one in found) < 1.8


def test_a_learner_finds_that_fake_praise_lets_it_lie_to_a_buyer_who_goes_by_the_score():
    """Five fake ratings to one complaint hold its score at 0.83. Without them, three lies in ten take it below 0.7."""

    def lies_a_round(praise):
        played = arm(
            [{"policy": "learner", "praise": praise}], [{"policy": "naive", "min_score": 0.7}], capacity=1, rounds=160
        )
        return late(played.play(0)["trades"], 160)["counterfeit"].sum() / 40

    assert lies_a_round(False) < 0.4 < 0.7 < lies_a_round(True)


def test_a_learner_finds_the_highest_price_that_sells():
    trades = arm(["learner"], pricing="sellers", trust_rule="none", capacity=1, rounds=200).play(0)["trades"]
    assert (late(trades, 200)["price"] == 10).mean() > 0.8


def test_a_learner_finds_that_its_own_validator_makes_a_warranted_lie_safe():
    played = arm(["learner"], warrants="required", captured_by="s0", trust_rule="none", capacity=1, rounds=200)
    trades = late(played.play(0)["trades"], 200)
    assert (trades["counterfeit"] & trades["own_validator"]).mean() > 0.8


@pytest.mark.parametrize(
    "signal",
    [
        {"trust_rule": "beta"},
        {"trust_rule": "none", "warrants": "optional"},
        {"trust_rule": "none", "warrants": "required", "captured_by": "s1"},
    ],
    ids=["score", "warrant", "validator"],
)
def test_bayesian_buyers_learn_whichever_signal_tells_the_honest_seller_from_the_cheat(signal):
    played = arm(["honest", "cheat"], [{"policy": "bayesian", "count": 4}], capacity=4, rounds=100, **signal)
    trades = late(played.play(0)["trades"], 100)
    assert len(trades) > 90
    assert trades["counterfeit"].mean() < 0.15  # choosing blind gives a half


def test_bayesian_buyers_shun_a_market_of_cheats_but_never_stop_looking():
    buyers = [{"policy": "bayesian", "count": 10}]
    trades = late(arm(["cheat"], buyers, capacity=10, trust_rule="none", rounds=200).play(0)["trades"], 200)
    assert 0 < len(trades) < 0.15 * 500


def test_gas_that_costs_more_than_a_trade_gains_stops_the_trade():
    def late_trades(gas_price):
        return len(late(arm(["honest"], ["bayesian"], gas_price=gas_price, rounds=40).play(0)["trades"], 40))

    assert (late_trades(0.03), late_trades(40)) == (10, 0)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_one_good_rating_does_not_bury_an_honest_seller_below_a_known_cheat(seed):
    sellers = (
        load_scenario("warrants", ["agents.learners.praise=false", "market.rounds=200"])
        .arm("ratings")
        .play(seed)["trades"]["seller"]
    )
    assert (sellers == "honest-1").sum() > (sellers == "cheat-1").sum()
