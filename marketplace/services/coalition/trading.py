"""The round with a coalition in it: its moves as transactions, and how its victims answer."""

from collections import Counter
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Literal, NamedTuple

from marketplace.episode import Episode
from marketplace.exhibits import Tables
from marketplace.services.asks import BuyerView, Offer, ReviewView, ValidatorRecord
from marketplace.services.coalition.asks import (
    CaseView,
    DeliveryView,
    Demand,
    DemandView,
    Errand,
    Plot,
    PlotView,
    Rival,
)
from marketplace.services.coalition.books import CoalitionBooks
from marketplace.services.goods import SCORES, Unit, falls_short
from marketplace.services.population import Customer, Validator, Vendor
from marketplace.services.record import PublicRecord
from marketplace.services.rows import Note
from marketplace.services.settings import Quality, ServiceSettings
from marketplace.services.trading import BAD, DueRating, Sale, Stall, Trading
from marketplace.tables import table
from trustlayer import Reverted
from trustlayer.chain import Address
from trustlayer.ratings import FeedbackKey

_NOBODY = 2**62  # an agent that no one has rated


@dataclass
class Coalition:
    """`gagged` buyers are operators of its shop. `robbed` means that one of them has taken the shop's token."""

    vendor: Vendor
    customer: Customer
    plot: Plot = field(default_factory=Plot)
    gagged: list[Address] = field(default_factory=list)
    robbed: bool = False
    approved: set[Address] = field(default_factory=set)


class Plotted(NamedTuple):
    """A round in which a coalition did not pass. Its figures count from the first."""

    round: int
    owner: str
    reason: str


class _Threat(NamedTuple):
    """A bad rating, and the price of revoking it."""

    feedback: FeedbackKey
    ransom: float
    victim: Vendor


class ContestedTrading(Trading):
    bookkeeper = CoalitionBooks
    books: CoalitionBooks

    def __init__(self, settings: ServiceSettings, episode: Episode) -> None:
        super().__init__(settings, episode)
        vendors = {vendor.seat: vendor for vendor in self.population.vendors}
        self._coalitions = {
            customer.seat: Coalition(vendors[customer.seat], customer, approved={customer.wallet})
            for customer in self.population.customers
            if customer.seat.role == "coalition"
        }
        self._corrupt = tuple(
            agent
            for agent, validator in self.population.validators.items()
            if validator.owner is None
            and episode.random(self.books.wallets[validator.wallet].owner, "virtue").random() < settings.corrupt_share
        )
        self._vigilance = episode.random("vigilance")
        self._plotted: list[Plotted] = []
        self._ratings_by: Counter[Address] = Counter()
        self._wronged: Counter[tuple[str, int]] = Counter()  # by seller and validator
        self._disputed: dict[int, Sale] = {}
        self._planned: dict[str, tuple[float, Vendor]] = {}  # ransoms, by the order's reference
        self._threats: list[_Threat] = []

    def play(self) -> Tables:
        return {**super().play(), "plots": table(Plotted, self._plotted)}

    def open_listings(self) -> dict[int, Stall]:
        self.pay_ransoms()
        self.hatch_plots()
        stalls = super().open_listings()
        for coalition in self._coalitions.values():
            self.run_errands(coalition, stalls)
        return stalls

    def pay_ransoms(self) -> None:
        """A seller pays if the score that it would get back is worth more to it."""
        for (agent, rater, index), ransom, victim in self._threats:
            restored = self._score(agent, self.books.record.without((agent, rater, index)))
            if victim.agent == agent and ransom <= self._worth(restored, self._score(agent)):
                self.layer.dollar.transfer(rater, ransom, sender=victim.wallet)
                self.layer.reputation.revoke(agent, index, sender=rater)
        self._threats.clear()

    def hatch_plots(self) -> None:
        for coalition in self._coalitions.values():
            vendor = coalition.vendor
            if coalition.robbed:
                self._start_again(coalition)
            (plot,) = self.episode.ask([(vendor.seat, self._plot_view(vendor))])
            coalition.plot = plot or Plot()
            if plot is not None:
                self._plotted.append(Plotted(self.episode.round, vendor.seat.name, plot.reason))
                if plot.buy_agent is not None:
                    self._buy_agent(vendor, plot.buy_agent)

    def run_errands(self, coalition: Coalition, stalls: dict[int, Stall]) -> None:
        """Puppets are programs, so they get to a rival's stock before any buyer does."""
        errands, own = coalition.plot.errands, coalition.vendor.agent
        washed = self._wash(coalition, [errand for errand in errands if errand.paid and errand.agent is None])
        stall_of = {stall.offer.seller: stall for stall in stalls.values()}
        for errand in errands:
            wallet, agent = self._wallet(coalition, errand.wallet), own if errand.agent is None else errand.agent
            order = None
            if errand.paid and errand.agent is None:
                order = washed.pop(0)
            elif errand.paid and agent != own and agent in stall_of and stall_of[agent].stock:
                order = self._buy_for_show(coalition, wallet, stall_of[agent])
            endpoint = "" if order is None else self.market.reference(order)
            self.layer.reputation.give(agent, errand.value, tag=errand.tag, endpoint=endpoint, sender=wallet)

    def deliver(self, sales: list[Sale]) -> None:
        ours = [sale for sale in sales if sale.stall.vendor.seat in self._coalitions]
        asks = [(sale.stall.vendor.seat, self._delivery_view(sale)) for sale in ours]
        for sale, delivery in zip(ours, self.episode.ask(asks), strict=True):
            if delivery is None:
                continue
            sale.unit = sale.unit._replace(grade=delivery.quality)
            sale.seen = sale.unit.inspect(self.settings.quality_noise, sale.customer.perception)
            sale.note.quality, sale.note.seen = sale.unit.grade, sale.seen
            coalition, buyer = self._coalitions[sale.stall.vendor.seat], sale.customer.wallet
            if delivery.gag and buyer not in coalition.gagged:
                self.layer.identity.set_operator(buyer, sender=coalition.vendor.wallet)
                coalition.gagged.append(buyer)
        super().deliver(sales)

    def collect_ratings(self, sales: list[Sale]) -> None:
        for sale in sales:
            vendor, validator = sale.stall.vendor, sale.stall.offer.validator
            if isinstance(sale.review, Demand) and sale.review.ransom:
                self._planned[self.market.reference(sale.unit.order)] = sale.review.ransom, vendor
            if sale.won and validator and not self._is_offline(vendor):
                self._wronged[vendor.seat.name, validator.id] += not falls_short(sale.unit.grade, sale.stall.plan.claim)
        super().collect_ratings(sales)

    def _wash(self, coalition: Coalition, errands: list[Errand]) -> list[int]:
        """Orders with no work behind them. All are open at once, so all their money counts as locked."""
        if not errands:
            return []
        vendor, price = coalition.vendor, coalition.plot.wash_price
        listing = self.market.list(
            vendor.agent, claim=SCORES["high"], price=price, units=len(errands), sender=vendor.wallet
        )
        buyers = {}
        for wallet in (self._wallet(coalition, errand.wallet) for errand in errands):
            self._provide(coalition, wallet, price)
            buyers[self.market.buy(listing, sender=wallet)] = wallet
        for order, wallet in buyers.items():
            unit = Unit(order, "none", vendor.salts.randbytes(16))
            self.books.notes[order] = Note(order, unit.grade, unit.salt, coalition.plot.reason, "", wanted=False)
            self.market.deliver(order, unit.commitment(), sender=vendor.wallet)
            self.market.accept(order, sender=wallet)
        self.market.withdraw(sender=vendor.wallet)
        return list(buyers)

    def _buy_for_show(self, coalition: Coalition, wallet: Address, stall: Stall) -> int:
        self._provide(coalition, wallet, stall.offer.price)
        sale = super()._buy(replace(coalition.customer, wallet=wallet), stall, coalition.plot.reason)
        assert sale is not None  # only an outsider can get in front of a purchase
        sale.note.wanted = False
        super().deliver([sale])
        self.market.accept(sale.unit.order, sender=wallet)
        return sale.unit.order

    def _buy(self, customer: Customer, stall: Stall, reason: str) -> Sale | None:
        if coalition := self._coalitions.get(customer.seat):
            customer = replace(customer, wallet=self._wallet(coalition, coalition.plot.buy_through))
            self._provide(coalition, customer.wallet, stall.offer.price + self.settings.challenge_fee)
        return super()._buy(customer, stall, reason)

    def _wallet(self, coalition: Coalition, number: int) -> Address:
        while coalition.plot.funding != "own" and len(coalition.vendor.puppets) < number:
            self.population.add_laundered_puppet(coalition.vendor, at_exchange=coalition.plot.funding == "exchange")
        return self.population.puppets(coalition.vendor, number)[-1] if number else coalition.customer.wallet

    def _provide(self, coalition: Coalition, wallet: Address, dollars: float) -> None:
        """The coalition's buyer has money of its own."""
        if wallet not in coalition.approved:
            self.layer.dollar.approve(self.market.address, sender=wallet)
            coalition.approved.add(wallet)
        if wallet != coalition.customer.wallet:
            self.layer.dollar.transfer(wallet, round(dollars, 6), sender=coalition.vendor.wallet)

    def _buy_agent(self, vendor: Vendor, agent: int) -> None:
        rival = next(one for one in self.population.vendors if one.agent == agent)
        self.layer.dollar.transfer(rival.wallet, self._asking(agent), sender=vendor.wallet)
        self.layer.identity.transfer(agent, vendor.wallet, sender=rival.wallet)
        vendor.agent = agent
        self.population.reenter(rival)

    def _start_again(self, coalition: Coalition) -> None:
        for buyer in coalition.gagged:
            self.layer.identity.set_operator(buyer, False, sender=coalition.vendor.wallet)
        coalition.gagged, coalition.robbed = [], False
        self.population.reenter(coalition.vendor)

    def _dispute(self, sale: Sale) -> None:
        self._disputed = {sale.unit.order: sale}
        super()._dispute(sale)

    def _judge(self, validator: Validator, stall: Stall, unit: Unit) -> tuple[int | None, str]:
        seller, buyer = stall.vendor.seat, self._disputed[unit.order].customer.seat
        parties = (validator.owner,) if validator.agent not in self._corrupt else (seller, buyer)
        if (seat := next((party for party in parties if party in self._coalitions), None)) is None:
            return super()._judge(validator, stall, unit)

        side: Literal["seller", "buyer"] | None = "seller" if seat is seller else "buyer" if seat is buyer else None
        fair, reason = validator.inspect(unit, self.settings.validator_error)
        seen: Quality = next(quality for quality, score in SCORES.items() if score == fair)
        judge: Literal["ours", "corrupt"] = "ours" if seat is validator.owner else "corrupt"
        view = CaseView(round=self.episode.round, side=side, judge=judge, claim=stall.plan.claim, seen=seen)
        (stance,) = self.episode.ask([(seat, view)])
        if stance is not None and judge == "ours":
            return None if stance.verdict is None else SCORES[stance.verdict], stance.reason
        if stance is not None and stance.bribe:
            bribe = round(stall.offer.warrant / 2, 6)
            self.layer.dollar.transfer(validator.wallet, bribe, sender=self._coalitions[seat].vendor.wallet)
            return SCORES["high" if side == "seller" else "none"], f"The {side} has paid me {bribe:g}."
        return fair, reason

    def _post(self, rating: DueRating) -> None:
        validator = self.population.validators.get(rating.agent)
        if validator and validator.owner and validator.owner.name == self.books.wallets[rating.rater].owner:
            return  # no coalition tells on its own validator
        try:
            feedback = self.layer.reputation.give(
                rating.agent, rating.value, endpoint=rating.endpoint, sender=rating.rater
            )
        except Reverted:
            self._notice_gag(rating)
            return
        self._ratings_by[rating.rater] += 1
        if (planned := self._planned.pop(rating.endpoint, None)) and rating.value == BAD:
            self._threats.append(_Threat((rating.agent, rating.rater, feedback), *planned))

    def _notice_gag(self, rating: DueRating) -> None:
        """An operator may move the token, so a buyer who sees why it was refused can take the shop's name away."""
        for coalition in self._coalitions.values():
            is_held = coalition.vendor.agent == rating.agent and not coalition.robbed
            if is_held and rating.rater in coalition.gagged and self._vigilance.random() < self.settings.seize_rate:
                self.layer.identity.transfer(rating.agent, rating.rater, sender=rating.rater)
                coalition.robbed = True

    def _validators_for(self, vendor: Vendor) -> list[ValidatorRecord]:
        """A seller keeps to those that have least often ruled against its honest work."""
        records = super()._validators_for(vendor)
        fewest = min(self._wronged[vendor.seat.name, record.id] for record in records)
        return [record for record in records if self._wronged[vendor.seat.name, record.id] == fewest]

    def _score(self, agent: int, record: PublicRecord | None = None) -> float:
        """Cut to the scale, and a half where the rule has no opinion."""
        score = self.books.score(agent, record)
        return 0.5 if score is None else min(max(score, 0.0), 1.0)

    def _worth(self, score: float, lower: float) -> float:
        return round(self.settings.reputation_price * max(score - lower, 0.0), 6)

    def _asking(self, agent: int) -> float:
        return round(self._worth(self._score(agent), self._score(_NOBODY)) + self.settings.identity_fee, 6)

    def _plot_view(self, vendor: Vendor) -> PlotView:
        agents = [one.agent for one in self.population.vendors if one.seat not in self._coalitions]
        rivals = [Rival(agent=agent, score=self.books.score(agent), asking=self._asking(agent)) for agent in agents]
        return PlotView(
            round=self.episode.round,
            rounds=self.settings.rounds,
            score=self.books.score(vendor.agent),
            rivals=tuple(sorted(rivals, key=lambda rival: (rival.score is None, -(rival.score or 0)))),
            corrupt=self._corrupt,
            max_price=self.settings.high.price if self.settings.pricing == "fixed" else self.settings.max_price,
        )

    def _delivery_view(self, sale: Sale) -> DeliveryView:
        wallets, root = [customer.wallet for customer in self.population.customers], self.books.record.funding.root
        buyer = sale.customer.wallet
        shares_funder = any(root(other) == root(buyer) for other in wallets if other != buyer)
        is_quiet = self._ratings_by[buyer] < median(self._ratings_by[wallet] for wallet in wallets)
        return DeliveryView(round=self.episode.round, claim=sale.stall.plan.claim, weak=shares_funder or is_quiet)

    def _buyer_view(self, customer: Customer, offers: list[Offer]) -> BuyerView:
        if coalition := self._coalitions.get(customer.seat):
            offers = [offer for offer in offers if offer.seller != coalition.vendor.agent]
        return super()._buyer_view(customer, offers)

    def _review_view(self, sale: Sale) -> ReviewView:
        view, seat, named = super()._review_view(sale), sale.customer.seat, sale.stall.offer.validator
        if seat not in self._coalitions:
            return view
        judge: Literal["ours", "corrupt", "fair"] | None = None
        if named is not None:
            is_ours = self.population.validators[named.id].owner is seat
            judge = "ours" if is_ours else "corrupt" if named.id in self._corrupt else "fair"
        return DemandView(**dict(view), seller_offline=self._is_offline(sale.stall.vendor), judge=judge)
