"""Loops that keep an agent's deadlines while its owner is away."""

from trustlayer.duties.judges import Case
from trustlayer.duties.seller import SellerWatcher
from trustlayer.duties.validator import ValidatorLoop

__all__ = ["Case", "SellerWatcher", "ValidatorLoop"]
