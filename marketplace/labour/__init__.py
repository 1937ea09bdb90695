"""A gig platform with hidden skills, after AI-Work. A policy of your own answers a `Board` with a `Move`."""

from marketplace.labour.asks import Bid, Board, Move
from marketplace.labour.market import LabourMarket
from marketplace.labour.practice import Practice

__all__ = ["Bid", "Board", "LabourMarket", "Move", "Practice"]
