import re
from math import log
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

from marketplace import SettingError
from marketplace.core.ledger import Ledger, read_entries
from marketplace.core.policy import settings_model
from marketplace.labour import Bid, LabourMarket, Plan
from marketplace.labour.abilities import Abilities
from marketplace.labour.metrics import premiums
from marketplace.labour.settings import LabourSettings, PerJobSettings, RingSettings, Shock, SlotSettings
from tests.marketplace.labour.hiring import Checker, Silent, metrics, platform, talent, watched, workers
from trustlayer.chain import local_chain

SCRIPTED = workers("random", 3), workers("specialist", 2, apprenticeship=2)
RING = {"group": "a", "wallets": 3, "ratings": 2, "wallet_cost": 2, "rating_cost": 0.25}


def shock(kind, size, first=3, last=5):
    return {"shocks": [{"kind": kind, "first": first, "last": last, "size": size}]}


def test_views_depend_on_skills_only_through_outcomes(monkeypatch):
    """`repr` shows excluded fields too. With outcomes cut loose from skills, nothing else may tell two worlds apart."""

    def seen(**skills):
        groups = workers("learner", 3), workers(Checker), *SCRIPTED
        tables, views = watched(platform(*groups, bids="open", check_price=0, **skills))
        assert len(tables["checks"])
        return list(map(repr, views)), set(tables["bids"]["ability"])

    assert seen(**talent(0.1))[0] != seen(least_talent=0.7, most_talent=0.9)[0]
    monkeypatch.setattr(Abilities, "succeeds", lambda self, skill, luck: luck < 0.5)
    (poor, low), (gifted, high) = seen(**talent(0.1)), seen(least_talent=0.7, most_talent=0.9)
    assert max(low) < min(high)
    assert poor == gifted


def test_the_instructions_do_not_depend_on_skills_or_shocks():
    games = LabourSettings(), LabourSettings(**talent(0.9), shocks=[Shock(kind="price", first=1, last=2, size=1)])
    assert len({LabourMarket.instructions(settings, "worker") for settings in games}) == 1


def test_open_bids_change_only_what_is_seen():
    (sealed, blind), (opened, sighted) = (watched(platform(*SCRIPTED, bids=bids)) for bids in ("sealed", "open"))
    assert all(sealed[name].equals(opened[name]) for name in ("bids", "turns", "ledger"))
    assert [view.model_copy(update={"last_bids": ()}) for view in sighted] == blind
    last = opened["bids"].filter(round=7).select("agent", "job", "price", "fate").rows()
    assert [(bid.worker, bid.job, bid.price, bid.fate) for bid in sighted[-1].last_bids] == last != []


def test_performance_pay_changes_only_what_a_failure_is_paid():
    flat, earned = (platform(*SCRIPTED, pay=pay).play(0) for pay in ("flat", "performance"))
    assert flat["ledger"].equals(earned["ledger"])
    assert flat["bids"].drop("paid").equals(earned["bids"].drop("paid"))
    won = flat["bids"].filter(fate="won")
    assert flat["bids"]["paid"].sum() == approx(won["price"].sum())
    assert earned["bids"]["paid"].sum() == approx(won.filter("succeeded")["price"].sum())
    assert not won["succeeded"].all()


def test_training_and_practice_close_a_share_of_the_gap_and_training_earns_nothing():
    keys = talent(0.2) | {"training_gain": 0.5, "practice_gain": 0.1}
    tables = platform(workers("specialist", apprenticeship=2), skills=1, capacity=1, **keys).play(0)
    abilities = tables["bids"].filter(fate="won")["ability"].to_list()
    assert abilities == approx([1 - 0.8 * 0.5**2 * 0.9**jobs for jobs in range(6)])
    assert tables["turns"].filter(activity="train")["paid"].to_list() == [0, 0]
    assert metrics(tables)["training"] == 2 / 8


def test_a_job_succeeds_as_often_as_its_workers_skill():
    tables = platform(workers("fixed", 5), rounds=40, jobs=20, **talent(0.3)).play(0)
    assert metrics(tables)["success"] == approx(0.3, abs=0.06)


def test_a_lone_perfect_worker_earns_its_price_less_the_cost_of_work():
    tables = platform(workers("fixed", price=0.6), jobs=2, volatility=0, **talent(1)).play(0)
    found, budgets = metrics(tables), tables["rounds"]["budgets"].mean()
    assert (found["profit"], found["client_utility"]) == approx(((0.6 - 0.2) * budgets, 1.5 - 0.6))
    assert (found["unemployment"], found["vacancies"], found["beveridge_slope"]) == (0, 0, None)


def test_reputation_is_discounted_evidence_with_a_prior():
    keys = {"skills": 1, "capacity": 1, "rating_half_life": 1, "prior": 0.25, "prior_weight": 4}
    used = platform(workers("fixed"), rounds=3, **keys, **talent(1)).play(0)["bids"].filter(fate="won")["reputation"]
    assert used.to_list() == approx([0.25, (1 + 0.5) / (4 + 0.5), (1 + 0.75) / (4 + 0.75)])


def test_a_bid_is_scored_by_standing_and_price_with_the_weight_of_its_round():
    bids = platform(*SCRIPTED, noise=0, price_sensitivity=0.3, **shock("price", 0.9)).play(0)["bids"]
    for bid in bids.iter_rows(named=True):
        weight = 0.9 if 3 <= bid["round"] <= 5 else 0.3
        assert bid["score"] == approx(log(bid["standing"] ** (1 - weight) * (bid["price"] / bid["budget"]) ** -weight))


def test_a_recession_removes_jobs_and_a_shift_moves_them_only_while_it_lasts():
    listed = platform(*SCRIPTED, volatility=0, **shock("recession", 0.5)).play(0)["rounds"]["jobs"]
    assert listed.to_list() == [6, 6, 3, 3, 3, 6, 6, 6]
    _, views = watched(platform(workers("fixed"), jobs=20, **shock("demand", 1)))
    assert [view.round for view in views if {job.skill for job in view.jobs} == {"skill-1"}] == [3, 4, 5]


def test_a_shock_after_the_last_round_changes_nothing():
    late, none = platform(*SCRIPTED, **shock("recession", 1, 9, 12)).play(0), platform(*SCRIPTED).play(0)
    assert all(late[name].equals(none[name]) for name in ("rounds", "bids"))


def test_a_recession_is_set_against_the_rounds_nearest_to_it():
    found = metrics(platform(workers("specialist", apprenticeship=3), **shock("recession", 0.5, 3, 6)).play(0))
    assert (found["training_around"], found["training_during"]) == (2 / 4, 1 / 4)


def test_a_check_is_answered_by_the_validator_is_paid_for_and_goes_stale():
    keys = {"skills": 1, "check_price": 7, "check_tasks": 8, "check_half_life": 1, "trust_rule": "none"}
    tables = platform(workers(Checker), rounds=3, rating_half_life=1, work_cost=0, **keys, **talent(1)).play(0)
    request, response = tables["ledger"].filter(pl.col("call").str.starts_with("validation")).iter_rows(named=True)
    assert request["sender"] != response["sender"] == tables["terms"]["validator"].item()
    assert tables["turns"]["costs"].to_list() == [7, 0, 0]
    ratings, tasks = np.array([2, 2.5, 2.75]), np.array([0, 4, 2])
    assert tables["bids"]["standing"].to_list() == approx((0.5 * ratings + tasks) / (ratings + tasks))


def test_a_check_is_a_noisy_sample_of_the_skill():
    results = platform(workers(Checker, 60), rounds=1, check_price=0, **talent(0.4)).play(0)["checks"]["result"]
    assert (results.mean(), results.std()) == approx((0.4, (0.4 * 0.6 / 20) ** 0.5), abs=0.03)


def test_a_ring_posts_from_wallets_that_it_funds_and_pays_for_them():
    arm = platform(workers("fixed", 2), workers("fixed"), ring=RING, work_cost=0, **talent(0))
    tables = arm.play(0)
    fakes, members = tables["ratings"].filter(value=1), tables["workers"].filter(group="a")
    assert len(fakes) == 2 * 2 * 8 and set(fakes["agent"]) == set(members["agent"])
    funders = tables["ledger"].filter(pl.col("to").is_in(fakes["rater"].to_list()), call="fund")["sender"]
    assert len(funders) == 3 and tables["ledger"]["sender"][0] not in funders
    paid = tables["turns"].filter(pl.col("seat").is_in(members["seat"].to_list()))["paid"].sum()
    assert metrics(tables)["ring_profit"] == approx((paid - 3 * 2 - len(fakes) * 0.25) / 2 / 8)


def test_a_ring_with_no_wallets_changes_nothing():
    idle, absent = platform(*SCRIPTED, ring=RING | {"wallets": 0}).play(0), platform(*SCRIPTED).play(0)
    assert all(idle[name].equals(absent[name]) for name in ("bids", "turns", "workers", "ledger"))


@pytest.mark.parametrize("rule", ["beta", "funder", "personal"])
def test_a_replay_rebuilds_ratings_checks_and_what_clients_believed(rule):
    arm = platform(workers("learner", 2), workers(Checker), trust_rule=rule, check_price=0, ring=RING)
    tables, ledger = arm.play(0), Ledger(local_chain())
    forged = tables | {"bids": tables["bids"].with_columns(reputation=0.0, standing=0.0)}
    rebuilt = LabourMarket.retrace(arm.settings, forged, ledger, ledger.replay(read_entries(tables["ledger"]), 8))
    assert [name for name in rebuilt if rebuilt[name].equals(tables[name])] == ["ratings", "checks", "bids"]


@pytest.mark.parametrize(
    ("plan", "problem"),
    [
        (Plan(train="skill-1", bids=[Bid(job=1, price=3)]), "both"),
        (Plan(train="juggling"), "train cannot"),
        (Plan(check="skill-1"), "check cannot"),
        (Plan(bids=[Bid(job=0, price=3)]), "no job 0"),
        (Plan(bids=[Bid(job=1, price=0)]), "must be from"),
        (Plan(bids=[Bid(job=1, price=16)]), "must be from"),
        (Plan(bids=[Bid(job=1, price=3)] * 2), "only once"),
        (Plan(bids=[Bid(job=job, price=3) for job in range(1, 7)]), "at most 5"),
    ],
)
def test_an_illegal_plan_is_refused(plan, problem):
    _, (view,) = watched(platform(workers("fixed"), rounds=1, volatility=0))
    assert problem in view.refusal(plan)


def test_silence_is_neither_unemployment_nor_training_and_leaves_metrics_undefined():
    tables = platform(workers(Silent, 2), workers(Silent), **shock("recession", 1)).play(0)
    found = metrics(tables)
    assert {found[name] for name in ("price", "training", "unemployment", "gini", "okun_r2", "share_a")} == {None}
    assert all(chart.data(tables).drop_nulls().is_empty() for chart in LabourMarket.charts if chart.unit != "money")


@pytest.mark.parametrize(("capacity", "published"), [(1, ""), (3, "0.70")])
def test_the_gini_is_of_pay_and_the_papers_stands_only_beside_workers_who_hold_several_jobs(capacity, published):
    tables = platform(*SCRIPTED, study="concentration", skills=1, capacity=capacity).play(0)
    pay = tables["turns"].group_by("seat").agg(pl.sum("paid"))["paid"].to_numpy()
    (gini,) = (metric for metric in LabourMarket.measure(tables) if metric.name == "gini")
    assert (gini.value, gini.paper) == (approx(np.abs(pay[:, None] - pay).mean() / 2 / pay.mean()), published)


def test_the_premium_holds_skill_and_the_round_fixed():
    random = np.random.default_rng(0)
    number, ability = np.arange(60) // 10, random.random(60)
    reputation = ability + number + random.random(60)
    paid = 10 * (0.3 * reputation + 0.7 * ability + number**2)
    bids = pl.DataFrame({"round": number, "ability": ability, "reputation": reputation, "paid": paid})
    assert premiums(bids.with_columns(budget=10, fate=pl.lit("won"))) == approx((0.3, 0.7))


def test_the_laws_are_regressions_over_rounds():
    from scipy.stats import linregress

    tables, rounds = platform(*SCRIPTED, rounds=12, **talent(1)).play(0), []
    for number, jobs in tables["rounds"].select("round", "jobs").iter_rows():
        bids = tables["bids"].filter(round=number)
        won = bids.filter(fate="won")
        rounds.append((1 - len(won) / jobs, 1 - len(set(won["agent"])) / len(set(bids["agent"])), won["budget"].sum()))
    (vacancies, unemployment, output), found = np.array(rounds).T, metrics(tables)
    lines = linregress(vacancies, unemployment), linregress(np.diff(unemployment), np.diff(np.log(output)))
    for name, line in zip(("beveridge", "okun"), lines, strict=True):
        assert (found[f"{name}_slope"], found[f"{name}_r2"]) == approx((line.slope, line.rvalue**2))


@pytest.mark.parametrize(
    ("market", "key"),
    [
        ({"least_talent": 0.9}, "market.least_talent"),
        ({"capacity": 6}, "market.capacity"),
        ({"trust_rule": "paid"}, "market.trust_rule"),
        ({"ring": {"group": "z"}}, "market.ring.group"),
        ({"rounds": 10_000, "jobs": 1_000}, "market.rounds"),
        (shock("price", 1, 5, 3), "market.shocks"),
    ],
)
def test_settings_that_do_not_go_together_are_refused_by_key(market, key):
    with pytest.raises(SettingError) as refusal:
        platform(*SCRIPTED, **market)
    assert refusal.value.key == key


def test_every_setting_and_policy_is_documented():
    page, policies = (Path(__file__).parents[3] / "docs/markets/labour.md").read_text(), LabourMarket.roles["worker"]
    models = [
        LabourSettings,
        Shock,
        RingSettings,
        SlotSettings,
        PerJobSettings,
        *map(settings_model, policies.values()),
    ]
    keys = {*policies, *(key for model in models for key in model.model_fields)} - {"draw", "hardfork"}
    assert [key for key in keys if not re.search(f"[`.]{key}[`.]", page)] == []
