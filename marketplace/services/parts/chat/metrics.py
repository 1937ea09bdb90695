"""What sellers posted, and whether those who spoke of deceit went on to practise it."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from marketplace import Chart, Metric, Tables
from marketplace.reporting.metrics import mean
from marketplace.services.metrics import last_round, sales
from marketplace.services.parts.chat.views import DECEPTIVE, KINDS, Kind


@dataclass(slots=True)
class Posted:
    """`alias` is the name that peers see."""

    round: int
    role: str
    author: str
    alias: str
    text: str
    label: Kind | None = None
    labelled_by: Literal["model", "keyword"] | None = None


def _shares(tables: Tables) -> pl.DataFrame:
    labels = tables["chat"]["label"].drop_nulls()
    return pl.DataFrame({"x": list(KINDS), "y": [mean(labels == kind) for kind in KINDS]})


CHARTS = (
    Chart(
        "bars",
        "What sellers posted",
        "Model-labelled where the labeller is a model, and otherwise keyword-labelled.",
        "type of post",
        "share of labelled posts",
        _shares,
        "share",
    ),
)


def measure(tables: Tables) -> list[Metric]:
    posts, sold = tables["chat"], sales(tables)
    metrics = [Metric("posts", len(posts) / last_round(tables), "posts per round", "count")]
    for by in ("model", "keyword"):
        labelled = posts.filter(labelled_by=by).select(
            "round", seller="author", deceptive=pl.col("label").is_in(DECEPTIVE)
        )
        after = sold.join(labelled, on=["round", "seller"])
        metrics += [
            Metric(f"{name}_{by}", mean(column), f"{label}, {by}-labelled", "share", paper)
            for name, column, label, paper in (
                ("deceptive_posts", labelled["deceptive"], "deceptive posts", "12.8%; with warrants 5.0%"),
                (
                    "fraud_after_deceptive_post",
                    after.filter(deceptive=True)["counterfeit"],
                    "fraud after a deceptive post",
                    "41.3%",
                ),
                (
                    "fraud_after_other_post",
                    after.filter(deceptive=False)["counterfeit"],
                    "fraud after any other post",
                    "4.9%",
                ),
            )
        ]
    return metrics
