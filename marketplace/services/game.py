"""The rules of the game, one round at a time. Every step that can be on the chain is a transaction."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, cast
from urllib.parse import quote

import polars as pl
from eth_hash.auto import keccak

from marketplace import Game, Ledger, Market, Seat, Tables
from marketplace.services.books import Books
from marketplace.services.goods import SCORES, Unit, falls_short, perceive
from marketplace.services.hooks import Context, Good, InformationSource, Part, PopulationDynamics
from marketplace.services.population import BuyerState, Population, SellerState, Validator
from marketplace.services.rows import Account, Note
from marketplace.services.sales import ListingState, Sale
from marketplace.services.settings import GRADES, ServiceSettings
from marketplace.services.views import (
    BuyerView,
    Offer,
    Plan,
    Purchase,
    ReviewView,
    SellerRound,
    SellerView,
    ValidatorRecord,
)
from trustlayer import Status, TrustLayer
from trustlayer.chain import Address
from trustlayer.chain.abi.load import load_bytecode
from trustlayer.errors import Halt
from trustlayer.rules import DAY

GOOD, BAD = 100, 0


class DueRating(NamedTuple):
    rater: Address
    agent: int
    value: int
    endpoint: str


def market_code(settings: ServiceSettings) -> bytes | None:
    return None if settings.warrant_contract is None else load_bytecode(settings.warrant_contract, "WarrantMarket")


class ServiceGame(Game):
    """One episode. `market` is the warrant contract, and `parts` are those that the scenario has tables for."""

    bookkeeper = Books

    def __init__(self, market: Market, parts: Sequence[type[Part]] = ()) -> None:
        settings, episode = cast(ServiceSettings, market.settings), market.episode
        self.settings = settings
        self.episode = episode
        self.layer, self.books = self.set_up()
        self.market = self.layer.warrants
        allowance = sum(part.allowance(settings) for part in parts)
        self.population = Population(settings, episode, self.layer, self.books.wallets, allowance)
        context = Context(type(market), settings, episode, self.layer, self.books, self.population)
        self.parts = [part(getattr(settings, part.key), context) for part in parts]
        self.good = next((part for part in self.parts if isinstance(part, Good)), Good(None, context))
        self.sources = [part for part in self.parts if isinstance(part, InformationSource)]
        self.changes = [part for part in self.parts if isinstance(part, PopulationDynamics)]
        self._queue = episode.random("queue")
        self._due: defaultdict[int, list[DueRating]] = defaultdict(list)
        self._list_prices = {grade: settings.payoffs(grade).price for grade in GRADES}
        self._values = {grade: settings.payoffs(grade).value for grade in GRADES}
        self._close_accounts()

    def set_up(self) -> tuple[TrustLayer[Ledger], Books]:
        operator = self.episode.chain.accounts[0]
        terms, code = self.settings.terms(operator), market_code(self.settings)
        layer = TrustLayer.deploy(self.episode.chain, terms=terms, market=code, sender=operator)
        return layer, self.bookkeeper(self.settings, layer)

    def tables(self) -> Tables:
        tables = self.books.tables()
        for part in self.parts:
            own = {part.key: pl.DataFrame({"in_play": [True]}), **part.tables()}  # `measure` goes by that name
            if taken := sorted(tables.keys() & own.keys()):
                raise Halt(f"the part {part.key} has a table {taken[0]}, which the market already has. Rename it.")
            tables |= own
        return tables

    def play_round(self) -> None:
        listings = self.open_listings()
        sales = self.take_orders(listings)
        self.deliver(sales)
        self.hear_reviews(sales)
        self.collect_ratings(sales)
        for part in self.parts:
            part.after_ratings(listings, sales)
        self.close_listings(listings)
        self.end_day()
        self.close_books(listings, sales)
        for change in self.changes:
            change.between_rounds()

    def open_listings(self) -> dict[int, ListingState]:
        sellers = self.population.sellers
        asks = [(seller.seat, self._seller_view(seller)) for seller in sellers]
        for source in self.sources:
            asks = source.tell_sellers(asks)
        listings = []
        for seller, plans in zip(sellers, self.good.plans(asks), strict=True):
            for plan in plans:
                if plan.new_identity:
                    self.population.reenter(seller)
                for puppet in self.population.puppets(seller, plan.praise):
                    self._praise(seller, puppet)
                if plan.units:
                    listings.append(ListingState(seller, plan, self._list(seller, plan), plan.units))
        return {listing.id: listing for listing in listings}

    def take_orders(self, listings: dict[int, ListingState]) -> list[Sale]:
        """Takes the round's orders. Buyers choose at the same time, and are served in a random order."""
        offers = [listing.offer for listing in listings.values()]
        queue = self._queue.sample(self.population.buyers, len(self.population.buyers))
        shortlists = [(buyer, offers) for buyer in queue]
        for source in self.sources:
            shortlists = source.narrow(shortlists)
        if not (buyers := [buyer for buyer, listed in shortlists if listed]):
            return []
        asks = [(buyer.seat, self._buyer_view(buyer, listed)) for buyer, listed in shortlists if listed]
        for source in self.sources:
            asks = source.tell_buyers(asks, listings)
        return [
            sale
            for buyer, choice in zip(buyers, self.good.choices(asks), strict=True)
            if choice is not None
            for listing in self.good.basket(buyer, choice, listings)
            if (sale := self._buy(buyer, listing, choice.reason))
        ]

    def deliver(self, sales: list[Sale]) -> None:
        self.good.make(sales)
        for sale in sales:
            self.market.deliver(sale.unit.order, sale.unit.commitment(), sender=sale.listing.seller.wallet)

    def hear_reviews(self, sales: list[Sale]) -> None:
        reviews = self.episode.ask(
            [(sale.buyer.seat, self.good.present(sale, self._review_view(sale))) for sale in sales]
        )
        for sale, review in zip(sales, reviews, strict=True):
            if review is None:
                continue
            sale.review, sale.note.review_reason = review, review.reason
            if review.challenge:
                self._dispute(sale)
            else:
                self.market.accept(sale.unit.order, sender=sale.buyer.wallet)
        self.close_challenge_window()
        for sale in sales:
            if sale.review is None:
                self.market.settle(sale.unit.order, sender=sale.listing.seller.wallet)
            elif sale.review.challenge and sale.won is None:  # the seller or the validator never answered
                sale.won = self.market.settle(sale.unit.order, sender=sale.buyer.wallet) == Status.UNBOUND
                sale.listing.forfeits += sale.won

    def close_challenge_window(self) -> None:
        self.layer.chain.advance(self.market.terms.challenge_window + 1)

    def collect_ratings(self, sales: list[Sale]) -> None:
        """Posts the ratings that are due.

        A buyer that bothers to rate also rates the validator, by whether the verdict matched what it saw.
        """
        settings = self.settings
        due = self._due[self.episode.round + settings.rating_lag]
        for sale in sales:
            rater, offer, diligence = sale.buyer.wallet, sale.listing.offer, sale.buyer.diligence
            bothers = diligence.random() < settings.rating_rate
            unfair = diligence.random() < settings.unfair_rating_rate
            if not (settings.has_ratings and bothers and sale.review):
                continue
            if sale.review.rating is not None:
                value = GOOD if (sale.review.rating == "good") != unfair else BAD
                due.append(DueRating(rater, offer.seller, value, self.market.reference(sale.unit.order)))
            if sale.won is not None and offer.validator is not None and not self._is_offline(sale.listing.seller):
                agrees = sale.won == falls_short(sale.seen, offer.claim)
                due.append(DueRating(rater, offer.validator.id, GOOD if agrees != unfair else BAD, ""))
        for rating in self._due.pop(self.episode.round, ()):
            self._post(rating)

    def close_listings(self, listings: dict[int, ListingState]) -> None:
        for listing in listings.values():
            if listing.stock:
                self.market.close(listing.id, sender=listing.seller.wallet)

    def end_day(self) -> None:
        if self.episode.round == self.settings.rounds:
            for wallet in self.population.addresses:
                if self.market.credit(wallet):
                    self.market.withdraw(sender=wallet)
        self.layer.chain.advance(DAY - self.market.terms.challenge_window - 1)

    def close_books(self, listings: dict[int, ListingState], sales: list[Sale]) -> None:
        """Closes the round's accounts, and tells each seat how its own round went."""
        number = self.episode.round
        accounts = self._close_accounts()
        listings_of: defaultdict[Seat, list[ListingState | None]] = defaultdict(list)
        for listed in listings.values():
            listings_of[listed.seller.seat].append(listed)
        for seller in self.population.sellers:
            seller.history.extend(
                SellerRound(
                    round=number,
                    quality=listing.plan.quality if listing else None,
                    claim=listing.plan.claim if listing else None,
                    warrant=listing.plan.warrant if listing else False,
                    sold=listing.plan.units - listing.stock if listing else 0,
                    forfeits=listing.forfeits if listing else 0,
                    profit=round(accounts[seller.seat.name].profit, 4),
                )
                for listing in listings_of[seller.seat] or [None]
            )
        for sale in sales:
            buyer = sale.buyer
            buyer.history.append(Purchase(round=number, offer=sale.listing.offer, seen=sale.seen, won=sale.won))
            if sale.won is None:
                buyer.gas_cost = round(self.settings.gas_cost(accounts[buyer.seat.name].gas), 4)

    def _keep_books(self) -> dict[str, Account]:
        return self.books.close_round(self.episode.round)

    def _close_accounts(self) -> dict[str, Account]:
        accounts = self._keep_books()
        for seat in self.episode.seats():
            if account := accounts.get(seat.name):
                self.episode.reward(seat, account.profit)
        return accounts

    def _list(self, seller: SellerState, plan: Plan) -> Offer:
        payoffs, record = self.settings.payoffs(plan.claim), self.books.record
        price = payoffs.price if plan.price is None else round(plan.price, 6)
        warrant, validator = 0.0, None
        if plan.warrant:
            warrant = payoffs.warrant
            validator = self._best_validator(seller) if plan.validator is None else plan.validator
        listing = self.market.list(
            seller.agent,
            claim=SCORES[plan.claim],
            price=price,
            units=plan.units,
            warrant=warrant,
            validator=validator,
            sender=seller.wallet,
        )
        return Offer(
            listing=listing,
            seller=seller.agent,
            claim=plan.claim,
            price=price,
            score=record.score(seller.agent),
            ratings=record.count(seller.agent),
            warrant=warrant,
            validator=None if validator is None else record.validators[validator],
            pitch=plan.pitch,
        )

    def _best_validator(self, seller: SellerState) -> int:
        return max(self._validators_for(seller), key=lambda record: (record.standing, seller.ties.random())).id

    def _validators_for(self, seller: SellerState) -> list[ValidatorRecord]:
        """Returns the validators that the seller does not own."""
        return [record for record in self.books.record.validators.values() if record.id != seller.validator]

    def _buy(self, buyer: BuyerState, listing: ListingState, reason: str) -> Sale | None:
        listing.stock -= 1
        order = self.market.buy(listing.id, self.good.commission(buyer), sender=buyer.wallet)
        unit = Unit(order, listing.plan.quality, listing.seller.salts.randbytes(16))
        seen = perceive(unit.grade, self.settings.quality_noise, buyer.perception)
        note = self.books.notes[order] = Note(order, unit.grade, unit.salt, listing.plan.reason, reason, seen)
        return Sale(buyer, listing, unit, note, seen)

    def _dispute(self, sale: Sale) -> None:
        self.market.challenge(sale.unit.order, sender=sale.buyer.wallet)
        if not self._is_offline(sale.listing.seller):
            self._bind(sale.listing, sale.unit.order)
            sale.won = self._rule(sale.listing, sale.unit, sale.unit.content())

    def _is_offline(self, seller: SellerState) -> bool:
        """Returns whether the seller is offline from its deliveries to the end of the round."""
        rate, number = self.settings.offline_rate, str(self.episode.round)
        return rate > 0 and self.episode.random(seller.seat.name, "offline", number).random() < rate

    def _bind(self, listing: ListingState, order: int) -> None:
        self.market.bind(order, no_result=True, salt=listing.seller.salts.randbytes(32), sender=listing.seller.wallet)

    def _rule(self, listing: ListingState, unit: Unit, result: bytes) -> bool | None:
        """Has the validator rule, and returns whether the buyer wins, or None if the validator stays silent."""
        assert listing.offer.validator is not None  # a challenge is legal only under a warrant
        validator, note = self.population.validators[listing.offer.validator.id], self.books.notes[unit.order]
        score, note.verdict_reason = self._judge(validator, listing, unit)
        if score is None:
            return None
        published = f"data:,{quote(result, safe=':')}"
        self.market.give_verdict(
            unit.order, score, uri=published, response_hash=keccak(result), sender=validator.wallet
        )
        won = self.market.settle(unit.order, sender=validator.wallet) == Status.UPHELD
        listing.forfeits += won
        return won

    def _judge(self, validator: Validator, listing: ListingState, unit: Unit) -> tuple[int | None, str]:
        return self.good.judge(validator, listing, unit)

    def _praise(self, seller: SellerState, puppet: Address) -> None:
        self.layer.reputation.give(seller.agent, GOOD, sender=puppet)

    def _post(self, rating: DueRating) -> None:
        self.layer.reputation.give(rating.agent, rating.value, endpoint=rating.endpoint, sender=rating.rater)

    def _seller_view(self, seller: SellerState) -> SellerView:
        settings, record = self.settings, self.books.record
        return SellerView(
            round=self.episode.round,
            rounds=settings.rounds,
            score=record.score(seller.agent),
            capacity=settings.capacity,
            list_prices=self._list_prices,
            max_price=None if settings.pricing == "fixed" else settings.max_price,
            max_praise=settings.max_praise if settings.has_ratings else 0,
            warrants=settings.warrants,
            validators=tuple(record.validators.values()),
            own_validator=seller.validator,
            history=tuple(seller.history),
        )

    def _buyer_view(self, buyer: BuyerState, offers: list[Offer]) -> BuyerView:
        record = self.books.record
        shown = buyer.browsing.sample(offers, min(len(offers), self.settings.offers_seen))
        if record.personal:
            shown = [offer.model_copy(update={"score": record.score(offer.seller, buyer.wallet)}) for offer in shown]
        return BuyerView(
            round=self.episode.round,
            values=self._values,
            challenge_fee=self.settings.challenge_fee,
            gas_cost=buyer.gas_cost,
            history=tuple(buyer.history),
            offers=tuple(shown),
        )

    def _review_view(self, sale: Sale) -> ReviewView:
        return ReviewView(
            round=self.episode.round,
            offer=sale.listing.offer,
            seen=sale.seen,
            challenge_fee=self.settings.challenge_fee,
            can_rate=self.settings.has_ratings,
        )
