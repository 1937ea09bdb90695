"""A contract's violation, call by call."""

import json
from decimal import Decimal, localcontext

import polars as pl

from simulations.audit.contract_text import ContractFindings
from simulations.schema.contracts import ContractViolation, StoredCall
from simulations.viewer.address import Address, NotFound
from simulations.viewer.blocks import Facts, Link, Links, Page, Table, stepper
from simulations.viewer.episode import folder_link
from simulations.viewer.root import Root

_DIGITS = 80  # more than a word of the EVM has


def violation(root: Root, at: Address) -> Page:
    summary, number = root.open_audit(at["in"]).summary(), at.number("number")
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
        page.add(_money(found, here, summary.contract.money))
    return page.add(Links("To repeat it", [Link("The Foundry test", at.top("file", name=found.test))]))


def _money(found: ContractViolation, call: int, unit: str) -> Table:
    """Returns each holder's money after a call, to the last wei."""
    before, after = [dict.fromkeys(found.gains[0], Decimal()), *found.gains][call - 1 : call + 1]
    owed = found.owed[call - 1]
    with localcontext(prec=_DIGITS):
        rows = [[name, *map(_exactly, (gain - before[name], gain, owed.get(name)))] for name, gain in after.items()]
    caption = f"What each has gained, in {unit}. The rules may also owe it money that it has not yet collected."
    header = ["holder", "by this call", "so far", "by the rules"]
    return Table.of_cells([header, *rows], title="The money", caption=caption, half=True)


def _exactly(amount: Decimal | None) -> str:
    return "" if amount is None else f"{amount.normalize():+,f}" if amount else "0"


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
