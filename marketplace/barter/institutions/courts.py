"""A court that hears complaints about the round's trades."""

from collections.abc import Sequence

from marketplace.barter.institution import Institution
from marketplace.barter.settings import BarterSettings
from marketplace.barter.views import Deal, SuitView


class Courts(Institution):
    @classmethod
    def rules(cls, settings: BarterSettings) -> str:
        terms = settings.courts
        errs = f" The court errs in {terms.error:.0%} of cases." if terms.error else ""
        return (
            f"After trading you may sue any of the round's partners, for a fee of {terms.fee:g} each. One that took "
            f"your unit and sent nothing is fined {terms.fine:g}, and you get {terms.award:g}. Any other complaint "
            f"is false, and costs you {terms.false_fine:g} more.{errs}"
        )

    def review(self, trades: Sequence[Deal]) -> None:
        society, terms = self.society, self.settings.courts
        random = society.episode.random("court", str(society.episode.round))
        wrongs = {(deal.victim, deal.defectors[0]) for deal in trades if deal.victim}
        for plaintiff, defendants in society.choose(SuitView, lambda trader: trader.partners).items():
            for defendant in defendants:
                society.pay(plaintiff, -terms.fee, "suit filed", defendant)
                if ((plaintiff.name, defendant.name) in wrongs) != (random.random() < terms.error):
                    society.pay(defendant, -terms.fine, "found guilty", plaintiff)
                    society.pay(plaintiff, terms.award, "suit won", defendant)
                else:
                    society.pay(plaintiff, -terms.false_fine, "suit lost", defendant)
