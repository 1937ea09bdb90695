"""The settings and policies with which the labour market plays AI-Work's own game."""

from math import log
from random import Random

import numpy as np
import polars as pl
import pytest
from pytest import approx

from marketplace import SettingError
from marketplace.core.ledger import Ledger, read_entries
from marketplace.labour import LabourMarket
from marketplace.labour.matching import match, match_by_offers, rank_bidders
from marketplace.labour.per_job import Mark, PerJobReputation
from marketplace.labour.settings import LabourSettings, PerJobSettings
from tests.marketplace.labour.hiring import metrics, platform, talent, watched, workers
from tests.marketplace.labour.test_labour_matching import blocking_pairs
from trustlayer.chain import local_chain

ALWAYS = {"budgets": [10], "chance": 1}
RATED = {"slots": ALWAYS, "per_job": {}, "warm_up": True, "free_test": True}


def test_reputation_follows_a_worked_example_and_a_test_leaves_no_evidence():
    reputation = PerJobReputation(PerJobSettings(kept=0.5, window=2), prior_weight=2)

    def after(jobs=(), tests=()):
        reputation.close_round([Mark(who, "s", y) for who, y in jobs], [Mark(who, "s", y) for who, y in tests])
        return reputation.scores[1, "s"]

    assert after([(1, 0.4), (2, 0.8)]) == approx((0.4 + 2 * 0.6) / 3)
    assert after([(1, 0.2), (1, 0.6)]) == approx((0.2 + 0.4 + 2 * 0.4) / 3.5)  # then r = 0.8 and n = 1.75
    assert after(tests=[(1, 0.9)]) == approx((0.4 + 0.9 + 2 * 0.4) / 3.875)
    assert after([(1, 1.0)]) == approx((0.4 + 1 + 2 * 0.8) / 3.875)
    assert reputation.scores[2, "s"] == approx((0.8 + 2 * 0.6) / 3)


def test_each_side_gets_its_first_choice_when_it_proposes():
    wishes, scores = [[1, 2], [2, 1]], {(0, 1): 0, (1, 1): 1, (0, 2): 1, (1, 2): 0}
    assert match(wishes, scores, 1) == {1: 0, 2: 1}
    assert match_by_offers(wishes, rank_bidders(scores), 1) == {1: 1, 2: 0}


def test_offers_end_in_a_stable_matching_that_no_job_likes_less_than_the_workers():
    for random in map(Random, range(200)):
        wishes, capacity = [random.sample(range(6), random.randint(0, 6)) for _ in range(4)], random.randint(1, 3)
        scores = {(worker, job): random.random() for worker, jobs in enumerate(wishes) for job in jobs}
        holders = match_by_offers(wishes, rank_bidders(scores), capacity)
        assert blocking_pairs(dict(enumerate(wishes)), scores, capacity, holders) == []
        assert all(
            scores[holders[job], job] >= scores[who, job] for job, who in match(wishes, scores, capacity).items()
        )


@pytest.mark.parametrize("proposers", ["workers", "jobs"])
@pytest.mark.parametrize(("most_bids", "hired"), [(1, 2), (2, 1)])
def test_a_bid_that_cannot_win_still_takes_a_place_on_the_shortlist(proposers, most_bids, hired):
    """The cheap worker wants the second job and the dear one the first, whose only place the cheap one can fill."""
    groups = workers("greedy", price=0.1, training=0), workers("shuffled", price=1, training=0)
    keys = {"skills": 1, "capacity": 1, "binding_bids": 1, "shortlist": 1, "noise": 0, "rounds": 1}
    arm = platform(*groups, slots={"budgets": [5, 10], "chance": 1}, most_bids=most_bids, proposers=proposers, **keys)
    bids = arm.play(0)["bids"]
    assert (len(bids), len(bids.filter(fate="won"))) == (2, hired)


def test_a_bounded_score_is_the_logarithm_of_u_over_one_plus_u():
    bids = platform(workers("random"), client_score="bounded", noise=0, price_sensitivity=0.4).play(0)["bids"]
    utility = bids["standing"] ** 0.6 * (bids["price"] / bids["budget"]) ** -0.4
    assert bids["score"].to_list() == approx([log(one / (1 + one)) for one in utility])


def test_a_grade_is_the_skill_with_noise_and_sets_pay_rating_and_output():
    keys = {"slots": ALWAYS, "skills": 20, "capacity": 20, "most_bids": 20, "rounds": 20, "pay": "performance"}
    tables = platform(workers("shuffled", training=0), grade_noise=0.2, **keys, **talent(0.5)).play(0)
    grades = tables["bids"]["grade"]
    assert (grades.mean(), grades.std()) == approx((0.5, 0.1), abs=0.015)
    assert tables["bids"]["paid"].to_list() == approx((9 * grades).to_list())
    assert tables["ratings"]["value"].to_list() == approx(grades.to_list(), abs=0.005)
    assert metrics(tables)["output"] == approx(10 * grades.sum() / 20)


def test_a_job_gives_a_step_only_by_chance():
    keys = talent(0) | {"practice_gain": 0.5, "practice_chance": 0.25, "skills": 20, "capacity": 20, "most_bids": 20}
    bids = platform(workers("shuffled", training=0), slots=ALWAYS, **keys).play(0)["bids"]
    assert -np.log2(1 - bids.filter(round=8)["ability"].to_numpy()).mean() == approx(7 * 0.25, abs=0.75)


def test_a_loser_practises_and_it_and_a_trainer_are_rated_at_their_true_skill():
    groups = [workers("shuffled", price=price, training=lazy) for price, lazy in ((0.05, 0), (1, 0), (1, 1))]
    keys = talent(0.2) | {"practice_gain": 0.5, "training_gain": 0.75, "skills": 1, "noise": 0, "rounds": 1}
    tables = platform(*groups, losers_practise=True, grade_noise=0, **RATED, **keys).play(0)
    ratings = tables["ratings"].join(tables["workers"], "agent").sort("round", "group")
    assert ratings["value"].to_list() == approx([0.2, 0.2, 0.2, 0.2, 0.6, 0.8])
    assert (ratings["rater"] == tables["terms"]["validator"].item()).to_list() == [False] * 4 + [True] * 2


def test_a_replay_rebuilds_the_reputation_by_job():
    arm = platform(workers("baselines", 4, fixed=2), workers("learner"), grade_noise=0.1, capacity=1, **RATED)
    tables, ledger = arm.play(0), Ledger(local_chain())
    forged = tables | {"bids": tables["bids"].with_columns(reputation=0.0, standing=0.0)}
    rebuilt = LabourMarket.retrace(arm.settings, forged, ledger, ledger.replay(read_entries(tables["ledger"]), 8))
    assert rebuilt["bids"].equals(tables["bids"]) and tables["bids"]["reputation"].n_unique() > 10


def test_slots_are_dealt_to_the_skills_and_a_budget_shock_is_a_recession():
    cut = [{"kind": "budget", "first": 2, "last": 2, "size": 1}]
    slots = {"budgets": [10, 8], "count": 5, "chance": 1}
    tables, views = watched(platform(workers("greedy"), skills=2, slots=slots, shocks=cut, rounds=2))
    assert [(job.skill[-1], job.budget) for job in views[0].jobs] == [*zip("12121", [10, 10, 8, 8, 10], strict=True)]
    assert tables["rounds"].select("budgets", "is_recession").rows() == [(46, False), (5, True)]


def test_a_slot_is_listed_by_its_chance():
    listed = platform(workers("greedy"), slots={"count": 200, "chance": 0.3}).play(0)["rounds"]["jobs"]
    assert listed.mean() == approx(60, abs=7)


def test_only_winning_bids_are_shown():
    tables, views = watched(platform(workers("random", 3), bids="winners", rounds=2))
    won = tables["bids"].filter(round=1, fate="won").select("agent", "price").rows()
    assert [(bid.worker, bid.price) for bid in views[-1].last_bids] == won != []


def test_the_first_seats_of_a_mixed_group_keep_their_order_and_train_its_first_skill_unless_told_otherwise():
    groups = workers("baselines", 3, fixed=2, training=0.5), workers("fixed-order", training=0.5, trains="any")
    tables = platform(*groups, slots=ALWAYS, skills=8, rounds=20).play(0)
    firsts = tables["bids"].unique(["round", "agent"], keep="first").join(tables["workers"], "agent")
    lessons = tables["turns"].drop_nulls("trained").rename({"trained": "skill"})
    skills = pl.concat([rows.select("seat", "skill") for rows in (firsts, lessons)]).unique()
    assert set(skills.filter(pl.col("seat").is_unique())["seat"]) == {"a-1", "a-2"}
    assert firsts.filter(seat="b-1")["skill"].n_unique() == 1


@pytest.mark.parametrize("independent", [False, True])
def test_markets_of_different_sizes_share_their_jobs_unless_they_are_independent(independent):
    one, two = (platform(workers("fixed", count), independent_sizes=independent).play(0) for count in (1, 2))
    assert one["rounds"].equals(two["rounds"]) != independent


def test_a_model_is_told_each_rule_that_differs():
    changes = [{}, {"grade_noise": 0.0}, {"binding_bids": 2}, {"shortlist": 2}, {"bids": "winners"}]
    changes += [{"practice_chance": 0.5}, {"losers_practise": True}, {"free_test": True}, {"warm_up": True}]
    assert len({LabourMarket.instructions(LabourSettings(**keys), "worker") for keys in changes}) == len(changes)


@pytest.mark.parametrize(
    ("market", "key"),
    [
        ({"warm_up": True}, "market.warm_up"),
        ({"warm_up": True, "slots": {"count": 1_000}}, "market.warm_up"),
        ({"per_job": {}, "trust_rule": "funder"}, "market.trust_rule"),
    ],
)
def test_variants_that_do_not_go_together_are_refused_by_key(market, key):
    with pytest.raises(SettingError) as refusal:
        platform(workers("fixed", 300), **market)
    assert refusal.value.key == key
