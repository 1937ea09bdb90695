"""Runs the conformance test on a scenario's market."""

from collections.abc import Mapping
from typing import Any

from marketplace.conformance import Conformance
from simulations.config.loading import as_assignments
from simulations.config.scenario import ScenarioSource, load_scenario
from simulations.models.dry_run import stand_in
from simulations.store.stored_code import open_stored_scenario
from trustlayer import TrustLayerError


def check_market(
    scenario: ScenarioSource,
    arm: str | None = None,
    changes: Mapping[str, Any] | None = None,
    *,
    seed: int = 0,
    engine: str | None = None,
    trust_code: bool = False,
) -> dict[str, str]:
    """Checks a scenario's market, and returns what each check covered. The first fault raises `ConformanceError`.

    It plays the arm, by default the first, about ten times, so lower `market.rounds` of a long one in `changes`. A
    stand-in that answers at random plays any LLM agents.

        simulations.check_market("lake.toml")
    """
    open_stored_scenario(scenario, trust_code)
    chosen = load_scenario(scenario, as_assignments(changes)).arm(arm)
    if chosen.settings.is_open:
        raise TrustLayerError("a market that is open to outsiders cannot be checked, since its play depends on them.")
    conformance = Conformance(chosen.market, chosen.settings, chosen.groups, seed, engine, stand_in)
    with chosen.blamed("play"):
        return {name: check() for name, check in conformance.checks().items()}
