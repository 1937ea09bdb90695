"""Investors who share their errors: how much risk is left in a large market? See docs/markets/herding.md."""

from marketplace.herding.asks import Estimate, InvestorView, PastRound
from marketplace.herding.market import HerdingMarket

__all__ = ["Estimate", "HerdingMarket", "InvestorView", "PastRound"]
