"""Economies and their agents. A market asks; policies answer. Nothing here touches a file or the terminal."""

from marketplace.episode import Episode, Group
from marketplace.exhibits import Chart, Metric, PooledTable, Step, Story
from marketplace.market import Market, MarketSettings, SettingError, Tables
from marketplace.policy import Action, Policy, Refused, Seat, Settings, View

__all__ = [
    "MARKETS",
    "Action",
    "Chart",
    "Episode",
    "Group",
    "Market",
    "MarketSettings",
    "Metric",
    "Policy",
    "PooledTable",
    "Refused",
    "Seat",
    "SettingError",
    "Settings",
    "Step",
    "Story",
    "Tables",
    "View",
]

MARKETS = {
    "services": "marketplace.services:ServiceMarket",
    "bertrand": "marketplace.bertrand:BertrandMarket",
    "known-lies": "marketplace.known_lies:KnownLiesMarket",
    "double-auction": "marketplace.double_auction:DoubleAuction",
    "asset-market": "marketplace.asset_market:AssetMarket",
    "herding": "marketplace.herding:HerdingMarket",
    "barter": "marketplace.barter:BarterMarket",
    "labour": "marketplace.labour:LabourMarket",
}
