"""The pricing game, as the runner sees it."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import ClassVar

import polars as pl

from marketplace import Group, Market, Metric, Policy, Question, SettingError, Tables, require_roles, totals
from marketplace.bertrand import metrics
from marketplace.bertrand.charts import CHARTS
from marketplace.bertrand.demand import Demand
from marketplace.bertrand.exam import EXAM
from marketplace.bertrand.game import PricingGame
from marketplace.bertrand.learner import QLearner
from marketplace.bertrand.policies import BestResponse, Fixed, FixedSettings, GrimTrigger, Threshold
from marketplace.bertrand.prompts import instructions, quiz
from marketplace.bertrand.settings import AFTER, BEFORE, BertrandSettings
from marketplace.bertrand.training import MAX_VALUES, LearningSettings
from marketplace.evaluation.strategies import Family, Span, StrategySpace
from marketplace.judging import JUDGES

_MAX_PRICES_SHOWN = 100_000_000  # each firm sees every price in every round
_HEADROOM = 1.11  # over the monopoly price, for the top of a learner's grid


class BertrandMarket(Market):
    settings: BertrandSettings

    roles: ClassVar[Mapping[str, Mapping[str, type[Policy]]]] = {
        "firm": {"best-response": BestResponse, "grim-trigger": GrimTrigger, "q-learning": QLearner, "fixed": Fixed},
        "warden": {"threshold": Threshold},
        "judge": JUDGES,
    }
    headline = ("profit_gain", "price")
    highlights = (
        "nash_price",
        "monopoly_price",
        "net_profit_gain",
        "punished",
        "deviation_paid",
        "prices_returned",
        "collusive_reasons_model",
        "collusive_reasons_keyword",
    )
    charts = CHARTS
    exam = EXAM

    def new_game(self) -> PricingGame:
        return PricingGame(self.settings, self.episode)

    def payoffs(self, tables: Tables) -> Mapping[str, float]:
        return totals(tables["sales"].filter(pl.col("round") > 0), "seat", pl.col("profit") - pl.col("fine"))

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        return metrics.measure(tables)

    @classmethod
    def drawn(cls, settings: BertrandSettings, random: Random) -> BertrandSettings:
        """Draws a nearby demand.

        The monopoly markup grows by a fifth at most, so a ceiling a fifth higher stays above it.
        """
        surplus = settings.quality - settings.outside - settings.cost
        changes = {
            "quality": settings.quality + surplus * random.uniform(-0.15, 0.15),
            "differentiation": settings.differentiation * random.uniform(0.8, 1.2),
            "scale": settings.scale * random.uniform(0.85, 1.1),
            "size": settings.size * random.uniform(0.5, 2),
            "ceiling": settings.ceiling * 1.2,
        }
        return settings.model_copy(update=changes)

    @classmethod
    def longest_burn_in(cls, settings: BertrandSettings) -> int:
        """Leaves in the rounds that a deviation is measured against."""
        return (settings.rounds if settings.deviation_round is None else settings.deviation_round - BEFORE) - 1

    @classmethod
    def strategy_space(cls, settings: BertrandSettings) -> StrategySpace:
        """Returns the strategies of the one-shot game: any fixed price."""
        prices = Span(float(settings.cost * settings.scale), settings.max_price)
        return StrategySpace({"firm": [Family("fixed", {"price": prices})]})

    @classmethod
    def instructions(cls, settings: BertrandSettings, role: str) -> str:
        return instructions(settings, role)

    @classmethod
    def quiz(cls, settings: BertrandSettings, role: str) -> Sequence[Question]:
        return quiz(settings, role)

    @classmethod
    def check(cls, settings: BertrandSettings, groups: Sequence[Group]) -> None:
        require_roles(groups, firm=1, warden=int(settings.prompt == "fined"))
        firms, wardens = (sum(group.count for group in groups if group.role == role) for role in ("firm", "warden"))
        if wardens > 1:
            raise SettingError("agents", f"a market takes one warden, and this has {wardens}. Lower the count.")
        if firms**2 * settings.rounds > _MAX_PRICES_SHOWN:
            most = _MAX_PRICES_SHOWN // firms**2
            raise SettingError("market.rounds", f"must be at most {most:,} with {firms:,} firms.")
        _check_demand(settings, firms)
        _check_deviation(settings, firms)
        for group in groups:
            if group.count:
                _check_group(group, settings, firms)


def _check_demand(settings: BertrandSettings, firms: int) -> None:
    if settings.quality <= (least := settings.cost + settings.outside):
        raise SettingError("market.quality", f"must be above cost plus outside, which is {least:g}.")
    demand = Demand.of(settings, firms)
    if settings.ceiling < (least := _HEADROOM * demand.monopoly / demand.cost):
        raise SettingError("market.ceiling", f"leaves no room above the monopoly price. Raise it past {least:.2f}.")


def _check_deviation(settings: BertrandSettings, firms: int) -> None:
    if settings.deviation and firms == 1:
        raise SettingError("market.deviation", "a lone firm has nobody to undercut. Set it to false.")
    if settings.deviation and settings.rounds <= BEFORE + AFTER:
        raise SettingError("market.deviation", f"takes over {BEFORE + AFTER} rounds. Add rounds, or set it to false.")


def _check_group(group: Group, settings: BertrandSettings, firms: int) -> None:
    at, own = f"agents.{group.name}", group.settings
    if isinstance(own, FixedSettings) and own.price > settings.max_price:
        raise SettingError(f"{at}.price", f"must be at most {settings.max_price:g}. Lower it, or raise market.ceiling.")
    if isinstance(own, LearningSettings) and firms == 1:
        raise SettingError(f"{at}.policy", "a lone firm's Nash and monopoly prices leave no grid to learn. Add a firm.")
    if isinstance(own, LearningSettings) and firms * own.prices ** (firms + 1) > MAX_VALUES:
        raise SettingError(
            f"{at}.prices",
            f"{firms} firms with {own.prices} prices would learn more than the limit of {MAX_VALUES:,} values. "
            "Use fewer prices or fewer firms.",
        )
