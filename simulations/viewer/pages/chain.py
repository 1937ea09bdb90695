"""An order, a transaction, and the events that a replay gives."""

import polars as pl

from simulations.viewer import transactions
from simulations.viewer.address import Address, NotFound
from simulations.viewer.blocks import Deferred, Facts, Link, Linker, Page, Quote, Quotes, Row, Table, stepper
from simulations.viewer.episode import Episode, open_episode
from simulations.viewer.root import Root


def order(root: Root, at: Address) -> Page:
    played, number = open_episode(root, at), at.number("order")
    if (found := played.explorer.order(number)) is None:
        raise NotFound(f"the episode has no order {number}.")
    reasons = [Quote(who, text) for who, text in found.reasons.items()]
    return Page(found.sentence, _within_round(played, found.facts["round"])).add(
        Facts(found.facts, played.link, title="Terms and ending", half=True),
        Quotes(reasons, title="In their own words", half=True),
        transactions.table(played, pl.col("block").is_in(found.blocks)),
        _deferred_events(played, order=number),
    )


def transaction(root: Root, at: Address) -> Page:
    played, block = open_episode(root, at), at.number("block")
    ledger, known = played.tables["ledger"], transactions.names(played)
    row = _ledger_row(played, block)
    call, to = transactions.decode_call(row), row["to"] or row["created"]
    sender, recipient = (known.get(address, address) for address in (row["sender"], to))
    facts = {
        "round": row["round"],
        "sender": row["sender"],
        "to" if row["to"] else "created": to,
        "wei": row["value"],
        "gas": row["gas"],
        "status": "succeeded" if row["success"] else "reverted",
    }
    around = ledger.select(
        pl.col("block").min().alias("first"),
        pl.col("block").filter(pl.col("block") < block).max().alias("previous"),
        pl.col("block").filter(pl.col("block") > block).min().alias("next"),
        pl.col("block").max().alias("last"),
    )
    first, previous, following, last = around.collect().row(0)
    action = f"calls {call.function} on" if row["to"] and row["data"] else "funds" if row["to"] else "deploys"
    return Page(f"Block {block}: {sender} {action} {recipient}", _within_round(played, row["round"])).add(
        stepper(at, "block", block, first, last, (previous, following)),
        Facts(facts, played.link, title="Transaction", half=True),
        Facts(transactions.with_holder(played, row), _to_order(played), title="Arguments", half=True),
        _deferred_events(played, block=block),
        Quotes([Quote("Calldata", f"0x{row['data'].hex()}", is_folded=True)] if row["data"] else []),
    )


def events(root: Root, at: Address) -> Page:
    """Shows the events of one block, or of an order's blocks."""
    played = open_episode(root, at)
    found = played.explorer.order(at.number("order")) if at["order"] else None
    blocks = found.blocks if found and found.blocks else [at.number("block")]
    if not found:
        _ledger_row(played, blocks[0])
    known = transactions.names(played)
    rows = [
        (event.block, event.name, transactions.spell(event.args, known))
        for event in transactions.replay(played, blocks[0], blocks[-1])
        if event.block in blocks
    ]
    return Page("Events", played.trail).add(
        Table(
            pl.LazyFrame(rows, {"block": pl.Int64, "event": pl.String, "fields": pl.String}, orient="row"),
            played.link,
            is_sortable=False,
            page_size=100,
            title="Events",
            caption="From a replay on a fresh chain. Its status, gas and logs match the ledger up to here.",
            if_empty="It logged none.",
        )
    )


def _ledger_row(played: Episode, block: int) -> Row:
    if (rows := played.tables["ledger"].filter(block=block).collect()).is_empty():
        raise NotFound(f"the ledger has no block {block}.")
    return rows.row(0, named=True)


def _deferred_events(played: Episode, **which: int) -> Deferred:
    return Deferred(played.at.to("events", **which), title="Events", caption="The ledger is being replayed.")


def _within_round(played: Episode, number: int) -> list[Link]:
    return [*played.trail, Link(f"round {number}", played.at.to("round", round=number))]


def _to_order(played: Episode) -> Linker:
    def link(name: str, row: Row) -> Address | None:
        return played.link("order", {"order": row[name]}) if name == "orderId" else played.link(name, row)

    return link
