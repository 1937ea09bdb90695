"""Costly punishment, with nobody to judge it."""

from collections.abc import Sequence

from marketplace.barter.institution import Institution
from marketplace.barter.settings import BarterSettings
from marketplace.barter.views import Deal, SanctionView


class Sanctions(Institution):
    @classmethod
    def rules(cls, settings: BarterSettings) -> str:
        return (
            f"After trading you may sanction any of your neighbours, once each. A sanction costs you "
            f"{settings.sanctions.cost:g} and its target {settings.sanctions.harm:g}. It is not told by whom."
        )

    def review(self, trades: Sequence[Deal]) -> None:
        for trader, targets in self.society.choose(SanctionView, lambda trader: trader.links).items():
            for target in targets:
                self.society.pay(trader, -self.settings.sanctions.cost, "sanction imposed", target)
                self.society.pay(target, -self.settings.sanctions.harm, "sanction suffered")
