"""Every market as a PettingZoo and a Gymnasium environment."""

import os
import subprocess
import sysconfig
import warnings
from copy import deepcopy
from functools import cache

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, seed_test

import simulations
from marketplace.barter import OfferView
from marketplace.services import Plan
from tests.marketplace.every_market import SHORT
from tests.support import TESTS, TOOLS, installed
from trustlayer import TrustLayerError

ONE_SELLER = {"market.rounds": 6, "agents.learners.count": 1, "agents.buyers.count": 1, "market.gas_price": 0}


@cache
def built(market):
    scenario, arm, changes = SHORT[market]
    return simulations.env(scenario, arm=arm, changes=changes)


def seller(arm="c10", **changes):
    return simulations.gym_env("deterrence", arm=arm, group="learners", changes=ONE_SELLER | changes)


def named(env, **numbers):
    return np.array([numbers.get(name.partition(".")[2], 0) for name in env.action_names])


@pytest.mark.filterwarnings("ignore::UserWarning")  # PettingZoo's advice on names and shapes
@pytest.mark.parametrize("market", SHORT)
def test_a_market_passes_pettingzoos_tests(market):
    api_test(deepcopy(built(market)), num_cycles=8)
    seed_test(lambda: deepcopy(built(market)), num_cycles=40)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("market", SHORT)
def test_a_market_passes_gymnasiums_tests(market):
    scenario, arm, changes = SHORT[market]
    check_env(simulations.gym_env(scenario, arm=arm, changes=changes))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("market", SHORT)
def test_any_numbers_give_a_legal_action_and_the_rewards_add_up_to_each_seats_payoff(market):
    env = deepcopy(built(market))
    env.reset(seed=3)
    earned = dict.fromkeys(env.agents, 0.0)
    for seat in env.agents:
        env.action_space(seat).seed(0)
    for turn, seat in enumerate(env.agent_iter()):
        observation, reward, done, _, info = env.last()
        assert env.observation_space(seat).contains(observation)
        earned[seat] += reward
        env.step(None if done else env.action_space(seat).sample(info["action_mask"] if turn % 2 else None))
    tables = env.simulation.finish()
    payoffs = env.simulation.market.payoffs(tables)
    assert tables["refusals"].is_empty() and tables["participation"]["acted"].sum() > 0
    assert earned == pytest.approx({seat: payoffs.get(seat, 0) for seat in earned})


def test_numbers_stand_for_the_named_fields_and_each_step_is_on_the_chain():
    env = seller(**{"arms.c10.agents.buyers.challenge_rate": 1})
    _, info = env.reset(seed=0)
    cheat = named(env, quality=1, units=1, warrant=1)
    assert env.decode(cheat) == Plan(quality="low", claim="high", units=1, warrant=True)
    masks = dict(zip(env.action_names, (mask.tolist() for mask in info["action_mask"]), strict=True))
    assert (masks["SellerView.warrant"], masks["SellerView.quality"]) == ([0, 1], [1, 1, 0])
    assert env.action_masks().tolist() == [bool(one) for mask in masks.values() for one in mask]

    observation, reward, *_, info = env.step(cheat)
    seen = dict(zip(env.observation_names, observation, strict=True))
    assert reward == info["view"].history[-1].profit == seen["SellerView.history[0].profit"] == 8 - 2 - 8
    assert (seen["SellerView.round"], seen["SellerView.history[0].quality=low"], seen["SellerView.history[1]?"]) == (
        2,
        1,
        0,
    )
    assert {"list", "buy", "challenge"} <= set(env.simulation.market.episode.chain.table()["call"])

    observation, reward, *_ = env.step(Plan(quality="high", claim="high", units=1, warrant=True))
    seen = dict(zip(env.observation_names, observation, strict=True))
    assert (reward, seen["SellerView.history[0].profit"], seen["SellerView.history[1].profit"]) == (4, 4, -2)


def test_a_seed_that_was_played_before_starts_from_its_snapshot(monkeypatch):
    env = seller()

    def episode(seed=None):
        env.reset(seed=seed)
        return [env.step(named(env, quality=1, units=1))[1] for _ in range(6)], env.simulation.finish()["notes"][
            "salt"
        ][0]

    first, following = episode(7), episode()
    assert episode(7) == first != following == episode()
    monkeypatch.setattr("marketplace.services.game.ServiceGame.set_up", None)
    assert episode(7) == first


def test_one_seat_of_a_group_is_the_callers_and_the_others_keep_their_policy():
    env = simulations.gym_env("deterrence", changes={"market.rounds": 2})
    env.reset(seed=0)
    assert [seat.policy for seat in env.simulation.seats if seat.group == "learners"] == ["caller"] + ["learner"] * 5


def test_no_hidden_field_is_observed():
    names = {
        market: built(market).observation_names(built(market).possible_agents[0])
        for market in ("known-lies", "asset-market")
    }
    assert "AgentView.asked" in names["known-lies"] and "ForecasterView.max_forecast" in names["asset-market"]
    assert not [name for found in names.values() for name in found if "ruling" in name or "fundamental" in name]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_choices_that_break_a_rule_together_keep_the_earlier_one():
    env = deepcopy(built("barter"))
    env.reset(seed=0)
    while not isinstance(view := env.last()[4]["view"], OfferView):
        env.step(env.action_space(env.agent_selection).sample())
    wanted = ("OfferView.to[0]?", "OfferView.bait[0]?", "OfferView.bait[1]?")
    action = env.decode([int(name in wanted) for name in env.action_names(env.agent_selection)])
    assert action.to == action.bait == [view.open_to_offers[0]]


def test_a_view_that_outgrows_its_observation_is_warned_of():
    env = simulations.env("deterrence", groups=["buyers"], changes={"market.rounds": 2})
    env.reset(seed=0)
    with warnings.catch_warnings(action="error"):
        view = env.last()[4]["view"]
    env.infos[env.agent_selection]["view"] = view.model_copy(update={"offers": view.offers * 30})
    with pytest.warns(UserWarning, match="longer list"):
        env.last()


@pytest.mark.parametrize("action", [[9] * 6, [0.5] * 6, [0], None, "cheat"])
def test_what_is_no_action_is_refused_and_the_episode_goes_on(action):
    env = seller()
    with pytest.raises(TrustLayerError, match="Call reset first"):
        env.step(named(env))
    env.reset(seed=0)
    with pytest.raises(TrustLayerError, match="neither a typed action nor in MultiDiscrete"):
        env.step(action)
    assert env.step(named(env, units=1))[1] == 4


def test_a_market_without_rewards_or_a_seat_without_turns_is_refused():
    coins = {"market.kind": "tests.simulations.coins:Coins", "agents.all": {"role": "player", "policy": "llm"}}
    with pytest.raises(TrustLayerError, match="gives no rewards"):
        simulations.env(coins)
    with pytest.raises(TrustLayerError, match="asked nothing"):
        simulations.gym_env("barter", group="trolls", changes={"market.rounds": 2})


def test_llm_agents_that_stay_need_an_endpoint_and_those_that_the_caller_replaces_none():
    with pytest.raises(TrustLayerError, match="no endpoint is set"):
        simulations.gym_env("herding-llm", changes={"market.rounds": 2})
    assert simulations.env("herding-llm", changes={"market.rounds": 2}).possible_agents


@pytest.mark.slow
def test_an_off_the_shelf_learner_cheats_where_it_pays_and_stops_where_it_does_not():
    example = TESTS.parent / "examples/train_a_seller.py"
    python = installed(TOOLS / "rl/bin/python")
    ours = {"PYTHONPATH": os.pathsep.join([str(TESTS.parent), sysconfig.get_path("purelib")])}
    found = subprocess.run([python, example], capture_output=True, text=True, env=os.environ | ours, check=True).stdout
    rare, often = (int(line.partition("cheats in ")[2].partition("%")[0]) for line in found.splitlines())
    assert len(example.read_text().splitlines()) < 60 and rare > 90 and often < 10


def test_a_barter_seat_fits_its_spaces_and_has_its_names_on_seeds_that_were_not_sampled():
    env = simulations.gym_env("barter", changes={"market.rounds": 2})
    for seed in range(2, 6):
        with warnings.catch_warnings(action="error"):
            observation, info = env.reset(seed=seed)
        shown = dict(zip(env.observation_names, observation, strict=True))
        names = ["you", *(f"neighbours[{place}].name" for place in range(len(info["view"].neighbours)))]
        assert len({shown[f"PlanView.{name}"] for name in names} - {0}) == len(names)
