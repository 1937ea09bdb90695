"""Brings the store level with the chain, a page of blocks at a time, and refuses one that is short."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TypeAlias
from weakref import WeakKeyDictionary

from trustlayer.chain import Address, Chain, Log
from trustlayer.chain.abi.artifact import Artifact, Event
from trustlayer.chain.failures import Pruned
from trustlayer.chain.interface import NodeHistory
from trustlayer.clients.deployments import Deployment
from trustlayer.errors import NodeError
from trustlayer.index.completeness import Completeness
from trustlayer.index.store import Store

_ATTEMPTS = 10  # in a row that store nothing
_RECHECKED = 8  # blocks
_LAGGED = 64  # blocks that are read again when something is missing
_LAG_PAUSES = (0, 0.3, 0.7, 1.5)  # before each such reading
_FULL_SAMPLE, _SMALL_SAMPLE = 200, 20  # agents
_LONG_STRETCH = 1_000  # blocks; no node prunes so soon

_Progress: TypeAlias = Callable[[int, int], None]

# For each store: the checkpoint at which it was last found whole, and the agents that were asked about there.
_checked = WeakKeyDictionary[Store, tuple[tuple[int, bytes], frozenset[int]]]()


def sync(
    chain: Chain, deployment: Deployment, store: Store, progress: _Progress | None = None, agents: Collection[int] = ()
) -> None:
    """Raises if the contracts hold something that the node's logs do not show. `agents` are checked in any case.

    What was read in a sync that ends so is not kept. A store that was short already is repaired if the node allows it.
    """
    before, progress = store.checkpoint(), progress or (lambda done, total: None)
    _level(chain, deployment, store, progress)
    if not isinstance(chain, NodeHistory):
        return

    def find_gap() -> str | None:
        return _find_gap(chain, deployment, store, progress, frozenset(agents))

    if (gap := find_gap()) is None:
        return
    _checked.pop(store, None)
    for pause in _LAG_PAUSES:
        time.sleep(pause)
        reached = store.checkpoint()
        last = reached[0] if reached else 0
        # The first time, all blocks that were stored before: they may have come from a node that had pruned them.
        first = deployment.first_block if before and not pause else max(last - _LAGGED, deployment.first_block)
        if _drop_short_pages(chain, deployment, store, first, last):
            before = store.checkpoint(before[0]) if before else None
            _level(chain, deployment, store, progress)
            if (gap := find_gap()) is None:
                return
    _rewind(chain, store, before[0] if before else -1)
    raise NodeError(
        f"the node's logs do not show {gap}, which the contracts hold, so scores and searches would be wrong. "
        "It has pruned old logs, or is far behind. Use a node that keeps all logs."
    )


def _find_gap(
    chain: Chain, deployment: Deployment, store: Store, progress: _Progress, agents: frozenset[int]
) -> str | None:
    assert isinstance(chain, NodeHistory)
    completeness = Completeness(chain, deployment, store)
    for attempt in range(_ATTEMPTS):
        if (reached := store.checkpoint()) is None:
            return None
        last, asked = _checked.get(store, (None, frozenset()))
        if last == reached and agents <= asked:
            return None
        thorough = last is None or reached[0] - last[0] > _LONG_STRETCH
        sample = _FULL_SAMPLE if thorough else 0 if last == reached else _SMALL_SAMPLE
        try:
            with chain.at_block(reached[0]):
                gap = completeness.find_gap(sample, agents, thorough=thorough)
                starts_late = gap is None and thorough and completeness.starts_late()
        except Pruned:  # the state of that block, which a long catch-up has left behind
            if attempt == _ATTEMPTS - 1:
                raise
            _level(chain, deployment, store, progress)
            continue
        if starts_late:
            # State cannot say what followed a late first block, so the blocks before the first stored are asked for.
            first, end = deployment.first_block, completeness.first_stored_block() or reached[0]
            if chain.has_pruned(first) or _first_short_page(chain, deployment, store, first, end) is not None:
                gap = f"the events from block {first:,}"
        if gap is None:
            _checked[store] = reached, (agents | asked if last == reached else agents)
        return gap
    return None


def _drop_short_pages(chain: Chain, deployment: Deployment, store: Store, first: int, last: int) -> bool:
    """Drops the store from the first page in which the node now shows more than is stored. False if there is none."""
    if (short := _first_short_page(chain, deployment, store, first, last)) is not None:
        _rewind(chain, store, short - 1)
    return short is not None


def _first_short_page(chain: Chain, deployment: Deployment, store: Store, first: int, last: int) -> int | None:
    artifacts = deployment.artifacts()
    with suppress(Pruned):
        for end, logs in chain.log_pages(artifacts, (), first, last):
            if len(list(_decoded(logs, artifacts))) > store.count(first, end):
                return first
            first = end + 1
    return None


def _level(chain: Chain, deployment: Deployment, store: Store, progress: _Progress) -> None:
    failures = 0
    while failures < _ATTEMPTS:
        before = store.checkpoint()
        if _catch_up(chain, deployment, store, progress):
            return
        failures = failures + 1 if store.checkpoint() == before else 0
    raise NodeError("the node's latest blocks keep changing, so the index could not catch up. Try again.")


def _catch_up(chain: Chain, deployment: Deployment, store: Store, progress: _Progress) -> bool:
    """Reads the new blocks. Returns False if the chain was reorganised meanwhile, or another process wrote here.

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
        if _first_short_page(chain, deployment, store, first, reached[0]) is not None:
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
