"""Every market as a PettingZoo or Gymnasium environment. docs/environments.md describes the spaces."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from simulations.config.scenario import ScenarioSource
from simulations.stepping import load_setup
from trustlayer import TrustLayerError

if TYPE_CHECKING:
    from simulations.envs.multi_agent import MarketEnv
    from simulations.envs.single_agent import SeatEnv


def env(
    scenario: ScenarioSource,
    arm: str | None = None,
    groups: Sequence[str] | None = None,
    changes: Mapping[str, Any] | None = None,
    **options: Any,
) -> "MarketEnv":
    """Returns a PettingZoo environment in which you play the seats of `groups`, and the scenario's policies the rest.

    By default it is the first arm, and you play every group. `changes` is `--set`, as in `{"market.rounds": 50}`.
    The `options` are those of `simulations.start`.

        market = simulations.env("deterrence", arm="c10", groups=["learners"])
        market.reset(seed=0)
        for agent in market.agent_iter():
            observation, reward, done, _, info = market.last()
            market.step(None if done else market.action_space(agent).sample(info["action_mask"]))
    """
    _require_extra()
    from simulations.envs.multi_agent import MarketEnv

    return MarketEnv(load_setup(scenario, arm, groups, changes, **options))


def gym_env(
    scenario: ScenarioSource,
    arm: str | None = None,
    group: str | None = None,
    changes: Mapping[str, Any] | None = None,
    **options: Any,
) -> "SeatEnv":
    """Returns a Gymnasium environment in which you play the first seat of `group`, by default of the first group.

    The group's other seats keep their policy. The other arguments are those of `env`.

        market = simulations.gym_env("deterrence", arm="c10", group="learners")
        observation, info = market.reset(seed=0)
        observation, reward, done, _, info = market.step(market.action_space.sample(info["action_mask"]))
    """
    _require_extra()
    from simulations.envs.multi_agent import MarketEnv
    from simulations.envs.single_agent import SeatEnv

    if not isinstance(group, str | None):
        raise TrustLayerError("a Gymnasium environment has one seat, so name one group. simulations.env takes several.")
    groups = None if group is None else [group]
    return SeatEnv(MarketEnv(load_setup(scenario, arm, groups, changes, first_seat_only=True, **options)))


def _require_extra() -> None:
    if not (find_spec("pettingzoo") and find_spec("gymnasium")):
        raise TrustLayerError("environments need PettingZoo and Gymnasium: pip install 'agent-trustlayer[rl]'")
