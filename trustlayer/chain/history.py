"""Searches logs from the newest block back, since what is wanted is mostly recent and old blocks may be pruned."""

from collections.abc import Iterator

from trustlayer.chain.failures import Pruned
from trustlayer.chain.interface import Address, Chain, Log, NodeHistory, Topics

_FIRST_WINDOW, _WIDEST_WINDOW = 1_000, 100_000


def windows_back(first: int, last: int) -> Iterator[tuple[int, int]]:
    """Ranges of blocks that cover `first` to `last`, newest first, and ever wider."""
    span = _FIRST_WINDOW
    while last >= first:
        yield max(last - span + 1, first), last
        last, span = last - span, min(4 * span, _WIDEST_WINDOW)


def logs_back(chain: Chain, address: Address, topics: Topics, first: int, last: int) -> Iterator[Log]:
    """Yields logs, newest first. Where a node refuses old blocks as pruned, all later ones come before that error."""
    for window in windows_back(first, last):
        yield from _reversed_logs(chain, address, topics, *window)


def _reversed_logs(chain: Chain, address: Address, topics: Topics, first: int, last: int) -> Iterator[Log]:
    try:
        logs = [log for _, page in chain.log_pages([address], topics, first, last) for log in page]
    except Pruned:
        if first == last:
            raise
        middle = (first + last) // 2
        yield from _reversed_logs(chain, address, topics, middle + 1, last)
        yield from _reversed_logs(chain, address, topics, first, middle)
    else:
        yield from reversed(logs)


class FirstLog:
    """Finds the block of a log that occurs once, before all of a contract's others. It keeps its progress."""

    def __init__(self, chain: Chain, address: Address, topics: Topics) -> None:
        self._chain = chain
        self._address = address
        self._topics = topics
        self._block: int | None = None
        self._searched_from: int | None = None

    def block(self, first: int) -> int | None:
        """Returns the log's block if that is known or is `first` or later, and None if it is older or pruned."""
        if self._block is None:
            last = self._chain.height() if self._searched_from is None else self._searched_from - 1
            for start, end in windows_back(first, last):
                try:
                    log = next(logs_back(self._chain, self._address, self._topics, start, end), None)
                except Pruned:
                    break
                if log is not None:
                    self._block = log.block
                    break
                if isinstance(self._chain, NodeHistory) and self._chain.has_pruned(start):
                    break
                self._searched_from = start
        return self._block
