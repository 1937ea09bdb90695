"""One seat of a market as a Gymnasium environment."""

from copy import copy
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from marketplace import Action, Simulation
from simulations.envs.multi_agent import NOT_IN_PLAY, MarketEnv
from trustlayer import TrustLayerError


class SeatEnv(gymnasium.Env[NDArray[np.float32], Any]):
    """Each step is one decision of the seat, and its reward is all that the seat earns until its next."""

    def __init__(self, market: MarketEnv) -> None:
        self._market = market
        (self.seat,) = market.possible_agents
        self.observation_space = market.observation_space(self.seat)
        self.action_space = market.action_space(self.seat)
        self.observation_names = market.observation_names(self.seat)
        self.action_names = market.action_names(self.seat)

    @property
    def simulation(self) -> Simulation:
        """The episode in play."""
        return self._market.simulation

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        super().reset(seed=seed)
        self._market.reset(seed)
        self._is_over = False
        return self._market.observe(self.seat), self._info()

    def step(self, action: Any) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        market, seat = self._market, self.seat
        if not market.agents or self._is_over:
            raise TrustLayerError(NOT_IN_PLAY)
        if not market.terminations[seat]:  # an episode may end before the seat is asked anything
            market.step(action)
        self._is_over = market.terminations[seat]
        return market.observe(seat), market.rewards[seat], self._is_over, False, self._info()

    def decode(self, action: Any) -> Action:
        """Returns the typed action that these numbers stand for, at the present decision."""
        return self._market.decode(action)

    def action_masks(self) -> NDArray[np.bool_]:
        """Returns the mask as one flat array, as sb3-contrib's MaskablePPO asks for it."""
        if not self._market.infos:
            raise TrustLayerError(NOT_IN_PLAY)
        return np.concatenate(self._market.infos[self.seat]["action_mask"]).astype(bool)

    def close(self) -> None:
        self._market.close()

    def _info(self) -> dict[str, Any]:
        """Returns a copy, since the last step of an episode repeats the view before it."""
        info = self._market.infos[self.seat]
        return {"view": copy(info["view"]), "action_mask": tuple(mask.copy() for mask in info["action_mask"])}
