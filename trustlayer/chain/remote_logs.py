"""Reads logs from a node, in ranges as wide as it will take."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from trustlayer.chain.accounts import checksummed
from trustlayer.chain.interface import Address, Log, Topics
from trustlayer.chain.rpc import Overload, Refusal, Rpc, address, data, items, quantity
from trustlayer.errors import NodeError

_FIRST_SPAN = 64
_WIDEST_SPAN = 100_000
_FULL_PAGE = 2_000  # logs; keeps memory flat where blocks are dense
_PATIENCE = 20  # pages before a refused width is tried again, as the cause may have been a dense stretch
_BATCH = 100


def log_pages(
    rpc: Rpc, addresses: Collection[Address] | None, topics: Topics, from_block: int, to_block: int
) -> Iterator[tuple[int, list[Log]]]:
    """Nodes word their limits in many ways, so any refusal narrows the range, down to a single block."""
    query: dict[str, Any] = {"topics": list(map(_filter, topics))}
    if addresses is not None:
        query["address"] = list(map(checksummed, addresses))
    span, ceiling, since_refusal = _FIRST_SPAN, _WIDEST_SPAN, 0
    while from_block <= to_block:
        span = min(span, to_block - from_block + 1)
        last = from_block + span - 1
        try:
            found = rpc.read("eth_getLogs", query | {"fromBlock": hex(from_block), "toBlock": hex(last)})
        except (Refusal, Overload) as error:
            if span == 1:
                raise NodeError(f"cannot read the logs of even the one block {last}: {error}") from error
            span = ceiling = span // 2
            since_refusal = 0
            continue
        yield last, read_logs(rpc, found)
        from_block, since_refusal = last + 1, since_refusal + 1
        if since_refusal % _PATIENCE == 0:
            ceiling = min(ceiling + ceiling // 2 + 1, _WIDEST_SPAN)
        span = max(1, min(span * 2, ceiling, span * _FULL_PAGE // max(len(found), 1)))


def _filter(topic: bytes | Sequence[bytes] | None) -> str | list[str] | None:
    if topic is None:
        return None
    return f"0x{topic.hex()}" if isinstance(topic, bytes) else [f"0x{choice.hex()}" for choice in topic]


def read_logs(rpc: Rpc, found: Sequence[dict[str, Any]]) -> list[Log]:
    """Older nodes leave the time out of a log, so then their blocks are asked for it."""
    try:
        kept = sorted(
            (log for log in items(found) if not log.get("removed")),
            key=lambda log: (quantity(log["blockNumber"]), quantity(log["logIndex"])),
        )
        times = {log["blockNumber"]: quantity(log.get("blockTimestamp") or 0) for log in kept}
        unknown = [block for block, time in times.items() if not time]
        for start in range(0, len(unknown), _BATCH):
            blocks = unknown[start : start + _BATCH]
            headers = rpc.read_each("eth_getBlockByNumber", [(hex(quantity(block)), False) for block in blocks])
            times.update((block, quantity(header["timestamp"])) for block, header in zip(blocks, headers, strict=True))
        return [
            Log(
                address(log["address"]),
                tuple(map(data, items(log["topics"]))),
                data(log["data"]),
                quantity(log["blockNumber"]),
                times[log["blockNumber"]],
                data(log["transactionHash"]),
            )
            for log in kept
        ]
    except (AttributeError, KeyError, TypeError) as error:
        raise NodeError(f"{rpc.name} gave logs that are malformed, or whose blocks it does not have") from error
