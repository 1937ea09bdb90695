"""Weighs a registry's ratings by the money behind them: checks proofs, and reads the transfers around each payment."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

from trustlayer.chain import Address
from trustlayer.chain.abi.artifact import Event
from trustlayer.clients.deployments import Deployment
from trustlayer.clients.token import Dollar
from trustlayer.evidence.flows import Flows, Mark, Move, Returned
from trustlayer.evidence.ratings import RatingReader, feedback_key, in_units
from trustlayer.index.claims import File, fetched_claims, file_of, inline_claim
from trustlayer.index.store import Store
from trustlayer.index.transfers import Span, Stream, Transfers
from trustlayer.offchain.feedback_file import Payment
from trustlayer.offchain.fetch import Fetcher, is_remote
from trustlayer.rules import Rating

MOST_HOPS = 32
"""A seller's money that is still on the move after so many wallets is taken to have come back."""

_LOOK_BACK = 200_000  # blocks before a payment in which its funder is looked for
_WIDEST = 200  # wallets that one seller's money is followed into at each hop, those with most of it first
_NOW = 2**62

_Proof: TypeAlias = tuple[bytes, Address, Address]  # a transaction, a payer and a payee


class Entry(NamedTuple):
    """A rating before it is weighed. One with a `file` may have a proof of payment there."""

    rating: Rating
    agent: int
    rater: Address
    block: int = 0
    file: File | None = None

    @classmethod
    def of(cls, rating: Rating, feedback: Event) -> "Entry":
        agent, rater, _ = feedback_key(feedback)
        has_file = feedback.args["feedbackURI"] and rating.order is None and not rating.revoked
        return cls(rating, agent, rater, feedback.block, file_of(feedback) if has_file else None)


class Payments:
    """Serves one ranking. `reader` has read all the orders. `unchecked` counts, by agent, files that cannot be had."""

    def __init__(
        self, tokens: Sequence[Dollar], store: Store, deployment: Deployment, reader: RatingReader, fetcher: Fetcher
    ) -> None:
        self.unchecked = Counter[Hashable]()
        self._ledgers = [Transfers(token, store, deployment, reader.sellers.active) for token in tokens]
        self._store = store
        self._deployment = deployment
        self._reader = reader
        self._sellers = reader.sellers
        self._fetcher = fetcher
        self._proven: dict[_Proof, int] = {}  # the agent that each pays for
        self._balance = cache(self._balance_of)

    def weigh(self, entries: Sequence[Entry]) -> list[Rating]:
        """Returns each entry's rating, with its payment, its round trip and its funder."""
        pairs = self._pairs(entries)
        proofs = dict(self._check_proofs(entries, pairs))
        keys = [proofs.get(place, entry.rating.order) for place, entry in enumerate(entries)]
        paid = {key: entry.agent for entry, key in zip(entries, keys, strict=True) if key is not None}
        streams = (Stream(payer, payee) for _, payer, payee in self._proven)
        flows = self._follow(paid, {stream: pairs[stream] for stream in streams})
        return [flows.weigh(entry.rating, key) for entry, key in zip(entries, keys, strict=True)]

    def _pairs(self, entries: Sequence[Entry]) -> dict[Stream, Span]:
        """Returns the blocks in which each rater who may have a proof could have paid each payee."""
        pairs: dict[Stream, Span] = {}
        for _, agent, rater, block, file in entries:
            if file is not None and (is_remote(file[0]) or inline_claim(file)):
                for payee, since in self._sellers.payees(agent).items():
                    _widen(pairs, Stream(rater, payee), (since, block))
        return pairs

    def _check_proofs(self, entries: Sequence[Entry], pairs: Mapping[Stream, Span]) -> Iterator[tuple[int, _Proof]]:
        """Yields the place of each entry whose proof the token's logs bear out."""
        blocks = {proof: move.block for move, proof in self._read(pairs) if any(proof[0])}
        payers = {proof[1:] for proof in blocks}
        # Only a rater who did pay has its file fetched, so gas alone cannot make us ask a stranger's server.
        candidates = [
            (place, agent, rater, block, file)
            for place, (_, agent, rater, block, file) in enumerate(entries)
            if file is not None and any((rater, payee) in payers for payee in self._sellers.payees(agent))
        ]
        fetched = fetched_claims([file for *_, file in candidates if is_remote(file[0])], self._store, self._fetcher)
        spent: set[tuple[bytes, Address]] = set()  # by payer, since a facilitator may settle for many at once
        for place, agent, rater, block, file in candidates:
            if is_remote(file[0]) and file not in fetched:
                self.unchecked[agent] += 1
            elif claim := fetched[file] if is_remote(file[0]) else inline_claim(file):
                proof = claim.transaction, claim.payer, claim.payee
                paid_in = blocks.get(proof, _NOW)
                if paid_in <= block and proof[:2] not in spent and self._fits(claim, rater, agent, paid_in):
                    spent.add(proof[:2])
                    self._proven[proof] = agent
                    yield place, proof

    def _fits(self, claim: Payment, rater: Address, agent: int, block: int) -> bool:
        payees, chain_id = self._sellers.payees_in(agent, block), self._ledgers[0].token.chain.chain_id
        return (claim.payer, claim.chain_id) == (rater, chain_id) and claim.payee in payees

    def _follow(self, paid: Mapping[Any, int], wanted: dict[Stream, Span]) -> Flows:
        """Reads outwards from the sellers and backwards from their payers, a hop at a time."""
        owners = {owner for agent in set(paid.values()) for owner in self._sellers.owners(agent)}
        for wallet, sides in self._sellers.sides.items():
            if not owners.isdisjoint(sides):
                wanted[Stream(wallet)] = self._deployment.first_block, _NOW
        orders = [move if move.key in paid else move._replace(key=None) for move in self._reader.moves]
        for _ in range(MOST_HOPS + 1):
            moves = [self._labelled(move, proof) for move, proof in self._read(wanted)]
            busy = {stream.sender for ledger in self._ledgers for stream in ledger.busy if stream.sender}
            flows = Flows(self._sellers, self._balance, busy)
            flows.extend(moves + orders)
            read = dict(wanted)
            for stream, span in _next_hop(flows, owners, read):
                if self._deployment.warrants not in stream:
                    _widen(wanted, stream, span)
            if wanted == read:
                break
        flows.write_off(partial(_is_followed, read))
        return flows

    def _read(self, wanted: Mapping[Stream, Span]) -> Iterator[tuple[Move, _Proof]]:
        """Yields the movements of money. Money in the market is still its owner's, and moves only by orders."""
        for ledger in self._ledgers if wanted else ():
            for block, position, sender, recipient, units, transaction in sorted(ledger.read(wanted)):
                if self._deployment.warrants not in (sender, recipient):
                    move = Move(block, position, sender, recipient, in_units(units, ledger.token.decimals))
                    yield move, (transaction, sender, recipient)

    def _labelled(self, move: Move, proof: _Proof) -> Move:
        return move._replace(agent=self._proven[proof], key=proof) if proof in self._proven else move

    def _balance_of(self, wallet: Address) -> int:
        tokens = (ledger.token for ledger in self._ledgers)
        return sum(in_units(token.read("balanceOf", wallet), token.decimals) for token in tokens)


def _next_hop(flows: Flows, owners: set[Address], known: Mapping[Stream, Span]) -> Iterator[tuple[Stream, Span]]:
    """Yields what must be read to follow marked money further, and to find funders and tell which are exchanges."""
    ahead: defaultdict[Mark, list[Move]] = defaultdict(list)
    for (wallet, mark), move in flows.reached.items():
        if (mark in owners or isinstance(mark, Returned)) and not _is_followed(known, wallet):
            ahead[mark].append(move)
    for moves in ahead.values():
        for move in sorted(moves, key=lambda move: -move.units)[:_WIDEST]:
            yield Stream(move.recipient), (move.block - _LOOK_BACK, _NOW)
    for wallet, heir in flows.heirs.items():
        yield Stream(heir, wallet), (known.get(Stream(wallet), (0, 0))[0], _NOW)
    for wallet, (block, funder) in flows.traced.items():
        yield Stream(recipient=wallet), (block - _LOOK_BACK, block)
        if funder is not None:
            yield Stream(funder), (block - _LOOK_BACK, block + _LOOK_BACK)


def _is_followed(read: Mapping[Stream, Span], wallet: Address) -> bool:
    return read.get(Stream(wallet), (0, 0))[1] == _NOW


def _widen(spans: dict[Stream, Span], key: Stream, span: Span) -> None:
    first, last = spans.get(key, span)
    spans[key] = min(first, span[0]), max(last, span[1])
