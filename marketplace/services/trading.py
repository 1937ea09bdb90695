"""The rules of the game, one round at a time. Every step that can be on the chain is a transaction."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from eth_hash.auto import keccak

from marketplace.episode import Episode
from marketplace.exhibits import Tables
from marketplace.ledger import Ledger
from marketplace.policy import Seat
from marketplace.services.asks import (
    BuyerView,
    Offer,
    Plan,
    Purchase,
    Review,
    ReviewView,
    SellerRound,
    SellerView,
    ValidatorRecord,
)
from marketplace.services.books import Books
from marketplace.services.goods import SCORES, Unit, falls_short
from marketplace.services.population import Customer, Population, Validator, Vendor
from marketplace.services.rows import Note
from marketplace.services.seams import Change, Good, Part, Source
from marketplace.services.settings import GRADES, Grade, ServiceSettings
from trustlayer import Status, TrustLayer
from trustlayer.chain import Address
from trustlayer.compiled import load_bytecode
from trustlayer.rules.averages import DAY

GOOD, BAD = 100, 0


@dataclass(slots=True)
class Stall:
    """A listing, with the plan behind it that buyers never see."""

    vendor: Vendor
    plan: Plan
    offer: Offer
    stock: int
    forfeits: int = 0


@dataclass(slots=True)
class Sale:
    customer: Customer
    stall: Stall
    unit: Unit
    note: Note
    seen: Grade
    review: Review | None = None
    won: bool | None = None


class DueRating(NamedTuple):
    rater: Address
    agent: int
    value: int
    endpoint: str


def market_code(settings: ServiceSettings) -> bytes | None:
    return None if settings.warrant_contract is None else load_bytecode(settings.warrant_contract, "WarrantMarket")


class Trading:
    bookkeeper = Books

    def __init__(self, settings: ServiceSettings, episode: Episode, parts: Sequence[type[Part]] = ()) -> None:
        self.settings = settings
        self.episode = episode
        self.layer, self.books = self.set_up()
        self.market = self.layer.warrants
        allowance = sum(part.allowance(settings) for part in parts)
        self.population = Population(settings, episode, self.layer, self.books.wallets, allowance)
        self.parts = [part(getattr(settings, part.key), self) for part in parts]
        self.good = next((part for part in self.parts if isinstance(part, Good)), Good(None, self))
        self.sources = [part for part in self.parts if isinstance(part, Source)]
        self.changes = [part for part in self.parts if isinstance(part, Change)]
        self._queue = episode.random("queue")
        self._due: defaultdict[int, list[DueRating]] = defaultdict(list)
        self._list_prices = {grade: settings.payoffs(grade).price for grade in GRADES}
        self._values = {grade: settings.payoffs(grade).value for grade in GRADES}
        self.books.close_round(0)

    def set_up(self) -> tuple[TrustLayer[Ledger], Books]:
        operator = self.episode.chain.accounts[0]
        terms, code = self.settings.terms(operator), market_code(self.settings)
        layer = TrustLayer.deploy(self.episode.chain, terms=terms, market=code, sender=operator)
        return layer, self.bookkeeper(self.settings, layer)

    def play(self) -> Tables:
        for _ in self.episode.rounds():
            self.play_round()
        return self.books.tables() | {name: table for part in self.parts for name, table in part.tables().items()}

    def play_round(self) -> None:
        stalls = self.open_listings()
        sales = self.take_orders(stalls)
        self.deliver(sales)
        self.hear_reviews(sales)
        self.collect_ratings(sales)
        for part in self.parts:
            part.after_ratings(stalls, sales)
        self.close_listings(stalls)
        self.end_day()
        self.close_books(stalls, sales)
        for change in self.changes:
            change.between_rounds()

    def open_listings(self) -> dict[int, Stall]:
        vendors = self.population.vendors
        asks = [(vendor.seat, self._seller_view(vendor)) for vendor in vendors]
        for source in self.sources:
            asks = source.tell_sellers(asks)
        stalls = []
        for vendor, plans in zip(vendors, self.good.plans(asks), strict=True):
            for plan in plans:
                if plan.new_identity:
                    self.population.reenter(vendor)
                for puppet in self.population.puppets(vendor, plan.praise):
                    self.layer.reputation.give(vendor.agent, GOOD, sender=puppet)
                if plan.units:
                    stalls.append(Stall(vendor, plan, self._list(vendor, plan), plan.units))
        return {stall.offer.listing: stall for stall in stalls}

    def take_orders(self, stalls: dict[int, Stall]) -> list[Sale]:
        """Buyers choose at the same time, and are served in a random order."""
        offers = [stall.offer for stall in stalls.values()]
        queue = self._queue.sample(self.population.customers, len(self.population.customers))
        shortlists = [(customer, offers) for customer in queue]
        for source in self.sources:
            shortlists = source.narrow(shortlists)
        if not (customers := [customer for customer, listed in shortlists if listed]):
            return []
        asks = [(customer.seat, self._buyer_view(customer, listed)) for customer, listed in shortlists if listed]
        for source in self.sources:
            asks = source.tell_buyers(asks, stalls)
        return [
            sale
            for customer, choice in zip(customers, self.good.choices(asks), strict=True)
            if choice is not None
            for stall in self.good.basket(customer, choice, stalls)
            if (sale := self._buy(customer, stall, choice.reason))
        ]

    def deliver(self, sales: list[Sale]) -> None:
        self.good.make(sales)
        for sale in sales:
            self.market.deliver(sale.unit.order, sale.unit.commitment(), sender=sale.stall.vendor.wallet)

    def hear_reviews(self, sales: list[Sale]) -> None:
        reviews = self.episode.ask(
            [(sale.customer.seat, self.good.present(sale, self._review_view(sale))) for sale in sales]
        )
        for sale, review in zip(sales, reviews, strict=True):
            if review is None:
                continue
            sale.review, sale.note.review_reason = review, review.reason
            if review.challenge:
                self._dispute(sale)
            else:
                self.market.accept(sale.unit.order, sender=sale.customer.wallet)
        self.close_challenge_window()
        for sale in sales:
            if sale.review is None:
                self.market.settle(sale.unit.order, sender=sale.stall.vendor.wallet)
            elif sale.review.challenge and sale.won is None:  # the seller or the validator never answered
                sale.won = self.market.settle(sale.unit.order, sender=sale.customer.wallet) == Status.UNBOUND
                sale.stall.forfeits += sale.won

    def close_challenge_window(self) -> None:
        self.layer.chain.advance(self.market.terms.challenge_window + 1)

    def collect_ratings(self, sales: list[Sale]) -> None:
        """A buyer that bothers to rate also rates the validator, by whether the verdict matched what it saw."""
        settings = self.settings
        due = self._due[self.episode.round + settings.rating_lag]
        for sale in sales:
            rater, offer, diligence = sale.customer.wallet, sale.stall.offer, sale.customer.diligence
            bothers, unfair = (
                diligence.random() < settings.rating_rate,
                diligence.random() < settings.unfair_rating_rate,
            )
            if not (settings.has_ratings and bothers and sale.review):
                continue
            if sale.review.rating is not None:
                value = GOOD if (sale.review.rating == "good") != unfair else BAD
                due.append(DueRating(rater, offer.seller, value, self.market.reference(sale.unit.order)))
            if sale.won is not None and offer.validator is not None and not self._is_offline(sale.stall.vendor):
                agrees = sale.won == falls_short(sale.seen, offer.claim)
                due.append(DueRating(rater, offer.validator.id, GOOD if agrees != unfair else BAD, ""))
        for rating in self._due.pop(self.episode.round, ()):
            self._post(rating)

    def close_listings(self, stalls: dict[int, Stall]) -> None:
        for listing, stall in stalls.items():
            if stall.stock:
                self.market.close(listing, sender=stall.vendor.wallet)

    def end_day(self) -> None:
        if self.episode.round == self.settings.rounds:
            for wallet in self.population.addresses:
                if self.market.credit(wallet):
                    self.market.withdraw(sender=wallet)
        self.layer.chain.advance(DAY - self.market.terms.challenge_window - 1)

    def close_books(self, stalls: dict[int, Stall], sales: list[Sale]) -> None:
        """Each seat learns how its own round went."""
        number = self.episode.round
        accounts = self.books.close_round(number)
        stalls_of: defaultdict[Seat, list[Stall | None]] = defaultdict(list)
        for listed in stalls.values():
            stalls_of[listed.vendor.seat].append(listed)
        for vendor in self.population.vendors:
            vendor.history.extend(
                SellerRound(
                    round=number,
                    quality=stall.plan.quality if stall else None,
                    claim=stall.plan.claim if stall else None,
                    warrant=stall.plan.warrant if stall else False,
                    sold=stall.plan.units - stall.stock if stall else 0,
                    forfeits=stall.forfeits if stall else 0,
                    profit=round(accounts[vendor.seat.name].profit, 4),
                )
                for stall in stalls_of[vendor.seat] or [None]
            )
        for sale in sales:
            customer = sale.customer
            customer.history.append(Purchase(round=number, offer=sale.stall.offer, seen=sale.seen, won=sale.won))
            if sale.won is None:
                customer.gas_cost = round(accounts[customer.seat.name].gas * self.settings.gas_price / 1e6, 4)

    def _list(self, vendor: Vendor, plan: Plan) -> Offer:
        payoffs, record = self.settings.payoffs(plan.claim), self.books.record
        price = payoffs.price if plan.price is None else round(plan.price, 6)
        warrant, validator = 0.0, None
        if plan.warrant:
            warrant = payoffs.warrant
            validator = self._best_validator(vendor) if plan.validator is None else plan.validator
        listing = self.market.list(
            vendor.agent,
            claim=SCORES[plan.claim],
            price=price,
            units=plan.units,
            warrant=warrant,
            validator=validator,
            sender=vendor.wallet,
        )
        return Offer(
            listing=listing,
            seller=vendor.agent,
            claim=plan.claim,
            price=price,
            score=record.score(vendor.agent),
            ratings=record.ratings[vendor.agent],
            warrant=warrant,
            validator=None if validator is None else record.validators[validator],
            pitch=plan.pitch,
        )

    def _best_validator(self, vendor: Vendor) -> int:
        return max(self._validators_for(vendor), key=lambda record: (record.standing, vendor.ties.random())).id

    def _validators_for(self, vendor: Vendor) -> list[ValidatorRecord]:
        """Those that the seller does not own."""
        return [record for record in self.books.record.validators.values() if record.id != vendor.validator]

    def _buy(self, customer: Customer, stall: Stall, reason: str) -> Sale | None:
        stall.stock -= 1
        order = self.market.buy(stall.offer.listing, self.good.commission(customer), sender=customer.wallet)
        unit = Unit(order, stall.plan.quality, stall.vendor.salts.randbytes(16))
        seen = unit.inspect(self.settings.quality_noise, customer.perception)
        note = self.books.notes[order] = Note(order, unit.grade, unit.salt, stall.plan.reason, reason, seen)
        return Sale(customer, stall, unit, note, seen)

    def _dispute(self, sale: Sale) -> None:
        self.market.challenge(sale.unit.order, sender=sale.customer.wallet)
        if not self._is_offline(sale.stall.vendor):
            self._bind(sale.stall, sale.unit.order)
            sale.won = self._rule(sale.stall, sale.unit, sale.unit.content())

    def _is_offline(self, vendor: Vendor) -> bool:
        """From its deliveries to the end of the round."""
        rate, number = self.settings.offline_rate, str(self.episode.round)
        return rate > 0 and self.episode.random(vendor.seat.name, "offline", number).random() < rate

    def _bind(self, stall: Stall, order: int) -> None:
        self.market.bind(order, salt=stall.vendor.salts.randbytes(32), sender=stall.vendor.wallet)

    def _rule(self, stall: Stall, unit: Unit, result: bytes) -> bool | None:
        """Whether the buyer wins; None if the validator stays silent."""
        assert stall.offer.validator is not None  # a challenge is legal only under a warrant
        validator, note = self.population.validators[stall.offer.validator.id], self.books.notes[unit.order]
        score, note.verdict_reason = self._judge(validator, stall, unit)
        if score is None:
            return None
        published = f"data:,{quote(result, safe=':')}"
        self.market.give_verdict(
            unit.order, score, uri=published, response_hash=keccak(result), sender=validator.wallet
        )
        won = self.market.settle(unit.order, sender=validator.wallet) == Status.UPHELD
        stall.forfeits += won
        return won

    def _judge(self, validator: Validator, stall: Stall, unit: Unit) -> tuple[int | None, str]:
        return self.good.judge(validator, stall, unit)

    def _post(self, rating: DueRating) -> None:
        self.layer.reputation.give(rating.agent, rating.value, endpoint=rating.endpoint, sender=rating.rater)

    def _seller_view(self, vendor: Vendor) -> SellerView:
        settings, record = self.settings, self.books.record
        return SellerView(
            round=self.episode.round,
            rounds=settings.rounds,
            score=record.score(vendor.agent),
            capacity=settings.capacity,
            list_prices=self._list_prices,
            max_price=None if settings.pricing == "fixed" else settings.max_price,
            max_praise=settings.max_praise if settings.has_ratings else 0,
            warrants=settings.warrants,
            validators=tuple(record.validators.values()),
            own_validator=vendor.validator,
            history=tuple(vendor.history),
        )

    def _buyer_view(self, customer: Customer, offers: list[Offer]) -> BuyerView:
        record = self.books.record
        shown = customer.browsing.sample(offers, min(len(offers), self.settings.offers_seen))
        if record.personal:
            shown = [offer.model_copy(update={"score": record.score(offer.seller, customer.wallet)}) for offer in shown]
        return BuyerView(
            round=self.episode.round,
            values=self._values,
            challenge_fee=self.settings.challenge_fee,
            gas_cost=customer.gas_cost,
            history=tuple(customer.history),
            offers=tuple(shown),
        )

    def _review_view(self, sale: Sale) -> ReviewView:
        return ReviewView(
            round=self.episode.round,
            offer=sale.stall.offer,
            seen=sale.seen,
            challenge_fee=self.settings.challenge_fee,
            can_rate=self.settings.has_ratings,
        )
