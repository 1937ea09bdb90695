"""Smith's double auction: do traders make the gains from trade? See docs/markets/double-auction.md."""

from marketplace.double_auction.market import DoubleAuctionMarket
from marketplace.double_auction.views import PastQuote, PastTrade, Quote, Shout, TraderView

__all__ = ["DoubleAuctionMarket", "PastQuote", "PastTrade", "Quote", "Shout", "TraderView"]
