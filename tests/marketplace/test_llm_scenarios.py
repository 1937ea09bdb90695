"""The bundled scenarios that seat models in the papers' conditions."""

from itertools import combinations

import pytest

from simulations.config.scenario import load_scenario
from simulations.models.dry_run import stand_in


@pytest.mark.parametrize("name", ["known-lies-llm", "double-auction-llm", "asset-market-llm", "herding-llm"])
def test_a_stand_in_plays_every_arm_and_no_arm_is_paid_for_twice(name):
    scenario = load_scenario(name, ["market.rounds=1"])
    assert all((a.market, a.agents) != (b.market, b.agents) for a, b in combinations(scenario.arms.values(), 2))
    played = [scenario.arm(arm).play(0, consult=stand_in) for arm in scenario.arms]
    assert all(tables["refusals"].is_empty() for tables in played)
    assert sum("calls" not in tables for tables in played) <= 1  # a scripted baseline
