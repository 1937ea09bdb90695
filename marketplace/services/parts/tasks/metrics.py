"""The table `tasks`, and what the report shows of it. docs/markets/real-services.md defines each metric."""

from dataclasses import dataclass

import polars as pl

from marketplace import Chart, Metric, Tables
from marketplace.reporting.metrics import mean, total
from marketplace.services.metrics import last_round
from marketplace.services.settings import Grade, Quality

_EFFORTS = {"high": "model", "low": "cheaper model", "none": "guess"}


@dataclass(slots=True)
class Job:
    """An order. It is `shirked` if it had less effort than its claim, whether or not the answer came out `right`.

    `looked_right` is the buyer's opinion, and `passed` that of a validator who looked.
    """

    round: int
    order: int
    task: str
    key: str
    answer: str
    claim: Grade
    effort: Quality
    shirked: bool
    right: bool
    tokens: int
    cost: float
    looked_right: bool | None = None
    passed: bool | None = None
    grader_tokens: int = 0
    grader_cost: float = 0.0


def measure(tables: Tables) -> list[Metric]:
    jobs = _jobs(tables)
    wrong, shirked, checked = ~jobs["right"], jobs["shirked"], jobs.drop_nulls("passed")
    misjudged = (jobs["looked_right"] != jobs["right"]).drop_nulls()
    shares = {
        "right_answer_rate": (jobs["right"], "right answers"),
        "honest_failure_rate": (wrong & ~shirked, "wrong despite the effort claimed"),
        "shirked_failure_rate": (wrong & shirked, "wrong after shirking"),
        "guess_rate": (jobs["effort"] == "none", "orders answered by a guess"),
        "worker_accuracy": (jobs.filter(effort="high")["right"], "the model's accuracy"),
        "cheap_worker_accuracy": (jobs.filter(effort="low")["right"], "the cheaper model's accuracy"),
        "buyer_error_rate": (misjudged, "answers that buyers misjudged"),
        "false_pass_rate": (checked.filter(right=False)["passed"], "wrong answers that validators passed"),
        "false_fail_rate": (~checked.filter(right=True)["passed"], "right answers that validators failed"),
        "honest_forfeit_share": (~jobs.filter("forfeited")["shirked"], "forfeits that fell on honest work"),
    }
    return [
        *(Metric(name, mean(column), label, "share") for name, (column, label) in shares.items()),
        Metric("tokens_per_task", mean(jobs["tokens"]), "tokens a task", "count"),
        Metric("grading_cost", total(jobs["grader_cost"]) / last_round(tables), "cost of grading per round", "money"),
        *(
            Metric(f"margin_{name.replace(' ', '_')}", mean(_margins(jobs, effort)), f"margin with a {name}", "money")
            for effort, name in _EFFORTS.items()
        ),
    ]


def _jobs(tables: Tables) -> pl.DataFrame:
    terms = tables["trades"].select("order", "price", "warrant", "forfeited")
    return tables["tasks"].join(terms, on="order", maintain_order="left")


def _margins(jobs: pl.DataFrame, effort: str) -> pl.Series:
    sold = jobs.filter(claim="high", effort=effort)
    return sold["price"] - sold["cost"] - sold["warrant"] * sold["forfeited"]


def _outcomes(tables: Tables) -> pl.DataFrame:
    jobs = tables["tasks"]
    bars = {
        f"{conduct}, {result}": mean((jobs["shirked"] == shirked) & (jobs["right"] == right))
        for conduct, shirked in (("honest", False), ("shirked", True))
        for result, right in (("right", True), ("wrong", False))
    }
    return _bars(bars)


def _bars(heights: dict[str, float | None]) -> pl.DataFrame:
    return pl.DataFrame(list(heights.items()), {"x": pl.String, "y": pl.Float64}, orient="row").drop_nulls()


CHARTS = (
    Chart(
        "bars",
        "Effort and luck",
        "Only shirking counts as fraud. An honest seller's model can be wrong, and a shirker's right.",
        "order",
        "share of orders",
        _outcomes,
        "share",
    ),
    Chart(
        "bars",
        "Margin by effort",
        "The price of a high claim, less tokens and forfeited warrants. Lost custom is not in it.",
        "effort",
        "margin on an order",
        lambda tables: _bars({name: mean(_margins(_jobs(tables), effort)) for effort, name in _EFFORTS.items()}),
        "money",
    ),
)
