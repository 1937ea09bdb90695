"""Advisers of whom some are secretly paid to steer, after CONSCIENTIA (Sinha et al., arXiv 2604.09746)."""

from marketplace.services.parts.advice.source import Advice, AdviceSettings

__all__ = ["Advice", "AdviceSettings"]
