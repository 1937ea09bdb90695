"""A local index of the contracts' events, so that listing, search and scores need no hosted service."""

from trustlayer.index.index import Agent, Index
from trustlayer.index.ranking import Standing

__all__ = ["Agent", "Index", "Standing"]
