"""The plain market with its trades kept on paper, for a search that must play thousands of episodes.

The round, the agents and the trust rule are the real ones, so with free gas every seat earns just what it does on the
chain. Gas is charged at each call's usual amount. It only proposes: no figure that is reported comes from it.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, cast

from marketplace import Market, Tables
from marketplace.services.game import GOOD, DueRating, ServiceGame
from marketplace.services.population import Population, SellerState
from marketplace.services.rows import Account
from marketplace.services.sales import Sale
from marketplace.services.settings import ServiceSettings
from trustlayer import Status, WarrantMarket
from trustlayer.chain import Address
from trustlayer.rules import Rating
from trustlayer.rules.tags import STARRED

_GAS = {
    "list": 110_000,
    "buy": 111_000,
    "deliver": 54_000,
    "accept": 40_000,
    "challenge": 50_000,
    "bind": 185_000,
    "verdict": 79_000,
    "settle": 80_000,
    "close": 31_000,
    "rate": 78_000,
}


@dataclass(slots=True)
class _Listing:
    seller: Address
    claim: int
    price: float
    warrant: float
    validator: int | None


@dataclass(slots=True)
class _Order:
    listing: _Listing
    buyer: Address
    ending: Status = Status.UNCHALLENGED


class _PaperMarket:
    """The calls that a round makes to the warrant contract. `money`, `gas` and `rulings` are the round's so far."""

    def __init__(self, settings: ServiceSettings, population: Population) -> None:
        self._settings = settings
        self._validators = population.validators
        self._listings: dict[int, _Listing] = {}
        self._orders: dict[int, _Order] = {}
        self.money: defaultdict[Address, float] = defaultdict(float)
        self.gas: Counter[Address] = Counter()
        self.rulings: list[tuple[int, bool]] = []

    def list(
        self, agent: int, *, claim: int, price: float, warrant: float, validator: int | None, sender: Address, **_: Any
    ) -> int:
        self.gas[sender] += _GAS["list"]
        self._listings[len(self._listings) + 1] = _Listing(sender, claim, price, warrant, validator)
        return len(self._listings)

    def buy(self, listing: int, task: bytes, *, sender: Address) -> int:
        self.gas[sender] += _GAS["buy"]
        self._orders[len(self._orders) + 1] = _Order(self._listings[listing], sender)
        return len(self._orders)

    def deliver(self, order: int, result: bytes, *, sender: Address) -> None:
        self.gas[sender] += _GAS["deliver"]

    def accept(self, order: int, *, sender: Address) -> None:
        self.gas[sender] += _GAS["accept"]
        self._pay(self._orders[order])

    def challenge(self, order: int, *, sender: Address) -> None:
        self.gas[sender] += _GAS["challenge"]
        self._orders[order].ending = Status.UNBOUND

    def bind(self, order: int, *, sender: Address, **_: Any) -> None:
        self.gas[sender] += _GAS["bind"]

    def give_verdict(self, order: int, score: int, *, sender: Address, **_: Any) -> None:
        self.gas[sender] += _GAS["verdict"]
        judged = self._orders[order]
        judged.ending = Status.UPHELD if score < judged.listing.claim else Status.DISMISSED

    def settle(self, order: int, *, sender: Address) -> Status:
        self.gas[sender] += _GAS["settle"]
        self._pay(self._orders[order])
        return self._orders[order].ending

    def close(self, listing: int, *, sender: Address) -> None:
        self.gas[sender] += _GAS["close"]

    def reference(self, order: int) -> str:
        return ""

    def _pay(self, order: _Order) -> None:
        listing, settings, money = order.listing, self._settings, self.money
        forfeit = listing.warrant if order.ending in (Status.UPHELD, Status.UNBOUND) else 0
        money[listing.seller] += listing.price * (1 - settings.platform_fee) - forfeit
        money[order.buyer] += forfeit - listing.price
        if order.ending in (Status.UPHELD, Status.DISMISSED) and listing.validator is not None:
            money[order.buyer] -= settings.challenge_fee
            money[self._validators[listing.validator].wallet] += settings.challenge_fee
            self.rulings.append((listing.validator, order.ending == Status.UPHELD))


class OffChainGame(ServiceGame):
    """Only the set-up, new identities and new wallets are on the chain. It keeps no tables."""

    def __init__(self, market: Market) -> None:
        super().__init__(market)
        self._paper = _PaperMarket(self.settings, self.population)
        self.market = cast(WarrantMarket, self._paper)
        self._ratings: dict[Hashable, Rating] = {}
        self._posted = 0

    def tables(self) -> Tables:
        return {}

    def close_challenge_window(self) -> None:
        pass

    def end_day(self) -> None:
        pass

    def deliver(self, sales: list[Sale]) -> None:
        super().deliver(sales)
        for sale in sales:
            payoffs = self.settings.payoffs(sale.unit.grade)
            self._paper.money[sale.listing.seller.wallet] -= payoffs.cost
            self._paper.money[sale.buyer.wallet] += payoffs.value

    def _praise(self, seller: SellerState, puppet: Address) -> None:
        self._post(DueRating(puppet, seller.agent, GOOD, ""))

    def _post(self, rating: DueRating) -> None:
        self._paper.gas[rating.rater] += _GAS["rate"]
        self._posted += 1
        self._ratings[self._posted] = Rating(rating.rater, rating.agent, rating.value / GOOD, 0, tag=STARRED)

    def _keep_books(self) -> dict[str, Account]:
        if not self.episode.round:
            return super()._keep_books()
        paper, settings, record, ledger = self._paper, self.settings, self.books.record, self.layer.chain
        for entry in ledger.entries:
            paper.gas[entry.sender] += entry.gas
            paper.money[entry.sender] -= settings.identity_fee * (entry.call == "register")
        accounts = {seat.name: Account(self.episode.round, seat.name) for seat in self.episode.seats()}
        for address, wallet in self.books.wallets.items():
            if account := accounts.get(wallet.owner):
                account.gas += paper.gas[address]
                account.profit += paper.money[address] - settings.gas_cost(paper.gas[address])
        for ruling in paper.rulings:
            record.note_ruling(*ruling)
        record.publish(cast(Any, self._ratings), list(self.population.validators), set())
        ledger.tidy()
        for closed in (paper.money, paper.gas, paper.rulings, self._ratings, self.books.notes):
            closed.clear()
        return accounts
