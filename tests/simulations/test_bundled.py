"""What holds for every bundled scenario that fills a seam of the service market."""

import pytest

from marketplace.llm import LLM
from simulations.config.arm import Arm, ArmTable
from simulations.config.loading import BUNDLED, read
from simulations.config.scenario import load_scenario
from simulations.execution.runner import run
from simulations.models.dry_run import stand_in
from simulations.verify import verify


def only_fullest(name):
    """The scenario, cut down to the arm with the most parts."""
    scenario = load_scenario(name, ["seeds=1", "market.rounds=3"])
    arm = max(scenario.arms, key=lambda arm: len(scenario.arm(arm).settings.parts))
    return scenario.model_copy(update={"arms": {arm: scenario.arms[arm]}, "compare": [], "sweep": {}, "cells": {}})


def fullest(name):
    scenario = only_fullest(name)
    return scenario.arm(*scenario.arms)


SERVICES = [name for name in BUNDLED if read(BUNDLED[name])["market"]["kind"] == "services"]
WITH_PARTS = [name for name in SERVICES if fullest(name).settings.parts]


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in WITH_PARTS if not fullest(name).llm_groups()])
def test_it_runs_with_no_model_and_its_ledgers_bear_its_metrics_out(name, tmp_path):
    done = run(only_fullest(name), tmp_path, workers=1)
    assert {"accounts", "trades"} <= set(verify(done.path, workers=1).tables)


@pytest.mark.parametrize("name", WITH_PARTS)
def test_any_of_its_groups_can_be_given_to_a_model_with_one_change(name):
    for group in next(iter(load_scenario(name).arms.values())).agents:
        arms = load_scenario(name, [f"agents.{group}.policy=llm"]).arms.values()
        assert "llm" in {arm.agents[group]["policy"] for arm in arms}


@pytest.mark.parametrize("name", WITH_PARTS)
def test_a_model_can_take_a_seat_in_each_of_its_groups(name):
    table = fullest(name).table
    agents = {group: {"role": keys["role"], "policy": "llm", "model": "any"} for group, keys in table.agents.items()}
    market = table.market | {"evolution": None}  # which needs sellers that evolve
    played = Arm(ArmTable(market=market, agents=agents))
    tables = played.play(0, consult=stand_in)
    asked = {seat.rpartition("-")[0] for seat in tables["calls"]["seat"]}
    assert all(
        group.policy is LLM and played.market.instructions(played.settings, group.role) for group in played.groups
    )
    assert {agents[group]["role"] for group in asked} >= {"seller", "buyer"} and tables["refusals"].is_empty()
