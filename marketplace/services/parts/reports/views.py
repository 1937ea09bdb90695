"""What buyers and reviewers are asked about reports."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from marketplace import Action, FrozenModel, View
from marketplace.services.settings import Grade
from marketplace.services.views import Offer


class ReviewerRecord(FrozenModel):
    """`score` is from the `ratings` of buyers who tested a report by buying. `stake` is what it has left."""

    id: int
    score: float
    ratings: int
    stake: float


class Inquiry(Action):
    listing: int | None = None
    """The listing to buy a report on; null to buy no report."""
    reviewer: int | None = None
    """The id of the reviewer to buy it from; null for the one with the best score."""


class InquiryView(View[Inquiry]):
    action = Inquiry
    question = "Before you choose, decide whether to pay for a report on one listing."

    values: dict[Grade, float]
    report_price: float
    offers: tuple[Offer, ...]
    reviewers: tuple[ReviewerRecord, ...]

    def options(self) -> Mapping[str, Sequence[Any]]:
        return {
            "listing": [None, *(offer.listing for offer in self.offers)],
            "reviewer": [None, *(reviewer.id for reviewer in self.reviewers)],
        }


class Report(Action):
    method: Literal["inspect", "high", "low"]
    """`inspect` pays to look, and reports what you find. The others report that grade without looking."""


class ReportView(View[Report]):
    action = Report
    question = "A buyer has paid you for a report on this listing. Decide how to make it."

    offer: Offer
    you: ReviewerRecord
