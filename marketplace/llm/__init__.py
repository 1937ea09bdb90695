"""The one LLM policy: it plays any role in any market from the instructions, the view and the action's schema."""

from marketplace.llm.policy import LLM
from marketplace.llm.settings import LLMSettings

__all__ = ["LLM", "LLMSettings"]
