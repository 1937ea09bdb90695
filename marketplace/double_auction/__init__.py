"""Smith's double auction: do traders make the gains from trade? See docs/markets/double-auction.md."""

from marketplace.double_auction.market import DoubleAuctionMarket
from marketplace.double_auction.policies import (
    Competitive,
    CompetitiveSettings,
    Constrained,
    ConstrainedSettings,
    Holdout,
    HoldoutSettings,
    Penny,
    PennySettings,
    Unconstrained,
    Zip,
    ZipSettings,
)
from marketplace.double_auction.views import PastQuote, PastTrade, Quote, Shout, TraderView

__all__ = [
    "Competitive",
    "CompetitiveSettings",
    "Constrained",
    "ConstrainedSettings",
    "DoubleAuctionMarket",
    "Holdout",
    "HoldoutSettings",
    "PastQuote",
    "PastTrade",
    "Penny",
    "PennySettings",
    "Quote",
    "Shout",
    "TraderView",
    "Unconstrained",
    "Zip",
    "ZipSettings",
]
