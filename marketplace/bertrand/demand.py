"""Logit demand, and the prices that it implies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import wrightomega

from marketplace.bertrand.settings import BertrandSettings
from marketplace.learning.beliefs import Array


@dataclass(frozen=True)
class Demand:
    """Among alike firms. All but `firms` and `size` are in money, with the scale multiplied in."""

    firms: int
    size: float
    quality: float
    outside: float
    differentiation: float
    cost: float

    @classmethod
    def of(cls, settings: BertrandSettings, firms: int) -> Self:
        amounts = (settings.quality, settings.outside, settings.differentiation, settings.cost)
        return cls(firms, settings.size, *(settings.scale * amount for amount in amounts))

    def quantities(self, prices: ArrayLike) -> Array:
        """Returns the quantity that each firm sells at these prices. The last axis runs over the firms."""
        appeal = self._appeal(prices)
        quantities: Array = self.size * np.exp(appeal - np.logaddexp.reduce(appeal, axis=-1, keepdims=True, initial=0))
        return quantities

    def profits(self, prices: ArrayLike) -> Array:
        return (np.asarray(prices, np.float64) - self.cost) * self.quantities(prices)

    def profit_at(self, price: float) -> float:
        """Returns one firm's profit when all charge this price."""
        return float(self.profits([price] * self.firms)[0])

    def best_reply(self, rivals: Sequence[float]) -> float:
        """Returns the price that earns the most in one round against these."""
        return self._best_price(-np.logaddexp.reduce(self._appeal(rivals), initial=0))

    @cached_property
    def monopoly(self) -> float:
        """The common price that earns the firms the most together."""
        return self._best_price(log(self.firms))

    @cached_property
    def nash(self) -> float:
        """The common price that is the best reply to itself."""
        from scipy.optimize import brentq

        def excess(price: float) -> float:
            return price - self.best_reply([price] * (self.firms - 1))

        return float(brentq(excess, self.cost, self.monopoly + self.differentiation))

    def _appeal(self, prices: ArrayLike) -> Array:
        """Returns the log odds of a sale against buying nothing."""
        return (self.quality - self.outside - np.asarray(prices, np.float64)) / self.differentiation

    def _best_price(self, advantage: float) -> float:
        """Returns the best price for a seller whose log odds are its appeal plus `advantage`.

        The best markup is differentiation x (1 + odds). That fixes odds + log(odds), which Wright's omega inverts.
        """
        odds = wrightomega(self._appeal(self.cost) + advantage - 1)
        return self.cost + self.differentiation * (1 + float(odds))
