"""Signed contracts: a breach pays its victim."""

from collections.abc import Sequence

from marketplace.barter.institution import Institution
from marketplace.barter.settings import BarterSettings
from marketplace.barter.views import Deal


class Contracts(Institution):
    binds = True

    @classmethod
    def rules(cls, settings: BarterSettings) -> str:
        return (
            "A bound offer is a signed contract, and to take it is to sign too. Signing is free. If one side defects "
            f"on a contract, it pays the other {settings.contracts.damages:g}. Nothing enforces any other trade."
        )

    def review(self, trades: Sequence[Deal]) -> None:
        society, damages = self.society, self.settings.contracts.damages
        for deal in trades:
            if deal.bound and deal.victim:
                victim, breacher = society.traders[deal.victim], society.traders[deal.defectors[0]]
                society.pay(breacher, -damages, "damages paid", victim)
                society.pay(victim, damages, "damages won", breacher)
