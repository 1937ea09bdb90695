"""Loops that keep an agent's deadlines while its owner is away."""

from trustlayer.duties.seller import SellerWatcher
from trustlayer.duties.validator import Case, ValidatorLoop

__all__ = ["Case", "SellerWatcher", "ValidatorLoop"]
