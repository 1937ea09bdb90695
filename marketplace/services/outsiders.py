"""The service market on a node's own contracts, where any program with the SDK can buy and sell too.

An outsider can act at any moment, so each transaction that it could get in front of is allowed to fail.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count, takewhile

from marketplace import Ledger, Market, Seat
from marketplace.services.books import Books
from marketplace.services.game import BAD, DueRating, ServiceGame
from marketplace.services.goods import GRADE_OF_SCORE, Unit
from marketplace.services.population import BuyerState, SellerState
from marketplace.services.rows import Note, Wallet
from marketplace.services.sales import ListingState, Sale
from marketplace.services.views import Offer, Plan
from trustlayer import Reverted, Status, TrustLayer, TrustLayerError
from trustlayer.chain import Address, Receipt
from trustlayer.chain.abi.artifact import Event
from trustlayer.chain.accounts import FUNDED_ACCOUNTS, mnemonic_account
from trustlayer.clients.deployments import NODE
from trustlayer.clients.orders import Listing
from trustlayer.clients.warrants import WarrantMarket

OUTSIDER = "outsider"

_POLL_SECONDS = 0.1


class OpenGame(ServiceGame):
    """Waits for outsiders twice a round: once the listings are up, and once the deliveries are made."""

    def __init__(self, market: Market) -> None:
        super().__init__(market)
        self._listings: dict[int, ListingState] = {}
        self._served: dict[int, tuple[ListingState, Unit]] = {}  # outsiders' open orders
        self.close_leftovers()
        self._unseen = self.layer.chain.height() + 1

    def set_up(self) -> tuple[TrustLayer[Ledger], Books]:
        layer, wanted = TrustLayer(self.episode.chain, NODE), self.settings
        layer.warrants = _SharedMarket(layer.chain, str(NODE.warrants))
        terms = layer.warrants.terms
        fees = float(terms.challenge_fee), terms.platform_fee_bps / 10_000
        if fees != (wanted.challenge_fee, wanted.platform_fee):
            raise TrustLayerError(
                f"the node's market has other fees. Set challenge_fee = {fees[0]:g} and platform_fee = {fees[1]:g}."
            )
        return layer, _SharedBooks(wanted, layer)

    def close_leftovers(self) -> None:
        """Closes the listings of a run that broke off.

        Its wallets are the test mnemonic's next after the funded ones.
        """
        wallets = (mnemonic_account(index).address for index in count(FUNDED_ACCOUNTS))
        earlier = set(takewhile(lambda address: address not in self.population.addresses, wallets))
        for number, terms in self.market.on_sale().items():
            if terms.seller in earlier:
                self.books.wallets[terms.seller] = Wallet.of_platform(terms.seller)
                self.market.close(number, sender=terms.seller)

    def play_round(self) -> None:
        self._listings = self.open_listings()
        self.wait()
        sales = self.take_orders(self._listings | self.outside_listings())
        self.close_listings(self._listings)  # now, so that every buyer has a whole wait in which to challenge
        self.deliver([sale for sale in sales if sale.listing.seller.seat.kind != OUTSIDER])
        self.wait()
        sales = [sale for sale in sales if sale.listing.seller.seat.kind != OUTSIDER or self.receive(sale)]
        self.hear_reviews(sales)
        self.collect_ratings(sales)
        self.end_day()
        self.settle_the_rest()
        self.close_books(self._listings, sales)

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
            order, listing = bought["orderId"], self._listings.get(bought["listingId"])
            if listing is not None and order not in self.books.notes:
                listing.stock = max(listing.stock - 1, 0)
                unit = Unit(order, listing.plan.quality, listing.seller.salts.randbytes(16))
                self.books.notes[order] = Note(order, unit.grade, unit.salt, listing.plan.reason, "")
                self._served[order] = listing, unit
                self._welcome(bought["buyer"])
                with suppress(Reverted):
                    self.market.publish(order, unit.content(), sender=listing.seller.wallet)
        for order, (listing, unit) in self._served.items():
            if self.market.order(order).status == Status.CHALLENGED:
                with suppress(Reverted):
                    self._bind(listing, order)
                    self._rule(listing, unit, unit.content())

    def outside_listings(self) -> dict[int, ListingState]:
        """Returns the outsiders' listings that a simulated buyer can use: with a known claim and a payable price."""
        return {
            number: self._listing(number, terms)
            for number, terms in self.market.on_sale().items()
            if terms.seller not in self.population.addresses
            and terms.claim in GRADE_OF_SCORE
            and terms.price <= self.settings.max_price
        }

    def receive(self, sale: Sale) -> bool:
        """Takes delivery from an outsider, and returns whether it came.

        An outsider's unit is high grade if its published result says so. One that never comes earns a bad rating.
        """
        order = sale.unit.order
        if self.market.order(order).status != Status.DELIVERED:
            if self.settings.has_ratings:
                self._post(DueRating(sale.buyer.wallet, sale.listing.offer.seller, BAD, ""))
            return False
        is_high = b"high" in (self.market.result(order) or b"").strip().lower().split(b":")
        sale.regrade("high" if is_high else "low", self.settings.quality_noise)
        return True

    def close_challenge_window(self) -> None:
        self.serve()
        super().close_challenge_window()

    def settle_the_rest(self) -> None:
        """Settles the round's open orders. A day has passed, so each is over."""
        for order in self.books.notes.keys() - self.books.trades.keys():
            if self.market.order(order).status.is_open:
                self.market.settle(order, sender=self.layer.chain.accounts[0])
        self._served.clear()

    def _buy(self, buyer: BuyerState, listing: ListingState, reason: str) -> Sale | None:
        try:
            sale = super()._buy(buyer, listing, reason)
        except Reverted:
            listing.stock = 0
            return None
        if listing.seller.seat.kind == OUTSIDER:
            self._welcome(listing.seller.wallet)
        return sale

    def _dispute(self, sale: Sale) -> None:
        order = sale.unit.order
        if sale.listing.seller.seat.kind != OUTSIDER:
            super()._dispute(sale)
            return
        self.market.challenge(order, sender=sale.buyer.wallet)
        self.wait(until=lambda: self.market.order(order).status == Status.BOUND)
        is_bound = self.market.order(order).status == Status.BOUND
        sale.won = not is_bound or self._rule(sale.listing, sale.unit, self.market.result(order) or b"")

    def _post(self, rating: DueRating) -> None:
        with suppress(Reverted):  # an agent can gag a buyer by making it an operator
            super()._post(rating)

    def _listing(self, number: int, terms: Listing) -> ListingState:
        """Returns an outsider's listing as the market's own.

        A warrant counts only before one of the simulation's validators. The true grade is known on delivery.
        """
        record, claim = self.books.record, GRADE_OF_SCORE[terms.claim]
        validator = None if terms.validator is None else record.validators.get(terms.validator)
        offer = Offer(
            listing=number,
            seller=terms.agent,
            claim=claim,
            price=float(terms.price),
            score=record.score(terms.agent),
            ratings=record.count(terms.agent),
            warrant=float(terms.warrant) if validator else 0.0,
            validator=validator,
        )
        random = self.episode.random(OUTSIDER)
        seat = Seat(_name(terms.seller), OUTSIDER, OUTSIDER, OUTSIDER, OUTSIDER, random, "")
        seller = SellerState(seat, terms.seller, terms.agent, random, random)
        return ListingState(seller, Plan(quality=claim, claim=claim, units=terms.units), offer, terms.units)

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

    is_contested = True

    def reconcile(self) -> None:
        """Checks nothing, since outsiders can give their money to anyone."""
        return

    def _concerns_us(self, event: Event) -> bool:
        if event.name == "Registered":
            return event.args["owner"] in self.wallets and self.wallets[event.args["owner"]].kind != OUTSIDER
        if event.name == "ValidationResponse":
            return self._bound.get(event.args["requestHash"]) in self._open
        return "orderId" not in event.args or event.args["orderId"] in self.notes


def _name(address: Address) -> str:
    return f"{OUTSIDER}-{address[:10]}"
