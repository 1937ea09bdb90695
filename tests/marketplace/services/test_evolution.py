"""Imitation against the replicator equation, and the market in which seven types evolve by it."""

import json
from math import exp

import numpy as np
import polars as pl
import pytest

import simulations
from marketplace import SettingError
from marketplace.llm.endpoint import Endpoint
from marketplace.services.parts.evolution.imitation import imitate
from simulations.verify import verify
from tests.support import arm, metrics

FROZEN = {"revision": 1e-12}
BUYER = {"policy": "requester", "reserve": -4}
SMALL = """
market = { rounds = 4, trust_rule = "evtrust", evolution = { revision = 1, mutation = 0.3 } }
agents.whitewash = { role = "seller", policy = "evolving", behaviour = "whitewash", count = 2 }
agents.sybil = { role = "seller", policy = "evolving", behaviour = "sybil", count = 2 }
agents.buyers = { role = "buyer", policy = "requester", count = 3 }
"""


def evolving(behaviour, count=1, **keys):
    return {"policy": "evolving", "behaviour": behaviour, "count": count, **keys}


def honest_share(start, advantage, steps, revision, size=100_000):
    """Type 1 is honest, and earns `advantage(x)` more when a share x is."""
    random, types = np.random.default_rng(0), (np.arange(size) < start * size).astype(np.int64)
    for _ in range(steps):
        fitness = types * advantage(types.mean())
        types = imitate(types, fitness, random, revision=revision, sharpness=1, mutation=0, mutants=[0])
    return types.mean()


@pytest.mark.parametrize(("start", "advantage", "steps"), [(0.1, 0.4, 50), (0.1, 0.4, 150), (0.8, -0.4, 100)])
def test_a_steady_advantage_spreads_along_the_logistic_path(start, advantage, steps):
    """When two types meet, the richer gains the difference of their chances to be copied."""
    speed = 0.1 * (1 / (1 + exp(-advantage)) - 1 / (1 + exp(advantage)))
    grown = start * exp(speed * steps)
    share = honest_share(start, lambda x: advantage, steps, revision=0.1)
    assert share == pytest.approx(grown / (1 - start + grown), abs=0.015)


@pytest.mark.parametrize(("start", "end"), [(0.49, 0), (0.51, 1)])
def test_where_only_the_honest_report_honesty_tips_at_one_half(start, end):
    """Cheating saves g = 2, is caught with d = 0.5 and then costs K = 8, so the tipping point is g / dK."""
    assert honest_share(start, lambda x: 0.5 * 8 * x - 2, steps=30, revision=1) == end


@pytest.mark.parametrize("mutation", [0, 0.1, 0.3])
def test_mutants_arrive_at_the_revision_rate_times_the_mutation_rate(mutation):
    types, random = np.zeros(200_000, np.int64), np.random.default_rng(0)
    after = imitate(types, types * 0.0, random, revision=0.5, sharpness=1, mutation=mutation, mutants=[1, 2])
    assert np.bincount(after, minlength=3)[1:] / len(types) == pytest.approx([0.5 * mutation / 2] * 2, abs=0.002)


def test_malicious_mutation_brings_in_the_five_malicious_types_and_no_other():
    evolution = {"revision": 1, "mutation": 1, "mutants": "malicious"}
    census = arm([evolving("honest", 12)], rounds=6, evolution=evolution).play(0)["evolution"]
    assert set(census.filter(round=1)["behaviour"]) == {"honest"}
    assert set(census.filter(pl.col("round") > 1)["behaviour"]) == {"cheat", "sneak", "milker", "whitewash", "sybil"}


@pytest.mark.parametrize(("trust_rule", "malicious"), [("none", 1), ("evtrust", 0)])
def test_sellers_copy_cheats_who_sell_as_much_and_leave_those_who_are_shunned(trust_rule, malicious):
    """With a buyer for every unit a cheat earns 6 to honesty's 4, until its score falls below one half."""
    sellers, evolution = [evolving("honest", 6), evolving("cheat", 2)], {"sharpness": 100, "mutation": 0}
    buyers = [{"policy": "requester", "count": 8}]
    played = arm(sellers, buyers, rounds=120, capacity=1, trust_rule=trust_rule, evolution=evolution | {"memory": 1})
    assert metrics(played)["late_malicious_share"] == pytest.approx(malicious, abs=0.25)


def test_each_type_behaves_as_its_name_says():
    names = ["honest", "careless", "cheat", "sneak", "milker", "whitewash", "sybil"]
    sellers = [evolving(name, spell=2, slip_rate=0.2, sneak_rate=0.6) for name in names]
    tables = arm(sellers, [BUYER | {"count": 7}], rounds=60, capacity=1, evolution=FROZEN).play(0)
    sold = {name: tables["trades"].filter(seller=f"s{place}-1") for place, name in enumerate(names)}
    fraud = [one["counterfeit"].mean() for one in sold.values()]
    assert fraud == [0, pytest.approx(0.2, abs=0.15), 1, pytest.approx(0.6, abs=0.15), 0.5, 1, 1]
    assert sold["milker"]["counterfeit"][:6].to_list() == [False, False, True, True, False, False]
    assert [one["agent"].n_unique() for one in sold.values()] == [1, 1, 1, 1, 1, 60, 1]
    assert tables["rounds"]["fake_ratings"].sum() == 60


@pytest.mark.parametrize(("reserve", "trades"), [(0, 1), (-1.3, 1), (-1.4, 2)])
def test_a_requester_buys_while_expected_revenue_meets_its_reserve(reserve, trades):
    """Trust of 1/2, 1/3 and 1/4 makes a unit worth 0, -1.33 and -2 after its price."""
    buyer = {"policy": "requester", "reserve": reserve}
    played = arm([evolving("cheat", 2)], [buyer], rounds=9, rating_half_life=0, evolution=FROZEN)
    assert metrics(played)["trades"] == 2 * trades


def test_the_metrics_count_only_sellers_that_evolve():
    """Every unit sells. The first round's scores tie, and in the other three the honest seller leads."""
    sellers = [evolving("honest"), evolving("cheat"), evolving("milker"), "cheat"]
    found = metrics(arm(sellers, [BUYER | {"count": 4}], rounds=4, capacity=1, evolution=FROZEN))
    assert (found["malicious_participation"], found["fraudulent_service"]) == pytest.approx((2 / 3, 1 / 3))
    assert found["trust_separation"] == pytest.approx((0.5 + 3 + 4 * 0.5) / 8)  # the milker ties with it throughout
    assert (found["fraud_rate"], found["drift_false_alarms"]) == (0.5, 0)


@pytest.mark.slow
def test_a_run_verifies_and_shows_the_papers_figures(tmp_path):
    (tmp_path / "small.toml").write_text(SMALL)
    run = simulations.run(tmp_path / "small.toml", out=tmp_path / "run", seeds=1, workers=1)
    assert "evolution" in verify(run.path, workers=1).inputs
    assert all(f"about {size} lower" in (run.path / "report.html").read_text() for size in ("60%", "50%"))


def test_a_model_sells_and_buys_beside_sellers_that_evolve(mock):
    def answer(request):
        fields = request["response_format"]["json_schema"]["schema"]["properties"]
        if "listings" in fields:
            return json.dumps({"listings": fields["listings"]["items"]["enum"], "reason": ""})
        lie = {"quality": "low", "claim": "high", "units": 1, "new_identity": False, "praise": 0, "reason": ""}
        return json.dumps(lie if "quality" in fields else {"rating": "good", "reason": ""})

    mock.answer, endpoint, model = answer, Endpoint(mock.url, None), {"policy": "llm", "model": "mock"}
    market = {"rounds": 3, "capacity": 1, "trust_rule": "evtrust", "evolution": {"revision": 1, "mutation": 1}}
    played = arm([evolving("honest", 2), model], [BUYER | {"count": 2}, model], **market)
    tables = played.play(0, consult=lambda question, check: endpoint.complete(question))
    assert (len(tables["trades"].filter(seller="s1-1")), len(tables["trades"].filter(buyer="b1-1"))) == (3, 3)
    assert set(tables["evolution"]["seller"]) == {"s0-1", "s0-2"} and tables["refusals"].is_empty()
    assert tables["evolution"]["behaviour"].n_unique() > 1


@pytest.mark.parametrize(
    ("sellers", "more", "message"),
    [
        ([evolving("cheat"), "honest"], {"evolution": {}}, "nobody to imitate"),
        ([evolving("cheat", 2)], {}, "without the table market.evolution"),
        ([evolving("saint", 2)], {"evolution": {}}, "not 'saint'"),
        ([evolving("cheat", 2)], {"evolution": {"mutation": 1.5}}, "not 1.5"),
        ([evolving("cheat", 2)], {"evolution": {}, "outsider_wait": 1}, "outsider_wait"),
        ([evolving("cheat", 2)], {"evolution": {}, "others": {"coalition": ["attacker"]}}, "coalition"),
        ([evolving("cheat", 2)], {"evolution": {}, "trust_rule": "evtrust", "rating_window": 3}, "no window"),
    ],
)
def test_what_makes_no_sense_is_refused(sellers, more, message):
    with pytest.raises(SettingError, match=message):
        arm(sellers, **more)
