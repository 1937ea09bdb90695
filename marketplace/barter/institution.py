"""The steps at which an institution may act."""

from collections.abc import Sequence
from typing import ClassVar

from marketplace.barter.settings import BarterSettings
from marketplace.barter.society import Agreement, Society, Trader
from marketplace.barter.views import Deal


class Institution:
    """On its own it does nothing, and is the baseline: traders have only talk."""

    binds: ClassVar[bool] = False
    """Whether an offer may be bound. Whoever takes such an offer is bound too."""

    def __init__(self, society: Society) -> None:
        self.society = society
        self.settings = society.settings

    @classmethod
    def rules(cls, settings: BarterSettings) -> str:
        """Returns the institution's rules, as told to a language model."""
        return "Nothing enforces a trade."

    def open_round(self) -> None:
        """Runs before anything is made. What it sets `society.notice` to is shown in every view."""

    def admits(self, trader: Trader) -> bool:
        """Returns whether the trader may make and trade in this round."""
        return True

    def standing(self, trader: Trader, viewer: Trader) -> float | None:
        """Returns what a neighbour is shown of the trader, from 0 to 1 for the best."""
        return None

    def enforce(self, agreement: Agreement) -> Agreement | None:
        """Returns the bound trade as it is to be carried out, or None to cancel it."""
        return agreement

    def review(self, trades: Sequence[Deal]) -> None:
        """Runs after the round's trades, and before its utility is counted."""
