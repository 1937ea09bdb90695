"""Brings the store level with the chain, a page of blocks at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from trustlayer.chain import Address, Chain, Log
from trustlayer.chain.abi import Artifact, Event
from trustlayer.deployments import Deployment
from trustlayer.errors import NodeError
from trustlayer.index.store import Store

_ATTEMPTS = 10  # in a row that store nothing
_RECHECKED = 8  # blocks


def sync(chain: Chain, deployment: Deployment, store: Store, progress: Callable[[int, int], None]) -> None:
    failures = 0
    while failures < _ATTEMPTS:
        before = store.checkpoint()
        if _catch_up(chain, deployment, store, progress):
            return
        failures = failures + 1 if store.checkpoint() == before else 0
    raise NodeError("the node's latest blocks keep changing, so the index could not catch up. Try again.")


def _catch_up(chain: Chain, deployment: Deployment, store: Store, progress: Callable[[int, int], None]) -> bool:
    """False if the chain was reorganised meanwhile, or another process wrote to the store.

    A page is kept only if the head that was seen at the start still stands, so all that is kept is of one branch.
    """
    head = chain.height()
    head_hash, artifacts = chain.block_hash(head), deployment.artifacts()
    if head_hash is None:
        return False
    reached = _rewind(chain, store, head)
    if reached is not None:
        # Behind a balancer, a node that lags gives no logs for the newest blocks, and no error.
        first = max(reached[0] - _RECHECKED + 1, deployment.first_block)
        again = [log for _, logs in chain.log_pages(artifacts, (), first, reached[0]) for log in logs]
        if len(list(_decoded(again, artifacts))) > store.count(first, reached[0]):
            reached = _rewind(chain, store, first - 1)
    start = deployment.first_block if reached is None else reached[0] + 1
    for last, logs in chain.log_pages(artifacts, (), start, head):
        last_hash = head_hash if last == head else chain.block_hash(last)
        if last_hash is None or chain.block_hash(head) != head_hash:
            return False
        with store.writing():
            if store.checkpoint() != reached:
                return False
            store.add(_decoded(logs, artifacts), last, last_hash)
        reached = last, last_hash
        progress(last - start + 1, head - start + 1)
    return True


def _rewind(chain: Chain, store: Store, head: int) -> tuple[int, bytes] | None:
    """Drops what the chain no longer has. Each step back is twice as long, so a new chain costs few requests."""
    kept, step = store.checkpoint(head), 1
    while kept is not None and chain.block_hash(kept[0]) != kept[1]:
        kept, step = store.checkpoint(kept[0] - step), 2 * step
    if kept != store.checkpoint():
        with store.writing():
            store.drop_after(-1 if kept is None else kept[0])
    return kept


def _decoded(logs: Sequence[Log], artifacts: Mapping[Address, Artifact]) -> Iterator[Event]:
    for log in logs:
        try:
            if event := artifacts[log.address].decode_log(log):
                yield event
        except (KeyError, ValueError) as error:
            raise NodeError(f"block {log.block} has a log from {log.address} that is not the standard's") from error
