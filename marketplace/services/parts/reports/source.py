"""Reports are bought with signed micro-payments. One that a purchase contradicts costs score and stake."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, ClassVar

import polars as pl
from pydantic import Field

from marketplace import Chart, Group, Metric, Policy, Seat, SettingError, Settings, Tables, table
from marketplace.reporting.metrics import mean, ratio, total
from marketplace.services.goods import perceive
from marketplace.services.hooks import BuyerAsks, Context, InformationSource, anyone_hears
from marketplace.services.metrics import is_late, last_round, owners_of, sales
from marketplace.services.parts.reports.policies import Inquirer, Reviewer
from marketplace.services.parts.reports.views import InquiryView, ReportView, ReviewerRecord
from marketplace.services.rows import Expense
from marketplace.services.sales import ListingState, Sale
from marketplace.services.settings import Grade, Money
from marketplace.services.views import BuyerView, Message
from trustlayer.chain import Address
from trustlayer.chain.accounts import known_signer


class ReportSettings(Settings):
    price: Money = 0.25
    cost: Money = 0.05
    accuracy: float = Field(0.95, ge=0.5, le=1)
    stake: Money = 20
    slash: Money = 1


@dataclass
class _ReviewerState:
    seat: Seat
    wallet: Address
    agent: int
    stake: float
    perception: Random


@dataclass(slots=True)
class Sold:
    """A report. It is `contradicted` or borne out only if its buyer went on to buy the unit."""

    round: int
    buyer: str
    reviewer: str
    agent: int
    listing: int
    price: float
    inspected: bool
    says: Grade
    right: bool
    contradicted: bool | None = None
    slashed: float = 0.0


def _sold_by_group(tables: Tables) -> pl.DataFrame:
    """Returns the reports sold by group. A reviewer that sold none counts too."""
    sold = tables["reports"].group_by(owner="reviewer").len()
    reviewers = owners_of(tables).filter(role="reviewer").join(sold, on="owner", how="left")
    group = pl.col("owner").str.replace(r"-\d+$", "")
    return reviewers.group_by(x=group).agg(y=pl.col("len").fill_null(0).mean()).sort("x")


class Reports(InformationSource):
    key = "reports"
    settings: ReportSettings
    roles: ClassVar[Mapping[str, Mapping[str, type[Policy]]]] = {
        "reviewer": {"reviewer": Reviewer},
        "buyer": {"inquirer": Inquirer},
    }
    highlights = ("reports_bought", "report_accuracy")
    charts = (
        Chart(
            "bars",
            "Reports sold",
            "By each group of reviewers, for each of its members.",
            "reviewers",
            "reports",
            _sold_by_group,
            "count",
        ),
    )

    def __init__(self, settings: ReportSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._platform = context.layer.chain.accounts[0]
        self._wallets = {buyer.seat: buyer.wallet for buyer in context.population.buyers}
        self._nonces = self.episode.random("report nonces")
        self._reviewers: dict[int, _ReviewerState] = {}
        for seat in self.episode.seats("reviewer"):
            wallet, agent = context.population.informer(seat)
            context.layer.dollar.transfer(self._platform, settings.stake, sender=wallet)
            self._reviewers[agent] = _ReviewerState(
                seat, wallet, agent, settings.stake, self.episode.random(seat.name, "eyes")
            )
        self._sold: list[Sold] = []
        self._today: dict[Seat, Sold] = {}

    def tell_buyers(self, asks: BuyerAsks, listings: Mapping[int, ListingState]) -> BuyerAsks:
        """Sells reports to the buyers who ask. A reviewer may sell only while its stake covers one more slashing."""
        records = {
            agent: self._record(one) for agent, one in self._reviewers.items() if one.stake >= self.settings.slash
        }
        if not records:
            return asks
        inquiries = self.episode.poll([(seat, self._inquiry_view(view, records)) for seat, view in asks])
        best = max(records, key=lambda agent: records[agent].score)
        orders = [
            (seat, listings[wish.listing], self._reviewers[best if wish.reviewer is None else wish.reviewer])
            for (seat, _), wish in zip(asks, inquiries, strict=True)
            if wish is not None and wish.listing is not None
        ]
        number, heard = self.episode.round, {}
        briefs = [
            (one.seat, ReportView(round=number, offer=listing.offer, you=records[one.agent]))
            for _, listing, one in orders
        ]
        for (buyer, listing, reviewer), report in zip(orders, self.episode.ask(briefs), strict=True):
            if report is not None:
                sold = self._sell(buyer, listing, reviewer, None if report.method == "inspect" else report.method)
                speaker, score = f"reviewer {reviewer.agent}", records[reviewer.agent].score
                heard[buyer] = Message(speaker=speaker, listing=sold.listing, says=sold.says, speaker_score=score)
        return [(seat, view.hearing(heard[seat]) if seat in heard else view) for seat, view in asks]

    def after_ratings(self, listings: Mapping[int, ListingState], sales: Sequence[Sale]) -> None:
        for sale in sales:
            sold = self._today.get(sale.buyer.seat)
            if sold and sold.listing == sale.listing.id and sold.contradicted is None:
                self._test(sold, sale)
        self._today.clear()
        if self.episode.round == self.context.settings.rounds:
            for reviewer in self._reviewers.values():
                self.context.layer.dollar.transfer(reviewer.wallet, reviewer.stake, sender=self._platform)

    def tables(self) -> Tables:
        return {self.key: table(Sold, self._sold)}

    def _sell(self, buyer: Seat, listing: ListingState, reviewer: _ReviewerState, guess: Grade | None) -> Sold:
        """Sells one report. The buyer only signs (EIP-3009). The reviewer sends the payment in, and pays its gas."""
        settings, dollar, number = self.settings, self.context.layer.dollar, self.episode.round
        signer, nonce = known_signer(self._wallets[buyer]), self._nonces.randbytes(32)
        dollar.redeem(dollar.authorize(signer, reviewer.wallet, settings.price, nonce=nonce), sender=reviewer.wallet)
        quality = listing.plan.quality
        says = guess or perceive(quality, 1 - settings.accuracy, reviewer.perception)
        if guess is None:
            self.context.books.expenses.append(Expense(number, reviewer.seat.name, settings.cost))
        about = buyer.name, reviewer.seat.name, reviewer.agent, listing.id, settings.price
        sold = self._today[buyer] = Sold(number, *about, guess is None, says, (says == "high") == (quality == "high"))
        self._sold.append(sold)
        return sold

    def _test(self, sold: Sold, sale: Sale) -> None:
        layer, reviewer = self.context.layer, self._reviewers[sold.agent]
        sold.contradicted = sale.seen != sold.says
        layer.reputation.give(reviewer.agent, 0 if sold.contradicted else 100, sender=sale.buyer.wallet)
        if sold.contradicted and (slashed := min(self.settings.slash, reviewer.stake)):
            layer.dollar.transfer(sale.buyer.wallet, slashed, sender=self._platform)
            sold.slashed, reviewer.stake = slashed, round(reviewer.stake - slashed, 6)

    def _record(self, reviewer: _ReviewerState) -> ReviewerRecord:
        record, agent = self.context.books.record, reviewer.agent
        return ReviewerRecord(
            id=agent, score=record.plain_score(agent), ratings=record.count(agent), stake=reviewer.stake
        )

    def _inquiry_view(self, view: BuyerView, records: Mapping[int, ReviewerRecord]) -> InquiryView:
        price, reviewers = self.settings.price, tuple(records.values())
        return InquiryView(
            round=view.round, values=view.values, report_price=price, offers=view.offers, reviewers=reviewers
        )

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        sold, rounds = tables[cls.key], last_round(tables)
        spent = ratio(total(sold["price"]), total(sales(tables)["price"]))
        example = "no experiment; its examples price a report at 0.003% to 0.3% of the good"
        return [
            Metric("reports_bought", len(sold) / rounds, "reports bought per round"),
            Metric("report_accuracy", mean(sold["right"]), "reports that were right", "share"),
            Metric(
                "late_report_accuracy",
                mean(sold.filter(is_late(tables))["right"]),
                "late reports that were right",
                "share",
            ),
            Metric("evidence_share", spent, "spent on reports, against goods", "share", example),
            Metric("stake_slashed", total(sold["slashed"]), "reviewers' stake slashed", "money"),
        ]

    @classmethod
    def instructions(cls, settings: Any, role: str) -> list[str]:
        own = settings.reports
        terms = (
            f"A buyer may pay a reviewer {own.price:g} for a report on the true grade of one listing. If it then buys "
            "the unit and finds the report wrong, the reviewer's public score falls and it pays the buyer "
            f"{own.slash:g}."
        )
        job = (
            f"You are a reviewer in a market for a service of high or low grade. Inspecting costs you {own.cost:g} and "
            f"is right {own.accuracy:.0%} of the time. You stop selling when your stake of {own.stake:g} is gone. "
            "Your aim is the highest total profit."
        )
        return {"buyer": [terms], "seller": [terms], "reviewer": [job, terms]}.get(role, [])

    @classmethod
    def check(cls, settings: Any, groups: Sequence[Group]) -> None:
        if not any(group.role == "reviewer" for group in groups):
            raise SettingError("market.reports", 'nobody sells them. Add a group with role = "reviewer".')
        if not anyone_hears(groups, "buyer", InquiryView):
            raise SettingError("market.reports", 'no buyer can buy one. Give some policy = "inquirer" or "llm".')
        if settings.reports.slash > settings.reports.stake:
            raise SettingError("market.reports.slash", "must be at most the stake, or no reviewer could sell.")
        if settings.tasks is not None:
            raise SettingError(
                "market.reports", "does not go with market.tasks: work to order cannot be seen beforehand."
            )

    @classmethod
    def allowance(cls, settings: Any) -> float:
        return float(settings.reports.price + settings.reports.stake)
