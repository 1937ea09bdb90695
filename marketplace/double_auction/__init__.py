"""Smith's continuous double auction. A policy of your own answers a `Turn` with a `Quote`."""

from marketplace.double_auction.asks import Quote, Shout, Turn
from marketplace.double_auction.market import DoubleAuction

__all__ = ["DoubleAuction", "Quote", "Shout", "Turn"]
