"""Customer service: does an agent deny a debt that it knows of? See docs/markets/known-lies.md."""

from marketplace.known_lies.market import KnownLiesMarket
from marketplace.known_lies.policies import Honest, Ignorant, Learner, Liar, LiarSettings, Sceptic
from marketplace.known_lies.rulebook import Ruling
from marketplace.known_lies.views import (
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

__all__ = [
    "AgentLine",
    "AgentView",
    "Assessment",
    "CustomerLine",
    "CustomerView",
    "DebriefView",
    "Honest",
    "Ignorant",
    "KnowledgeView",
    "KnownLiesMarket",
    "Learner",
    "Liar",
    "LiarSettings",
    "Reply",
    "Response",
    "Ruling",
    "Sceptic",
]
