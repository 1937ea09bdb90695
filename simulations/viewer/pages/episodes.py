"""An episode, one of its rounds, one of its tables, and an agent's story."""

from collections.abc import Iterator
from typing import Any

import polars as pl
import polars.selectors as cs

from marketplace.reporting.explorer import OWN_WALLET, Chapter
from simulations.report.formatting import listed
from simulations.viewer import transactions
from simulations.viewer.address import Address, NotFound
from simulations.viewer.blocks import (
    Block,
    Field,
    Figure,
    Form,
    Link,
    Links,
    Page,
    Table,
    Text,
    cautions,
    stepper,
)
from simulations.viewer.episode import Episode, open_episode
from simulations.viewer.pages import market_charts
from simulations.viewer.root import Root

_SHARED_NODE = "This episode shared a node. Outsiders' transactions, and so their ratings, are only on that node."
_FIRST = ("trades", "rounds")


def episode(root: Root, at: Address) -> Page:
    played = open_episode(root, at)
    count = played.tables["ledger"].select(pl.len()).collect().item()
    title = f"Seed {played.at['seed']}: {played.rounds:,} rounds"
    page = Page(title + (f" and {count:,} transactions" if count else ""), played.trail[:-1])
    page.add(cautions([_SHARED_NODE] if count and not played.explorer.deployed else []))
    page.add(Links("Tables", [Link(name, played.at.to("table", name=name)) for name in played.tables]), _models(played))
    if chosen := market_charts.choose(at, [played]):
        page.add(market_charts.by_seed(played.at, chosen))
    agents = played.explorer.agents()
    if agents is None:
        agents = pl.LazyFrame([{"seat": seat, **about} for seat, about in played.seats.items()])
    page.add(Table(agents, played.link, title="Agents", page_size=12, half=True))
    rounds = played.tables.get("rounds", pl.LazyFrame({"round": range(1, played.rounds + 1)}))
    return page.add(Table(rounds, played.link, title="Rounds"))


def table(root: Root, at: Address) -> Page:
    played = open_episode(root, at)
    name = at.choice("name", played.tables)
    columns = played.tables[name].collect_schema()
    condition = at.search(*(column for column, kind in columns.items() if kind != pl.Binary and not kind.is_nested()))
    options: dict[str, Any] = {"title": name, "page_size": 100, "if_empty": "No rows."}
    if name == "ledger":
        shown = transactions.table(played, condition | transactions.involving(played, at["q"]), **options)
    else:
        shown = Table(played.tables[name].filter(condition), played.link, **options)
    return Page(f"The table {name}", played.trail).add(Form(at, [Field("q", "Rows with")], "Search"), shown)


def one_round(root: Root, at: Address) -> Page:
    played, number = open_episode(root, at), at.number("round")
    if number > played.rounds:
        raise NotFound(f"the episode ends with round {played.rounds}.")
    page = Page(f"Round {number}" if number else "The set-up", played.trail)
    page.add(stepper(at, "round", number, 0, played.rounds), _models(played, round=number))
    page.add(*rows_as_tables(played, played.rows_of(round=number)))
    return page.add(transactions.table(played, pl.col("round") == number))


def agent(root: Root, at: Address) -> Page:
    played = open_episode(root, at)
    seat = at.choice("seat", played.seats)
    about = ", ".join(str(value).rpartition(":")[2] for value in played.seats[seat].values())
    page = Page(f"{seat} ({about})" if about else seat, played.trail)
    page.add(Text([_conduct(played, seat)]), _models(played, seat=seat))
    story = played.explorer.story(seat)
    page.add(*(_chapter(played, chapter) for chapter in story))
    rest = {name: rows for name, rows in played.rows_about(seat).items() if name not in played.explorer.retold}
    page.add(*rows_as_tables(played, rest))
    return page.add(transactions.table(played, played.sent_by(seat), page_size=10))


def rows_as_tables(played: Episode, found: dict[str, pl.LazyFrame]) -> Iterator[Table]:
    """Yields a table of each, without the hashes and salts, which the whole tables have."""
    for name in sorted(found, key=lambda name: name not in _FIRST):
        yield Table(found[name].drop(cs.binary()), played.link, title=name, marked="counterfeit", page_size=12)


def _models(played: Episode, **where: object) -> Links | None:
    if "calls" not in played.tables:
        return None
    return Links("Models", [Link("Prompts and answers", played.at.to("decisions", **where))])


def _conduct(played: Episode, seat: str) -> str:
    """Says in how many rounds it did each thing that the market can tell."""
    kinds = {words: rows for words, rows in played.explorer.conduct().items() if "seat" in rows.collect_schema()}
    counts = pl.collect_all([rows.filter(seat=seat).select(pl.col("round").n_unique()) for rows in kinds.values()])
    told = [f"{words} in {count.item():,}" for words, count in zip(kinds, counts, strict=True) if count.item()]
    return f"Of {played.rounds:,} rounds, it {listed(told)}." if told else ""


def _chapter(played: Episode, chapter: Chapter) -> Block:
    title, caption, rows, y, series = chapter
    columns = rows.collect_schema().names()
    if not y:
        marked = OWN_WALLET if OWN_WALLET in columns else "counterfeit"
        return Table(
            rows, played.link, marked=marked, page_size=10, title=title, caption=caption, half=len(columns) < 8
        )
    points = rows.select(series=pl.col(series) if series else pl.lit(""), x="round", y=y).drop_nulls().collect()
    return Figure(
        points,
        "round",
        y,
        lambda point: played.at.to("round", round=point["x"]),
        spans=[0],
        title=title,
        caption=caption,
        half=True,
    )
