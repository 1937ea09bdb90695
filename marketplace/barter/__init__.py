"""Barter on a network, among trolls. An institution of your own is a subclass of `Institution`."""

from marketplace.barter.asks import Answering, Answers, Deal, Measure, Offering, Offers, Plan, Planning, Targets
from marketplace.barter.institution import Institution
from marketplace.barter.market import BarterMarket
from marketplace.barter.society import Handshake, Society, Trader

__all__ = [
    "Answering",
    "Answers",
    "BarterMarket",
    "Deal",
    "Handshake",
    "Institution",
    "Measure",
    "Offering",
    "Offers",
    "Plan",
    "Planning",
    "Society",
    "Targets",
    "Trader",
]
