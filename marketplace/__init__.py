"""Economies and their agents. A market asks; policies answer. Nothing here writes a file or to the terminal."""

from marketplace.episode import Episode, Group
from marketplace.exhibits import Chart, Metric, PooledTable, Step, Story
from marketplace.ledger import Ledger
from marketplace.market import Market, MarketSettings, SettingError, Tables, require_roles
from marketplace.policy import Action, Facts, Pass, Policy, Refused, Seat, Settings, View
from marketplace.registries import Member, Registries, Scores, replayed
from marketplace.tables import table
from marketplace.words import Words

__all__ = [
    "MARKETS",
    "Action",
    "Chart",
    "Episode",
    "Facts",
    "Group",
    "Ledger",
    "Market",
    "MarketSettings",
    "Member",
    "Metric",
    "Pass",
    "Policy",
    "PooledTable",
    "Refused",
    "Registries",
    "Scores",
    "Seat",
    "SettingError",
    "Settings",
    "Step",
    "Story",
    "Tables",
    "View",
    "Words",
    "replayed",
    "require_roles",
    "table",
]

MARKETS = {
    "services": "marketplace.services:ServiceMarket",
    "bertrand": "marketplace.bertrand:BertrandMarket",
    "known-lies": "marketplace.known_lies:KnownLiesMarket",
    "double-auction": "marketplace.double_auction:DoubleAuctionMarket",
    "asset-market": "marketplace.asset_market:AssetMarket",
    "herding": "marketplace.herding:HerdingMarket",
    "barter": "marketplace.barter:BarterMarket",
    "labour": "marketplace.labour:LabourMarket",
}
