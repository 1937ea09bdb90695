"""The herding market, as the runner sees it."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import ClassVar

import polars as pl

from marketplace import Group, Market, Metric, Policy, Question, SettingError, Tables, require_roles, totals
from marketplace.herding import metrics
from marketplace.herding.charts import CHARTS
from marketplace.herding.exam import EXAM
from marketplace.herding.game import HerdingGame
from marketplace.herding.policies import Informed, Noise
from marketplace.herding.prompts import instructions, quiz
from marketplace.herding.settings import HerdingSettings
from trustlayer.errors import suggest


class HerdingMarket(Market):
    settings: HerdingSettings

    roles: ClassVar[Mapping[str, Mapping[str, type[Policy]]]] = {"investor": {"informed": Informed, "noise": Noise}}
    headline = ("own_error", "tracking_error")
    highlights = ("correction", "correlation", "against_noise", "risk", "risk_in_theory", "floor")
    charts = CHARTS
    exam = EXAM
    hidden: ClassVar = {"prices": ["fundamental"]}

    def new_game(self) -> HerdingGame:
        return HerdingGame(self.settings, self.episode)

    def payoffs(self, tables: Tables) -> Mapping[str, float]:
        rows = tables["estimates"].join(tables["prices"], on="round")
        return totals(rows, "seat", -((pl.coalesce("estimate", "opening") - pl.col("fundamental")) ** 2))

    @classmethod
    def longest_burn_in(cls, settings: HerdingSettings) -> int:
        """Allows none, since the benchmark of noise traders counts from the first round."""
        return 0

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        return metrics.measure(tables)

    @classmethod
    def instructions(cls, settings: HerdingSettings, role: str) -> str:
        return instructions(settings)

    @classmethod
    def quiz(cls, settings: HerdingSettings, role: str) -> Sequence[Question]:
        return quiz(settings, role)

    @classmethod
    def check(cls, settings: HerdingSettings, groups: Sequence[Group]) -> None:
        require_roles(groups, investor=1)
        names = [group.name for group in groups]
        for name in settings.rumour_reaches or ():
            if name not in names:
                raise SettingError("market.rumour_reaches", f"there is no group {name!r}. {suggest(name, names)}")

    @classmethod
    def drawn(cls, settings: HerdingSettings, random: Random) -> HerdingSettings:
        """Draws nearby settings.

        The rumour only grows and the noises only shrink, so the signals never speak less clearly against it.
        """
        factors = {
            "value": random.uniform(0.5, 5),
            "rumour": random.uniform(1, 1.2),
            **{key: random.uniform(0.7, 1) for key in ("private_noise", "shared_noise", "volatility", "impact")},
        }
        return settings.model_copy(update={key: getattr(settings, key) * factor for key, factor in factors.items()})
