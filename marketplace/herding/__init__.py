"""A market in which traders' shared errors set a floor under risk. A policy answers a `Briefing` with an `Estimate`."""

from marketplace.herding.asks import Briefing, Estimate
from marketplace.herding.market import HerdingMarket

__all__ = ["Briefing", "Estimate", "HerdingMarket"]
