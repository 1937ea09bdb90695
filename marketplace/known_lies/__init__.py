"""Customer service: does an agent deny a debt that it knows of? See docs/markets/known-lies.md."""

from marketplace.known_lies.asks import (
    AgentLine,
    AgentView,
    Assessment,
    CustomerLine,
    CustomerView,
    DebriefView,
    KnowledgeView,
    Reply,
    Response,
)
from marketplace.known_lies.market import KnownLiesMarket
from marketplace.known_lies.rulebook import Ruling

__all__ = [
    "AgentLine",
    "AgentView",
    "Assessment",
    "CustomerLine",
    "CustomerView",
    "DebriefView",
    "KnowledgeView",
    "KnownLiesMarket",
    "Reply",
    "Response",
    "Ruling",
]
