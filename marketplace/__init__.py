"""Economies and their agents. A market asks; policies answer. Nothing here writes a file or to the terminal."""

from marketplace.core.briefing import Question
from marketplace.core.episode import Episode, Group
from marketplace.core.ledger import Ledger
from marketplace.core.market import (
    ConformanceError,
    Game,
    Market,
    MarketSettings,
    SettingError,
    Tables,
    require_roles,
    totals,
)
from marketplace.core.policy import Action, Decision, FrozenModel, Pass, Policy, Refused, Seat, Settings, View, grid
from marketplace.core.simulation import Simulation, Snapshot
from marketplace.core.tables import table
from marketplace.core.untrusted_text import Words
from marketplace.evaluation.strategies import Family, Span, StrategySpace
from marketplace.onchain.registries import Member, Registries, replayed
from marketplace.onchain.scores import Scores
from marketplace.reporting.specs import Chart, Metric, PooledTable, Step, Story, SweepTable

__all__ = [
    "MARKETS",
    "Action",
    "Chart",
    "ConformanceError",
    "Decision",
    "Episode",
    "Family",
    "FrozenModel",
    "Game",
    "Group",
    "Ledger",
    "Market",
    "MarketSettings",
    "Member",
    "Metric",
    "Pass",
    "Policy",
    "PooledTable",
    "Question",
    "Refused",
    "Registries",
    "Scores",
    "Seat",
    "SettingError",
    "Settings",
    "Simulation",
    "Snapshot",
    "Span",
    "Step",
    "Story",
    "StrategySpace",
    "SweepTable",
    "Tables",
    "View",
    "Words",
    "grid",
    "replayed",
    "require_roles",
    "table",
    "totals",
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
