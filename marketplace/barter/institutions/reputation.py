"""Public scores, from ratings in the Reputation Registry."""

from collections.abc import Sequence

from marketplace.barter.fading import KEPT
from marketplace.barter.institution import Institution
from marketplace.barter.settings import BarterSettings
from marketplace.barter.society import Trader
from marketplace.barter.views import Deal, RatingView


class Reputation(Institution):
    @classmethod
    def rules(cls, settings: BarterSettings) -> str:
        rule = f" It starts at 1, and each rating moves it {1 - KEPT:.0%} of the way to that rating."
        return (
            "After trading you rate each of the round's partners 0 or 1, in public. Nobody checks a rating. A "
            f"trader's standing is a score of its ratings.{rule * (settings.trust_rule == 'fading')}"
        )

    def standing(self, trader: Trader, viewer: Trader) -> float | None:
        return self.society.registries.scores.of(trader.member.agent, viewer=viewer.member.wallet)

    def review(self, trades: Sequence[Deal]) -> None:
        society = self.society
        for rater, rated_zero in society.choose(RatingView, lambda trader: trader.partners).items():
            for partner in (society.traders[name] for name in rater.partners):
                society.registries.rate(rater.member.wallet, partner.member.agent, float(partner not in rated_zero))
