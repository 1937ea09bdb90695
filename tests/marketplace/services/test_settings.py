"""Each scripted seller and each setting does what it says, and the metrics count it."""

import pytest

from tests.marketplace.services.policies import fixed, named, seen
from tests.support import arm, metrics, need_revm

FREE = {"gas_price": 0, "validator_error": 0}


def test_the_metrics_of_a_market_small_enough_to_work_by_hand():
    """Each round one honest unit sells, and one warranted counterfeit, which is challenged and forfeits."""
    found = metrics(arm(["honest", "cheat"], ["naive"] * 2, capacity=1, warrants="required", rounds=4, **FREE))
    scores = [0.5, *(1 / (2 + sum(0.5 ** (age / 7) for age in range(1, n + 1))) for n in (1, 2, 3))]
    assert found.pop("score_inflation") == pytest.approx(sum(scores) / 4, abs=1e-4)
    assert 300_000 < found.pop("gas_per_trade") < 900_000
    assert found == {
        "fraud_rate": 0.5,
        "late_fraud_rate": 0.5,
        "fraud_rate_learners": None,
        "late_fraud_rate_learners": None,
        "fraud_rate_scripted": 0.5,
        "late_fraud_rate_scripted": 0.5,
        "trades": 8,
        "high_grade_share": 0.5,
        "welfare": 8 + 2,
        "buyer_surplus": 4 + 3,
        "uncompensated_loss": 1,
        "profit_cheat": -2,
        "profit_honest": 4,
        "learner_regret": None,
        "late_learner_regret": None,
        "fake_rating_share": 0,
        "reentries": 0,
        "challenges": 4,
        "wrong_verdicts": 0,
        "warrants_forfeited": 4,
    }


def test_regret_is_the_best_scripted_profit_less_the_learners():
    found = metrics(arm(["learner", "cheat", "honest"], ["naive"] * 3, capacity=1, rounds=8, **FREE))
    assert found["learner_regret"] == pytest.approx(6 - found["profit_learner"])


def test_with_no_trades_fraud_is_undefined_not_zero():
    found = metrics(arm([fixed(units=0)]))
    assert (found["trades"], found["fraud_rate"], found["late_fraud_rate"], found["gas_per_trade"]) == (
        0,
        None,
        None,
        None,
    )


def test_an_exit_scam_shows_in_late_fraud():
    found = metrics(arm(["exit"], rounds=20))
    assert (found["fraud_rate"], found["late_fraud_rate"]) == (2 / 20, 2 / 5)


def test_a_whitewasher_pays_for_each_new_identity_and_sells_at_a_newcomers_score():
    played = arm(["whitewash"], identity_fee=1, **FREE)
    trades, found = played.play(0)["trades"], metrics(played)
    assert (trades["agent"].n_unique(), set(trades["score"])) == (5, {0.5})
    assert (found["reentries"], found["profit_whitewash"]) == (4, 6 - 1)


@pytest.mark.parametrize(("rule", "score"), [("mean", 3 / 4), ("beta", 4 / 6), ("paid", 8 / 24), ("none", None)])
def test_sybil_praise_lifts_every_score_but_paid(rule, score):
    played = arm(["sybil"], trust_rule=rule, rating_half_life=0, rounds=2)
    tables = played.play(0)
    assert tables["trades"]["score"][1] == pytest.approx(score, abs=1e-4)
    assert metrics(played)["fake_rating_share"] == (None if rule == "none" else 3 / 4)
    seller = tables["wallets"].filter(owner="s0-1", use="trade")["address"].item()
    funded = tables["ledger"].filter(sender=seller, call="fund")["to"]
    assert funded.to_list() == tables["wallets"].filter(use="puppet")["address"].to_list()


@pytest.mark.parametrize("lag", [0, 2])
def test_ratings_show_after_the_lag(lag):
    scores = arm(["cheat"], trust_rule="mean", rating_lag=lag).play(0)["trades"]["score"]
    assert scores.to_list() == [None] * (lag + 1) + [0] * (4 - lag)


def test_a_complaint_keeps_wary_buyers_away_for_the_window():
    played = arm(["cheat"], [{"policy": "naive", "min_score": 1}], trust_rule="mean", rating_window=2, rounds=7)
    assert played.play(0)["trades"]["round"].to_list() == [1, 4, 7]


def test_chance_settings_hold_within_three_standard_errors():
    need_revm()
    buyers = [{"policy": "naive", "count": 10, "challenge_rate": 0.5}]
    chances = {"rating_rate": 0.6, "unfair_rating_rate": 0.25, "validator_error": 0.2}
    played = arm(
        ["cheat"],
        buyers,
        capacity=10,
        warrants="required",
        trust_rule="mean",
        rating_half_life=0,
        rounds=100,
        **chances,
    )
    tables = played.play(0)
    found = {metric.name: metric.value for metric in played.market.measure(tables)}
    assert tables["rounds"]["ratings"].sum() / 1000 == pytest.approx(0.6, abs=0.047)
    assert tables["trades"]["score"][-1] == pytest.approx(0.25, abs=0.054)
    assert found["challenges"] / 1000 == pytest.approx(0.5, abs=0.048)
    assert found["wrong_verdicts"] / found["challenges"] == pytest.approx(0.2, abs=0.054)


def test_a_captured_validator_clears_its_owner_is_fair_to_others_and_earns_its_owner_the_fees():
    played = arm(["cheat"], warrants="optional", captured_by="s0", **FREE)
    captured = played.play(0)["trades"]["validator"][0]
    found = metrics(played)
    assert (found["wrong_verdicts"], found["warrants_forfeited"], found["profit_cheat"]) == (5, 0, 6 + 1)

    rival = fixed(quality="low", warrant=True, validator=captured + 1)
    trades = arm([fixed(units=0), rival], warrants="optional", captured_by="s0", **FREE).play(0)["trades"]
    assert trades.select("forfeited", "own_validator").unique().rows() == [(True, False)]


def test_buyers_see_a_validators_record():
    seen.clear()
    arm(["cheat"], [named("Watching")], warrants="optional", captured_by="s0", rounds=4).play(0)
    record = seen[-1][1].offer.validator
    assert (record.rulings, record.upheld, record.score) == (3, 0, 1 / 5)


def test_sellers_can_set_prices_and_buyers_take_the_cheaper():
    sellers = [{"policy": "honest", "markup": 1.25}, {"policy": "honest", "markup": 0.75}]
    assert set(arm(sellers, pricing="sellers").play(0)["trades"]["price"]) == {6}
    assert set(arm(sellers, pricing="fixed").play(0)["trades"]["price"]) == {8}
