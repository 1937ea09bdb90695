"""TruthMarketTwin's opening window: for the first rounds ratings are given, but buyers are shown none."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl
from pydantic import Field

from marketplace import Group, Metric, SettingError, Settings, Tables, table
from marketplace.reporting.metrics import mean
from marketplace.services.hooks import TRADERS, BuyerAsks, InformationSource
from marketplace.services.metrics import sales
from marketplace.services.sales import ListingState


class WindowSettings(Settings):
    rounds: int = Field(2, ge=1)


class Opening(NamedTuple):
    last_round: int


class Window(InformationSource):
    key = "window"
    settings: WindowSettings

    def tell_buyers(self, asks: BuyerAsks, listings: Mapping[int, ListingState]) -> BuyerAsks:
        if self.episode.round > self.settings.rounds:
            return asks
        for listing in listings.values():  # in place, since reviews, memories and other sources show its offer too
            listing.offer = listing.offer.model_copy(update={"score": None, "ratings": 0})
        return [
            (seat, view.model_copy(update={"offers": tuple(listings[offer.listing].offer for offer in view.offers)}))
            for seat, view in asks
        ]

    def tables(self) -> Tables:
        return {self.key: table(Opening, [Opening(self.settings.rounds)])}

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        sold, inside = sales(tables), pl.col("round") <= tables[cls.key]["last_round"].item()
        return [
            Metric("fraud_in_window", mean(sold.filter(inside)["counterfeit"]), "fraud in the window", "share"),
            Metric("fraud_after_window", mean(sold.filter(~inside)["counterfeit"]), "fraud after the window", "share"),
        ]

    @classmethod
    def instructions(cls, settings: Any, role: str) -> list[str]:
        rule = f"Up to round {settings.window.rounds} buyers are shown no scores. Ratings given then count afterwards."
        return [rule] if role in TRADERS else []

    @classmethod
    def check(cls, settings: Any, groups: Sequence[Group]) -> None:
        if not settings.has_ratings:
            raise SettingError("market.window", 'hides ratings, and trust_rule = "none" has none.')
