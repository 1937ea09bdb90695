"""A buyer that puts trust into its expected revenue."""

from marketplace.services.asks import BuyerView, Choice, Offer
from marketplace.services.buyers import Naive, NaiveSettings


class RequesterSettings(NaiveSettings):
    reserve: float = 0


class Requester(Naive):
    """Takes a score for the chance that the claim is true, and passes over offers worth less than `reserve`."""

    settings: RequesterSettings

    def choose(self, view: BuyerView) -> Choice:
        revenue = {offer.listing: _expected_revenue(offer, view) for offer in self.considered(view.offers)}
        wanted = [listing for listing in revenue if revenue[listing] >= self.settings.reserve]
        wanted.sort(key=revenue.__getitem__, reverse=True)
        return Choice(reason="I weigh each claim by my trust in its seller.", listings=wanted)


def _expected_revenue(offer: Offer, view: BuyerView) -> float:
    trust = 0.5 if offer.score is None else min(max(offer.score, 0.0), 1.0)
    return trust * view.values[offer.claim] + (1 - trust) * view.values["low"] - offer.price
