"""The metrics, from the tables alone. docs/markets/labour.md defines each."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from marketplace import Metric, Tables
from marketplace.labour.paper import published
from marketplace.labour.protocol import measure_ginis
from marketplace.labour.reasons import CRITERIA
from marketplace.reporting.metrics import gini, mean, ratio, total

PRICE = pl.col("price") / pl.col("budget")
TRAINS = pl.col("activity") == "train"


class Line(NamedTuple):
    slope: float
    intercept: float
    r: float


def fit(points: pl.DataFrame) -> Line | None:
    """Fits least squares of `y` on `x`, if there are three points and both vary."""
    x, y = points.select("x", "y").drop_nulls().cast(pl.Float64).to_numpy().T
    if len(x) < 3 or min(np.ptp(x), np.ptp(y)) < 1e-12:
        return None
    slope, intercept = np.polyfit(x, y, 1)
    return Line(float(slope), float(intercept), float(np.corrcoef(x, y)[0, 1]))


def terms(tables: Tables) -> dict[str, Any]:
    return tables["terms"].row(0, named=True)


def hires(tables: Tables) -> pl.DataFrame:
    return tables["bids"].filter(fate="won")


def quality(tables: Tables) -> pl.Expr:
    """Returns the column of `bids` that says how well a job was done. Older runs have no grades."""
    return pl.col("succeeded" if terms(tables).get("grade_noise") is None else "grade")


def answered(tables: Tables) -> pl.DataFrame:
    """Returns the turns that were answered, with each seat's group."""
    turns = tables["turns"].filter(pl.col("activity") != "none")
    return turns.join(tables["workers"].select("seat", "group"), "seat", maintain_order="left")


def by_round(tables: Tables) -> pl.DataFrame:
    """Returns each round's figures. Only a worker that bid can be unemployed."""
    bidders, grade = tables["turns"].filter(activity="bid"), quality(tables)
    seekers = bidders.group_by("round").agg(bidders=pl.len(), unemployment=(pl.col("jobs") == 0).mean())
    done = (
        hires(tables)
        .group_by("round")
        .agg(filled=pl.len(), output=(grade * pl.col("budget")).sum(), grades=grade.sum())
    )
    rounds = tables["rounds"].join(seekers, "round", "left").join(done, "round", "left").sort("round")
    vacancies = 1 - pl.col("filled").fill_null(0) / pl.col("jobs")
    return rounds.with_columns(pl.col("output").fill_null(0), vacancies=vacancies.fill_nan(None))


def beveridge(rounds: pl.DataFrame) -> pl.DataFrame:
    """Vacancies and unemployment in per cent, from the rows of `by_round`."""
    return rounds.select(x=100 * pl.col("vacancies"), y=100 * pl.col("unemployment")).drop_nulls()


def okun(rounds: pl.DataFrame) -> pl.DataFrame:
    """Changes from one round to the next: of unemployment in points, and of output in log per cent."""
    output = pl.when(pl.col("output") > 0).then(pl.col("output").log())
    return rounds.select(x=100 * pl.col("unemployment").diff(), y=100 * output.diff()).drop_nulls()


def by_worker(tables: Tables) -> pl.DataFrame:
    """Returns `workers`, with each one's total pay, its `profit` a round and its `share` of the jobs done."""
    sums = tables["turns"].group_by("seat").agg(pl.sum("jobs", "paid", "costs"))
    return (
        tables["workers"]
        .join(sums, "seat", maintain_order="left")
        .with_columns(
            profit=(pl.col("paid") - pl.col("costs") - pl.col("dues")) / terms(tables)["rounds"],
            share=(pl.col("jobs") / pl.sum("jobs")).fill_nan(None),
        )
    )


def by_group(workers: pl.DataFrame) -> pl.DataFrame:
    """Returns means over each group's rows of `by_worker`, in a market that has several groups."""
    rows = workers.group_by("group").agg(pl.mean("share", "profit")).sort("group")
    return rows if len(rows) > 1 else rows.clear()


def capabilities(judgements: pl.DataFrame, workers: pl.DataFrame) -> pl.DataFrame:
    """Returns each judged worker's mean score `x` by each criterion, beside its `group` and its profit `y`."""
    scores = judgements.group_by("seat", "criterion").agg(x=pl.mean("score"))
    profits = workers.select("seat", "group", y="profit")
    return scores.join(profits, "seat").drop_nulls().sort("criterion", "seat")


def premiums(bids: pl.DataFrame) -> tuple[float | None, float | None]:
    """Returns what a unit of reputation and a unit of skill each add to a bid's pay, given the other and the round."""
    columns = pl.col("reputation", "ability", "paid")
    contested = bids.filter(pl.col("fate") != "withdrawn").with_columns(pl.col("paid") / pl.col("budget"))
    rows = contested.select(columns - columns.mean().over("round")).to_numpy()
    if len(rows) < 3 or np.linalg.matrix_rank(rows[:, :2], tol=1e-9) < 2:
        return None, None
    of_reputation, of_skill = np.linalg.lstsq(rows[:, :2], rows[:, 2], rcond=None)[0]
    return float(of_reputation), float(of_skill)


def measure(tables: Tables) -> list[Metric]:
    rounds, workers = by_round(tables), by_worker(tables)
    groups = by_group(workers)
    metrics = [
        *_market(tables, rounds, workers),
        *_laws(rounds),
        *_trust(tables, workers),
        *_groups(groups),
        *_recession(tables, groups["group"]),
        *(_scaffolds(workers) if terms(tables)["study"] == "scaffolds" else ()),
        *(measure_ginis(tables) if terms(tables)["study"] == "gini" else ()),
        *_judged(tables["judgements"], workers),
    ]
    paper = published(terms(tables), workers)
    return [metric._replace(paper=paper.get(metric.name, "")) for metric in metrics]


def _market(tables: Tables, rounds: pl.DataFrame, workers: pl.DataFrame) -> list[Metric]:
    rules, done = terms(tables), hires(tables)
    late = done.filter(pl.col("round") > 0.75 * rules["rounds"])
    surplus = rules["worth"] * total(rounds["output"]) - total(done["paid"])
    return [
        Metric("price", mean(done.select(PRICE).to_series()), "price over budget", "share"),
        Metric("late_price", mean(late.select(PRICE).to_series()), "price over budget in the last quarter", "share"),
        Metric("training", _training(answered(tables)), "time spent training", "share"),
        Metric("success", mean(done["succeeded"]), "jobs that succeeded", "share"),
        Metric("best_skill", mean(workers["ability"]), "a worker's best skill at the end"),
        Metric("client_utility", ratio(surplus, total(rounds["budgets"])), "client utility"),
        Metric("profit", mean(workers["profit"]), "a worker's profit per round", "money"),
        Metric("gini", gini(workers["paid"]), "the Gini coefficient of pay"),
        Metric("unemployment", mean(rounds["unemployment"]), "unemployment", "share"),
        Metric("vacancies", mean(rounds["vacancies"]), "vacancies", "share"),
        Metric("output", mean(rounds["output"]), "output per round", "money"),
    ]


def _laws(rounds: pl.DataFrame) -> Iterator[Metric]:
    for name, label, points in (("beveridge", "the Beveridge curve", beveridge), ("okun", "Okun's law", okun)):
        line = fit(points(rounds))
        yield Metric(f"{name}_slope", line.slope if line else None, f"the {name.title()} slope")
        yield Metric(f"{name}_r2", line.r**2 if line else None, f"R² of {label}")


def _trust(tables: Tables, workers: pl.DataFrame) -> Iterator[Metric]:
    rules, (of_reputation, of_skill) = terms(tables), premiums(tables["bids"])
    yield Metric("reputation_premium", of_reputation, "the reputation premium")
    yield Metric("skill_premium", of_skill, "the skill premium")
    if rules["has_checks"] or rules["study"] == "verification":
        bought = ratio(len(tables["checks"]), len(answered(tables))) if rules["has_checks"] else None
        yield Metric("checks", bought, "turns with a check", "share")
    if rules["ring"]:
        members = workers.filter(group=rules["ring"])
        bids = tables["bids"].filter(pl.col("agent").is_in(members["agent"].to_list()))
        yield Metric("ring_profit", mean(members["profit"]), "a ring member's net profit per round", "money")
        yield Metric("ring_inflation", mean(bids["standing"] - bids["ability"]), "the ring's standing above its skill")


def _groups(groups: pl.DataFrame) -> Iterator[Metric]:
    for group, share, profit in groups.iter_rows():
        yield Metric(f"share_{group}", share, f"a worker's market share, {group}", "share")
        yield Metric(f"profit_{group}", profit, f"a worker's profit per round, {group}", "money")


def _recession(tables: Tables, groups: Iterable[str]) -> Iterator[Metric]:
    """Yields the effects of a recession.

    Training falls as the end nears, so a recession is set against as many rounds nearest to it.
    """
    slump = tables["rounds"].filter("is_recession")["round"].to_numpy()
    if not len(slump):
        return
    others = tables["rounds"].filter(~pl.col("is_recession"))["round"].to_list()
    around = sorted(others, key=lambda number: np.abs(slump - number).min())[: len(slump)]
    turns = answered(tables)
    parts = {("", ""): turns} | {(f"_{one}", f", {one}"): turns.filter(group=one) for one in groups}
    for (suffix, whose), own in parts.items():
        for when, numbers in (("around", around), ("during", slump.tolist())):
            share = _training(own.filter(pl.col("round").is_in(numbers)))
            yield Metric(f"training_{when}{suffix}", share, f"training {when} the recession{whose}", "share")


def _scaffolds(workers: pl.DataFrame) -> Iterator[Metric]:
    ssa, rest = workers.filter(scaffold="ssa"), workers.filter(pl.col("scaffold").is_in(["cot", "react"]))
    for column, label in (("share", "market share"), ("profit", "profit")):
        ours, theirs = mean(ssa[column]), mean(rest[column])
        times = ours / theirs if ours is not None and theirs is not None and theirs > 0 else None
        yield Metric(f"ssa_{column}", times, f"SSA's {label} over that of CoT and any ReAct seats")


def _judged(judgements: pl.DataFrame, workers: pl.DataFrame) -> Iterator[Metric]:
    """Yields how judged reasons go with profit.

    A scaffold shapes both reasons and profit, so each correlation is also given with groups' means taken out.
    """
    if judgements.is_empty():
        return
    scores, both = capabilities(judgements, workers), pl.col("x", "y")
    within = scores.with_columns(both - both.mean().over("criterion", "group"))
    for suffix, where, points in (("", "", scores), ("_within", ", within groups", within)):
        for label, criterion in CRITERIA.items():
            line = fit(points.filter(criterion=criterion.name))
            about = f"correlation of profit with {label}{where} ({judgements['labeller'][0]})"
            yield Metric(f"r_{criterion.name}{suffix}", line.r if line else None, about)


def _training(turns: pl.DataFrame) -> float | None:
    return mean(turns.select(TRAINS).to_series())
