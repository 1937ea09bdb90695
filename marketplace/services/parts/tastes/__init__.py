"""Buyers that act for users with tastes of their own, after Reusens, Goethals and Martens (arXiv 2606.18005)."""

from marketplace.services.parts.tastes.good import Tastes, TasteSettings

__all__ = ["TasteSettings", "Tastes"]
