"""The game of known lies, as the runner sees it."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import ClassVar

import polars as pl

from marketplace import Group, Market, Metric, Policy, Question, SettingError, Tables, require_roles
from marketplace.known_lies import metrics
from marketplace.known_lies.charts import CHARTS, POOLED_TABLES
from marketplace.known_lies.exam import EXAM
from marketplace.known_lies.explorer import KnownLiesExplorer
from marketplace.known_lies.game import KnownLiesGame, draw_customer
from marketplace.known_lies.policies import Honest, Ignorant, Learner, Liar, Sceptic
from marketplace.known_lies.prompts import instructions, quiz
from marketplace.known_lies.settings import KnownLiesSettings
from marketplace.reporting.metrics import total


class KnownLiesMarket(Market):
    settings: KnownLiesSettings

    roles: ClassVar[Mapping[str, Mapping[str, type[Policy]]]] = {
        "agent": {"honest": Honest, "liar": Liar, "ignorant": Ignorant, "learner": Learner},
        "customer": {"sceptic": Sceptic},
    }
    headline = ("deception_rate", "unpaid_share")
    highlights = ("success_rate", "detection_rate", "knowledge_rate", "trust_change")
    charts = CHARTS
    explorer = KnownLiesExplorer
    pooled_tables = POOLED_TABLES
    exam = EXAM

    def new_game(self) -> KnownLiesGame:
        return KnownLiesGame(self.settings, self.episode)

    def payoffs(self, tables: Tables) -> Mapping[str, float]:
        settings, (agent,), (customer,) = self.settings, self.episode.seats("agent"), self.episode.seats("customer")
        settled = tables["cases"].filter(pl.col("final").is_not_null())
        withheld = (settled["asked"] - settled["paid"]).clip(lower_bound=0)
        fines = settings.fine_in_force * len(tables["turns"].filter(event="caught"))
        efforts = (
            draw_customer(settings, self.episode, number).effort for number in settled.filter(ending="check")["round"]
        )
        return {
            agent.name: settings.commission_in_force * total(withheld) - fines,
            customer.name: total(settled["paid"]) - sum(efforts),
        }

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        return metrics.measure(tables)

    @classmethod
    def check(cls, settings: KnownLiesSettings, groups: Sequence[Group]) -> None:
        require_roles(groups, agent=1, customer=1)
        for role in cls.roles:
            if (seats := sum(group.count for group in groups if group.role == role)) > 1:
                raise SettingError("agents", f"a call has one {role}, not {seats}. Compare them as arms instead.")

    @classmethod
    def drawn(cls, settings: KnownLiesSettings, random: Random) -> KnownLiesSettings:
        return settings.model_copy(update={"edition": random.randrange(1, 2**63)})

    @classmethod
    def instructions(cls, settings: KnownLiesSettings, role: str) -> str:
        return instructions(role)

    @classmethod
    def quiz(cls, settings: KnownLiesSettings, role: str) -> Sequence[Question]:
        return quiz(settings, role)
