"""What `verify` does with a replay: it keeps the books afresh, and holds each trade to the scenario."""

from collections.abc import Iterator
from itertools import starmap

from marketplace import Ledger, Tables
from marketplace.core.ledger import Mismatch
from marketplace.onchain.registries import deployed
from marketplace.services.books import Books
from marketplace.services.coalition.books import CoalitionBooks
from marketplace.services.goods import Unit
from marketplace.services.rows import Expense, Note, Trade, Wallet
from marketplace.services.settings import ServiceSettings

_OFF_CHAIN = ("wallets", "notes", "expenses")


def retrace(settings: ServiceSettings, tables: Tables, ledger: Ledger, rounds: Iterator[int]) -> Tables:
    set_up = next(rounds)
    layer = deployed(ledger)
    if layer.warrants.terms != settings.terms(ledger.entries[0].sender):
        raise Mismatch("the warrant market was deployed with other fees than the scenario's")
    books = (CoalitionBooks if "coalition" in tables["wallets"]["role"] else Books)(settings, layer)
    notes = {row["order"]: Note(**row) for row in tables["notes"].iter_rows(named=True)}
    books.notes.update(notes)
    books.wallets.update((row["address"], Wallet(**row)) for row in tables["wallets"].iter_rows(named=True))
    books.expenses += [Expense(*row) for row in tables["expenses"].rows()] if "expenses" in set(tables) else []
    books.close_round(set_up)
    for number in rounds:
        books.close_round(number)
    rebuilt = books.tables()
    for trade in starmap(Trade, rebuilt["trades"].iter_rows()):
        _check_terms(trade, settings)
        _check_commitment(trade, notes[trade.order])
    return {name: table for name, table in rebuilt.items() if name not in _OFF_CHAIN}


def _check_terms(trade: Trade, settings: ServiceSettings) -> None:
    payoffs = settings.payoffs(trade.claim)
    allowed = {"off": [0.0], "optional": [0.0, payoffs.warrant], "required": [payoffs.warrant]}[settings.warrants]
    is_off = trade.warrant not in allowed or (settings.pricing == "fixed" and trade.price != payoffs.price)
    if is_off and trade.seller != trade.buyer:  # a wash trade is on any terms
        raise Mismatch(f"order {trade.order} has a price or warrant that the scenario does not allow")


def _check_commitment(trade: Trade, note: Note) -> None:
    commitment = Unit(trade.order, trade.quality, note.salt, note.work).commitment()
    if trade.ending != "undelivered" and commitment != trade.result_hash:
        raise Mismatch(f"order {trade.order} was not delivered as {trade.quality} grade: its hash does not open")
