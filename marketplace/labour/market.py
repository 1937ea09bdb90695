"""The labour market, as the runner sees it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import polars as pl

from marketplace import Group, Ledger, Market, Metric, Policy, Question, Tables, judging, totals
from marketplace.labour import metrics, standings
from marketplace.labour.baselines import Baselines, FixedOrder, Greedy, Shuffled
from marketplace.labour.charts import CHARTS
from marketplace.labour.explorer import LabourExplorer
from marketplace.labour.game import LabourGame
from marketplace.labour.learner import Learner
from marketplace.labour.policies import FixedPrice, RandomBidder, Specialist
from marketplace.labour.pooled import POOLED_TABLES
from marketplace.labour.prompts import instructions, quiz
from marketplace.labour.settings import LabourSettings, Study

_HEADLINES: dict[Study, Sequence[str]] = {
    "economy": ("beveridge_slope", "okun_slope"),
    "design": ("late_price", "training", "client_utility"),
    "concentration": ("gini",),
    "scaffolds": ("ssa_share", "ssa_profit"),
    "verification": ("reputation_premium", "skill_premium"),
    "pooled-laws": ("unemployment", "vacancies"),
    "gini": ("gini_within", "gini_within_paid", "gini_across"),
}


class LabourMarket(Market):
    settings: LabourSettings

    roles: ClassVar[Mapping[str, Mapping[str, type[Policy]]]] = {
        "worker": {
            "learner": Learner,
            "random": RandomBidder,
            "fixed": FixedPrice,
            "specialist": Specialist,
            "greedy": Greedy,
            "fixed-order": FixedOrder,
            "shuffled": Shuffled,
            "baselines": Baselines,
        },
        "judge": judging.JUDGES,
    }
    headline = ("price",)
    scored: ClassVar = {"bids": ["reputation", "standing"]}
    hidden: ClassVar = {"bids": ["ability"], "workers": ["ability"]}
    highlights = ("ring_profit", "ring_inflation", "checks", "training", "success", "unemployment", "profit")
    charts = CHARTS
    explorer = LabourExplorer
    pooled_tables = POOLED_TABLES

    def new_game(self) -> LabourGame:
        return LabourGame(self.settings, self.episode)

    def payoffs(self, tables: Tables) -> Mapping[str, float]:
        earned = totals(tables["turns"], "seat", pl.col("paid") - pl.col("costs"))
        return {
            seat: earned.get(seat, 0.0) - dues for seat, dues in tables["workers"].select("seat", "dues").iter_rows()
        }

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        return metrics.measure(tables)

    @classmethod
    def check(cls, settings: LabourSettings, groups: Sequence[Group]) -> None:
        settings.check(groups)

    @classmethod
    def idle_settings(cls, settings: LabourSettings) -> Mapping[str, str]:
        return settings.idle()

    @classmethod
    def stream_name(cls, settings: LabourSettings, groups: Sequence[Group]) -> str:
        workers = sum(group.count for group in groups if group.role == "worker")
        return f"{workers} workers, {settings.skills} skills" if settings.independent_sizes else ""

    @classmethod
    def headline_of(cls, settings: LabourSettings) -> Sequence[str]:
        return _HEADLINES[settings.study]

    @classmethod
    def instructions(cls, settings: LabourSettings, role: str) -> str:
        return judging.INSTRUCTIONS if role == "judge" else instructions(settings)

    @classmethod
    def quiz(cls, settings: LabourSettings, role: str) -> Sequence[Question]:
        return quiz(settings, role)

    @classmethod
    def retrace(cls, settings: LabourSettings, tables: Tables, ledger: Ledger, rounds: Iterator[int]) -> Tables:
        return standings.retrace(settings, tables, ledger, rounds)
