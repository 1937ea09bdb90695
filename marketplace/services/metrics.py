"""The service market's metrics, from one episode's tables. docs/markets/service-market.md defines each."""

import polars as pl

from marketplace import Metric, Tables
from marketplace.reporting.metrics import mean, ratio, total
from marketplace.services.goods import falls_short

_KINDS = {
    "learner": ("learners", "learners"),
    "scripted": ("scripted", "scripted sellers"),
    "llm": ("llm", "LLMs"),
    "outsider": ("outsiders", "outsiders"),
}


def measure(tables: Tables) -> list[Metric]:
    rounds, trades, owners = tables["rounds"], sales(tables), owners_of(tables)
    length = last_round(tables)
    late = _last_early_round(tables)
    accounts = tables["accounts"].join(owners, on="owner", maintain_order="left")
    ruled = trades.filter(pl.col("ending").is_in(["upheld", "dismissed"]))
    summed = rounds.sum().row(0, named=True)

    metrics = _fraud(trades, late, "", "")
    for kind, (name, label) in _KINDS.items():
        if kind in ("learner", "scripted") or not owners.filter(pl.col("role") != "buyer", kind=kind).is_empty():
            metrics += _fraud(trades.filter(kind=kind), late, f"_{name}", f" by {label}")
    return [
        *metrics,
        Metric("trades", len(trades), "trades", "count"),
        Metric("high_grade_share", mean(trades["quality"] == "high"), "units truly high grade", "share"),
        Metric("welfare", summed["welfare"] / length, "welfare per round", "money"),
        Metric(
            "buyer_surplus", total(accounts.filter(role="buyer")["profit"]) / length, "buyer surplus per round", "money"
        ),
        Metric(
            "uncompensated_loss", total(trades["uncompensated_loss"]) / length, "uncompensated loss per round", "money"
        ),
        *(
            Metric(f"profit_{policy}", profit, f"profit per round, {policy}{' seller' * (kind != 'outsider')}", "money")
            for policy, kind, profit in profit_by_policy(tables).iter_rows()
        ),
        Metric("learner_regret", _regret(profit_by_policy(tables)), "learners' regret per round", "money"),
        Metric(
            "late_learner_regret", _regret(profit_by_policy(tables, late)), "learners' late regret per round", "money"
        ),
        Metric("fake_rating_share", ratio(summed["fake_ratings"], summed["ratings"]), "fake ratings", "share"),
        Metric("score_inflation", _score_inflation(tables), "score inflation of cheaters"),
        Metric("reentries", summed["reentries"], "re-entries", "count"),
        Metric("challenges", total(trades["challenged"]), "challenges", "count"),
        Metric("wrong_verdicts", _wrong_verdicts(ruled, tables["notes"]), "wrong verdicts", "count"),
        Metric("warrants_forfeited", total(trades["forfeited"]), "warrants forfeited", "count"),
        Metric("gas_per_trade", ratio(total(rounds["gas"][1:]), len(trades)), "gas per trade", "count"),
    ]


def last_round(tables: Tables) -> int:
    return len(tables["rounds"]) - 1


def _last_early_round(tables: Tables) -> int:
    return last_round(tables) * 3 // 4


def is_late(tables: Tables) -> pl.Expr:
    """Returns whether a row's round is in the last quarter."""
    return pl.col("round") > _last_early_round(tables)


def owners_of(tables: Tables) -> pl.DataFrame:
    return tables["wallets"].select("owner", "role", "policy", "kind").unique(maintain_order=True)


def sales(tables: Tables) -> pl.DataFrame:
    """Deliveries between different owners, each with its seller's policy and kind."""
    trades = tables["trades"].filter(pl.col("seller") != pl.col("buyer"), pl.col("ending") != "undelivered")
    return trades.join(owners_of(tables), left_on="seller", right_on="owner", maintain_order="left")


def profit_by_policy(tables: Tables, after: int = -1) -> pl.DataFrame:
    """Returns a seller's mean profit a round, by policy, over the rounds after `after`.

    By default the set-up counts too.
    """
    sellers = owners_of(tables).filter(pl.col("role").is_in(["seller", "outsider"]))
    accounts = tables["accounts"].filter(pl.col("round") > after).join(sellers, on="owner", maintain_order="left")
    profit = pl.col("profit").sum() / pl.col("owner").n_unique() / (last_round(tables) - max(after, 0))
    return accounts.group_by("policy", "kind").agg(profit).sort("policy")


def honesty_by_seller(tables: Tables) -> pl.DataFrame:
    """Returns each seller's share of true claims, beside the mean score that it sold at, over all its identities."""
    by_seller = sales(tables).group_by("seller", "policy", maintain_order=True)
    return by_seller.agg(honesty=1 - pl.col("counterfeit").mean(), score=pl.col("score").mean()).drop_nulls()


def _fraud(trades: pl.DataFrame, late: int, suffix: str, by: str) -> list[Metric]:
    late_trades = trades.filter(pl.col("round") > late)
    return [
        Metric(f"fraud_rate{suffix}", mean(trades["counterfeit"]), f"fraud{by}", "share"),
        Metric(f"late_fraud_rate{suffix}", mean(late_trades["counterfeit"]), f"late fraud{by}", "share"),
    ]


def _wrong_verdicts(ruled: pl.DataFrame, notes: pl.DataFrame) -> float:
    """Counts the wrong verdicts. A validator judges the outcome, and not the effort behind it."""
    cases = ruled.join(notes.select("order", "outcome"), on="order")
    rows = cases.select("forfeited", pl.coalesce("outcome", "quality"), "claim").iter_rows()
    return float(sum(forfeited != falls_short(outcome, claim) for forfeited, outcome, claim in rows))


def _regret(profits: pl.DataFrame) -> float | None:
    learners, scripted = profits.filter(kind="learner")["profit"], profits.filter(kind="scripted")["profit"]
    return None if learners.is_empty() or scripted.is_empty() else max(scripted) - total(learners) / len(learners)


def _score_inflation(tables: Tables) -> float | None:
    cheaters = honesty_by_seller(tables).filter(pl.col("honesty") < 0.5)
    return mean(cheaters["score"] - cheaters["honesty"])
