"""Economies and their agents. A market asks; policies answer. Nothing here touches a file or the terminal."""

from marketplace.episode import Episode, Group
from marketplace.exhibits import Chart, Figure, Step, Story
from marketplace.market import Market, MarketSettings, SettingError, Tables
from marketplace.policy import Action, Policy, Refused, Seat, Settings, View

__all__ = [
    "MARKETS",
    "Action",
    "Chart",
    "Episode",
    "Figure",
    "Group",
    "Market",
    "MarketSettings",
    "Policy",
    "Refused",
    "Seat",
    "SettingError",
    "Settings",
    "Step",
    "Story",
    "Tables",
    "View",
]

MARKETS = {"services": "marketplace.services:ServiceMarket"}
