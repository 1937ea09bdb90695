"""Reads a token's transfers for just the wallets that a score depends on, and keeps them in the index.

A token such as USDC has far too many to read them all.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import islice
from typing import NamedTuple, TypeAlias

from trustlayer.chain import Address, Log
from trustlayer.chain.accounts import checksummed
from trustlayer.chain.interface import NodeHistory
from trustlayer.clients.deployments import Deployment
from trustlayer.clients.token import Dollar
from trustlayer.errors import NodeError
from trustlayer.index.store import Store

SEGMENT = 100_000  # blocks; streams that lack the same segment share its queries
BUSY = 5_000  # transfers to or from one wallet, after which no more are read

_AT_ONCE = 200  # wallets in one query
_RECHECKED = 8  # blocks, since a node that lags can leave their logs out without an error
_ANYONE = ""


class Stream(NamedTuple):
    """The transfers from one wallet, or to one, or from one to another."""

    sender: Address = _ANYONE
    recipient: Address = _ANYONE

    @property
    def is_pair(self) -> bool:
        return all(self)


class Transfer(NamedTuple):
    block: int
    position: int
    sender: Address
    recipient: Address
    units: int
    transaction: bytes


Span: TypeAlias = tuple[int, int]
"""A first block and a last."""


class Transfers:
    """Serves one question, as of the store's last checkpoint. `busy` gathers the streams that were cut short.

    What `sellers` send is never cut short, or they could hide it behind dust.
    """

    def __init__(self, token: Dollar, store: Store, deployment: Deployment, sellers: Set[Address]) -> None:
        self._sellers = sellers
        self.token = token
        self._deployment = deployment
        self.busy: set[Stream] = set()
        self._store = store
        self._head = store.checkpoint() or (-1, b"")
        self._scanned: dict[tuple[Stream, int], int] = {}  # by this question, up to the very head
        self._counts = Counter[Stream]()
        self._checked_from = self._head[0] - 2 * _RECHECKED + 1

    def read(self, wanted: Mapping[Stream, Span]) -> set[Transfer]:
        """Returns each stream's transfers within its span. The node is asked only for what the index lacks."""
        spans = {stream: (max(first, 0), min(last, self._head[0])) for stream, (first, last) in wanted.items()}
        for stream in spans:
            if not stream.is_pair:
                self._count(stream, sum(1 for _ in islice(self._stored(stream, (0, self._head[0])), BUSY)))
        for (first, *_), lasts in sorted(self._gaps(spans).items()):
            streams = list(lasts)
            for start in range(0, len(streams), _AT_ONCE):
                self._scan(streams[start : start + _AT_ONCE], first, max(lasts.values()))
        return {transfer for stream, span in spans.items() for transfer in self._stored(stream, span)}

    def _gaps(self, spans: Mapping[Stream, Span]) -> dict[tuple[int, bool, bool], dict[Stream, int]]:
        """Groups the streams by where a gap starts and by their kind, each with the last block that it needs there."""
        gaps: defaultdict[tuple[int, bool, bool], dict[Stream, int]] = defaultdict(dict)
        query = "SELECT segment, block FROM scans WHERE token = ? AND sender = ? AND recipient = ?"
        for stream, (first, last) in spans.items():
            reached = dict(self._store.rows(query, (self.token.address, *stream)))
            for segment in range(first // SEGMENT, last // SEGMENT + 1):
                done = self._scanned.get((stream, segment), reached.get(segment, -1))
                start, end = max(done + 1, segment * SEGMENT), min(last, (segment + 1) * SEGMENT - 1)
                if start <= end:
                    gaps[start, bool(stream.sender), bool(stream.recipient)][stream] = end
        return gaps

    def _scan(self, streams: Sequence[Stream], first: int, last: int) -> None:
        """Reads streams of one kind within one segment. It goes on without any that turns out to be busy."""
        chain, event = self.token.chain, self.token.artifact.events["Transfer"]
        while first <= last and (streams := [stream for stream in streams if stream not in self.busy]):
            self._check_node(first)
            senders, recipients = (_topics(wallets) for wallets in zip(*streams, strict=True))
            for end, logs in chain.log_pages([self.token.address], [event.topic, senders, recipients], first, last):
                found = list(_decoded(logs))
                self._keep(streams, found, end)
                first = end + 1
                if not streams[0].is_pair:
                    seen = Counter(Stream(one.sender) if senders else Stream(recipient=one.recipient) for one in found)
                    for stream, count in seen.items():
                        self._count(stream, self._counts[stream] + count)
                    if not self.busy.isdisjoint(seen):
                        break

    def _count(self, stream: Stream, count: int) -> None:
        self._counts[stream] = count
        if count >= BUSY and stream.sender not in self._sellers:
            self.busy.add(stream)

    def _keep(self, streams: Sequence[Stream], found: Sequence[Transfer], end: int) -> None:
        token, segment, (head, head_hash) = self.token.address, end // SEGMENT, self._head
        is_on_branch = not found or self.token.chain.block_hash(head) == head_hash
        with self._store.writing():
            if not is_on_branch or self._store.checkpoint(head) != self._head:
                raise NodeError("the chain was reorganised while the token's logs were read. Try again.")
            rows = (
                (token, one.sender, one.recipient, one.block, one.position, str(one.units), one.transaction)
                for one in found
            )
            self._store.write("INSERT OR IGNORE INTO transfers VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            settled = min(end, head - _RECHECKED)
            scans = ((token, *stream, segment, settled) for stream in streams)
            self._store.write("INSERT OR REPLACE INTO scans VALUES (?, ?, ?, ?, ?)", scans)
        self._scanned.update(((stream, segment), end) for stream in streams)

    def _stored(self, stream: Stream, span: Span) -> Iterator[Transfer]:
        named = {column: wallet for column, wallet in stream._asdict().items() if wallet}
        query = (
            "SELECT block, position, sender, recipient, units, hash FROM transfers "
            f"WHERE token = ? AND block BETWEEN ? AND ? AND {' AND '.join(f'{column} = ?' for column in named)}"
        )
        rows = self._store.rows(query, (self.token.address, *span, *named.values()))
        return (Transfer(block, place, a, b, int(units), sent_in) for block, place, a, b, units, sent_in in rows)

    def _check_node(self, first: int) -> None:
        """Raises if the node has pruned the logs.

        A node that has pruned old logs answers that there are none. So it must show one that the index knows.
        """
        if first >= self._checked_from:
            return
        chain = self.token.chain
        (known,) = next(self._store.rows("SELECT min(block) FROM events WHERE block >= ?", (first,)))
        pages = () if known is None else chain.log_pages(self._deployment.artifacts(), (), known, known)
        lacks_known = known is not None and not any(logs for _, logs in pages)
        if lacks_known or (isinstance(chain, NodeHistory) and chain.has_pruned(first)):
            raise NodeError(
                f"the node has pruned the logs of block {known if lacks_known else first:,}, so it cannot show who "
                "paid whom. Use a node that keeps old logs."
            )
        self._checked_from = first


def _topics(wallets: Iterable[Address]) -> list[bytes] | None:
    return [bytes.fromhex(wallet[2:]).rjust(32, b"\0") for wallet in dict.fromkeys(wallets) if wallet] or None


def _decoded(logs: Iterable[Log]) -> Iterator[Transfer]:
    """Transfers of nothing are left out: anyone can make one in anyone's name."""
    for log in logs:
        if len(log.topics) == 3 and (units := int.from_bytes(log.data[:32])):
            sender, recipient = (checksummed(topic[12:]) for topic in log.topics[1:])
            yield Transfer(log.block, log.position, sender, recipient, units, log.transaction)
