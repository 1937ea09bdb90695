"""Follows money from wallet to wallet, to tell a sale from a round trip, and to find who funded each payer.

Whatever leaves a seller's side is marked as that seller's, and marked money is the first that a wallet passes on.
Each marked dollar then cancels one dollar paid to that seller. So however its money circles, a seller's payments
add up to no more than what came in from outside. The mark is lost only at an exchange.

The price of an undelivered order goes back to its buyer, and is marked too, so that a rival cannot pass one sum from
wallet to wallet and have each count as a failure.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Set
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from trustlayer._io.shallow import ShallowList
from trustlayer.chain import ZERO_ADDRESS, Address
from trustlayer.evidence.sellers import Sellers
from trustlayer.rules import Rating

DECIMALS = 18
"""Amounts here are whole numbers with this many decimals, whatever the token's own."""

_LONGEST_TRAIL = 8  # funders behind a payer
_CUSTOMERS = 8  # wallets that an exchange has paid, at the least
_WITHDRAWAL = 10**DECIMALS  # that makes a wallet a customer, since dust costs only gas
_TURNOVER, _RESERVES = 2, 10  # times what one seller sent it, that an exchange has paid out and that it holds


class Returned(NamedTuple):
    """Marks the price of an order that `agent` did not deliver to `buyer`."""

    agent: int
    buyer: Address


Mark: TypeAlias = Address | Returned
"""An owner's address marks the money that left its side."""

_Holding: TypeAlias = tuple[Address, Mark]  # a wallet, and a mark on money in it


class Move(NamedTuple):
    """A transfer of tokens, or of credit within the market.

    One that pays for a rating has an `agent` and a `key`. A forfeited warrant has just the `key` of its order. The
    price of an undelivered order `is_returned`, and stays with its buyer.
    """

    block: int
    position: float
    sender: Address
    recipient: Address
    units: int
    in_market: bool = False
    agent: int | None = None
    key: Hashable | None = None
    is_returned: bool = False


@dataclass(slots=True)
class _Payment:
    """`funded` came from the seller's side before it was made, and `refunded` went back afterwards.

    `reused` had backed another buyer's undelivered order.
    """

    units: int = 0
    funded: int = 0
    refunded: int = 0
    reused: int = 0


class Flows:
    """`balance` gives what a wallet holds now. `busy` wallets have more transfers than were read."""

    def __init__(self, sellers: Sellers, balance: Callable[[Address], int], busy: Set[Address] = frozenset()) -> None:
        self._sellers = sellers
        self._balance = balance
        self._busy = busy
        self._moves = ShallowList[Move]()
        self._paid_out: defaultdict[Address, Counter[Address]] = defaultdict(Counter)
        self._customers: defaultdict[Address, set[Address]] = defaultdict(set)
        self._exchanges = set(busy)
        self._fronts: set[_Holding] = set()  # wallets that pass for exchanges, but mostly move one seller's money
        self.heirs: dict[Address, Address] = {}
        """For each exchange that is short of reserves, the wallet that it has paid most."""
        self.revision = 0
        """Goes up whenever `weigh` may answer otherwise for an earlier payment."""
        self._start()

    def extend(self, moves: Iterable[Move]) -> None:
        """Takes in moves that are later than all before them."""
        ordered = sorted((move for move in moves if move.units), key=lambda move: (move.block, move.position))
        exchanges = len(self._exchanges)
        for move in filter(_is_funding, ordered):
            payees, customers = self._paid_out[move.sender], self._customers[move.sender]
            payees[move.recipient] += move.units
            if payees[move.recipient] >= _WITHDRAWAL:
                customers.add(move.recipient)
            if len(customers) >= _CUSTOMERS:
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

    def write_off(self, is_followed: Callable[[Address], bool]) -> None:
        """Takes a seller's money to have come back, if it was last seen in a wallet whose transfers were not all read.

        A busy wallet with real turnover is spared, since a router or a bridge holds nothing either.
        """
        for wallet, held in self._held.items():
            for mark, units in held.items():
                is_lost = not self._has_turnover(wallet, units) if wallet in self._busy else not is_followed(wallet)
                if is_lost and not isinstance(mark, Returned):
                    self._refund(self._refundable[mark, mark], units)

    def weigh(self, rating: Rating, key: Hashable | None) -> Rating:
        """Returns the rating with its funder, and with only the part of the payment `key` that changed sides.

        A refund leaves a complaint its weight as far as it is one, or a cheat could buy off just those who complain.
        """
        funder = self._roots.get(rating.rater, rating.rater)
        if (payment := self._payments.get(key)) is None:
            return rating._replace(funder=funder)
        is_upheld = rating.failed and rating.value < 0.5  # a forfeit is no sign of a false sale
        circled = payment.funded + (0 if is_upheld else payment.refunded * min(max(2 * rating.value, 0), 1))
        if not rating.posted:  # a seller's failure is one, whoever paid
            circled = 0
        elif rating.outcome == "undelivered" and rating.value >= 0.5:  # the price came back, so praise cost only gas
            circled = payment.units - payment.reused
        kept = (payment.units - payment.reused - circled) / 10**DECIMALS
        return rating._replace(payment=kept or None, funder=funder, round_trip=circled / 10**DECIMALS)

    def _start(self) -> None:
        self.reached: dict[_Holding, Move] = {}
        """Where marked money has gone, with the first move that took it there and the most that came at once."""
        self.traced: dict[Address, tuple[int, Address | None]] = {}
        """The wallets whose funders were looked for, each with the block at which and the funder found."""
        self._held: defaultdict[Address, Counter[Mark]] = defaultdict(Counter)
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
        if move.agent is not None and move.is_returned:
            self._return(move, move.agent)
            return
        marked = self._take(move.sender, move.units)
        if move.agent is not None:
            self._pay(move, self._sellers.owners(move.agent), marked)
        elif not move.in_market and move.sender != ZERO_ADDRESS and move.recipient in self._sellers.sides:
            self._pay(move, self._sellers.sides[move.recipient], marked)
        for mark, units in marked.items():
            self._arrive(move, mark, units)
        if not move.in_market and move.sender != move.recipient:
            self._received[move.recipient][move.sender] += move.units

    def _take(self, wallet: Address, units: int) -> dict[Mark, int]:
        """Returns how much of a sum that leaves the wallet bears each mark."""
        marked = {}
        if held := self._held.get(wallet):
            marked = {mark: min(units, amount) for mark, amount in held.items()}
            held -= Counter(marked)
        marked.update((owner, units) for owner in self._sellers.sides.get(wallet, ()))
        return marked

    def _pay(self, move: Move, owners: Iterable[Address], marked: dict[Mark, int]) -> None:
        """Records a payment. A payment that no rating names is kept too, since a refund may be for that one."""
        trail, payment = self._open(move)
        payment.funded += min(move.units, sum(marked.get(owner, 0) for owner in owners))
        for owner in owners:
            for wallet in trail:
                self._refundable[wallet, owner].append(payment)
        for owner in self._sellers.sides.get(move.recipient, ()):  # for `write_off`, which spares later owners' sales
            self._refundable[owner, owner].append(payment)

    def _return(self, move: Move, agent: int) -> None:
        held, own = self._held[move.sender], Returned(agent, move.sender)
        others = (mark for mark in held if isinstance(mark, Returned) and mark.agent == agent and mark != own)
        _, payment = self._open(move)
        payment.reused = min(move.units, sum(held[mark] for mark in others))
        if fresh := max(move.units - payment.reused - held[own], 0):
            self._arrive(move, own, fresh)

    def _open(self, move: Move) -> tuple[list[Address], _Payment]:
        """Returns the payer's trail, and the payment that the move is a part of."""
        trail, payment = [move.sender], _Payment()
        if move.key is not None:
            trail, payment = self._trail(move.sender, move.block), self._payments.setdefault(move.key, payment)
            self._roots.setdefault(move.sender, self._root(trail))
        payment.units += move.units
        return trail, payment

    def _arrive(self, move: Move, mark: Mark, units: int) -> None:
        """Records money that reaches a wallet.

        Marked money refunds what the wallet, or one that it funded, has paid that seller. The rest stays marked.
        """
        wallet, holding = move.recipient, (move.recipient, mark)
        if wallet == ZERO_ADDRESS or mark in self._sellers.sides.get(wallet, ()):
            return
        first = self.reached.get(holding)
        self.reached[holding] = (first or move)._replace(units=max(units, first.units if first else 0))
        if wallet in self._exchanges and holding not in self._fronts:
            self._deposits[holding] += units
            return
        payments = self._refundable.get(holding, [])
        if move.agent is None and move.key in self._payments and mark in self._sellers.sides.get(move.sender, ()):
            payments.append(self._payments[move.key])  # a forfeit makes up for its own order first
        if units := self._refund(payments, units):
            self._held[wallet][mark] += units

    def _refund(self, payments: list[_Payment], units: int) -> int:
        """Cancels the latest payments first. Returns what is left over."""
        while units and payments:
            latest = payments[-1]
            refund = min(units, latest.units - latest.funded - latest.refunded)
            latest.refunded += refund
            units -= refund
            self.revision += refund > 0
            if units:
                payments.pop()
        return units

    def _trail(self, payer: Address, block: int) -> list[Address]:
        """Returns the payer and its funders, up to an exchange, a seller, or money with no known source."""
        trail = [payer]
        while len(trail) <= _LONGEST_TRAIL and (funder := self._funder(trail[-1], block)) and funder not in trail:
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
        is_exchange = trail[-1] in self._exchanges and trail[-1] not in self._sellers.active
        return trail[-2] if len(trail) > 1 and is_exchange else trail[-1]

    def _new_fronts(self) -> set[_Holding]:
        """Gas buys any number of payees and any turnover, but not reserves. One balance backs each deposit once."""
        keepers = {holding: self._keeper(holding[0], units) for holding, units in self._deposits.items()}
        claims = Counter[_Holding]()
        for (wallet, mark), units in self._deposits.items():
            claims[keepers[wallet, mark], mark] += units
        return {
            (wallet, mark)
            for (wallet, mark), units in self._deposits.items()
            if not self._has_turnover(wallet, units)
            or self._balance(keeper := keepers[wallet, mark]) < _RESERVES * claims[keeper, mark]
        }

    def _has_turnover(self, wallet: Address, units: int) -> bool:
        return self._paid_out[wallet].total() >= _TURNOVER * units

    def _keeper(self, wallet: Address, units: int) -> Address:
        """Returns where an exchange's reserves are: in its wallet, or in the one that it has moved them to for good."""
        if self._balance(wallet) < _RESERVES * units:
            for heir, moved in self._paid_out[wallet].most_common(1):
                self.heirs[wallet] = heir
                if moved - self._paid_out[heir][wallet] >= _RESERVES * units:
                    return heir
        return wallet


def _is_funding(move: Move) -> bool:
    return not move.in_market and move.sender not in (ZERO_ADDRESS, move.recipient) and move.key is None
