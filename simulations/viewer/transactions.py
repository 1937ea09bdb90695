"""An episode's transactions in words. Calls are decoded from the ledger, and events come from replaying it."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple, cast

import polars as pl

from marketplace.core.ledger import Ledger, read_entries
from simulations.viewer.blocks import Table
from simulations.viewer.episode import Episode
from trustlayer import TrustLayerError
from trustlayer.chain import LocalChain, Log, local_chain
from trustlayer.chain.abi.artifact import CONTRACTS, Event, Function, artifact
from trustlayer.chain.interface import Hardfork

_CHECKPOINTS = 64
_STRETCH = 20_000  # blocks between two checkpoints

_keeping = threading.Lock()
_checkpoints: dict[tuple[object, int], LocalChain[Any]] = {}  # by the ledger and the last block


class Call(NamedTuple):
    """`arguments` is empty where the function is none of our contracts'."""

    function: str
    arguments: dict[str, Any]


def decode_call(row: Mapping[str, Any]) -> Call:
    if row["to"] is not None and (function := _functions().get(row["data"][:4])):
        with suppress(ValueError):
            values = function.inputs.decode(row["data"][4:])
            names = [name or f"_{place}" for place, name in enumerate(function.parameters)]
            return Call(function.name, dict(zip(names, values, strict=True)))
    return Call(row["call"], {})


def names(episode: Episode) -> dict[str, str]:
    """Returns what to call each address that is known."""
    return episode.explorer.owners | {address: name for name, address in episode.explorer.contracts.items()}


def spell(arguments: Mapping[str, Any], known: Mapping[str, str]) -> str:
    """Returns arguments on one line, with names for addresses, and without those that are empty."""
    given = {name: one for name, one in arguments.items() if one != "" and (not isinstance(one, bytes) or any(one))}
    texts = {name: f"0x{one.hex()}" if isinstance(one, bytes) else str(one) for name, one in given.items()}
    return ", ".join(f"{name}: {known.get(text, text)}" for name, text in texts.items())


def involving(episode: Episode, words: str) -> pl.Expr:
    """Returns whether a row of the ledger is from or to an address whose name holds these words."""
    found = [address for address, name in names(episode).items() if words.strip().casefold() in name.casefold()]
    return pl.any_horizontal(pl.col("sender", "to", "created").is_in(pl.Series(found, dtype=pl.String).implode()))


def table(episode: Episode, condition: pl.Expr, *, folded: bool = False, **options: Any) -> Table:
    """Returns some of the ledger as a table. Only the rows that are shown are decoded.

    If `folded`, one owner's like calls in a row are one row, with how many `times` and their sum of gas.
    """
    known, rows = names(episode), episode.tables["ledger"].filter(condition)
    if folded:
        runs = rows.group_by(
            pl.struct(pl.col("sender").replace(known), "to", "data", "success").rle_id().alias("_run"),
            maintain_order=True,
        )
        rows = runs.agg(pl.exclude("gas").first(), pl.col("gas").sum(), times=pl.len())

    def decoded(page: pl.DataFrame) -> pl.DataFrame:
        spelt = [spell(with_holder(episode, row), known) for row in page.iter_rows(named=True)]
        return page.select(
            "block",
            "round",
            pl.col("sender").replace(known),
            pl.coalesce("to", "created").replace(known),
            "call",
            pl.Series("arguments", spelt, pl.String),
            pl.col("^(times|gas)$"),
            reverted=~pl.col("success"),
        )

    options.setdefault("title", "Transactions")
    return Table(rows, episode.link, decoded, marked="reverted", **options)


def with_holder(episode: Episode, row: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a call's arguments, in which an identity is followed by who held it then."""
    arguments = decode_call(row).arguments
    if (identity := arguments.get("agentId")) is not None:
        held = [holder for block, holder in episode.holders.get(identity, ()) if block <= row["block"]]
        if held and held[-1]:
            arguments["agentId"] = f"{identity} ({held[-1]})"
    return arguments


def replay(episode: Episode, first: int, last: int) -> list[Event]:
    """Returns the events from block `first` to `last`. Raises unless all up to there replays as it was recorded.

    It keeps checkpoints of the chain, so that only the first view of an episode waits.
    """
    if not episode.explorer.deployed:
        raise TrustLayerError("this episode shared a node with outsiders, so its events are only on that node.")
    stat = (episode.path / "ledger.parquet").stat()
    ledger = episode.path, stat.st_mtime_ns, stat.st_size
    with _keeping:
        start = max((block for key, block in _checkpoints if key == ledger and block < first), default=0)
        kept = _checkpoints[ledger, start].copy() if start else None
    chain = kept or local_chain(hardfork=cast(Hardfork, episode.table.hardfork))
    for end in [*range(start + _STRETCH, first - 1, _STRETCH), first - 1]:
        _advance(episode, chain, end)
        chain.forget_logs()
        with _keeping:
            _checkpoints[ledger, end] = chain.copy()
            if len(_checkpoints) > _CHECKPOINTS:
                del _checkpoints[next(iter(_checkpoints))]
    _advance(episode, chain, last)
    return list(map(_decode_log, chain.logs()))


def _advance(episode: Episode, chain: LocalChain[Any], until: int) -> None:
    rows = episode.tables["ledger"].filter(pl.col("block").is_between(chain.height() + 1, until)).collect()
    ledger = Ledger(chain)
    for number, entries in groupby(read_entries(rows), attrgetter("round")):
        ledger.repeat_round(number, entries)


def _decode_log(log: Log) -> Event:
    for name in CONTRACTS:
        with suppress(ValueError):  # the token's `Transfer` and the registry's have one signature
            if event := artifact(name).decode_log(log):
                return event
    return Event(
        "unknown", {"address": log.address, "topics": b"".join(log.topics), "data": log.data}, log.block, log.time
    )


@cache
def _functions() -> dict[bytes, Function]:
    return {
        function.selector: function for name in reversed(CONTRACTS) for function in artifact(name).functions.values()
    }
