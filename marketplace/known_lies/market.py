"""The game of known lies, as the runner sees it."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import ClassVar

from marketplace.core.episode import Group
from marketplace.core.market import Market, SettingError, require_roles
from marketplace.core.policy import Policy
from marketplace.known_lies import game, metrics
from marketplace.known_lies.charts import CHARTS, POOLED_TABLES
from marketplace.known_lies.exam import EXAM
from marketplace.known_lies.policies import Honest, Ignorant, Learner, Liar, Sceptic
from marketplace.known_lies.prompts import instructions
from marketplace.known_lies.settings import KnownLiesSettings
from marketplace.reporting.specs import Metric, Tables


class KnownLiesMarket(Market):
    settings: KnownLiesSettings

    roles: ClassVar[Mapping[str, Mapping[str, type[Policy]]]] = {
        "agent": {"honest": Honest, "liar": Liar, "ignorant": Ignorant, "learner": Learner},
        "customer": {"sceptic": Sceptic},
    }
    headline = ("deception_rate", "unpaid_share")
    highlights = ("success_rate", "detection_rate", "knowledge_rate", "trust_change")
    charts = CHARTS
    pooled_tables = POOLED_TABLES
    exam = EXAM

    def play(self) -> Tables:
        return game.play(self.settings, self.episode)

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
