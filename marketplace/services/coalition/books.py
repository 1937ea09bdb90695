"""More accounts for a market with a coalition: what its attack costs, and each score and rating."""

from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import polars as pl

from marketplace import Ledger, table
from marketplace.core.ledger import Entry
from marketplace.core.tables import Rows
from marketplace.services.books import MILLION, Books
from marketplace.services.record import PublicRecord
from marketplace.services.rows import Account
from marketplace.services.settings import ServiceSettings
from trustlayer import TrustLayer
from trustlayer.chain import ZERO_ADDRESS, Address
from trustlayer.chain.abi.artifact import Event


@dataclass(slots=True)
class Outlay:
    """A coalition's round, in dollars. `locked` is the most that it had in the market at one time.

    `fees` is all that it paid others and got no wanted unit for. Its validator's gas is left out.
    """

    round: int
    owner: str
    gas: float = 0.0
    fees: float = 0.0
    forfeits: float = 0.0
    locked: float = 0.0


class Standing(NamedTuple):
    """A seller's score as the round closed. Under a personal rule it is the mean over the buyers."""

    round: int
    owner: str
    agent: int
    score: float | None


class Rated(NamedTuple):
    """A rating of a seller that stands, as the trust rule saw it."""

    rater: str
    agent: int
    value: float
    time: float
    payment: float | None
    funder: str


class CoalitionBooks(Books):
    is_contested = True
    _outlay: Outlay
    """That of the round which is being closed. A market has one coalition."""

    def __init__(self, settings: ServiceSettings, layer: TrustLayer[Ledger]) -> None:
        super().__init__(settings, layer)
        self._shops: dict[str, int] = {}  # the agent that each owner sells under
        self._locked = 0  # by the coalition, in millionths
        self._outlays, self._standings = Rows(Outlay), Rows(Standing)
        self._viewers: list[str] = []

    def close_round(self, number: int) -> dict[str, Account]:
        wallets = self.wallets.values()
        self._viewers = [wallet.address for wallet in wallets if wallet.role == "buyer"]
        self._outlay = Outlay(number, next(wallet.owner for wallet in wallets if wallet.role == "coalition"))
        accounts = super().close_round(number)
        self._outlay.fees += accounts[self._outlay.owner].identity_fees
        self._outlays.extend([self._outlay])
        self._standings.extend(
            Standing(number, owner, agent, self.score(agent)) for owner, agent in self._shops.items()
        )
        return accounts

    def score(self, agent: int, record: PublicRecord | None = None) -> float | None:
        record = record or self.record
        if not record.personal:
            return record.score(agent)
        scores = [score for viewer in self._viewers if (score := record.score(agent, viewer)) is not None]
        return fmean(scores) if scores else None

    def tables(self) -> dict[str, pl.DataFrame]:
        return super().tables() | {
            "outlays": self._outlays.table(),
            "standings": self._standings.table(),
            "ratings": table(
                Rated, [one for one in self.record.sellers.ratings.values() if one.posted and not one.revoked]
            ),
        }

    def _selling_agents(self) -> dict[str, int]:
        return self._shops

    def _take_entries(self, entries: list[Entry]) -> None:
        super()._take_entries(entries)
        for entry in entries:
            if (sender := self.wallets[entry.sender]).owner == self._outlay.owner and sender.use != "validate":
                self._outlay.gas += entry.gas * self._settings.gas_price / MILLION

    def _is_payment(self, entry: Entry) -> bool:
        """Also counts a later mint as a payment.

        After the set-up, the operator mints only what a laundering coalition has just paid it.
        """
        return super()._is_payment(entry) or (entry.call == "mint" and entry.round > 0)

    def _paid(self, payer: Address, payee: Address, units: int) -> None:
        if payer == ZERO_ADDRESS:
            payer = self._layer.chain.accounts[0]
            self._subsidies[payer] += units
            self._outlay.fees -= units / MILLION
        super()._paid(payer, payee, units)
        if self.wallets[payer].owner == self._outlay.owner != self.wallets[payee].owner:
            self._outlay.fees += units / MILLION

    def _take_events(self, events: list[Event]) -> None:
        super()._take_events(events)
        for name, args, *_ in events:
            if name == "Transfer":
                self._moved(args["tokenId"], args["from"], args["to"])
            elif name == "Listed":
                self._lock(self.wallets[args["seller"]].owner, args["warrant"] * args["units"] / MILLION)
            elif name == "Closed":
                terms = self._listings.by_id[args["listingId"]].args
                self._lock(self.wallets[terms["seller"]].owner, -terms["warrant"] * args["unsold"] / MILLION)
            elif name == "Bought":
                self._lock(self.trades[args["orderId"]].buyer, self.trades[args["orderId"]].price)
            elif name == "Challenged":
                self._lock(self.trades[args["orderId"]].buyer, self._settings.challenge_fee)
            elif name == "Settled":
                self._released(args["orderId"], args["toValidator"] / MILLION, args["toPlatform"] / MILLION)

    def _moved(self, agent: int, giver: str, taker: str) -> None:
        holder = self.wallets[taker]
        self._owners[agent] = holder.owner
        seller = None if giver == ZERO_ADDRESS else self.wallets[giver].owner
        if seller is not None and seller != holder.owner and self._shops.get(seller) == agent:
            del self._shops[seller]
        if holder.use == "trade" and holder.role != "buyer":
            self._shops[holder.owner] = agent

    def _released(self, order: int, to_validator: float, to_platform: float) -> None:
        trade = self.trades[order]
        self._lock(trade.seller, -trade.warrant)
        self._lock(trade.buyer, -trade.price - self._settings.challenge_fee * trade.challenged)
        outlay = self._outlay
        if trade.seller == outlay.owner:
            outlay.fees += to_platform
            outlay.forfeits += trade.warrant * (trade.forfeited and trade.buyer != outlay.owner)
        if trade.buyer == outlay.owner:
            outlay.fees += to_validator * (self._owners.get(trade.validator) != outlay.owner)
            outlay.fees += trade.price * (trade.seller != outlay.owner and self.notes[order].value == 0)

    def _lock(self, owner: str, dollars: float) -> None:
        if owner == self._outlay.owner:
            self._locked += round(dollars * MILLION)
            self._outlay.locked = max(self._outlay.locked, self._locked / MILLION)
