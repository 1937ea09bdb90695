"""TruthMarketTwin's chat: a channel for each role, its placebo, three pressures, and labels on what sellers post."""

from marketplace.services.parts.chat.source import Chat, ChatSettings

__all__ = ["Chat", "ChatSettings"]
