"""Starts an episode of a scenario for the caller to step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from marketplace import Simulation
from marketplace.core.model_calls import ModelClient
from simulations.config.arm import Arm
from simulations.config.loading import as_assignments
from simulations.config.scenario import ScenarioSource, load_scenario
from simulations.models.dispatcher import Dispatcher, ModelOptions
from simulations.store.stored_code import open_stored_scenario
from trustlayer import TrustLayerError


@dataclass(frozen=True)
class Setup:
    """All that an episode needs but its seed. `seats` are the caller's."""

    arm: Arm
    seats: Sequence[str] = ()
    engine: str | None = None
    consult: ModelClient | None = None

    def __deepcopy__(self, memo: object) -> "Setup":
        return self  # so that copies of an environment share one budget

    def start(self, seed: int) -> Simulation:
        with self.arm.blamed("set-up"):
            return self.arm.start(seed, self.engine, controlled=self.seats, consult=self.consult)


def start(
    scenario: ScenarioSource,
    arm: str | None = None,
    groups: Sequence[str] = (),
    changes: Mapping[str, Any] | None = None,
    *,
    seed: int = 0,
    **options: Any,
) -> Simulation:
    """Returns an episode before its first round. You play the seats of `groups`, and the scenario's policies the rest.

    By default it is the first arm. `changes` is `--set`, as in `{"market.rounds": 50}`. The `options` are `engine`,
    `trust_code` and, for LLM agents, `model`, `base_url`, `budget` and `token_budget`, as in `run`.

        simulation = simulations.start("warrants", seed=3)
        rewards = simulation.step()  # one round
        tables = simulation.copy().finish()
    """
    return load_setup(scenario, arm, groups, changes, **options).start(seed)


def load_setup(
    scenario: ScenarioSource,
    arm: str | None,
    groups: Sequence[str] | None,
    changes: Mapping[str, Any] | None,
    *,
    first_seat_only: bool = False,
    engine: str | None = None,
    trust_code: bool = False,
    model: str | None = None,
    base_url: str | None = None,
    budget: float | None = None,
    token_budget: int | None = None,
) -> Setup:
    """Loads one arm, and connects the LLM agents that the caller leaves in it. None for `groups` is all of them."""
    open_stored_scenario(scenario, trust_code)
    loaded = load_scenario(scenario, as_assignments(changes)).only(arm)
    if loaded.arm().settings.is_open:
        raise TrustLayerError("a market that is open to outsiders needs a node, so only `run` can play it.")
    seats = loaded.arm().seat_names(groups)[: 1 if first_seat_only else None]
    replaced = [group.name for group in loaded.arm().groups if set(group.seat_names) <= set(seats)]
    dispatcher = Dispatcher(ModelOptions(model, base_url, budget=budget, token_budget=token_budget))
    return Setup(dispatcher.name_models(loaded, replaced).arm(), seats, engine, dispatcher.ask)
