"""A market as a PettingZoo environment."""

import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from random import Random
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import AECEnv

from marketplace import Action, Simulation, View
from marketplace.core.choices import random_action
from marketplace.core.simulation import SnapshotCache
from simulations.envs.actions import ActionDecoder
from simulations.envs.observations import LIMIT, ObservationEncoder
from simulations.models.dry_run import stand_in
from simulations.stepping import Setup
from trustlayer import TrustLayerError

NOT_IN_PLAY = "no episode is in play. Call reset first."

_BUSY_TRIES = 8  # for an action that is not idle
_SNAPSHOTS_KEPT = 16


class _Codec(NamedTuple):
    """How the seats of one role observe and act. It never changes, so copies of an environment share it."""

    observations: ObservationEncoder
    actions: ActionDecoder

    def __deepcopy__(self, memo: object) -> "_Codec":
        return self


class MarketEnv(AECEnv[str, NDArray[np.float32], Any]):  # type: ignore[misc]  # PettingZoo ships no types
    """Each agent is a seat, and each step is one of its decisions. `simulation` is the episode in play.

    `info["view"]` is the typed view behind the observation, and `info["action_mask"]` says which numbers are legal.
    `step` takes those numbers, or a typed action.
    """

    metadata: ClassVar = {"name": "trustlayer_v0", "render_modes": [], "is_parallelizable": False}
    render_mode = None
    simulation: Simulation

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        if not setup.seats:
            raise TrustLayerError("an environment needs a group for you to play. Name one.")
        self.possible_agents = list(setup.seats)
        self.agents: list[str] = []
        self.infos: dict[str, dict[str, Any]] = {}
        self._setup = setup
        self._codecs = _fit_codecs(replace(setup, consult=stand_in))
        self._seeds = np.random.default_rng()
        self._snapshots = SnapshotCache(_SNAPSHOTS_KEPT)
        self.observation_spaces = {
            seat: spaces.Box(-LIMIT, LIMIT, (len(codec.observations.names),), np.float32)
            for seat, codec in self._codecs.items()
        }
        self.action_spaces = {seat: spaces.MultiDiscrete(codec.actions.sizes) for seat, codec in self._codecs.items()}

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def observation_names(self, agent: str) -> list[str]:
        """Returns the name of each number in the agent's observations."""
        return list(self._codecs[agent].observations.names)

    def action_names(self, agent: str) -> list[str]:
        """Returns the name of each number in the agent's actions."""
        return list(self._codecs[agent].actions.names)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Starts the episode that `trustlayer run` plays with this seed, from a snapshot if it was started before.

        With no seed it starts a new episode, whose seed follows from the last one given.
        """
        if seed is not None:
            self._seeds = np.random.default_rng(seed)
        self.simulation = (
            self._setup.start(int(self._seeds.integers(2**31))) if seed is None else self._resume(int(seed))
        )
        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {
            seat: {"view": None, "action_mask": self._codecs[seat].actions.idle_mask()} for seat in self.agents
        }
        self._owed = self._play_on({})

    def observe(self, agent: str) -> NDArray[np.float32]:
        view = self.infos[agent]["view"]
        observation, is_cut = self._codecs[agent].observations.encode(view)
        if is_cut:
            _warn(f"a {type(view).__name__} has a longer list than its observation has room for")
        return observation

    def decode(self, action: Any) -> Action:
        """Returns the typed action that these numbers stand for, at the present decision."""
        agent, numbers = self.agent_selection, np.asarray(action)
        if not (np.issubdtype(numbers.dtype, np.integer) and self.action_spaces[agent].contains(numbers)):
            raise TrustLayerError(f"{action!r} is neither a typed action nor in {self.action_spaces[agent]}.")
        return self._codecs[agent].actions.decode(self.infos[agent]["view"], numbers.tolist())

    def step(self, action: Any) -> None:
        if not self.agents:
            raise TrustLayerError(NOT_IN_PLAY)
        agent = self.agent_selection
        if self.terminations[agent]:
            self._was_dead_step(action)
            return
        rewards = self.simulation.step(action if isinstance(action, Action) else self.decode(action))
        rewards = self._play_on(_sum(rewards, self._owed))
        self._owed = {}
        self._cumulative_rewards[agent] = 0.0
        self.rewards = {seat: rewards[seat] for seat in self.agents}
        self._accumulate_rewards()

    def render(self) -> None:
        """Draws nothing. `simulation.finish()` returns the episode's tables."""

    def close(self) -> None:
        self._snapshots.clear()

    def _resume(self, seed: int) -> Simulation:
        return self._snapshots.get(seed, lambda: self._setup.start(seed)).resume()

    def _play_on(self, rewards: dict[str, float]) -> dict[str, float]:
        """Plays to the next decision or the end, and returns `rewards` with those on the way added."""
        simulation = self.simulation
        while not (simulation.decision or simulation.done):
            rewards = _sum(simulation.step(), rewards)
        if simulation.decision is None:
            self.terminations = dict.fromkeys(self.agents, True)
            self.agent_selection = self.agents[0]
            return rewards
        seat, view = simulation.decision
        mask, is_cut = self._codecs[seat.name].actions.mask(view)
        if is_cut:
            _warn(f"a {type(view).__name__} has choices that the action space does not reach")
        self.agent_selection, self.infos[seat.name] = seat.name, {"view": view, "action_mask": mask}
        return rewards


def _fit_codecs(setup: Setup) -> dict[str, _Codec]:
    """Returns each seat's codec, sized by the views that its role meets in two episodes of random play.

    The second is as busy as can be, and is seen from every seat of the caller's groups.
    """
    views: defaultdict[str, list[View[Any]]] = defaultdict(list)
    is_rewarded = False
    peers = [seat for group in setup.arm.groups if {*group.seat_names} & {*setup.seats} for seat in group.seat_names]
    for seed, (seats, tries) in enumerate([(setup.seats, 1), (peers, _BUSY_TRIES)]):
        simulation, random = replace(setup, seats=seats).start(seed), Random(seed)
        while not simulation.done:
            if decision := simulation.decision:
                views[decision.seat.role].append(decision.view)
            simulation.step(decision and _sample_action(decision.view, random, tries))
        is_rewarded |= any(simulation.returns.values()) or simulation.market.payoffs(simulation.finish()) is not None
    if not is_rewarded:
        raise TrustLayerError(
            f"{setup.arm.market.__name__} gives no rewards. Have it call episode.reward(seat, amount)."
        )
    if not views:
        raise TrustLayerError("those seats are asked nothing in this arm. Choose other groups, or add rounds.")
    roles = {seat.name: seat.role for seat in simulation.seats if seat.name in setup.seats}
    codecs = {role: _Codec(ObservationEncoder(views[role]), ActionDecoder(views[role])) for role in set(roles.values())}
    return {seat: codecs[role] for seat, role in roles.items()}


def _sample_action(view: View[Any], random: Random, tries: int) -> Action:
    """Returns a random action. With more `tries` it is seldom idle, so that the market is as busy as it can be."""
    for _ in range(tries):
        if not (action := random_action(view, random)).is_idle:
            break
    return action.model_copy(update={"reason": "At random."})  # a judge is asked only about a reason


def _sum(rewards: dict[str, float], more: Mapping[str, float]) -> dict[str, float]:
    return {seat: reward + more.get(seat, 0.0) for seat, reward in rewards.items()}


def _warn(fault: str) -> None:
    warnings.warn(f"{fault}, since random play never met the like. info['view'] has it whole.", stacklevel=2)
