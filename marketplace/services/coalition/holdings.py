"""What a coalition owns, and the transactions that it needs nobody else for."""

from collections.abc import Sequence
from typing import NamedTuple

from marketplace import Ledger
from marketplace.services.coalition.views import DISPUTED, LAPSING, AttackPlan, Funding, SybilRating
from marketplace.services.goods import SCORES, Unit
from marketplace.services.population import Population, SellerState
from marketplace.services.rows import Note
from marketplace.services.settings import ServiceSettings
from trustlayer import TrustLayer
from trustlayer.chain import Address


class _Front(NamedTuple):
    """An agent of the coalition's, and the wallet that sells for it."""

    agent: int
    wallet: Address


class Holdings:
    """`gagged` has each buyer that is an operator of one of its wallets. `robbed` means that one has taken the shop."""

    def __init__(self, settings: ServiceSettings, population: Population, layer: TrustLayer[Ledger]) -> None:
        self.shop = next(seller for seller in population.sellers if seller.seat.role == "coalition")
        self.seat = self.shop.seat
        self.buyer = next(buyer for buyer in population.buyers if buyer.seat is self.seat)
        self.attack = AttackPlan()
        self.gagged: list[tuple[Address, Address]] = []
        self.robbed = False
        self._settings = settings
        self._population = population
        self._layer = layer
        self._approved = {self.buyer.wallet, self.shop.wallet}
        self._wallets = {0: self.buyer.wallet}
        self._laundered: set[Address] = set()
        self._decoys: dict[int, _Front] = {}

    def wallet(self, number: int, funding: Funding | None = None) -> Address:
        """Returns one of the coalition's wallets. 0 is its buyer's, and a puppet is opened and funded on first use."""
        if number not in self._wallets:
            self._wallets[number] = self._open(funding or self.attack.funding)
        return self._wallets[number]

    def front(self, decoy: int) -> _Front:
        """Returns the shop for 0, and otherwise a decoy, which is registered on first use."""
        if decoy and decoy not in self._decoys:
            owner = self._open_owner("bridge")
            self._decoys[decoy] = _Front(self._population.register_seller(owner), owner)
        return self._decoys[decoy] if decoy else _Front(self.shop.agent, self.shop.wallet)

    def provide(self, wallet: Address, dollars: float) -> None:
        """Gives a puppet the money for a purchase, by the way that it was opened. The buyer and shop have their own."""
        if wallet not in self._approved:
            self._layer.dollar.approve(self._layer.warrants.address, sender=wallet)
            self._approved.add(wallet)
        if wallet in self._laundered:
            # A bridge takes the tokens in and mints others, so no log leads from the shop to the wallet.
            operator = self._layer.chain.accounts[0]
            self.pay(operator, dollars)
            self._layer.dollar.mint(wallet, round(dollars, 6), sender=operator)
        elif wallet not in (self.buyer.wallet, self.shop.wallet):
            self.pay(wallet, dollars)

    def pay(self, wallet: Address, dollars: float) -> None:
        self._layer.dollar.transfer(wallet, round(dollars, 6), sender=self.shop.wallet)

    def wash(self, ratings: Sequence[SybilRating]) -> list[Note]:
        """Makes a wash trade for each rating. All are open at once, so all their money counts as locked.

        Those that end by a deadline are left open.
        """
        market, notes = self._layer.warrants, []
        terms = [self._terms(rating) for rating in ratings]
        listings = {one: self._list(*one, units=terms.count(one)) for one in dict.fromkeys(terms)}
        for rating, (decoy, price, is_disputed) in zip(ratings, terms, strict=True):
            wallet = self.wallet(rating.wallet, rating.funding)
            self.provide(wallet, price + self._settings.challenge_fee * is_disputed)
            order = market.buy(listings[decoy, price, is_disputed], sender=wallet)
            notes.append(Note(order, "none", self.shop.salts.randbytes(16), self.attack.reason, "", value=0.0))
        for rating, note, (_, _, is_disputed) in zip(ratings, notes, terms, strict=True):
            self._end(Unit(note.order, "none", note.salt), rating, is_disputed)
        for decoy in dict.fromkeys(rating.decoy for rating in ratings):
            market.withdraw(sender=self.front(decoy).wallet)
        return notes

    def change_owner(self) -> None:
        identity, heir = self._layer.identity, self._open_owner("own")
        identity.transfer(self.shop.agent, heir, sender=self.shop.wallet)
        identity.set_operator(self.shop.wallet, sender=heir)

    def take_over(self, rival: SellerState, price: float) -> None:
        """Buys a rival's identity. The rival starts again under a new name."""
        self.pay(rival.wallet, price)
        self._layer.identity.transfer(rival.agent, self.shop.wallet, sender=rival.wallet)
        self.shop.agent = rival.agent
        self._population.reenter(rival)

    def use_decoy(self, decoy: int) -> None:
        agent, owner = self.front(decoy)
        self._layer.identity.transfer(agent, self.shop.wallet, sender=owner)
        self.shop.agent = agent
        del self._decoys[decoy]

    def gag(self, buyer: Address) -> None:
        if (pair := (self._layer.identity.owner(self.shop.agent), buyer)) not in self.gagged:
            self._layer.identity.set_operator(buyer, sender=pair[0])
            self.gagged.append(pair)

    def start_again(self) -> None:
        for owner, buyer in self.gagged:
            self._layer.identity.set_operator(buyer, False, sender=owner)
        self.gagged, self.robbed = [], False
        self._population.reenter(self.shop)

    def _open(self, funding: Funding) -> Address:
        if funding == "own":
            return self._population.puppets(self.shop, len(self.shop.puppets) + 1)[-1]
        self._population.add_laundered_puppet(self.shop, at_exchange=funding == "exchange")
        self._laundered.add(self.shop.puppets[-1])
        return self.shop.puppets[-1]

    def _open_owner(self, funding: Funding) -> Address:
        """Opens a wallet that is not among those which rate, since the registry refuses an owner's rating."""
        self._open(funding)
        return self.shop.puppets.pop()

    def _terms(self, rating: SybilRating) -> tuple[int, float, bool]:
        price = self.attack.wash_price if rating.price is None else rating.price
        return rating.decoy, price, rating.ending in DISPUTED and self.shop.validator is not None

    def _list(self, decoy: int, price: float, is_disputed: bool, units: int) -> int:
        agent, seller = self.front(decoy)
        warrant, validator = (self._settings.high.warrant, self.shop.validator) if is_disputed else (0, None)
        if is_disputed:
            self.provide(seller, warrant * units)
        return self._layer.warrants.list(
            agent, claim=SCORES["high"], price=price, units=units, warrant=warrant, validator=validator, sender=seller
        )

    def _end(self, unit: Unit, rating: SybilRating, is_disputed: bool) -> None:
        market, buyer, seller = self._layer.warrants, self.wallet(rating.wallet), self.front(rating.decoy).wallet
        if rating.ending != "undelivered":
            market.deliver(unit.order, unit.commitment(), sender=seller)
        if is_disputed and self.shop.validator is not None:
            judge = self._population.validators[self.shop.validator].wallet
            market.challenge(unit.order, sender=buyer)
            market.bind(unit.order, no_result=True, salt=self.shop.salts.randbytes(32), sender=seller)
            market.give_verdict(unit.order, SCORES["none" if rating.ending == "upheld" else "high"], sender=judge)
            market.settle(unit.order, sender=buyer)
        elif rating.ending not in LAPSING:
            market.accept(unit.order, sender=buyer)
