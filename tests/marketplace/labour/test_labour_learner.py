"""The learner follows its incentives: the same code acts otherwise where other things pay."""

from random import Random

import numpy as np
import polars as pl
import pytest
from pytest import approx

from marketplace.labour import Practice
from marketplace.labour.beliefs import BatchLogit
from marketplace.labour.settings import LabourSettings
from simulations.config.scenario import load_scenario
from tests.marketplace.labour.hiring import metrics, platform, talent, workers


def learners(**market):
    return platform(workers("learner", 6), **{"rounds": 40, "jobs": 8} | market).play(0)


def checks(level, price):
    return metrics(learners(rounds=20, check_price=price, **talent(level)))["checks"]


def test_it_earns_more_than_workers_who_ignore_their_results():
    found = metrics(
        platform(workers("learner", 3), workers("fixed", 3), workers("random", 3), rounds=100, jobs=14).play(0)
    )
    assert found["profit_a"] > 1.1 * max(found["profit_b"], found["profit_c"])


def test_it_asks_less_where_clients_care_about_price():
    careless, thrifty = (metrics(learners(price_sensitivity=weight))["late_price"] for weight in (0, 0.9))
    assert thrifty < 0.7 < 0.9 < careless


@pytest.mark.slow
def test_at_the_default_settings_it_all_but_stops_training_if_training_does_nothing():
    useful, useless = (
        metrics(load_scenario("labour", changes).arm("learners").play(0))["training"]
        for changes in ([], ["market.training_gain=0"])
    )
    assert useless < 0.01 and useful > 0.05


def test_it_trains_for_standing_only_where_clients_care_about_standing():
    """Under flat pay a skill earns nothing else."""
    cared, ignored = (metrics(learners(price_sensitivity=weight))["training"] for weight in (0.5, 1))
    assert ignored < cared / 3


def test_its_practice_changes_no_skill_or_reputation_of_the_run():
    practised, fresh = (
        platform(workers(policy, 3), rounds=1, skills=1).play(0)["bids"] for policy in ("learner", "fixed")
    )
    assert set(practised["ability"]) == set(fresh["ability"])
    assert set(practised["reputation"]) == {0.5}


def test_an_apprenticeship_follows_the_rules_of_training_and_work():
    practice, random = Practice(LabourSettings(**talent(0.2) | {"training_gain": 0.2, "practice_gain": 0.5})), Random(0)
    rates = np.mean([practice.apprenticeship(2, 2, random) for _ in range(2_000)], axis=0)
    assert rates == approx([1 - 0.8**3, 1 - 0.8**3 / 2], abs=0.03)


def test_a_practice_contest_follows_the_clients_logit():
    practice, random = Practice(LabourSettings(price_sensitivity=0.25, noise=0.5)), np.random.default_rng(0)
    odds = (2**0.75 / 2**0.25) ** (1 / 0.5)
    wins = np.mean([practice.winner([(0.4, 0.4), (0.8, 0.8)], random) for _ in range(2_000)])
    assert wins == approx(odds / (1 + odds), abs=0.03)


@pytest.mark.parametrize("successes", [5, 30, 97])
def test_a_vague_belief_settles_on_the_observed_log_odds(successes):
    belief = BatchLogit(np.zeros(1), 1e6 * np.eye(1))
    belief.observe(np.ones((100, 1)), np.arange(100) < successes, steps=30)
    assert belief.mean == approx([np.log(successes / (100 - successes))], abs=1e-3)


def test_it_buys_fewer_checks_as_they_cost_more():
    free, dear, absurd = (checks(0.8, price) for price in (0, 5, 1_000))
    assert free > dear > absurd == 0


def test_it_takes_no_free_check_that_would_lower_its_standing():
    assert checks(0.1, 0) == 0


def test_it_does_not_train_in_the_last_round_or_without_patience():
    assert "train" not in learners(rounds=10)["turns"].filter(round=10)["activity"]
    assert metrics(platform(workers("learner", 4, patience=0)).play(0))["training"] == 0


def test_it_stays_legal_with_no_jobs_and_with_many_skills():
    slump = {"kind": "recession", "first": 1, "last": 3, "size": 1}
    tables = platform(workers("learner"), rounds=5, skills=64, shocks=[slump], check_price=1, prior=0).play(0)
    assert tables["refusals"].is_empty() and len(tables["bids"].filter(pl.col("round") > 3))
