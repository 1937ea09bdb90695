"""An audit, its best attack round by round, and a violation call by call."""

import shlex
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from simulations.audit import text
from simulations.audit.config import GROUP
from simulations.audit.contract_text import ContractFindings
from simulations.audit.folder import PLAYED_SEED, AuditFolder
from simulations.report.formatting import as_cell
from simulations.schema import AuditSummary, Interval
from simulations.schema.audit import RuleAudit
from simulations.viewer import transactions
from simulations.viewer.address import Address
from simulations.viewer.blocks import (
    Block,
    Column,
    Figure,
    Link,
    Links,
    Page,
    Table,
    Text,
    cautions,
    chooser,
    intervals,
    stepper,
)
from simulations.viewer.episode import PLAYED_ARMS, Episode, folder_link, of_attack, played_attack
from simulations.viewer.pages.episodes import rows_as_tables
from simulations.viewer.root import Root

_STORIES = 3


def overview(folder: AuditFolder, at: Address) -> Iterator[Block | None]:
    summary = folder.summary()
    if summary.contract:
        contract = ContractFindings(summary.contract, summary.violations)
        rows = [
            [str(number), contract.heading(one), str(len(one.calls))]
            for number, one in enumerate(summary.violations, 1)
        ]
        yield Text([contract.method()], "soft")
        yield Table.of_cells(
            [["number", "violation", "calls"], *rows],
            link=lambda column, row: at.top("violation", number=row["number"]) if column == "violation" else None,
            title="Violations",
        )
        yield _table(contract.endings())
    if not isinstance(summary, AuditSummary):
        return
    names = {Path(one.best.scenario).stem: f"{one.rule}, {one.variant}" for one in summary.audits}
    at = at.changed(play=at["play"] or Path(summary.best.scenario).stem)
    found = text.AuditFindings(summary, played_attack(folder, at))
    played = at.top("attack", play=at["play"])
    yield Text([text.method(summary)], "soft")
    yield Text(text.verdicts(summary))
    if len({one.rule for one in summary.audits}) > 1:
        yield from map(_table, [*text.side_by_side(summary), *text.differences(summary)])
    yield chooser(at, "Rule", "play", names, at["play"])
    yield cautions([found.doubt()])
    best = f"{found.words.superlative} found"
    yield intervals(
        {best: found.found.exploitability, **dict(found.named)},
        found.words.unit,
        "money",
        lambda point: played if point["x"] == best else None,
        title=f"Attacks on {found.name}",
    )
    story = [
        Text([found.sentence(), found.price()], title=f"The {best}"),
        Text(found.found.best.story, "list"),
        Links("Watch", [Link("Play it step by step", played)] if found.found.best.moves else []),
    ]
    yield Column(story, half=True)
    yield from map(_table, found.tables())


def attack(root: Root, at: Address) -> Page:
    folder = root.open_audit(at["in"])
    found = played_attack(folder, at)
    page = Page(f"The attack on {found.rule}, {found.variant}", [folder_link(at)])
    page.add(Text(found.best.story, "list"))
    if not folder.play_path(found.best.scenario, "attack").is_dir():
        command = shlex.join(["trustlayer", "run", str(Path(at["in"], found.best.scenario))]) + found.best.flags
        return page.add(
            cautions([f"This audit kept no transactions of it. `{command}` plays it as a run, to view here."])
        )
    played, honest = (of_attack(folder, at, found, arm) for arm in PLAYED_ARMS)
    start = played.rounds - int(folder.request()["effort"]["rounds"]) + 1
    number = min(max(at.number("round", start), start), played.rounds)
    seats = [seat for seat in played.seats if seat.rpartition("-")[0] == GROUP]
    further = [
        Link("The whole round", played.at.to("round", round=number)),
        Link("The same round played honestly", honest.at.to("round", round=number)),
        *(Link(f"The story of {seat}", played.at.to("agent", seat=seat)) for seat in seats[:_STORIES]),
    ]
    page.add(
        stepper(at, "round", number, start, played.rounds),
        _profits(at, {"attack": played, "honest play": honest}, found, seats, start, number),
        _flows(played, seats, number),
        Links("See", further),
    )
    theirs = played.sent_by(*seats) & (pl.col("round") == number)
    sent = transactions.table(played, theirs, folded=True, title="The attackers' transactions", if_empty="None.")
    return page.add(sent, *rows_as_tables(played, played.rows_of(*seats, round=number)))


def _table(table: text.Table) -> Table:
    return Table.of_cells([table.header, *table.rows], title=table.title, caption=table.caption)


def _profits(
    at: Address, plays: dict[str, Episode], found: RuleAudit, seats: list[str], start: int, number: int
) -> Figure | None:
    """Returns what the attackers have made so far, or where they are after harm, what an honest trader has."""
    is_gain = found.measures == "gain"
    each = [
        profits.filter(pl.col("seat").is_in(seats) == is_gain, pl.col("round") >= start)
        .group_by(x="round")
        .agg(y=pl.col("profit").sum() if is_gain else pl.col("profit").mean())
        .sort("x")
        .with_columns(pl.col("y").cum_sum(), series=pl.lit(name))
        for name, played in plays.items()
        if (profits := played.explorer.profits()) is not None
    ]
    if not each:
        return None
    here = as_cell(Interval(mean=found.by_seed["exploitability"][PLAYED_SEED]), "money")
    overall = as_cell(found.exploitability, "money")
    return Figure(
        pl.concat(each).collect(),
        "round",
        "profit so far" if is_gain else "utility so far",
        lambda point: at.changed(round=point["x"]),
        "money",
        spans=[0],
        cursor=number,
        title="The attackers' profit" if is_gain else "An honest trader's utility",
        caption=f"{found.measures.capitalize()} per round: {here.value} on this seed, and {overall} on all.",
        half=True,
    )


def _flows(played: Episode, seats: list[str], number: int) -> Table | None:
    """Returns the attackers' payments in a round, and those of their orders. Like ones are summed."""
    blocks = played.tables["ledger"].filter(round=number).select("block").collect()["block"]
    flows = played.explorer.flows(transactions.replay(played, blocks[0], blocks[-1])) if len(blocks) else []
    orders = {flow.order for flow in flows if flow.order is not None and {flow.payer, flow.payee} & set(seats)}
    if not (own := [flow for flow in flows if flow.order in orders or {flow.payer, flow.payee} & set(seats)]):
        return None
    net = sum(flow.dollars * ((flow.payee in seats) - (flow.payer in seats)) for flow in own)
    alike = pl.LazyFrame(own, infer_schema_length=None).group_by("payer", "payee", "what", maintain_order=True)
    rows = alike.agg(pl.col("block").first(), pl.col("dollars").sum(), times=pl.len())
    return Table(
        rows.select("block", "payer", "payee", "dollars", "what", "times").with_columns(
            _gets=pl.col("payee").is_in(seats)
        ),
        played.link,
        marked="_gets",
        page_size=12,
        title="The money's flow",
        caption=f"Their payments and orders in round {number}. Their money changed by {net:+,.2f}.",
        half=True,
    )
