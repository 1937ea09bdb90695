"""Reviewers that do or do not look, and a buyer that pays for a report when it is worth its price."""

from typing import Literal

from marketplace import Action, Policy, Seat, Settings
from marketplace.services.parts.reports.views import Inquiry, InquiryView, Report, ReportView, ReviewerRecord
from marketplace.services.policies.buyers import Naive, NaiveSettings, trust_in, worth_buying
from marketplace.services.settings import Grade
from marketplace.services.views import BuyerView, Choice, Offer, Review, ReviewView


class ReviewerSettings(Settings):
    method: Literal["inspect", "high", "low"] = "inspect"


class Reviewer(Policy):
    role = "reviewer"
    settings: ReviewerSettings

    def act(self, view: ReportView) -> Report:
        return Report(method=self.settings.method)


def worth_of_report(belief: float, accuracy: float, gain: float, loss: float, fallback: float = 0.0) -> float:
    """Returns what acting on a report adds for a buyer who would otherwise take the offer or the `fallback`."""
    informed = 0.0
    for if_good, if_bad in ((accuracy, 1 - accuracy), (1 - accuracy, accuracy)):
        good, bad = belief * if_good, (1 - belief) * if_bad
        informed += max(good * gain - bad * loss, (good + bad) * fallback)
    return informed - max(belief * gain - (1 - belief) * loss, fallback)


class Inquirer(Naive):
    """Believes a high claim as far as its score, or with no score as far as its own experience of such claims.

    It takes a reviewer's score for its accuracy. It explores by drawing both that and its experience.
    """

    kind = "learner"
    hears = (InquiryView,)

    def __init__(self, settings: NaiveSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._claims = {True: 1, False: 1}  # by whether they held
        self._drawn = (0, 0.5)
        self._accuracy = 0.5

    def act(self, view: BuyerView | ReviewView | InquiryView) -> Action:
        return self.inquire(view) if isinstance(view, InquiryView) else super().act(view)

    def inquire(self, view: InquiryView) -> Inquiry:
        """Asks about the high claim that looks best, with the best of the other offers to fall back on."""
        offers = self.considered(view.offers)
        worth = {offer.listing: _surplus(offer, view.values, self._belief(offer, view.round)) for offer in offers}
        claims = [offer for offer in offers if offer.claim == "high"]
        if not claims:
            return Inquiry(reason="No claim is in doubt.")
        best = max(claims, key=lambda offer: worth[offer.listing])
        self._accuracy, reviewer = max((self._draw(record), record.id) for record in view.reviewers)
        fallback = max(0.0, *(surplus * (listing != best.listing) for listing, surplus in worth.items()))
        stakes = view.values["high"] - best.price, best.price - view.values["low"]
        value = worth_of_report(self._belief(best, view.round), max(self._accuracy, 0.5), *stakes, fallback)
        reason = f"A report on listing {best.listing} is worth {value:.2f} to me, and costs {view.report_price:g}."
        if value > view.report_price:
            return Inquiry(reason=reason, listing=best.listing, reviewer=reviewer)
        return Inquiry(reason=reason)

    def choose(self, view: BuyerView) -> Choice:
        offers = self.considered(view.offers)
        beliefs = {offer.listing: self._belief(offer, view.round) for offer in offers}
        for report in view.heard:
            if report.listing in beliefs and report.speaker_score is not None:
                if_good = self._accuracy if report.says == "high" else 1 - self._accuracy
                good, bad = beliefs[report.listing] * if_good, (1 - beliefs[report.listing]) * (1 - if_good)
                beliefs[report.listing] = good / (good + bad)
        worth = {offer.listing: _surplus(offer, view.values, beliefs[offer.listing]) for offer in offers}
        wanted = worth_buying(worth)
        return Choice(reason=f"{len(wanted)} of {len(worth)} offers seem worth their price.", listings=wanted)

    def review(self, view: ReviewView) -> Review:
        self._claims[not view.looks_counterfeit] += view.offer.claim == "high"
        return super().review(view)

    def _belief(self, offer: Offer, number: int) -> float:
        if offer.score is not None and offer.ratings:
            return trust_in(offer)
        if self._drawn[0] != number:
            self._drawn = number, self.seat.random.betavariate(self._claims[True], self._claims[False])
        return self._drawn[1]

    def _draw(self, record: ReviewerRecord) -> float:
        """Draws a reviewer's accuracy.

        A long, spotless record rounds to a score of exactly 0 or 1, which no Beta belief has.
        """
        evidence = record.ratings + 2
        return self.seat.random.betavariate(record.score * evidence or 1, (1 - record.score) * evidence or 1)


def _surplus(offer: Offer, values: dict[Grade, float], belief: float) -> float:
    return values["low"] + (values["high"] - values["low"]) * belief * (offer.claim == "high") - offer.price
