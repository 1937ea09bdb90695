"""The search for equilibria, on games whose answers are known."""

import json
import sqlite3
import tomllib
from contextlib import closing
from itertools import product
from random import Random

import numpy as np
import pytest
import tomli_w
from scipy.optimize import brentq

import simulations
from marketplace import Family, Simulation, Span
from simulations.config.scenario import load_scenario
from simulations.equilibrium import equilibrium, text
from simulations.equilibrium.families import infer_family, neighbours
from simulations.equilibrium.solver import PolymatrixGame, nearest_equilibrium
from tests.simulations.toy_games import SometimesSettings, game
from tests.support import need_revm, trustlayer
from trustlayer import TrustLayerError

INSPECTION = game("Inspection", worker=("worker", "work"), boss=("boss", "trust"))
SOMETIMES = "tests.simulations.toy_games:Sometimes"


def solve(scenario, out, changes=None, **options):
    return equilibrium(scenario, out, changes=changes, **{"workers": 1} | options)


def shares(found, population):
    return {one.keys["policy"]: one.share for one in found.populations[population].mix}


@pytest.mark.parametrize(("wage", "effort", "inspection"), [(4, 1, 1.5), (5, 4, 0.5)])
def test_an_inspection_game_mixes_as_the_closed_form_says(tmp_path, wage, effort, inspection):
    changes = {"market": {"wage": wage, "effort": effort, "inspection": inspection}}
    found = solve(INSPECTION, tmp_path, changes).arms["main"]
    assert found.reached and not found.others
    assert shares(found, "worker")["shirk"] == pytest.approx(inspection / wage, abs=0.001)
    assert shares(found, "boss")["inspect"] == pytest.approx(effort / wage, abs=0.001)
    assert found.fraud_rate.mean == pytest.approx(inspection / wage, abs=0.001)
    assert found.profit["worker"].mean == pytest.approx(wage - effort, abs=0.01)
    assert max(regret.high for regret in found.regret.values()) < 0.01


def test_run_plays_the_mix_that_was_found(tmp_path):
    solve(INSPECTION, tmp_path / "found")
    played = simulations.run(tmp_path / "found/equilibrium.toml", tmp_path / "run", seeds=60, workers=1)
    fraud = played.summary.arms["main"]["fraud_rate"]
    assert 0 < fraud.low < 1.5 / 4 < fraud.high < 1


def test_with_no_iterations_the_scenarios_own_agents_get_their_exact_regret(tmp_path):
    summary = solve(INSPECTION, tmp_path, iterations=0)
    found = summary.arms["main"]
    assert not found.reached and (found.regret["worker"].mean, found.regret["boss"].mean) == (1, 0)
    assert found.populations["worker"].deviation.keys == {"policy": "shirk"}
    assert "gain by switching" in text.headline(summary) and "One worker gains 1.00" in " ".join(text.story(found))


def test_a_search_that_is_cut_short_says_that_it_reached_none(tmp_path, monkeypatch):
    monkeypatch.setattr("simulations.equilibrium.populations._OTHER_STARTS", 0)
    summary = solve(INSPECTION, tmp_path, iterations=1)  # the worker has turned to shirking, and the boss not answered
    assert not summary.arms["main"].reached and text.headline(summary) == "None was reached in main."


def test_twelve_drivers_split_where_both_roads_pay_alike(tmp_path):
    found = solve(game("Road", seeds=20, drivers=("driver", "long", 12)), tmp_path).arms["main"]
    assert shares(found, "drivers")["short"] == pytest.approx(0.3, abs=0.02)


def test_a_stag_hunt_has_two_equilibria_and_the_scenarios_own_comes_first(tmp_path):
    summary = solve(game("StagHunt", hunters=("hunter", "hare", 2)), tmp_path)
    assert [end.profit["hunter"].mean for end in text.ends(summary).values()] == [3, 4]
    assert "There are several in main" in text.headline(summary)
    assert list(tomllib.loads((tmp_path / "equilibrium.toml").read_text())["arms"]) == ["main", "main-2"]


def held_out(kind, role, policy, count):
    scenario = game(kind, seeds=10, players=(role, policy, count))
    return scenario | {"market": {"kind": f"tests.simulations.held_out_games:{kind}", "rounds": 1}}


def test_unequal_rock_paper_scissors_mixes_by_the_stakes_of_the_other_two_moves(tmp_path):
    found = solve(held_out("UnequalRps", "player", "pick", 2), tmp_path).arms["main"]
    mix = {one.keys.get("pick", "a"): one.share for one in found.populations["players"].mix}
    assert mix == pytest.approx({"a": 2 / 8, "b": 5 / 8, "c": 1 / 8}, abs=0.001)


def test_six_witnesses_volunteer_until_help_is_worth_its_cost(tmp_path):
    """Nobody else helps with the chance (1 - p) ** 5, which must be the cost of 2 over the benefit of 10."""
    found = solve(held_out("Volunteer", "witness", "switch", 6), tmp_path).arms["main"]
    helps = sum(one.share for one in found.populations["players"].mix if one.keys.get("on"))
    assert helps == pytest.approx(1 - 0.2**0.2, abs=0.08)
    assert found.profit["witness"].low < 10 * (1 - (1 - helps) ** 6) - 2 * helps < found.profit["witness"].high


@pytest.mark.slow
def test_four_cournot_firms_each_make_a_fifth_of_the_competitive_output(tmp_path):
    found = solve(held_out("Cournot", "firm", "level", 4), tmp_path, {"seeds": 2}).arms["main"]
    assert found.reached and found.mean_move.mean == pytest.approx((100 - 10) / 5, rel=0.05)


def test_conventions_that_pay_alike_are_told_apart_by_the_headline(tmp_path):
    summary = solve(held_out("Coordination", "player", "pick", 4), tmp_path, {"seeds": 2})
    assert sorted(end.mean_move.mean for end in text.ends(summary).values()) == [0, 1, 2]


def test_a_local_peak_is_no_equilibrium_once_another_start_has_found_the_niche(tmp_path):
    summary = solve(held_out("Niche", "firm", "level", 2), tmp_path, {"seeds": 2})
    assert [end.mean_move.mean for end in text.ends(summary).values()] == pytest.approx([73], abs=0.3)


def test_a_candidate_that_crashes_is_left_out_and_reported(tmp_path):
    scenario = game(
        "Inspection", rounds=6, worker=("worker", "tests.simulations.toy_games:Periodic"), boss=("boss", "trust")
    )
    summary = solve(scenario, tmp_path, {"equilibrium": {"hold": ["boss"], "bundled_strategies": False}})
    assert summary.arms["main"].fraud_rate.mean == 1
    assert '"every": 0}: the policy' in next(text.cautions(summary)) and len(summary.failed) == 1


def test_a_policy_of_the_users_is_searched_over_its_own_bounds_and_a_held_group_stays(tmp_path):
    scenario = game("Inspection", worker=("worker", SOMETIMES), boss=("boss", "trust"))
    changes = {"equilibrium": {"hold": ["boss"], "bundled_strategies": False}, "market.rounds": 20}
    found = solve(scenario, tmp_path, changes, tries=8).arms["main"]
    assert list(found.regret) == ["worker"] and found.fraud_rate.mean > 0.95 and found.profit["boss"].mean < -3.6
    assert infer_family("", SometimesSettings.model_fields, {}).ranges == {"chance": Span(0, 1)}


def test_stated_strategies_bound_the_search(tmp_path):
    own = {"role": "worker", "policy": SOMETIMES, "chance": {"from": 0, "to": 0.5}}
    changes = {"equilibrium": {"hold": ["boss"], "bundled_strategies": False, "strategies.lazy": own}}
    found = solve(INSPECTION | {"equilibrium.market.rounds": 40}, tmp_path, changes, tries=6).arms["main"]
    keys = found.populations["worker"].mix[0].keys
    assert keys["policy"] == SOMETIMES and 0.4 <= keys.get("chance", 0.5) <= 0.5


def test_the_neighbours_of_a_default_setting_lie_around_that_default():
    family = Family(SOMETIMES, {"chance": Span(0.0, 1.0)})
    near = [
        keys["chance"] for keys in neighbours(family, SometimesSettings.model_fields, {"policy": SOMETIMES}, Random(0))
    ]
    assert any(0.49 < chance < 0.5 for chance in near) and any(0.5 < chance < 0.51 for chance in near)


def test_bertrand_firms_come_to_the_one_shot_price(tmp_path):
    """In logit demand the markup is the differentiation over one less a firm's share."""
    nash = brentq(lambda price: price - 1 - 0.25 / (1 - 1 / (2 + np.exp((price - 2) / 0.25))), 1, 2)
    start = {"arms.competitors.agents.firms": {"policy": "fixed", "price": 1.92}, "seeds": 2}
    found = solve("bertrand", tmp_path, start, tries=20).arms["competitors"]
    assert found.reached and not found.others and found.price.mean == pytest.approx(nash, abs=0.015)


@pytest.mark.slow
def test_in_deterrence_lying_is_the_equilibrium_below_one_challenge_in_four_and_honesty_above(tmp_path):
    need_revm()
    small = {"equilibrium.only": ["c20", "c30"], "agents.learners.count": 1, "agents.buyers.count": 1, "seeds": 3}
    summary = solve("deterrence", tmp_path, small, tries=9, iterations=4)
    assert summary.held == ["buyers"] and all(end.reached for end in summary.arms.values())
    assert summary.arms["c20"].fraud_rate.mean > 0.9 and summary.arms["c30"].fraud_rate.mean < 0.1
    again = simulations.run(tmp_path / "equilibrium.toml", tmp_path / "run", workers=1).summary
    assert again.arms["c30"]["welfare"].mean == pytest.approx(summary.arms["c30"].welfare.mean)


def test_a_search_that_broke_off_plays_only_what_it_lacks_and_ends_the_same(tmp_path):
    whole = solve(INSPECTION, tmp_path / "whole")

    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        solve(INSPECTION, tmp_path / "broken", progress=interrupt)
    with closing(sqlite3.connect(tmp_path / "broken/episodes.sqlite")) as record:
        kept = record.execute("SELECT rowid, * FROM outcomes").fetchall()
    assert 0 < len(kept) < whole.episodes and solve(INSPECTION, tmp_path / "broken") == whole
    with closing(sqlite3.connect(tmp_path / "broken/episodes.sqlite")) as record:
        assert record.execute("SELECT rowid, * FROM outcomes").fetchall()[: len(kept)] == kept
    assert solve(INSPECTION, tmp_path / "broken", {"seeds": 4}).seeds == 4
    with pytest.raises(TrustLayerError, match=r"differs in its scenario\.arms\.main\.market\.wage"):
        solve(INSPECTION, tmp_path / "broken", {"market.wage": 5, "seeds": 4})


def test_the_command_prints_the_designs_json_and_two_workers_change_nothing(tmp_path):
    (tmp_path / "game.toml").write_text(tomli_w.dumps(INSPECTION))
    result = trustlayer("equilibrium", tmp_path / "game.toml", "--json", "--workers", 2, "--out", tmp_path / "two")
    arm = json.loads(result.stdout)["arms"]["main"]
    for band in (arm["fraud_rate"], arm["regret"]["boss"], arm["profit"]["worker"]):
        assert band["low"] <= band["mean"] <= band["high"]
    assert json.loads(result.stdout) == dict(solve(tmp_path / "game.toml", tmp_path / "one"))
    assert "with chance 25%, plays inspect" in (tmp_path / "two/report.html").read_text()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"equilibrium.hold": ["bos"]}, "equilibrium.hold: there is no group 'bos'. Did you mean 'boss'"),
        ({"equilibrium.hold": ["boss", "worker"]}, "every group is held"),
        ({"equilibrium.only": ["other"]}, "there is no arm 'other'"),
        ({"equilibrium.holds": []}, "Did you mean 'hold'"),
        ({"equilibrium.strategies.x": {"role": "worker", "policy": SOMETIMES, "chanse": [0, 1]}}, "mean 'chance'"),
        ({"equilibrium.strategies.x": {"role": "worker", "policy": SOMETIMES, "chance": "1..0"}}, "to a larger one"),
        ({"agents.boss.policy": "llm"}, "boss asks a model"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(tmp_path, changes, message):
    with pytest.raises(TrustLayerError, match=message):
        solve(INSPECTION, tmp_path / "out", changes)
    assert not (tmp_path / "out").exists()


def test_the_solver_leaves_no_gain_in_random_games_and_prints_nothing(capfd):
    random = np.random.default_rng(0)
    for sizes in product((1, 3, 5), (2, 4)):
        count, owners = sum(sizes), np.repeat([0, 1], sizes)
        drawn = PolymatrixGame(sizes, random.normal(size=count), random.normal(size=(count, count)), np.zeros(count))
        mix = nearest_equilibrium(drawn, np.zeros(count), np.zeros(count))
        payoffs = drawn.base + drawn.slopes @ mix
        for own in (owners == 0, owners == 1):
            assert mix[own].sum() == pytest.approx(1)
            assert mix[own] @ payoffs[own] == pytest.approx(payoffs[own].max(), abs=1e-3)
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("name", ["none", "ratings", "captured"])
def test_with_free_gas_the_surrogate_pays_every_seat_what_the_chain_does(name):
    arm = load_scenario("warrants", ["market.rounds=15", "market.gas_price=0", "market.identity_fee=0.5"]).arm(name)
    surrogate, returns = arm.market.surrogate(arm.settings, arm.groups), []
    for market in (arm.market, surrogate):
        played = Simulation.of(market, arm.settings, arm.groups, seed=0)
        while not played.done:
            played.step()
        returns.append(played.returns)
    assert surrogate is not arm.market and returns[1] == pytest.approx(returns[0], abs=1e-9)
