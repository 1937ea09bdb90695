"""Smith's double auction: do traders make the gains from trade? See docs/markets/double-auction.md."""

from marketplace.double_auction.asks import PastQuote, PastTrade, Quote, Shout, TraderView
from marketplace.double_auction.market import DoubleAuctionMarket

__all__ = ["DoubleAuctionMarket", "PastQuote", "PastTrade", "Quote", "Shout", "TraderView"]
