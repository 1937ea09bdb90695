"""Checks a feedback file's proof of payment against the chain, so that a payment made outside the market counts."""

import logging
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

from eth_hash.auto import keccak

from trustlayer.chain import Address, Chain, Receipt
from trustlayer.chain.abi import Event
from trustlayer.chain.accounts import checksummed
from trustlayer.chain.interface import KeepsReceipts
from trustlayer.documents import read_inline
from trustlayer.errors import TooHeavy, Unreadable
from trustlayer.feedback_file import Payment, claimed_payment
from trustlayer.ratings import FeedbackKey, RatingReader, feedback_key
from trustlayer.rules import Rating
from trustlayer.warrants import WarrantMarket

MAX_FILE_BYTES = 16 * 1024  # unpacked
MAX_FALSE_PROOFS = 20  # for each rater: a limit shared by all would let a stranger crowd out true proofs
_RECENT_BLOCKS = 8  # in which a node that lags may not know a receipt yet
_ADDRESS_BYTES = 20

_Events: TypeAlias = Callable[[Sequence[str]], Iterable[Event]]


class _Moved(NamedTuple):
    block: int
    units: int


_NOTHING = _Moved(0, 0)


class Proofs:
    """Remembers what the node has said, for as long as the chain is not reorganised. Not safe across threads.

    `events` gives all of a deployment's events of some names, in order.
    """

    def __init__(self, chain: Chain, events: _Events) -> None:
        self._chain = chain
        self._events = events
        self._known: dict[tuple[Payment, int], _Moved] = {}
        self._head: tuple[int, bytes | None] = (0, None)

    def reader(self, market: WarrantMarket | None, tag: str, top: float) -> RatingReader:
        """For one pass over the feedback that stands. With no market there is no token, and so no proof."""
        if market is None or not isinstance(self._chain, KeepsReceipts):
            return RatingReader(market, tag, top)
        if self._known:
            self._follow_chain()
        return _ProofReader(market, tag, top, self._events, partial(self._look_up, self._chain, market))

    def _look_up(self, node: KeepsReceipts, market: WarrantMarket, claim: Payment, by_block: int) -> _Moved:
        if (known := self._known.get((claim, by_block))) is not None:
            return known
        if not self._known:
            self._follow_chain()
        try:
            receipt = node.receipt(claim.transaction)
            if receipt is None and by_block > self._head[0] - _RECENT_BLOCKS:
                return _NOTHING
        except TooHeavy as error:  # or else one stranger's transaction would stop all scoring
            logging.getLogger("trustlayer").warning("a proof of payment by %s is left out: %s", claim.payer, error)
            receipt = None
        moved = _moved(receipt, claim, market) if receipt and receipt.block <= by_block else _NOTHING
        self._known[claim, by_block] = moved
        return moved

    def _follow_chain(self) -> None:
        """Forgets everything if the head under which it was learnt is gone."""
        height, (last, last_hash) = self._chain.height(), self._head
        head = height, self._chain.block_hash(height)
        if self._known and self._chain.block_hash(last) != last_hash:
            self._known.clear()
        self._head = head


class _ProofReader(RatingReader):
    """A rating with no order behind it may have a proof instead. Each check that needs no node comes first."""

    def __init__(
        self, market: WarrantMarket, tag: str, top: float, events: _Events, look_up: Callable[[Payment, int], _Moved]
    ) -> None:
        super().__init__(market, tag, top)
        self._warrants = market
        self._events = events
        self._look_up = look_up
        self._spent: set[tuple[bytes, Address]] = set()  # by payer, since a facilitator may settle for many at once
        self._false = Counter[Address]()

    def read_by_key(self, events: Sequence[Event]) -> dict[FeedbackKey, Rating]:
        ratings = super().read_by_key(events)
        for event in events:
            if event.name == "NewFeedback" and event.args["feedbackURI"]:
                rating = ratings.get(key := feedback_key(event))
                if rating is not None and rating.payment is None and (units := self._proven(event)):
                    ratings[key] = rating._replace(payment=units / 10**self._warrants.dollar.decimals)
        return ratings

    def _proven(self, feedback: Event) -> int:
        """In the token's smallest unit."""
        agent, rater, _ = feedback_key(feedback)
        if self._false[rater] >= MAX_FALSE_PROOFS or (claim := _claim(feedback)) is None:
            return 0
        if (claim.payer, claim.chain_id) != (rater, self._warrants.chain.chain_id):
            return 0
        if (claim.transaction, rater) in self._spent or claim.transaction in self._purchases:
            return 0
        if not self._payees.ever(agent, claim.payee):
            return 0

        block, units = self._look_up(claim, feedback.block)
        payees = self._payees.during(agent, block)
        if units <= 0 or claim.payee not in payees or rater in payees:
            self._false[rater] += 1
            return 0
        self._spent.add((claim.transaction, rater))
        return units

    @cached_property
    def _purchases(self) -> set[bytes]:
        """Feedback on an order names its purchase as a proof, which is no false one."""
        return {event.transaction for event in self._events(["Bought"])}

    @cached_property
    def _payees(self) -> "_Payees":
        return _Payees(self._events(["Transfer", "MetadataSet"]))


class _Holders(NamedTuple):
    block: int
    owner: Address | None = None
    wallet: Address | None = None


class _Payees:
    """Each agent's owners and wallets, past and present. From logs, since few nodes keep old state."""

    def __init__(self, events: Iterable[Event]) -> None:
        self._history: defaultdict[int, list[_Holders]] = defaultdict(lambda: [_Holders(-1)])
        self._ever: set[tuple[int, Address | None]] = set()
        for name, args, block, *_ in events:
            if name == "Transfer":
                agent, change = args["tokenId"], {"owner": args["to"]}
            elif args["metadataKey"] == "agentWallet":
                agent, wallet = args["agentId"], args["metadataValue"]
                change = {"wallet": checksummed(wallet) if len(wallet) == _ADDRESS_BYTES else None}
            else:
                continue
            self._history[agent].append(self._history[agent][-1]._replace(block=block, **change))
            self._ever.update((agent, account) for account in change.values())

    def ever(self, agent: int, account: Address) -> bool:
        return (agent, account) in self._ever

    def during(self, agent: int, block: int) -> set[Address | None]:
        """As the block began or ended, since events do not tell their place in it."""
        history = self._history[agent]
        ends = (history[bisect_right(history, end, key=lambda one: one.block) - 1] for end in (block - 1, block))
        return {account for holders in ends for account in (holders.owner, holders.wallet)}


def _claim(feedback: Event) -> Payment | None:
    uri, promised = feedback.args["feedbackURI"], feedback.args["feedbackHash"]
    if uri[:5].lower() != "data:":
        return None
    try:
        file = read_inline(uri, MAX_FILE_BYTES)
    except Unreadable:
        return None
    # The standard makes the hash optional, and an inline file cannot change.
    return None if any(promised) and keccak(file) != promised else claimed_payment(file)


def _moved(receipt: Receipt, claim: Payment, market: WarrantMarket) -> _Moved:
    """From payer to payee, less what went back. What touches the market counts through its order or not at all."""
    if not receipt.success or any(log.address == market.address for log in receipt.logs):
        return _NOTHING
    token, transfer = market.dollar.address, market.dollar.artifact.events["Transfer"]

    def sent(source: Address, target: Address) -> int:
        topics = tuple(transfer.topics(**{"from": source, "to": target}))
        return sum(
            transfer.integer(log, "value") for log in receipt.logs if (log.address, log.topics) == (token, topics)
        )

    return _Moved(receipt.block, sent(claim.payer, claim.payee) - sent(claim.payee, claim.payer))
