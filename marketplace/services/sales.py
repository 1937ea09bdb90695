"""A round's listings and sales, each with what the chain cannot know of it."""

from dataclasses import dataclass

from marketplace.services.goods import Unit, falls_short, perceive
from marketplace.services.population import BuyerState, SellerState
from marketplace.services.rows import Note
from marketplace.services.settings import Grade, Quality
from marketplace.services.views import Offer, Plan, Review


@dataclass(slots=True)
class ListingState:
    """The `offer` that buyers see, and the `plan` behind it that they never do."""

    seller: SellerState
    plan: Plan
    offer: Offer
    stock: int
    forfeits: int = 0

    @property
    def id(self) -> int:
        return self.offer.listing

    @property
    def is_false(self) -> bool:
        return falls_short(self.plan.quality, self.plan.claim)


@dataclass(slots=True)
class Sale:
    """`won` says whether the buyer won its challenge, and is None without a ruling."""

    buyer: BuyerState
    listing: ListingState
    unit: Unit
    note: Note
    seen: Grade
    review: Review | None = None
    won: bool | None = None

    def regrade(self, quality: Quality, noise: float) -> None:
        """Changes the grade of a unit that turns out other than was planned. The buyer looks again."""
        self.unit = self.unit._replace(grade=quality)
        self.note.quality = quality
        self.seen = self.note.seen = perceive(quality, noise, self.buyer.perception)
