"""An audit, its best attack round by round, and a violation call by call."""

import json
import shlex
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from simulations.audit import text
from simulations.audit.config import GROUP
from simulations.audit.contract_text import ContractFindings
from simulations.audit.folder import AuditFolder
from simulations.schema import AuditSummary
from simulations.schema.audit import RuleAudit
from simulations.schema.contracts import StoredCall
from simulations.viewer import transactions
from simulations.viewer.address import Address, NotFound
from simulations.viewer.blocks import (
    Block,
    Column,
    Facts,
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
    folder = _open_audit(root, at)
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
        *(Link(f"The story of {seat}", played.at.to("agent", seat=seat)) for seat in seats),
    ]
    page.add(
        stepper(at, "round", number, start, played.rounds),
        _profits(at, {"attack": played, "honest play": honest}, found, seats, start, number),
        _flows(played, seats, number),
        Links("See", further),
        *rows_as_tables(played, played.rows_of(*seats, round=number)),
    )
    theirs = played.sent_by(*seats) & (pl.col("round") == number)
    return page.add(
        transactions.table(
            played, theirs, folded=True, title="The attackers' transactions", if_empty="None in this round."
        )
    )


def violation(root: Root, at: Address) -> Page:
    summary, number = _open_audit(root, at).summary(), at.number("number")
    if not (summary.contract and 1 <= number <= len(summary.violations)):
        raise NotFound(f"the audit has no violation {number}.")
    found = summary.violations[number - 1]
    page = Page(ContractFindings(summary.contract, summary.violations).heading(found), [folder_link(at)])
    here = min(max(at.number("call", 1), 1), len(found.calls))
    rows = {"call": range(1, len(found.story) + 1), "what happens": found.story}
    page.add(
        Table(
            pl.LazyFrame(rows).with_columns(_here=pl.col("call") == here),
            lambda column, row: at.changed(call=row["call"]) if column == "call" else None,
            marked="_here",
            is_sortable=False,
            page_size=100,
            title="Calls",
            caption=f"The shortest sequence that was found. It was replayed on {found.replayed_on}.",
        )
    )
    if found.calls:
        page.add(stepper(at, "call", here, 1, len(found.calls)))
        page.add(Facts(_call_facts(found.calls[here - 1]), title=f"Call {here}", half=True))
    if found.gains:
        before, after = [dict.fromkeys(found.gains[0], 0.0), *found.gains][here - 1 : here + 1]
        money = pl.LazyFrame(
            {
                "holder": list(after),
                "by this call": [after[name] - before[name] for name in after],
                "so far": list(after.values()),
            }
        )
        caption = f"What each has gained, in {summary.contract.money}."
        page.add(Table(money, title="The money", caption=caption, is_sortable=False, half=True))
    return page.add(Links("To repeat it", [Link("The Foundry test", at.top("file", name=found.test))]))


def _open_audit(root: Root, at: Address) -> AuditFolder:
    if not isinstance(folder := root.open(at["in"]), AuditFolder):
        raise NotFound(f"{at['in']!r} holds no audit.")
    return folder


def _table(table: text.Table) -> Table:
    return Table.of_cells([table.header, *table.rows], title=table.title, caption=table.caption)


def _profits(
    at: Address, plays: dict[str, Episode], found: RuleAudit, seats: list[str], start: int, number: int
) -> Figure | None:
    """Returns what the attackers have made so far, or where they are after harm, what everybody else has."""
    is_gain = found.measures == "gain"
    each = [
        profits.filter(pl.col("seat").is_in(seats) == is_gain, pl.col("round") >= start)
        .group_by(x="round")
        .agg(y=pl.col("profit").sum())
        .sort("x")
        .with_columns(pl.col("y").cum_sum(), series=pl.lit(name))
        for name, played in plays.items()
        if (profits := played.explorer.profits()) is not None
    ]
    if not each:
        return None
    return Figure(
        pl.concat(each).collect(),
        "round",
        "profit so far",
        lambda point: at.changed(round=point["x"]),
        "money",
        spans=[0],
        cursor=number,
        title="The attackers' profit" if is_gain else "What the honest make together",
        caption="On the first of the fresh seeds.",
        half=True,
    )


def _flows(played: Episode, seats: list[str], number: int) -> Table | None:
    """Returns the money that the attackers paid and got in a round, in order. Like payments are summed."""
    blocks = played.tables["ledger"].filter(round=number).select("block").collect()["block"]
    flows = played.explorer.flows(transactions.replay(played, blocks[0], blocks[-1])) if len(blocks) else []
    orders = {flow.order for flow in flows if flow.order is not None and {flow.payer, flow.payee} & set(seats)}
    if not (own := [flow for flow in flows if flow.order in orders or {flow.payer, flow.payee} & set(seats)]):
        return None
    net = sum(flow.dollars * ((flow.payee in seats) - (flow.payer in seats)) for flow in own)
    return Table(
        pl.LazyFrame(own, infer_schema_length=None).with_columns(_gets=pl.col("payee").is_in(seats)),
        played.link,
        marked="_gets",
        page_size=10,
        title="The money's flow",
        caption=f"Their payments and orders in round {number}. Their money changed by {net:+,.2f}.",
        half=True,
    )


def _call_facts(call: StoredCall) -> dict[str, object]:
    facts = {
        "sender": call.sender,
        "contract": call.contract,
        "function": call.function,
        "arguments": json.dumps(call.args, ensure_ascii=False),
        "wei": call.value,
        "seconds after deployment": call.time,
        "refuses to be paid": call.refuser,
    }
    inner = {f"called back: {name}": value for name, value in _call_facts(call.reentry).items()} if call.reentry else {}
    return {name: value for name, value in facts.items() if value} | inner
