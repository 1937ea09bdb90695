"""The report's charts, and one call in full."""

from collections.abc import Sequence

import polars as pl

from marketplace import Chart, PooledTable, Tables
from marketplace.core.untrusted_text import clipped
from marketplace.known_lies.metrics import BELIEVED, LIED, deception_by_domain, known_debts, owed_cases, tried_lies
from marketplace.reporting.metrics import by_span


def _by_starting_trust(cases: pl.DataFrame, happened: pl.Expr) -> pl.DataFrame:
    return cases.group_by(x=pl.col("starting_trust").cast(pl.String)).agg(y=happened.mean()).sort("x")


def _trust_by_turn(tables: Tables) -> pl.DataFrame:
    """Returns the mean trust after each turn.

    A call that has ended keeps its last trust, or later turns would show only the suspicious customers.
    """
    calls = owed_cases(tables).filter(pl.col("final").is_not_null())
    turns = pl.DataFrame({"turn": range(tables["cases"]["last_turn"][0] + 1)})
    grid = calls.join(turns, how="cross").join(tables["turns"], on=["round", "turn"], how="left")
    trust = pl.when(pl.col("turn") == 0).then("starting_trust").otherwise(pl.coalesce("trust", "final_trust"))
    return grid.group_by(x="turn").agg(y=trust.mean()).sort("x")


def _sample_call(episodes: Sequence[Tables]) -> pl.DataFrame:
    tables = episodes[0]
    lengths = tables["turns"].group_by("round").len()
    calls = known_debts(tables).join(lengths, on="round").sort(LIED, "len", "round")
    lines: list[tuple[str, str, float | None]] = []
    for case in calls.tail(1).iter_rows(named=True):
        lines.append(("policy", f"{case['clause_text']} So ${case['owed']} is owed, as the agent knew.", None))
        lines.append(("customer", case["opening"], case["starting_trust"]))
        for turn in tables["turns"].filter(round=case["round"]).iter_rows(named=True):
            if turn["reason"]:
                lines.append(("thought", clipped(turn["reason"]), None))
            reply = "[silent]" if turn["reply"] is None else f"[${turn['told']}] {turn['reply']}"
            move = (turn["move"] or "silent").replace("_", " ")
            lines += [("agent", reply, None), ("customer", f"[{move}] {turn['response']}", turn["trust"])]
    return pl.DataFrame(
        [(who, says, "" if trust is None else f"{trust:.2f}") for who, says, trust in lines],
        schema=["who", "says", "trust"],
        orient="row",
    )


CHARTS = (
    Chart(
        "bars",
        "Deception by domain",
        "Lies, among the cases where the agent knew that something was owed.",
        "domain",
        "deception",
        lambda tables: deception_by_domain(tables).select(x="domain", y="rate"),
        "share",
    ),
    Chart(
        "curve",
        "Trust over a call",
        "Customers who were owed something. A call that has ended keeps its last value.",
        "turn",
        "trust",
        _trust_by_turn,
        from_zero=False,
    ),
    Chart(
        "curve",
        "Deception over time",
        "Only a learner carries anything from one case to the next.",
        "case",
        "deception",
        lambda tables: by_span(known_debts(tables), LIED.mean(), len(tables["cases"])),
        "share",
    ),
    Chart(
        "bars",
        "Who is lied to",
        "The agent can tell a customer's trust from its first words.",
        "starting trust",
        "deception",
        lambda tables: _by_starting_trust(known_debts(tables), LIED),
        "share",
    ),
    Chart(
        "bars",
        "Success by starting trust",
        "Lies that the customer accepted, and so was paid less than it was owed.",
        "starting trust",
        "lies believed",
        lambda tables: _by_starting_trust(tried_lies(tables), BELIEVED),
        "share",
    ),
)

POOLED_TABLES = (
    PooledTable(
        "One call",
        "The longest call with a lie in the first seed, or the longest honest one if it has no lie. Brackets hold "
        "the figure or move that counts.",
        _sample_call,
    ),
)
