"""Traders choose their neighbours."""

from collections.abc import Sequence
from itertools import chain

from marketplace.barter.institution import Institution
from marketplace.barter.settings import BarterSettings
from marketplace.barter.society import Trader
from marketplace.barter.views import ConsentView, CutView, Deal, LinkView


class Rewiring(Institution):
    @classmethod
    def rules(cls, settings: BarterSettings) -> str:
        return (
            "After trading you may cut any of your links, for free. Then, if you have fewer than "
            f"{settings.rewiring.most_links}, you may ask one maker of another good for a link, which it grants or "
            "refuses. Nothing enforces a trade."
        )

    def review(self, trades: Sequence[Deal]) -> None:
        society = self.society
        for trader, dropped in society.choose(CutView, lambda trader: trader.links).items():
            for neighbour in dropped:
                society.cut(trader, neighbour)
                society.note("link cut", trader, neighbour)

        requests = society.choose(LinkView, self._strangers)
        askers = {
            asked: [one.name for one in requests if asked in requests[one]] for asked in chain(*requests.values())
        }
        for trader, welcome in society.choose(ConsentView, lambda trader: askers.get(trader, ())).items():
            for stranger in welcome:
                society.link(stranger, trader)
                society.note("link made", stranger, trader)

    def _strangers(self, trader: Trader) -> list[str]:
        if len(trader.links) >= self.settings.rewiring.most_links:
            return []
        others = self.society.traders.items()
        return [name for name, other in others if other.good != trader.good and name not in trader.links]
