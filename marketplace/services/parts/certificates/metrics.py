"""Who was certified, and what the certificates were worth."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from marketplace import Chart, Metric, Tables
from marketplace.reporting.metrics import mean, total
from marketplace.services.metrics import last_round, owners_of, sales
from trustlayer.clients.certificates import Verdict


@dataclass(slots=True)
class Application:
    """One identity's. `cost` is the fee and both sides' gas, in dollars, and `revoked` is a round."""

    round: int
    seller: str
    agent: int
    request: bytes
    verdict: Verdict
    cost: float = 0.0
    revoked: int | None = None


class Screened(NamedTuple):
    """A seller's round. `false` is None if it listed nothing."""

    round: int
    seller: str
    certified: bool
    false: bool | None


def measure(tables: Tables) -> list[Metric]:
    screened, applied = tables["screened"], tables["certificates"]
    sold = sales(tables).join(screened, on=["round", "seller"])
    honest = screened.filter(pl.col("false").cast(int).max().over("seller") == 0)
    return [
        Metric("certified_share", mean(screened["certified"]), "sellers certified", "share"),
        Metric("fraud_rate_certified", mean(sold.filter("certified")["counterfeit"]), "fraud if certified", "share"),
        Metric(
            "fraud_rate_uncertified",
            mean(sold.filter(~pl.col("certified"))["counterfeit"]),
            "fraud if not certified",
            "share",
        ),
        Metric("honest_shut_out", mean(~honest["certified"]), "honest sellers shut out", "share"),
        Metric("certificates_revoked", applied["revoked"].count(), "certificates revoked", "count"),
        Metric("certification_cost", total(applied["cost"]) / last_round(tables), "cost of tests per round", "money"),
    ]


def _by_policy(tables: Tables) -> pl.DataFrame:
    screened = tables["screened"].join(owners_of(tables), left_on="seller", right_on="owner")
    return screened.group_by(x="policy").agg(y=pl.col("certified").mean()).sort("x")


CHARTS = (
    Chart(
        "bars",
        "Who holds a certificate",
        "The share of rounds in which a seller of each policy held one.",
        "policy",
        "certified",
        _by_policy,
        "share",
    ),
)
