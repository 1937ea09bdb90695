"""Every listing with the grade behind it, since the trades show only the lies that found a buyer."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from marketplace import Metric, Settings, Tables, table
from marketplace.reporting.metrics import mean
from marketplace.services.hooks import Context, Part
from marketplace.services.sales import ListingState, Sale
from marketplace.services.settings import Grade, Quality


class Listed(NamedTuple):
    round: int
    listing: int
    seller: str
    claim: Grade
    quality: Quality
    false: bool


class Listings(Part):
    key = "listings"
    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self._rows: list[Listed] = []

    def after_ratings(self, listings: Mapping[int, ListingState], sales: Sequence[Sale]) -> None:
        self._rows += [
            Listed(self.episode.round, one.id, one.seller.seat.name, one.plan.claim, one.plan.quality, one.is_false)
            for one in listings.values()
        ]

    def tables(self) -> Tables:
        return {self.key: table(Listed, self._rows)}

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        return [Metric("false_listings", mean(tables[cls.key]["false"]), "false listings", "share")]
