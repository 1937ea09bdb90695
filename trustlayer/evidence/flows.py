"""Follows money from wallet to wallet, to tell a sale from a round trip, and to find who funded each payer.

Whatever leaves a seller's side is marked as that seller's, and marked money is the first that a wallet passes on.
Each marked dollar then cancels one dollar paid to that seller. So however its money circles, a seller's payments
add up to no more than what came in from outside. The mark is lost only at an exchange.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Set
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from trustlayer.chain import ZERO_ADDRESS, Address
from trustlayer.evidence.sellers import Sellers
from trustlayer.rules import Rating

DECIMALS = 18
"""Amounts here are whole numbers with this many decimals, whatever the token's own."""

MOST_HOPS = 8
"""A payer whose funders form a longer chain is taken to be hiding the seller at its far end."""

_CUSTOMERS = 8  # wallets that an exchange has paid, at the least
_DILUTION = 2  # an exchange has paid out, and still holds, this many times what one seller sent it

_Holding: TypeAlias = tuple[Address, Address]  # a wallet, and the owner whose mark is on the money


class Move(NamedTuple):
    """A transfer of tokens, or of credit within the market.

    One that pays for a rating has an `agent` and a `key`. A forfeited warrant has just the `key` of its order.
    """

    block: int
    position: float
    sender: Address
    recipient: Address
    units: int
    in_market: bool = False
    agent: int | None = None
    key: Hashable | None = None


@dataclass(slots=True)
class _Payment:
    """`funded` came from the seller's side before it was made, and `refunded` went back afterwards."""

    units: int = 0
    funded: int = 0
    refunded: int = 0


class Flows:
    """`balance` gives what a wallet holds now. `busy` wallets have more transfers than were read."""

    def __init__(self, sellers: Sellers, balance: Callable[[Address], int], busy: Set[Address] = frozenset()) -> None:
        self._sellers = sellers
        self._balance = balance
        self._busy = busy
        self._moves: list[Move] = []
        self._paid_out: defaultdict[Address, Counter[Address]] = defaultdict(Counter)
        self._exchanges = set(busy)
        self._fronts: set[_Holding] = set()  # wallets that pass for exchanges, but mostly move one seller's money
        self.revision = 0
        """Goes up whenever `weigh` may answer otherwise for an earlier payment."""
        self._start()

    def extend(self, moves: Iterable[Move]) -> None:
        """Takes in moves that are later than all before them."""
        ordered = sorted((move for move in moves if move.units), key=lambda move: (move.block, move.position))
        exchanges = len(self._exchanges)
        for move in filter(_is_funding, ordered):
            payees = self._paid_out[move.sender]
            payees[move.recipient] += move.units
            if len(payees) >= _CUSTOMERS:
                self._exchanges.add(move.sender)
        self._moves += ordered
        if len(self._exchanges) > exchanges:
            self._replay()
        else:
            for move in ordered:
                self._apply(move)
        while fronts := self._new_fronts():
            self._fronts |= fronts
            self._replay()

    def weigh(self, rating: Rating, key: Hashable | None) -> Rating:
        """Returns the rating with its funder, and with only the part of the payment `key` that changed sides.

        A refund leaves a complaint its weight, or a cheat could buy off just those who complain.
        """
        funder = self._roots.get(rating.rater, rating.rater)
        if (payment := self._payments.get(key)) is None:
            return rating._replace(funder=funder)
        circled = payment.funded + (payment.refunded if rating.value >= 0.5 else 0)
        if not rating.posted:  # a seller's failure is one, whoever paid
            circled = 0
        kept = (payment.units - circled) / 10**DECIMALS
        return rating._replace(payment=kept or None, funder=funder, round_trip=circled / 10**DECIMALS)

    def _start(self) -> None:
        self.reached: dict[_Holding, Move] = {}
        """Where marked money has gone, with the first move that took it there and the most that came at once."""
        self.traced: dict[Address, tuple[int, Address | None]] = {}
        """The wallets whose funders were looked for, each with the block at which and the funder found."""
        self._held: defaultdict[Address, Counter[Address]] = defaultdict(Counter)
        self._deposits: Counter[_Holding] = Counter()
        self._received: defaultdict[Address, Counter[Address]] = defaultdict(Counter)
        self._roots: dict[Hashable, Address] = {}
        self._payments: dict[Hashable, _Payment] = {}
        self._refundable: defaultdict[_Holding, list[_Payment]] = defaultdict(list)

    def _replay(self) -> None:
        self._start()
        self.revision += 1
        for move in self._moves:
            self._apply(move)

    def _apply(self, move: Move) -> None:
        marked = self._take(move.sender, move.units)
        if move.agent is not None:
            self._pay(move, self._sellers.owners(move.agent), marked)
        elif not move.in_market and move.sender != ZERO_ADDRESS and move.recipient in self._sellers.sides:
            self._pay(move, self._sellers.sides[move.recipient], marked)
        for owner, units in marked.items():
            self._arrive(move, owner, units)
        if not move.in_market and move.sender != move.recipient:
            self._received[move.recipient][move.sender] += move.units

    def _take(self, wallet: Address, units: int) -> dict[Address, int]:
        """Returns how much of a sum that leaves the wallet bears each owner's mark."""
        marked = {}
        if held := self._held.get(wallet):
            marked = {owner: min(units, amount) for owner, amount in held.items()}
            held -= Counter(marked)
        return marked | dict.fromkeys(self._sellers.sides.get(wallet, ()), units)

    def _pay(self, move: Move, owners: Iterable[Address], marked: dict[Address, int]) -> None:
        """A payment that no rating names is kept too, since a refund may be for that one."""
        trail, payment = [move.sender], _Payment()
        if move.key is not None:
            trail, payment = self._trail(move.sender, move.block), self._payments.setdefault(move.key, payment)
            self._roots.setdefault(move.sender, self._root(trail))
        payment.units += move.units
        if len(trail) > MOST_HOPS:
            payment.funded += move.units
        else:
            payment.funded += min(move.units, sum(marked.get(owner, 0) for owner in owners))
        for owner in owners:
            for wallet in trail:
                self._refundable[wallet, owner].append(payment)

    def _arrive(self, move: Move, owner: Address, units: int) -> None:
        """Marked money refunds what the wallet, or one that it funded, has paid that seller. The rest stays marked."""
        wallet, holding = move.recipient, (move.recipient, owner)
        if wallet == ZERO_ADDRESS or owner in self._sellers.sides.get(wallet, ()):
            return
        first = self.reached.get(holding)
        self.reached[holding] = (first or move)._replace(units=max(units, first.units if first else 0))
        if self._is_exchange(wallet) and holding not in self._fronts:
            self._deposits[holding] += units
            return
        payments = self._refundable.get(holding, [])
        if move.agent is None and move.key in self._payments and owner in self._sellers.sides.get(move.sender, ()):
            payments.append(self._payments[move.key])  # a forfeit makes up for its own order first
        while units and payments:
            latest = payments[-1]
            refund = min(units, latest.units - latest.funded - latest.refunded)
            latest.refunded += refund
            units -= refund
            self.revision += refund > 0
            if units:
                payments.pop()
        if units:
            self._held[wallet][owner] += units

    def _trail(self, payer: Address, block: int) -> list[Address]:
        """Returns the payer and its funders, up to an exchange, a seller, or money with no known source."""
        trail = [payer]
        while len(trail) <= MOST_HOPS and (funder := self._funder(trail[-1], block)) and funder not in trail:
            trail.append(funder)
            if funder in self._exchanges or funder in self._sellers.active:
                break
        return trail

    def _funder(self, wallet: Address, block: int) -> Address | None:
        """Returns who had sent the wallet most when it was first asked. The first sender may be a stranger's dust."""
        if wallet not in self.traced:
            received = self._received[wallet]
            largest = max(received, key=received.__getitem__, default=ZERO_ADDRESS)
            self.traced[wallet] = block, None if largest == ZERO_ADDRESS else largest
        return self.traced[wallet][1]

    def _root(self, trail: list[Address]) -> Address:
        return trail[-2] if len(trail) > 1 and self._is_exchange(trail[-1]) else trail[-1]

    def _is_exchange(self, wallet: Address) -> bool:
        return wallet in self._exchanges and wallet not in self._sellers.active

    def _new_fronts(self) -> set[_Holding]:
        """Gas buys any number of payees and any turnover, but not a balance."""
        return {
            (wallet, owner)
            for (wallet, owner), units in self._deposits.items()
            if (wallet not in self._busy and self._paid_out[wallet].total() < _DILUTION * units)
            or self._balance(wallet) < _DILUTION * units
        }


def _is_funding(move: Move) -> bool:
    return not move.in_market and move.sender != ZERO_ADDRESS and move.key is None
