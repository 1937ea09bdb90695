"""The market's accounts, worked out from the chain's events. `verify` keeps the same books over a replay."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any

import polars as pl

from marketplace import Ledger, table
from marketplace.core.ledger import Entry, Mismatch
from marketplace.core.tables import Rows
from marketplace.services.goods import GRADE_OF_SCORE, falls_short
from marketplace.services.record import PublicRecord
from marketplace.services.rows import Account, DisputeStep, Expense, Note, Round, Trade, Wallet
from marketplace.services.settings import ServiceSettings
from trustlayer import Dollar, Status, TrustLayer, TrustLayerError
from trustlayer._io.shallow import ShallowDict
from trustlayer.chain import ZERO_ADDRESS, Address
from trustlayer.chain.abi.artifact import Event
from trustlayer.clients import certificates
from trustlayer.evidence.flows import Flows, Move
from trustlayer.evidence.listings import OpenListings
from trustlayer.evidence.ratings import RatingReader, feedback_key, in_units
from trustlayer.rules.catalogue import VALUES_ONLY

MILLION = 1_000_000  # units in a dollar


class Books:
    """Beside the chain it reads only `wallets`, `notes` and `expenses`, which are filled in before a round closes.

    An order leaves `trades` and `notes` when the round in which it settles closes, and is then only in the tables.
    Funds that are locked still count as their owner's, so money changes hands only when an order settles.
    """

    is_contested = False
    """Whether somebody may revoke a rating: a coalition, or an outsider."""

    def __init__(self, settings: ServiceSettings, layer: TrustLayer[Ledger]) -> None:
        self.wallets: dict[Address, Wallet] = {}
        self.notes: dict[int, Note] = {}
        self.expenses: list[Expense] = []
        self.trades: dict[int, Trade] = {}

        self._settings = settings
        self._layer = layer
        follow_money = self._follows_money = self.is_contested or settings.trust_rule not in VALUES_ONLY
        self._reader = RatingReader(layer.warrants, follow_money=follow_money)
        self._flows = Flows(self._reader.sellers, partial(_token_balance, layer.dollar))
        operator = layer.chain.accounts[0]
        self.record = PublicRecord(settings, operator, self._flows if follow_money else None)
        self._next_block = 0
        self._owners: dict[object, str] = {}  # by agent
        self._sellers: dict[str, int] = {}  # the agent that each last registered
        self._validators: list[int] = []
        self._informers: set[int] = set()
        self._listings = OpenListings()
        self._open: dict[int, _OpenOrder] = {}
        self._requests: dict[bytes, Event] = {}
        self._bound = ShallowDict[bytes, int]()  # orders by request hash
        self._gains: Counter[Address] = Counter()
        self._subsidies: Counter[Address] = Counter()

        self._round = Round(0)
        self._today: dict[str, Account] = {}
        self._rounds, self._accounts, self._disputes = Rows(Round), Rows(Account), Rows(DisputeStep)
        self._past_trades, self._past_notes, self._past_expenses = Rows(Trade), Rows(Note), Rows(Expense)

    def close_round(self, number: int) -> dict[str, Account]:
        """Reads what has happened since the last call, publishes the record, and returns each owner's account."""
        ledger = self._layer.chain
        self._round = Round(number)
        self._today = {wallet.owner: Account(number, wallet.owner) for wallet in self.wallets.values()}

        height = ledger.height()
        events = [event for event in self._layer.events(self._next_block) if event.block <= height]
        self._take_entries(ledger.entries)
        self._take_events(events)
        self._publish(events)
        for owner, agent in self._selling_agents().items():
            self._today[owner].agent, self._today[owner].score = agent, self.record.score(agent)
        for expense in self.expenses:
            if expense.round == number:
                self._today[expense.owner].cost += expense.cost
        for account in self._today.values():
            gas_cost = self._settings.gas_cost(account.gas)
            account.profit = account.money + account.value - account.cost - account.identity_fees - gas_cost
            self._round.welfare += account.profit
            self._round.gas += account.gas

        if number == 0:
            self._take_subsidies()
        ledger.tidy()
        self._next_block = height + 1
        self._file_away(events)
        return self._today

    def reconcile(self) -> None:
        """Raises unless each wallet holds its subsidy plus its gains.

        Call it between rounds, when nothing is locked.
        """
        dollar, market = self._layer.dollar, self._layer.warrants
        for address, wallet in self.wallets.items():
            held = dollar.read("balanceOf", address) + market.read("credit", address)
            if held != self._subsidies[address] + self._gains[address]:
                raise Mismatch(f"the wallet {address} of {wallet.owner} does not hold what its trades add up to")

    def tables(self) -> dict[str, pl.DataFrame]:
        self.reconcile()
        expenses = self._past_expenses.table(self.expenses)
        return {
            "rounds": self._rounds.table(),
            "trades": self._past_trades.table(self.trades.values()),
            "accounts": self._accounts.table(),
            "disputes": self._disputes.table(),
            "wallets": table(Wallet, list(self.wallets.values())),
            "notes": self._past_notes.table(self.notes.values()),
            **({"expenses": expenses} if len(expenses) else {}),
        }

    def _selling_agents(self) -> dict[str, int]:
        return self._sellers

    def _file_away(self, events: list[Event]) -> None:
        """Moves what the round has finished into the tables. Rows keep their order, so one may wait for an earlier."""
        for event in events:
            if event.name in ("Bought", "Closed"):
                self._listings.take_units(event)
        settled = list(takewhile(lambda order: order not in self._open, self.trades))
        self._past_trades.extend(map(self.trades.pop, settled))
        self._past_notes.extend(map(self.notes.pop, settled))
        spent = list(takewhile(lambda expense: expense.round <= self._round.round, self.expenses))
        self._past_expenses.extend(spent)
        del self.expenses[: len(spent)]
        self._rounds.extend([self._round])
        self._accounts.extend(self._today.values())

    def _take_subsidies(self) -> None:
        for minted in self._layer.dollar.find("Transfer", self._layer.deployment.first_block, **{"from": ZERO_ADDRESS}):
            self._subsidies[minted.args["to"]] += minted.args["value"]

    def _take_entries(self, entries: list[Entry]) -> None:
        for entry in entries:
            if not entry.data:
                self.record.funding.note(entry.sender, entry.to)
            account = self._account(entry.sender)
            if self.wallets[entry.sender].use != "operate":  # setting the market up is not part of the game
                account.gas += entry.gas
        dollar = self._layer.dollar
        if direct := {entry.block for entry in entries if self._may_move_dollars(entry)}:
            for _, args, block, *_ in dollar.find("Transfer", min(direct)):
                if block in direct:
                    self._paid(args["from"], args["to"], args["value"])

    def _may_move_dollars(self, entry: Entry) -> bool:
        """Returns whether it is a payment outside any order, or a call to a part's own contract."""
        if entry.to == self._layer.dollar.address:
            return self._is_payment(entry)
        return bool(entry.data) and entry.to in self.wallets

    def _is_payment(self, entry: Entry) -> bool:
        """Returns whether a call to the token is a payment."""
        return entry.call not in ("mint", "approve")

    def _paid(self, payer: Address, payee: Address, units: int) -> None:
        """Books a payment outside any order."""
        self._gain(payer, -units)
        self._gain(payee, units)

    def _take_events(self, events: list[Event]) -> None:
        for event in events:
            if (handle := _HANDLERS.get(event.name)) and self._concerns_us(event):
                handle(self, event, event.args)

    def _publish(self, events: list[Event]) -> None:
        ratings = self._reader.read(events)
        if self._follows_money:
            self._flows.extend([*self._token_moves(), *self._reader.moves])
            self._reader.moves.clear()
            self.record.revise([feedback_key(event) for event in events if event.name == "FeedbackRevoked"])
        others = {*self._validators, *self._informers}
        for rating in (rating for rating in ratings.values() if rating.posted and not rating.revoked):
            if rating.agent in self._owners and rating.agent not in others:
                rater = self.wallets.get(str(rating.rater))
                self._round.ratings += 1
                self._round.fake_ratings += rater is not None and rater.owner == self._owners[rating.agent]
        self.record.publish(ratings, self._validators, self._informers)

    def _token_moves(self) -> Iterator[Move]:
        """Yields the round's transfers outside the market, as the index would read them."""
        dollar, market = self._layer.dollar, self._layer.warrants.address
        for _, args, block, *_ in dollar.find("Transfer", self._next_block):
            if market not in (args["from"], args["to"]):
                yield Move(block, 0, args["from"], args["to"], in_units(args["value"], dollar.decimals))

    def _concerns_us(self, event: Event) -> bool:
        return True

    def _registered(self, event: Event, args: dict[str, Any]) -> None:
        wallet = self.wallets[args["owner"]]
        self._owners[args["agentId"]] = wallet.owner
        self._account(wallet.address).identity_fees += self._settings.identity_fee
        if wallet.use == "validate":
            self._validators.append(args["agentId"])
        elif wallet.use == "inform":
            self._informers.add(args["agentId"])
        else:
            self._round.reentries += wallet.owner in self._sellers
            self._sellers[wallet.owner] = args["agentId"]

    def _listed(self, event: Event, args: dict[str, Any]) -> None:
        self._listings.by_id[args["listingId"]] = event

    def _bought(self, event: Event, args: dict[str, Any]) -> None:
        order, listed = args["orderId"], self._listings.by_id[args["listingId"]]
        terms, quality = listed.args, self.notes[order].quality
        seller, claim = self.wallets[terms["seller"]].owner, GRADE_OF_SCORE[terms["claim"]]
        validator = terms["validatorId"] if terms["warrant"] else None
        self._open[order] = _OpenOrder(terms, args["buyer"], [listed, event])
        self.trades[order] = Trade(
            round=self._round.round,
            order=order,
            seller=seller,
            buyer=self.wallets[args["buyer"]].owner,
            agent=terms["agentId"],
            score=self.record.score(terms["agentId"]),
            claim=claim,
            quality=quality,
            counterfeit=falls_short(quality, claim),
            price=terms["price"] / MILLION,
            warrant=terms["warrant"] / MILLION,
            validator=validator,
            own_validator=self._owners.get(validator) == seller,
        )

    def _delivered(self, event: Event, args: dict[str, Any]) -> None:
        order, trade = self._open[args["orderId"]], self.trades[args["orderId"]]
        order.events.append(event)
        trade.result_hash = args["resultHash"]
        note = self.notes[trade.order]
        made, got = self._settings.payoffs(trade.quality), self._settings.payoffs(note.outcome or trade.quality)
        self._today[trade.seller].cost += made.cost if note.cost is None else note.cost
        self._today[trade.buyer].value += got.value if note.value is None else note.value
        if trade.seller != trade.buyer:
            self._round.trades += 1
            self._round.counterfeits += trade.counterfeit

    def _challenged(self, event: Event, args: dict[str, Any]) -> None:
        order = self._open[args["orderId"]]
        order.events.append(event)
        order.fee = args["fee"]
        self.trades[args["orderId"]].challenged = True

    def _requested(self, event: Event, args: dict[str, Any]) -> None:
        self._requests[args["requestHash"]] = event

    def _bind(self, event: Event, args: dict[str, Any]) -> None:
        self._bound[args["requestHash"]] = args["orderId"]
        self._open[args["orderId"]].events += self._requests.pop(args["requestHash"]), event

    def _answered(self, event: Event, args: dict[str, Any]) -> None:
        if args["tag"] == certificates.TAG:  # no dispute
            return
        order = self._bound[args["requestHash"]]
        self._open[order].events.append(event)
        self.trades[order].verdict = args["response"]

    def _settled(self, event: Event, args: dict[str, Any]) -> None:
        order, trade = self._open.pop(args["orderId"]), self.trades[args["orderId"]]
        ending, terms = Status(args["ending"]), order.terms
        self._gain(terms["seller"], args["toSeller"] - terms["warrant"])
        self._gain(order.buyer, args["toBuyer"] - terms["price"] - order.fee)
        self._gain(terms["validator"], args["toValidator"])
        self._gain(self._layer.warrants.terms.platform, args["toPlatform"])

        trade.ending = ending.name.lower()
        trade.forfeited = ending in (Status.UPHELD, Status.UNBOUND)
        if falls_short(outcome := self.notes[trade.order].outcome or trade.quality, trade.claim):
            shortfall = self._settings.payoffs(trade.claim).value - self._settings.payoffs(outcome).value
            trade.uncompensated_loss = max(0.0, shortfall - (args["toBuyer"] - order.fee) / MILLION)
        if ending in (Status.UPHELD, Status.DISMISSED):
            self.record.note_ruling(terms["validatorId"], ending == Status.UPHELD)
        if trade.challenged:
            self._disputes.extend(DisputeStep(trade.order, step.block, step.name) for step in (*order.events, event))

    def _gain(self, address: Address, units: int) -> None:
        if units:
            self._gains[address] += units
            self._account(address).money += units / MILLION

    def _account(self, address: Address) -> Account:
        if address not in self.wallets:
            raise TrustLayerError(f"{address} is in no one's books. A part uses open_wallet or track_contract for it.")
        return self._today[self.wallets[address].owner]


def _token_balance(dollar: Dollar, wallet: Address) -> int:
    return in_units(dollar.read("balanceOf", wallet), dollar.decimals)


@dataclass(slots=True)
class _OpenOrder:
    terms: dict[str, Any]
    buyer: Address
    events: list[Event]
    fee: int = 0


_HANDLERS = {
    "Registered": Books._registered,
    "Listed": Books._listed,
    "Bought": Books._bought,
    "Delivered": Books._delivered,
    "Challenged": Books._challenged,
    "ValidationRequest": Books._requested,
    "Bound": Books._bind,
    "ValidationResponse": Books._answered,
    "Settled": Books._settled,
}
