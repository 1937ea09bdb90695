"""The service market's charts, and its disputes told step by step."""

from typing import Any

import polars as pl

from marketplace.exhibits import Chart, Step, Story, Tables
from marketplace.metrics import by_span
from marketplace.services.goods import GRADE_OF_SCORE
from marketplace.services.metrics import honesty_by_seller, last_round, profit_by_policy


def over_time(tables: Tables, y: pl.Expr, rows: pl.DataFrame | None = None) -> pl.DataFrame:
    """By default over the table `rounds`."""
    return by_span(tables["rounds"] if rows is None else rows, y, last_round(tables))


CHARTS = (
    Chart(
        "curve",
        "Fraud over time",
        "The share of units sold below their claim.",
        "round",
        "fraud rate",
        lambda tables: over_time(tables, pl.col("counterfeits").sum() / pl.col("trades").sum()),
        "share",
    ),
    Chart(
        "curve",
        "Welfare over time",
        "Buyers' value less production cost, gas and identity fees. Read it beside fraud: a dead market has no fraud.",
        "round",
        "welfare a round",
        lambda tables: over_time(tables, pl.col("welfare").mean()),
        "money",
    ),
    Chart(
        "bars",
        "Profit by policy",
        "What one seller of each policy earns, after production cost, forfeits, fees and gas.",
        "policy",
        "profit a round",
        lambda tables: profit_by_policy(tables).select(x="policy", y="profit"),
        "money",
    ),
    Chart(
        "scatter",
        "Score against true honesty",
        "One point for each seller and seed. Far above the diagonal, a seller looked better than it was.",
        "share of sales that met their claim",
        "mean score at sale",
        lambda tables: honesty_by_seller(tables).select(x="honesty", y="score", series="policy"),
        "share",
        marks=lambda tables: pl.DataFrame({"label": "", "x": [0, 1], "y": [0, 1]}),
    ),
)


def stories(tables: Tables) -> list[Story]:
    """The last dispute of each kind, when the agents knew the most."""
    disputes = tables["trades"].filter("challenged").join(tables["notes"].drop("quality"), on="order").sort("order")
    latest = {_title(trade): trade for trade in disputes.iter_rows(named=True)}
    told = []
    for title, trade in latest.items():
        events = tables["disputes"].filter(order=trade["order"]).select("block", "event")
        steps = [Step(block, *_tell(event, trade)) for block, event in events.iter_rows()]
        outcome = f"Round {trade['round']}, order {trade['order']}: {trade['quality']} grade sold as {trade['claim']}."
        told.append(Story(title, outcome, steps))
    return told


def _title(trade: dict[str, Any]) -> str:
    if trade["ending"] == "unbound":
        return "A seller that does not answer a challenge forfeits"
    if not trade["counterfeit"]:
        return "An honest seller loses its warrant" if trade["forfeited"] else "A mistaken challenge fails"
    if trade["forfeited"]:
        return "A counterfeit is caught"
    return "A seller's own validator clears it" if trade["own_validator"] else "A validator misses a counterfeit"


def _tell(event: str, trade: dict[str, Any]) -> tuple[str, str, str]:
    """Who acted, what they did, and their reason."""
    seller, buyer, validator = trade["seller"], trade["buyer"], f"validator #{trade['validator']}"
    price, warrant, winner = (
        f"${trade['price']:g}",
        f"${trade['warrant']:g}",
        "buyer" if trade["forfeited"] else "seller",
    )
    return {
        "Listed": (
            seller,
            f"lists {trade['claim']} grade at {price}, with a warrant of {warrant}",
            trade["seller_reason"],
        ),
        "Bought": (buyer, "buys a unit", trade["buyer_reason"]),
        "Delivered": (seller, f"delivers {trade['quality']} grade, behind a hash", ""),
        "Challenged": (buyer, "challenges it and locks the fee", trade["review_reason"]),
        "ValidationRequest": (seller, f"asks {validator} for a verdict", ""),
        "Bound": (seller, "binds that request to the order", ""),
        "ValidationResponse": (
            validator,
            f"rules it {GRADE_OF_SCORE.get(trade['verdict'], 'no')} grade",
            trade["verdict_reason"],
        ),
        "Settled": (validator, f"settles: the warrant goes to the {winner}", ""),
    }[event]
