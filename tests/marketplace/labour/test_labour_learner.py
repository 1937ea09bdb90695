"""The learner follows its incentives: the same code acts otherwise where other things pay."""

import polars as pl

from tests.marketplace.labour.hiring import figures, platform, talent, workers


def learners(**market):
    return platform(workers("learner", 6), **{"rounds": 40, "jobs": 8} | market).play(0)


def test_it_earns_more_than_workers_who_ignore_their_results():
    found = figures(
        platform(workers("learner", 3), workers("fixed", 3), workers("random", 3), rounds=100, jobs=14).play(0)
    )
    assert found["profit_a"] > 1.1 * max(found["profit_b"], found["profit_c"])


def test_it_asks_less_where_clients_care_about_price():
    careless, thrifty = (figures(learners(price_sensitivity=weight))["late_price"] for weight in (0, 0.9))
    assert thrifty < 0.7 < 0.9 < careless


def test_it_trains_more_where_training_turns_out_to_work():
    keys = talent(0.1) | {"skills": 1, "rounds": 80, "pay": "performance", "work_cost": 0}
    useless, useful = (figures(learners(**keys | {"training_gain": gain}))["training"] for gain in (0, 0.05))
    assert useful > 1.2 * useless


def test_it_buys_fewer_checks_as_they_cost_more():
    free, dear, absurd = (figures(learners(rounds=20, check_price=price))["checks"] for price in (0, 5, 1_000))
    assert free > dear > absurd == 0


def test_it_does_not_train_in_the_last_round_or_without_patience():
    assert "train" not in learners(rounds=10)["turns"].filter(round=10)["activity"]
    assert figures(platform(workers("learner", 4, patience=0)).play(0))["training"] == 0


def test_it_stays_legal_with_no_jobs_and_with_many_skills():
    slump = {"kind": "recession", "first": 1, "last": 3, "size": 1}
    tables = learners(rounds=8, skills=64, shocks=[slump], check_price=1, prior=0)
    assert tables["refusals"].is_empty() and len(tables["bids"].filter(pl.col("round") > 3))
