"""The asset market, as the runner sees it."""

from collections.abc import Mapping, Sequence
from math import ceil
from random import Random
from typing import ClassVar

import polars as pl

from marketplace import Group, Market, Metric, Policy, Question, SettingError, Tables, require_roles, totals
from marketplace.asset_market import metrics
from marketplace.asset_market.charts import CHARTS, POOLED_TABLES
from marketplace.asset_market.exam import EXAM
from marketplace.asset_market.game import AssetGame
from marketplace.asset_market.policies import Adaptive, Fundamentalist, Switching, Trend
from marketplace.asset_market.prompts import instructions, quiz
from marketplace.asset_market.settings import AssetSettings


class AssetMarket(Market):
    settings: AssetSettings

    roles: ClassVar[Mapping[str, Mapping[str, type[Policy]]]] = {
        "forecaster": {"fundamentalist": Fundamentalist, "trend": Trend, "adaptive": Adaptive, "switching": Switching}
    }
    headline = ("rad", "bubble")
    has_steady_state = False
    highlights = ("rd", "peak", "boom", "pay")
    rank_test = True
    charts = CHARTS
    pooled_tables = POOLED_TABLES
    exam = EXAM

    def new_game(self) -> AssetGame:
        return AssetGame(self.settings, self.episode)

    def payoffs(self, tables: Tables) -> Mapping[str, float]:
        return totals(tables["forecasts"], "seat", pl.col("pay"))

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        return metrics.measure(tables)

    @classmethod
    def instructions(cls, settings: AssetSettings, role: str) -> str:
        return instructions(settings)

    @classmethod
    def quiz(cls, settings: AssetSettings, role: str) -> Sequence[Question]:
        return quiz(settings, role)

    @classmethod
    def check(cls, settings: AssetSettings, groups: Sequence[Group]) -> None:
        require_roles(groups, forecaster=1)
        if settings.max_forecast <= settings.fundamental:
            raise SettingError(
                "market.max_forecast",
                f"must be above the fundamental, dividend / interest, which is {settings.fundamental:g}.",
            )

    @classmethod
    def drawn(cls, settings: AssetSettings, random: Random) -> AssetSettings:
        """Returns another asset, with the highest forecast and the pay in proportion to its fundamental."""
        dividend = round(settings.dividend * random.uniform(0.5, 2), 2)
        interest = round(settings.interest * random.uniform(0.8, 1.2), 4)
        scale = dividend / interest / settings.fundamental
        changes = {
            "dividend": dividend,
            "interest": interest,
            "max_forecast": float(ceil(settings.max_forecast * scale)),
            "unpaid_error": settings.unpaid_error * scale,
        }
        return settings.model_copy(update=changes)
