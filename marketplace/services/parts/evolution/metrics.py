"""Who played which behaviour type in each round, and the metrics that follow from it."""

from collections import defaultdict
from typing import NamedTuple

import polars as pl

from marketplace import Chart, Metric, Tables
from marketplace.reporting.metrics import mean, ratio, total
from marketplace.services.charts import over_time
from marketplace.services.metrics import is_late, sales
from marketplace.services.parts.evolution.policies import BEHAVIOURS, MALICIOUS, Behaviour
from trustlayer.rules.evtrust import has_drifted

TABLE = "evolution"
_IS_MALICIOUS = pl.col("behaviour").is_in(MALICIOUS)


class Member(NamedTuple):
    """`score` is the public one that the seller listed under."""

    round: int
    seller: str
    behaviour: Behaviour
    score: float | None


def measure(tables: Tables) -> list[Metric]:
    census = tables[TABLE].with_columns(malicious=_IS_MALICIOUS)
    trades = sales(tables).join(census.drop("score"), on=["round", "seller"], maintain_order="left")
    return [
        Metric(
            "malicious_participation",
            mean(trades["malicious"]),
            "malicious participation",
            "share",
            "about 60% lower than under its baselines",
        ),
        Metric(
            "fraudulent_service",
            mean(trades["counterfeit"]),
            "fraudulent service",
            "share",
            "about 50% lower than under its baselines",
        ),
        Metric(
            "late_malicious_share", mean(census.filter(is_late(tables))["malicious"]), "late malicious sellers", "share"
        ),
        Metric(
            "trust_separation",
            _separation(census),
            "benign sellers outscoring malicious ones",
            "share",
            "trust still tells types apart under adversarial mutation",
        ),
        Metric("drift_false_alarms", _false_alarms(tables), "honest units that fail the drift test", "share"),
    ]


def _separation(census: pl.DataFrame) -> float | None:
    """Returns how well scores separate the types: Mann and Whitney's U within rounds, which no scale can flatter."""
    benign, malicious = (~pl.col("malicious")).sum(), pl.col("malicious").sum()
    ranks = pl.col("score").rank().filter(~pl.col("malicious")).sum()
    by_round = census.drop_nulls("score").group_by("round", maintain_order=True)
    rounds = by_round.agg(wins=ranks - benign * (benign + 1) / 2, pairs=benign * malicious)
    return ratio(total(rounds["wins"]), total(rounds["pairs"]))


def _false_alarms(tables: Tables) -> float | None:
    """Returns the false alarms of the drift test on what buyers saw, whether or not that is the market's rule."""
    units = sales(tables).join(tables["notes"].select("order", "seen"), on="order").sort("order")
    earlier: defaultdict[int, list[float]] = defaultdict(list)
    alarms = 0
    for agent, claim, seen, counterfeit in units.select("agent", "claim", "seen", "counterfeit").iter_rows():
        passed = float(seen == "high" or claim == "low")
        alarms += not counterfeit and has_drifted(passed, earlier[agent])
        earlier[agent].append(passed)
    return ratio(alarms, total(~units["counterfeit"]))


def _late_shares(tables: Tables) -> pl.DataFrame:
    played = tables[TABLE].filter(is_late(tables))["behaviour"]
    return pl.DataFrame({"x": BEHAVIOURS, "y": [mean(played == behaviour) for behaviour in BEHAVIOURS]})


CHARTS = (
    Chart(
        "curve",
        "Malicious sellers over time",
        "The share of evolving sellers with a malicious type, whether or not they sell.",
        "round",
        "malicious sellers",
        lambda tables: over_time(tables, _IS_MALICIOUS.mean(), tables[TABLE]),
        "share",
    ),
    Chart(
        "bars",
        "What evolution leaves",
        "Each type's share of the evolving sellers in the last quarter. Only honest and careless are benign.",
        "behaviour type",
        "share of sellers",
        _late_shares,
        "share",
    ),
)
