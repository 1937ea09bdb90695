"""Reads logs from a node, in ranges as wide as it will take."""

import threading
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from trustlayer.chain.accounts import checksummed_each, topic_choices
from trustlayer.chain.failures import Behind, Pruned, ResponseLimitError, RpcError, may_be_throttle, pruned
from trustlayer.chain.interface import Address, Log, Topics
from trustlayer.chain.remote.rpc import Rpc, address, data, items, quantity
from trustlayer.chain.waiting import LAG_SECONDS, polls
from trustlayer.errors import NodeError

_FIRST_SPAN = 2_000
_WIDEST_SPAN = 100_000
_FULL_PAGE = 2_000  # logs; keeps memory flat where blocks are dense
_PATIENCE = 20  # pages before a refused width is tried again, as the cause may have been a dense stretch
_BLOOMS_SAMPLED = (1, 32)  # nearly every block of a public chain has logs, so the first try is mostly enough


class _Width:
    """Finds by bisection how many blocks the node takes in one query. Safe across threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._taken, self._refused, self._pages = 0, 0, 0

    def next(self) -> int:
        with self._lock:
            if not self._refused:
                return min(max(4 * self._taken, _FIRST_SPAN), _WIDEST_SPAN)
            if self._pages >= _PATIENCE:
                return min(2 * self._refused, _WIDEST_SPAN)
            if self._refused - self._taken <= self._taken // 16:
                return self._taken
            return max((self._taken + self._refused) // 2, 1)

    def note_taken(self, span: int) -> None:
        with self._lock:
            self._taken, self._pages = max(self._taken, span), self._pages + 1
            if span >= self._refused:
                self._refused = 0

    def note_refused(self, span: int) -> None:
        with self._lock:
            self._refused, self._pages = min(span, self._refused or span), 0
            if span <= self._taken:
                self._taken = 0


class LogReader:
    """Remembers from one search to the next how wide a range the node takes."""

    def __init__(self, rpc: Rpc) -> None:
        self._rpc = rpc
        self._width = _Width()

    def pages(
        self, addresses: Collection[Address] | None, topics: Topics, from_block: int, to_block: int
    ) -> Iterator[tuple[int, list[Log]]]:
        """Yields logs page by page.

        Nodes word their limits in many ways, so any refusal narrows the range, down to a single block.
        """
        query: dict[str, Any] = {"topics": list(map(_filter, topics))}
        if addresses is not None:
            query["address"] = checksummed_each(addresses)
        full_span = _WIDEST_SPAN
        while from_block <= to_block:
            span = min(self._width.next(), full_span, to_block - from_block + 1)
            last = from_block + span - 1
            try:
                found = self._ask(query, from_block, last)
            except Pruned as error:
                raise pruned(self._rpc.name, from_block) from error
            except (RpcError, ResponseLimitError) as error:
                if span > 1:
                    self._width.note_refused(span)
                    continue
                self._width = _Width()  # since the width was not the cause
                found = self._ask_again(query, last, error)
            else:
                self._width.note_taken(span)
            logs = read_logs(self._rpc, found)
            yield last, logs
            from_block, full_span = last + 1, max(span * _FULL_PAGE // len(logs), 1) if logs else _WIDEST_SPAN

    def has_pruned(self, block: int, height: int) -> bool:
        """Looks for a block whose header's bloom filter shows logs that the node does not give."""
        try:
            for count in _BLOOMS_SAMPLED:
                numbers = range(block, min(block + count, height + 1))
                headers = self._rpc.read_each("eth_getBlockByNumber", [(hex(one), False) for one in numbers])
                for number, header in zip(numbers, headers, strict=True):
                    if isinstance(header, dict) and _shows_logs(header.get("logsBloom")):
                        # A replica that has not reached one of the newest blocks may give no logs for it either.
                        seconds = min(LAG_SECONDS, self._rpc.patience) if height - number < count + 64 else 0
                        return not any(self._ask({}, number, number) for _ in polls(seconds))
        except (RpcError, ResponseLimitError) as error:
            return isinstance(error, Pruned)
        return False

    def _ask(self, query: dict[str, Any], first: int, last: int) -> Any:
        return self._rpc.read("eth_getLogs", query | {"fromBlock": hex(first), "toBlock": hex(last)})

    def _ask_again(self, query: dict[str, Any], block: int, error: NodeError) -> Any:
        """Repeats a query for one block.

        A refusal of one block may be a throttle or a lag, in words that are not known.
        """
        is_limit = isinstance(error, RpcError) and may_be_throttle(error)
        for _ in polls(self._rpc.patience if is_limit else min(LAG_SECONDS, self._rpc.patience)):
            try:
                return self._ask(query, block, block)
            except (RpcError, ResponseLimitError) as again:
                error = again
        raise NodeError(f"cannot read the logs of even the one block {block}: {error}") from error


def _shows_logs(bloom: Any) -> bool:
    """Returns whether a block's bloom filter shows any log. eth-tester gives a bloom filter as a number."""
    return bool(bloom) and (isinstance(bloom, int) or any(data(bloom)))


def _filter(topic: bytes | Sequence[bytes] | None) -> str | list[str] | None:
    if topic is None:
        return None
    choices = [f"0x{choice.hex()}" for choice in topic_choices(topic)]
    return choices[0] if len(choices) == 1 else choices


def read_logs(rpc: Rpc, found: Sequence[dict[str, Any]]) -> list[Log]:
    """Converts a node's logs. Older nodes leave the time out of a log, so then their blocks are asked for it."""
    try:
        kept = sorted(
            (log for log in items(found) if not log.get("removed")),
            key=lambda log: (quantity(log["blockNumber"]), quantity(log["logIndex"])),
        )
        times = {log["blockNumber"]: quantity(log.get("blockTimestamp") or 0) for log in kept}
        times |= _block_times(rpc, [block for block, time in times.items() if not time])
        return [
            Log(
                address(log["address"]),
                tuple(map(data, items(log["topics"]))),
                data(log["data"]),
                quantity(log["blockNumber"]),
                times[log["blockNumber"]],
                data(log["transactionHash"]),
                quantity(log["logIndex"]),
            )
            for log in kept
        ]
    except (AttributeError, KeyError, TypeError) as error:
        raise NodeError(f"{rpc.name} gave logs that are malformed") from error


def _block_times(rpc: Rpc, blocks: Sequence[Any]) -> dict[Any, int]:
    times: dict[Any, int] = {}
    for _ in polls(min(LAG_SECONDS, rpc.patience)):
        unknown = [block for block in blocks if block not in times]
        headers = rpc.read_each("eth_getBlockByNumber", [(hex(quantity(block)), False) for block in unknown])
        for block, header in zip(unknown, headers, strict=True):
            if isinstance(header, RpcError):
                raise header
            if header is not None:
                times[block] = quantity(header["timestamp"])
        if len(times) == len(blocks):
            return times
    raise Behind(f"{rpc.name} gave logs whose blocks it does not have")
