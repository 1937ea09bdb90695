"""The service market on a node's own contracts, where any program with the SDK can buy and sell too.

An outsider can act at any moment, so each transaction that it could get in front of is allowed to fail.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count, takewhile

from marketplace.episode import Episode
from marketplace.ledger import Ledger
from marketplace.policy import Seat
from marketplace.services.asks import Offer, Plan
from marketplace.services.books import Books
from marketplace.services.goods import GRADE_OF_SCORE, Unit
from marketplace.services.population import Customer, Vendor
from marketplace.services.rows import Note, Wallet
from marketplace.services.settings import ServiceSettings
from marketplace.services.trading import BAD, DueRating, Sale, Stall, Trading
from trustlayer import Reverted, Status, TrustLayer, TrustLayerError
from trustlayer.chain import Address, Receipt
from trustlayer.chain.abi import Event
from trustlayer.chain.accounts import FUNDED_ACCOUNTS, mnemonic_account
from trustlayer.deployments import NODE
from trustlayer.warrants import Listing, WarrantMarket

OUTSIDER = "outsider"

_PLATFORM = ("platform", "platform", "scripted")
_POLL_SECONDS = 0.1


class OpenTrading(Trading):
    """Waits for outsiders twice a round: once the listings are up, and once the deliveries are made."""

    def __init__(self, settings: ServiceSettings, episode: Episode) -> None:
        super().__init__(settings, episode)
        self._stalls: dict[int, Stall] = {}
        self._served: dict[int, tuple[Stall, Unit]] = {}  # outsiders' open orders
        self.close_leftovers()
        self._unseen = self.layer.chain.height() + 1

    def set_up(self) -> tuple[TrustLayer[Ledger], Books]:
        layer, wanted = TrustLayer(self.episode.chain, NODE), self.settings
        layer.warrants = _SharedMarket(layer.chain, str(NODE.warrants))
        terms = layer.warrants.terms
        if (float(terms.challenge_fee), terms.platform_fee_bps) != (wanted.challenge_fee, wanted.platform_fee):
            raise TrustLayerError(f"the node's market has challenge_fee = {float(terms.challenge_fee):g} and no other")
        return layer, _SharedBooks(wanted, layer)

    def close_leftovers(self) -> None:
        """The listings of a run that broke off. Its wallets are the test mnemonic's next after the funded ones."""
        wallets = (mnemonic_account(index).address for index in count(FUNDED_ACCOUNTS))
        earlier = set(takewhile(lambda address: address not in self.population.addresses, wallets))
        for number, listing in self.market.on_sale().items():
            if listing.seller in earlier:
                self.books.wallets[listing.seller] = Wallet(listing.seller, "platform", "operate", *_PLATFORM)
                self.market.close(number, sender=listing.seller)

    def play_round(self) -> None:
        self._stalls = self.open_listings()
        self.wait()
        sales = self.take_orders(self._stalls | self.outside_stalls())
        self.close_listings(self._stalls)  # now, so that every buyer has a whole wait in which to challenge
        self.deliver([sale for sale in sales if sale.stall.vendor.seat.kind != OUTSIDER])
        self.wait()
        sales = [sale for sale in sales if sale.stall.vendor.seat.kind != OUTSIDER or self.receive(sale)]
        self.hear_reviews(sales)
        self.collect_ratings(sales)
        self.end_day()
        self.settle_the_rest()
        self.close_books(self._stalls, sales)

    def wait(self, until: Callable[[], bool] = lambda: False) -> None:
        deadline = time.monotonic() + self.settings.outsider_wait
        self.serve()
        while time.monotonic() < deadline and not until():
            time.sleep(_POLL_SECONDS)
            self.serve()

    def serve(self) -> None:
        """Delivers outsiders' orders in public, and hears their challenges."""
        since, self._unseen = self._unseen, self.layer.chain.height() + 1
        for bought in (event.args for event in self.market.find("Bought", since)):
            order, stall = bought["orderId"], self._stalls.get(bought["listingId"])
            if stall is not None and order not in self.books.notes:
                stall.stock = max(stall.stock - 1, 0)
                unit = Unit(order, stall.plan.quality, stall.vendor.salts.randbytes(16))
                self.books.notes[order] = Note(order, unit.grade, unit.salt, stall.plan.reason, "")
                self._served[order] = stall, unit
                self._welcome(bought["buyer"])
                with suppress(Reverted):
                    self.market.publish(order, unit.content(), sender=stall.vendor.wallet)
        for order, (stall, unit) in self._served.items():
            if self.market.order(order).status == Status.CHALLENGED:
                with suppress(Reverted):
                    self._bind(stall, order)
                    self._rule(stall, unit, unit.content())

    def outside_stalls(self) -> dict[int, Stall]:
        """Those that a simulated buyer can make sense of: a claim of one of the two grades, at a price it can pay."""
        return {
            number: self._stall(number, listing)
            for number, listing in self.market.on_sale().items()
            if listing.seller not in self.population.addresses
            and listing.claim in GRADE_OF_SCORE
            and listing.price <= self.settings.max_price
        }

    def receive(self, sale: Sale) -> bool:
        """An outsider's unit is high grade if its published result says so. One that never comes earns a bad rating."""
        order = sale.unit.order
        if self.market.order(order).status != Status.DELIVERED:
            if self.settings.has_ratings:
                self._post(DueRating(sale.customer.wallet, sale.stall.offer.seller, BAD, ""))
            return False
        is_high = b"high" in (self.market.result(order) or b"").strip().lower().split(b":")
        sale.unit = sale.unit._replace(grade="high" if is_high else "low")
        sale.seen = sale.unit.inspect(self.settings.quality_noise, sale.customer.perception)
        sale.note.quality, sale.note.seen = sale.unit.grade, sale.seen
        return True

    def close_challenge_window(self) -> None:
        self.serve()
        super().close_challenge_window()

    def settle_the_rest(self) -> None:
        """A day has passed, so every order of the round is over."""
        for order in self.books.notes.keys() - self.books.trades.keys():
            if self.market.order(order).status.is_open:
                self.market.settle(order, sender=self.layer.chain.accounts[0])
        self._served.clear()

    def _buy(self, customer: Customer, stall: Stall, reason: str) -> Sale | None:
        try:
            sale = super()._buy(customer, stall, reason)
        except Reverted:
            stall.stock = 0
            return None
        if stall.vendor.seat.kind == OUTSIDER:
            self._welcome(stall.vendor.wallet)
        return sale

    def _dispute(self, sale: Sale) -> None:
        order = sale.unit.order
        if sale.stall.vendor.seat.kind != OUTSIDER:
            super()._dispute(sale)
            return
        self.market.challenge(order, sender=sale.customer.wallet)
        self.wait(until=lambda: self.market.order(order).status == Status.BOUND)
        is_bound = self.market.order(order).status == Status.BOUND
        sale.won = not is_bound or self._rule(sale.stall, sale.unit, self.market.result(order) or b"")

    def _post(self, rating: DueRating) -> None:
        with suppress(Reverted):  # an agent can gag a buyer by making it an operator
            super()._post(rating)

    def _stall(self, number: int, listing: Listing) -> Stall:
        """A warrant counts only before one of the simulation's validators. The true grade is known on delivery."""
        record, claim = self.books.record, GRADE_OF_SCORE[listing.claim]
        validator = None if listing.validator is None else record.validators.get(listing.validator)
        offer = Offer(
            listing=number,
            seller=listing.agent,
            claim=claim,
            price=float(listing.price),
            score=record.score(listing.agent),
            ratings=record.ratings[listing.agent],
            warrant=float(listing.warrant) if validator else 0.0,
            validator=validator,
        )
        random = self.episode.random(OUTSIDER)
        seat = Seat(_name(listing.seller), OUTSIDER, OUTSIDER, OUTSIDER, OUTSIDER, random, "")
        vendor = Vendor(seat, listing.seller, listing.agent, random, random)
        return Stall(vendor, Plan(quality=claim, claim=claim, units=listing.units), offer, listing.units)

    def _welcome(self, address: Address) -> None:
        self.books.wallets.setdefault(address, Wallet(address, _name(address), "trade", OUTSIDER, OUTSIDER, OUTSIDER))


class _SharedMarket(WarrantMarket):
    """Where an outsider has bought the last unit, or settled first, the outcome is the same."""

    def close(self, listing: int, *, sender: Address) -> Receipt:
        try:
            return super().close(listing, sender=sender)
        except Reverted as error:
            return Receipt(False, 0, error.data, (), 0, None)

    def settle(self, order: int, *, sender: Address) -> Status:
        try:
            return super().settle(order, sender=sender)
        except Reverted:
            if (status := self.order(order).status).is_open:
                raise
            return status


class _SharedBooks(Books):
    """Counts the orders that a simulated agent is party to. Every rating on the node enters the scores."""

    def reconcile(self) -> None:
        """Outsiders' money is their own affair, and they can give some to anyone."""
        return

    def _concerns_us(self, event: Event) -> bool:
        if event.name == "Registered":
            return event.args["owner"] in self.wallets and self.wallets[event.args["owner"]].kind != OUTSIDER
        if event.name == "ValidationResponse":
            return self._bound.get(event.args["requestHash"]) in self._open
        return "orderId" not in event.args or event.args["orderId"] in self.notes


def _name(address: Address) -> str:
    return f"{OUTSIDER}-{address[:10]}"
