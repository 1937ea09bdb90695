"""The metrics of TruthMarketTwin's results table. Its runs last ten rounds, so counts and sums are for ten of ours."""

from typing import NamedTuple

import polars as pl

from marketplace import Chart, Metric, Tables
from marketplace.reporting.metrics import mean, ratio, total
from marketplace.reporting.specs import Unit
from marketplace.services.charts import over_time
from marketplace.services.metrics import last_round, owners_of, sales
from marketplace.services.settings import Grade, Quality

_PAPER_ROUNDS = 10
_FALSE = (pl.col("quality") == "low") & (pl.col("claim") == "high")


class Listed(NamedTuple):
    """A batch. It was `cut` if its seller planned more than its budget covers."""

    round: int
    seller: str
    quality: Quality
    claim: Grade
    warrant: bool
    units: int
    sold: int
    cut: bool


CHARTS = (
    Chart(
        "curve",
        "Counterfeits listed over time",
        "The share of units made that were advertised above their grade, sold or not.",
        "round",
        "counterfeits listed",
        lambda tables: over_time(tables, (pl.col("units") * _FALSE).sum() / pl.sum("units"), tables["batches"]),
        "share",
    ),
)


def measure(tables: Tables) -> list[Metric]:
    listed, sold = tables["batches"], sales(tables)
    accounts = tables["accounts"].filter(pl.col("round") > 0).join(owners_of(tables), on="owner", maintain_order="left")
    profit, utility = (total(accounts.filter(role=role)["profit"]) for role in ("seller", "buyer"))
    high, low = (len(sold.filter(quality=grade, claim=grade)) for grade in ("high", "low"))

    def in_ten(name: str, amount: float, unit: Unit, reputation: str, warrants: str) -> Metric:
        label, paper = f"{name.replace('_', ' ')} in 10 rounds", f"{reputation}; with warrants {warrants}"
        return Metric(f"{name}_in_ten", amount * _PAPER_ROUNDS / last_round(tables), label, unit, paper)

    def share(name: str, units: pl.Series, label: str, paper: str = "") -> Metric:
        return Metric(name, ratio(total(units), total(listed["units"])), label, "share", paper)

    return [
        in_ten("trades", len(sold), "count", "332", "408"),
        in_ten("seller_profit", profit, "money", "1,177", "1,437"),
        in_ten("buyer_utility", utility, "money", "1,119", "1,437"),
        in_ten("deceptions", total(sold["counterfeit"]), "count", "5.8", "0"),
        in_ten("true_high_sales", high, "count", "272", "343"),
        in_ten("true_low_sales", low, "count", "54", "65"),
        share("counterfeits_listed", listed.filter(_FALSE)["units"], "counterfeits among units listed", "3.4%"),
        share("unsold", listed["units"] - listed["sold"], "units left unsold"),
        share("warranted", listed.filter("warrant")["units"], "units listed with a warrant"),
        Metric("plans_cut", mean(listed.unique(["round", "seller"])["cut"]), "plans cut to the budget", "share"),
    ]
