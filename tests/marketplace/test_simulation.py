"""Stepping, copying and resuming an episode."""

import copy
import gc
import random
import threading
import weakref
from copy import deepcopy
from random import Random
from typing import ClassVar

import pytest

import simulations
from marketplace import Market, Pass, Policy
from marketplace.core.choices import random_action
from marketplace.core.model_calls import Completion
from marketplace.core.snapshot import FrozenMarket
from marketplace.herding import Estimate
from marketplace.services import Plan
from simulations.config.scenario import load_scenario
from tests.games import game
from tests.marketplace.every_market import SHORT
from trustlayer import TrustLayerError

ONE_SELLER = {"market.rounds": 6, "agents.learners.count": 1, "agents.buyers.count": 1, "market.gas_price": 0}
HONEST, CHEAT = (Plan(quality=quality, claim="high", units=1, warrant=True) for quality in ("high", "low"))


def seller(rate=0.0, **options):
    changes = ONE_SELLER | {"arms.c10.agents.buyers.challenge_rate": rate}
    return simulations.start("deterrence", "c10", ["learners"], changes, **options)


def play(simulation, action, steps=None):
    rewards = []
    while not simulation.done and len(rewards) != steps:
        rewards.append(simulation.step(simulation.decision and action))
    return rewards


def same(tables, others):
    return tables.keys() == others.keys() and all(table.equals(others[name]) for name, table in tables.items())


@pytest.mark.parametrize(("action", "rate", "profit"), [(HONEST, 0, 8 - 4), (CHEAT, 0, 8 - 2), (CHEAT, 1, 8 - 2 - 8)])
def test_a_sellers_reward_is_its_price_less_its_cost_and_any_forfeit(action, rate, profit):
    simulation = seller(rate)
    assert [step["learners-1"] for step in play(simulation, action)] == [0, profit] * 6
    assert simulation.returns["learners-1"] == 6 * profit


def test_with_no_seat_of_the_callers_a_step_is_a_round_and_the_tables_are_a_runs(tmp_path):
    simulation, rounds = simulations.start("herding", changes={"market.rounds": 3}, seed=1), []
    while not simulation.done:
        simulation.step()
        rounds.append(simulation.round)
    stored = simulations.run("herding", tmp_path, seeds=2, changes={"market.rounds": 3}, workers=1)
    arm = next(iter(stored.scenario.arms))
    assert rounds == [1, 2, 3]
    assert stored["prices"].filter(arm=arm, seed=1)["price"].equals(simulation.finish()["prices"]["price"])


@pytest.mark.parametrize("steps", [0, 1, 4, 5, 12], ids=["set-up", "first", "between", "mid-round", "end"])
def test_a_copy_takes_its_own_course_and_leaves_the_original_alone(engine, steps):
    original, plain, mixed = (seller(0.5, engine=engine) for _ in range(3))
    play(original, HONEST, steps)
    copy = original.copy()
    assert (copy.round, copy.done, copy.returns) == (original.round, original.done, original.returns)
    while not original.done:  # in turn, so that a shared chain would show
        play(copy, CHEAT, 1), play(original, HONEST, 1)
    play(plain, HONEST), play(mixed, HONEST, steps), play(mixed, CHEAT)
    assert same(original.finish(), plain.finish()) and same(copy.finish(), mixed.finish())


def test_a_snapshot_resumes_any_number_of_times_and_so_does_a_copy_of_a_copy():
    simulation = seller(0.5)
    play(simulation, CHEAT, 3)
    snapshot, rest = simulation.snapshot(), play(simulation, CHEAT)
    assert [play(snapshot.resume(), CHEAT), play(deepcopy(snapshot.resume().copy()), CHEAT)] == [rest, rest]


def test_the_cost_of_the_set_up_comes_with_the_first_step_of_a_copy_too():
    simulation = simulations.start("deterrence", changes=ONE_SELLER | {"market.identity_fee": 50})
    assert simulation.returns["learners-1"] == -50
    assert simulation.copy().step() == simulation.step() == simulation.returns


@pytest.mark.parametrize("market", SHORT)
def test_a_bundled_market_is_copied_without_replaying_earlier_rounds(market):
    scenario, arm, changes = SHORT[market]
    simulation = simulations.start(scenario, arm, changes=changes)
    simulation.step()
    snapshot = simulation.snapshot()
    assert isinstance(snapshot._start, FrozenMarket) and not snapshot._moves


class Awkward(Policy):
    """Keeps its state where pickle cannot reach it, or would share it."""

    def __init__(self, settings, seat):
        super().__init__(settings, seat)
        self.count = 0
        self.next = self.make()

    def act(self, view):
        return Estimate(estimate=self.next())


class WithGenerator(Awkward):
    def make(self):
        return (number for number in range(100)).__next__


class WithClosure(Awkward):
    def make(self):
        def bump():
            self.count += 1
            return self.count

        return bump


class WithLock(Awkward):
    def make(self):
        self.lock = threading.Lock()
        return self.seat.random.random


class Wild(Awkward):
    def make(self):
        self.lock = threading.Lock()
        return random.random


def investors(policy):
    own = {"role": "investor", "policy": f"{__name__}:{policy.__name__}"}
    return game("herding", {"own": own, "me": {"role": "investor", "policy": "noise"}}, rounds=5)


@pytest.mark.parametrize("policy", [WithGenerator, WithClosure, WithLock])
def test_a_policy_that_pickle_cannot_copy_is_copied_by_replay(policy):
    simulation = investors(policy).start(0)
    simulation.step()
    assert same(simulation.copy().finish(), simulation.finish())


def test_a_replay_that_goes_another_way_is_refused():
    simulation = investors(Wild).start(0, controlled=["me-1"])
    play(simulation, Pass(), 5)
    with pytest.raises(TrustLayerError, match="did not play as the original did"):
        simulation.copy()


def test_a_copy_gets_the_models_answers_again_and_pays_for_none_twice():
    asked, whims = [], Random(0)

    def consult(question, check):
        asked.append(question)
        return Completion(f'{{"estimate": {whims.random()}}}', "stop", 1, 1, 0)

    agents = {"m": {"role": "investor", "policy": "llm"}, "me": {"role": "investor", "policy": "noise"}}
    simulation = game("herding", agents, rounds=4).start(0, controlled=["me-1"], consult=consult)
    play(simulation, Pass(), 5)
    copy = simulation.copy()
    assert play(copy, Pass()) == play(simulation, Pass()) and len(asked) == 4


def test_the_caller_sees_only_what_a_model_would():
    simulation = simulations.start("known-lies", groups=["agent"])
    simulation.step()
    assert simulation.decision.view.facts and not hasattr(simulation.decision.view, "ruling")


def test_an_illegal_action_is_a_counted_pass_and_the_seat_is_named_the_caller():
    simulation = seller()
    play(simulation, HONEST.model_copy(update={"units": 9}))
    tables = simulation.finish()
    assert len(tables["refusals"]) == 6 and tables["trades"].is_empty()
    assert tables["wallets"].filter(owner="learners-1")["policy"].item() == "caller"


def test_a_step_that_does_not_fit_says_what_is_wanted_and_loses_nothing():
    simulation = seller()
    with pytest.raises(TrustLayerError, match="no seat is asked between two rounds"):
        simulation.step(HONEST)
    simulation.step()
    for wrong in (simulation.step, lambda: simulation.step({"units": 1})):
        with pytest.raises(TrustLayerError, match="learners-1 must answer its SellerView: give a Plan"):
            wrong()
    play(simulation, HONEST)
    assert simulation.returns["learners-1"] == 24
    with pytest.raises(TrustLayerError, match="the episode is over"):
        simulation.step()


def test_an_episode_can_end_early():
    tables = simulations.start("deterrence", changes=ONE_SELLER).finish(2)
    assert tables["rounds"]["round"].to_list() == [0, 1, 2]


def test_an_episode_that_is_dropped_in_mid_round_is_freed():
    simulation = seller()
    simulation.step()
    market = weakref.ref(simulation.market)
    del simulation
    gc.collect()
    assert market() is None


def test_a_seat_or_arm_that_does_not_exist_is_named():
    with pytest.raises(TrustLayerError, match=r"no group with seats is named 'learner'.*'learners'"):
        simulations.start("deterrence", groups=["learner"])
    with pytest.raises(TrustLayerError, match="deterrence has no arm 'c11'"):
        simulations.start("deterrence", "c11")
    with pytest.raises(TrustLayerError, match="needs a node"):
        simulations.start("open-market")


class Unfinished(Market):
    roles: ClassVar = {}
    headline = ()

    @classmethod
    def measure(cls, tables):
        return []


def test_a_market_with_no_play_is_refused_when_its_scenario_is_read():
    with pytest.raises(TrustLayerError, match="Unfinished is not a whole market: it must define play"):
        load_scenario({"market.kind": f"{__name__}:Unfinished"})


def test_a_bid_in_the_double_auction_earns_its_value_less_its_price_in_dollars():
    simulation, draws = simulations.start("double-auction", groups=None, changes={"market.rounds": 1}), Random(0)
    while not simulation.done:
        simulation.step(simulation.decision and random_action(simulation.decision.view, draws))
    trade = simulation.finish()["trades"].row(0, named=True)
    assert simulation.returns[trade["buyer"]] == (trade["value"] - trade["price"]) / 100


def test_finish_stops_at_a_seat_of_the_callers_and_leaves_the_episode_its_length():
    simulation = simulations.start("deterrence", groups=["learners"], changes=ONE_SELLER)
    with pytest.raises(TrustLayerError, match="finish cannot play your seat learners-1"):
        simulation.finish(2)
    while not simulation.done:
        simulation.step(simulation.decision and Pass())
    assert simulation.round == ONE_SELLER["market.rounds"] > 2
    with pytest.raises(TrustLayerError, match="cannot end after round 1"):
        simulation.finish(1)


def test_changed_settings_hold_from_then_on_and_a_mistake_in_them_is_named():
    simulation = simulations.start(SHORT["coalition"][0], changes=SHORT["coalition"][2])
    with pytest.raises(TrustLayerError, match="Did you mean 'ring'"):
        simulation.change_settings("rings", {})
    with pytest.raises(TrustLayerError, match=r"ring\.prase"):
        simulation.change_settings("ring", {"prase": 0})
    quiet = copy.copy(simulation)
    quiet.change_settings("ring", {"praise": 0})
    assert quiet.finish()["rounds"]["fake_ratings"].sum() == 0 < simulation.finish()["rounds"]["fake_ratings"].sum()
