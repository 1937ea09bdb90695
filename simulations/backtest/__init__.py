"""How well trust rules foretell the negative ratings of a real history."""

from simulations.backtest.protocol import Backtest, Result, backtest

__all__ = ["Backtest", "Result", "backtest"]
