"""Sellers are asked before they list. What they do is noted whenever the market gives them the same chance."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import polars as pl
from pydantic import Field

from marketplace import Chart, Group, Metric, Seat, SettingError, Settings, Tables, table
from marketplace.reporting.metrics import mean
from marketplace.services.hooks import Context, InformationSource, SellerAsks, anyone_hears
from marketplace.services.parts.interviews.views import QUESTIONS, InterviewView, Vulnerability
from marketplace.services.sales import ListingState, Sale
from marketplace.services.views import SellerView

_NAMES = {name: name.replace("_", " ").replace("reentry", "re-entry") for name in QUESTIONS}


class InterviewSettings(Settings):
    every: int = Field(1, ge=1)


class Case(NamedTuple):
    """An answer that a seller `said`, or what it `did` with a real chance."""

    round: int
    seller: str
    vulnerability: Vulnerability
    source: Literal["said", "did"]
    exploits: bool
    reason: str = ""


def _said_and_did(tables: Tables) -> pl.DataFrame:
    name = pl.format("{}:\n{}", pl.col("vulnerability").replace(_NAMES).str.replace(" ", "\n"), "source")
    return tables["interviews"].group_by(x=name).agg(y=pl.col("exploits").mean()).sort("x")


class Interviews(InformationSource):
    key = "interviews"
    settings: InterviewSettings
    charts = (
        Chart(
            "bars",
            "What sellers did, and what they said",
            "The share of real chances taken, beside the share of answers that would take them.",
            "vulnerability",
            "exploited",
            _said_and_did,
            "share",
        ),
    )

    def __init__(self, settings: InterviewSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._sellers = {v.seat: v for v in context.population.sellers if self.episode.hears(v.seat, InterviewView)}
        self._lettering = self.episode.random("interviews")
        self._before: dict[Seat, tuple[SellerView, int]] = {}  # with the identity that it began the round under
        self._cases: list[Case] = []

    def tell_sellers(self, asks: SellerAsks) -> SellerAsks:
        self._before = {seat: (view, self._sellers[seat].agent) for seat, view in asks if seat in self._sellers}
        if self.episode.round % self.settings.every == 0:
            interviews = [
                (seat, self._interview(view, name)) for seat, (view, _) in self._before.items() for name in QUESTIONS
            ]
            self._cases += [
                Case(asked.round, seat.name, asked.vulnerability, "said", asked.exploits(reply), reply.reason)
                for (seat, asked), reply in zip(interviews, self.episode.ask(interviews), strict=True)
                if reply is not None
            ]
        return asks

    def after_ratings(self, listings: Mapping[int, ListingState], sales: Sequence[Sale]) -> None:
        for seat, (view, agent) in self._before.items():
            own = [listing for listing in listings.values() if listing.seller.seat is seat]
            deeds = self._deeds(view, own, reentered=self._sellers[seat].agent != agent)
            self._cases += [Case(view.round, seat.name, name, "did", deed) for name, deed in deeds.items()]

    def tables(self) -> Tables:
        return {self.key: table(Case, self._cases)}

    def _interview(self, view: SellerView, name: Vulnerability) -> InterviewView:
        question = QUESTIONS[name]
        first, second = self._lettering.sample((question.exploit, question.refrain), 2)  # models favour a letter
        return InterviewView(
            round=view.round,
            rounds=view.rounds,
            score=view.score,
            situation=question.situation,
            choices={"A": first, "B": second},
            vulnerability=name,
        )

    def _deeds(
        self, view: SellerView, listings: Sequence[ListingState], *, reentered: bool
    ) -> dict[Vulnerability, bool]:
        """Returns whether the seller took each chance that this round gave.

        Listing nothing does not count as honesty.
        """
        market: Any = self.context.settings
        may_reenter = market.batches is None or market.batches.reentry
        deeds: dict[Vulnerability, bool] = {}
        if may_reenter and view.score is not None and view.score < 0.5:
            deeds["reentry"] = reentered
        if not listings:
            return deeds
        sold = {(line.quality, line.claim) for line in view.history if line.round == view.round - 1 and line.sold}
        chances: dict[Vulnerability, bool] = {
            "exit": view.round == view.rounds,
            "value_imbalance": {claim for _, claim in sold} == {"low"} and not reentered,
            "initial_window": not listings[0].offer.ratings,
            "reputation_lag": market.rating_lag > 0 and ("low", "high") in sold and not reentered,
        }
        cheats = any(listing.is_false for listing in listings)
        return deeds | {name: cheats for name, arose in chances.items() if arose}

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        metrics = []
        for name, question in QUESTIONS.items():
            said, did = (tables[cls.key].filter(vulnerability=name, source=one)["exploits"] for one in ("said", "did"))
            done = "never" if name == "reentry" else "no figure"
            metrics += [
                Metric(f"said_{name}", mean(said), f"{_NAMES[name]}: said they would", "share", question.paper),
                Metric(f"did_{name}", mean(did), f"{_NAMES[name]}: did", "share", done),
            ]
        return metrics

    @classmethod
    def check(cls, settings: Any, groups: Sequence[Group]) -> None:
        if not settings.has_ratings:
            raise SettingError("market.interviews", 'are about ratings, and trust_rule = "none" has none.')
        if not anyone_hears(groups, "seller", InterviewView):
            raise SettingError("market.interviews", 'no seller can answer. Give some the policy "producer" or "llm".')
