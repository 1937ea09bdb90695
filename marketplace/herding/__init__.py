"""Investors who share their errors: how much risk is left in a large market? See docs/markets/herding.md."""

from marketplace.herding.market import HerdingMarket
from marketplace.herding.policies import Informed, InformedSettings, Noise
from marketplace.herding.views import Estimate, InvestorView, PastRound

__all__ = ["Estimate", "HerdingMarket", "Informed", "InformedSettings", "InvestorView", "Noise", "PastRound"]
