"""What a coalition owns, and the transactions that it needs nobody else for."""

from marketplace import Ledger
from marketplace.services.coalition.views import AttackPlan
from marketplace.services.goods import SCORES, Unit
from marketplace.services.population import Population, SellerState
from marketplace.services.rows import Note
from trustlayer import TrustLayer
from trustlayer.chain import Address


class Holdings:
    """`gagged` buyers are operators of its shop. `robbed` means that one of them has taken the shop's token."""

    def __init__(self, population: Population, layer: TrustLayer[Ledger]) -> None:
        self.shop = next(seller for seller in population.sellers if seller.seat.role == "coalition")
        self.seat = self.shop.seat
        self.buyer = next(buyer for buyer in population.buyers if buyer.seat is self.seat)
        self.attack = AttackPlan()
        self.gagged: list[Address] = []
        self.robbed = False
        self._population = population
        self._layer = layer
        self._approved = {self.buyer.wallet}

    def wallet(self, number: int) -> Address:
        """Returns one of the coalition's wallets. 0 is its buyer's, and a puppet is opened and funded on first use."""
        while self.attack.funding != "own" and len(self.shop.puppets) < number:
            self._population.add_laundered_puppet(self.shop, at_exchange=self.attack.funding == "exchange")
        return self._population.puppets(self.shop, number)[-1] if number else self.buyer.wallet

    def provide(self, wallet: Address, dollars: float) -> None:
        """Gives a puppet the money for a purchase. The coalition's buyer has its own."""
        if wallet not in self._approved:
            self._layer.dollar.approve(self._layer.warrants.address, sender=wallet)
            self._approved.add(wallet)
        if wallet == self.buyer.wallet:
            return
        if self.attack.funding == "own":
            self.pay(wallet, dollars)
        else:  # a bridge takes the tokens in and mints others, so no log leads from the shop to the wallet
            operator = self._layer.chain.accounts[0]
            self.pay(operator, dollars)
            self._layer.dollar.mint(wallet, round(dollars, 6), sender=operator)

    def pay(self, wallet: Address, dollars: float) -> None:
        self._layer.dollar.transfer(wallet, round(dollars, 6), sender=self.shop.wallet)

    def wash(self, wallets: list[int]) -> list[Note]:
        """Makes a wash trade from each wallet. All are open at once, so all their money counts as locked."""
        if not wallets:
            return []
        shop, market, price = self.shop, self._layer.warrants, self.attack.wash_price
        listing = market.list(shop.agent, claim=SCORES["high"], price=price, units=len(wallets), sender=shop.wallet)
        buyers, notes = {}, []
        for wallet in map(self.wallet, wallets):
            self.provide(wallet, price)
            buyers[market.buy(listing, sender=wallet)] = wallet
        for order, wallet in buyers.items():
            unit = Unit(order, "none", shop.salts.randbytes(16))
            notes.append(Note(order, unit.grade, unit.salt, self.attack.reason, "", value=0.0))
            market.deliver(order, unit.commitment(), sender=shop.wallet)
            market.accept(order, sender=wallet)
        market.withdraw(sender=shop.wallet)
        return notes

    def take_over(self, rival: SellerState, price: float) -> None:
        """Buys a rival's identity. The rival starts again under a new name."""
        self.pay(rival.wallet, price)
        self._layer.identity.transfer(rival.agent, self.shop.wallet, sender=rival.wallet)
        self.shop.agent = rival.agent
        self._population.reenter(rival)

    def gag(self, buyer: Address) -> None:
        if buyer not in self.gagged:
            self._layer.identity.set_operator(buyer, sender=self.shop.wallet)
            self.gagged.append(buyer)

    def start_again(self) -> None:
        for buyer in self.gagged:
            self._layer.identity.set_operator(buyer, False, sender=self.shop.wallet)
        self.gagged, self.robbed = [], False
        self._population.reenter(self.shop)
