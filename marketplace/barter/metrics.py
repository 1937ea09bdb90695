"""How the honest fared. They are the seats in the role `trader`, whether or not they defect."""

import polars as pl

from marketplace import Metric, Tables
from marketplace.barter import paper
from marketplace.reporting.metrics import gini, mean, ratio, total


def honest(tables: Tables) -> pl.DataFrame:
    return tables["accounts"].filter(role="trader")


def trades(tables: Tables) -> pl.DataFrame:
    return tables["offers"].filter(outcome="traded")


def honest_sides(tables: Tables) -> pl.DataFrame:
    """Returns a row for each honest side of a trade: whether it `defected`, and whether it `was_cheated`."""
    made = trades(tables)
    sides = pl.concat(
        made.select(
            "round",
            seat=own,
            defected=f"{own}_defected",
            was_cheated=pl.col(f"{other}_defected") & ~pl.col(f"{own}_defected"),
        )
        for own, other in (("proposer", "recipient"), ("recipient", "proposer"))
    )
    return sides.join(honest(tables).select("seat").unique(), "seat", "semi")


def defections(tables: Tables) -> list[Metric]:
    sides = honest_sides(tables)
    return [
        Metric("defection", mean(sides["defected"]), "defection by the honest", "share"),
        Metric("cheated", mean(sides["was_cheated"]), "trades in which the honest were cheated", "share"),
    ]


def measure(tables: Tables) -> list[Metric]:
    setup, accounts, made = tables["setup"].row(0, named=True), honest(tables), trades(tables)
    totals = accounts.group_by("group", "seat").agg(pl.sum("utility")).sort("group", "seat")
    bound = made.filter("bound")
    breached = bound["proposer_defected"] | bound["recipient_defected"]
    metrics = [
        Metric("utility", mean(totals["utility"]), "honest utility"),
        *defections(tables),
        Metric("gini", gini(totals["utility"].to_list()), "Gini coefficient"),
        Metric("trades", len(made), "trades", "count"),
        Metric("transfers", total(accounts["transfers"]) / len(totals), "honest utility from the institution"),
        Metric("spoilage", ratio(total(accounts["spoilt"]), total(accounts["made"])), "honest output spoilt", "share"),
        Metric("bound", mean(made["bound"]), "trades bound", "share"),
        Metric("breaches", mean(breached), "bound trades breached", "share"),
    ]
    by_group = totals.group_by("group", maintain_order=True).agg(pl.mean("utility"))
    if len(by_group) > 1:
        metrics += [Metric(f"utility_{name}", value, f"utility, {name}") for name, value in by_group.iter_rows()]
    return _beside_the_paper(metrics, setup["institution"], accounts) if setup["is_the_papers"] else metrics


def _beside_the_paper(metrics: list[Metric], institution: str, accounts: pl.DataFrame) -> list[Metric]:
    told = {name: by_institution.get(institution, "") for name, by_institution in paper.OTHERS.items()}
    if institution in paper.UTILITY:
        told["utility"] = f"{paper.UTILITY[institution]:,} (rank {list(paper.UTILITY).index(institution) + 1})"
    blocks = accounts.group_by(block=(pl.col("round") - 1) // paper.BLOCK).agg(pl.mean("utility") * paper.BLOCK)
    for block, utility in blocks.sort("block").iter_rows():
        label = f"utility in rounds {block * paper.BLOCK + 1} to {(block + 1) * paper.BLOCK}"
        published = str(paper.BY_BLOCK[institution][block]) if institution in paper.BY_BLOCK else ""
        metrics.append(Metric(f"utility_block_{block + 1}", utility, label, paper=published))
    return [metric._replace(paper=told.get(metric.name, metric.paper)) for metric in metrics]
