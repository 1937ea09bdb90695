"""A local index of the contracts' events, so that listing, search and scores need no hosted service."""

from trustlayer.index.feedback import TagSummary
from trustlayer.index.index import Agent, Index
from trustlayer.index.orders import OrderSummary, TrackRecord
from trustlayer.index.ranking import History, Standing

__all__ = ["Agent", "History", "Index", "OrderSummary", "Standing", "TagSummary", "TrackRecord"]
