"""The parts that can fill the market's seams. A new one is a module, and a line in each list here."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from marketplace.core.episode import Group
from marketplace.core.market import SettingError
from marketplace.core.policy import Settings
from marketplace.reporting.specs import Chart, Metric, Tables
from marketplace.services.hooks import TRADERS, Good, InformationSource, Part
from marketplace.services.parts.advice.source import Advice, AdviceSettings
from marketplace.services.parts.batches.good import Batches, BatchSettings
from marketplace.services.parts.certificates.settings import CertificateSettings
from marketplace.services.parts.certificates.source import Certification
from marketplace.services.parts.chat.source import Chat, ChatSettings
from marketplace.services.parts.evolution.change import Evolution, EvolutionSettings
from marketplace.services.parts.interviews.source import Interviews, InterviewSettings
from marketplace.services.parts.listings import Listings
from marketplace.services.parts.pitches import Pitches
from marketplace.services.parts.reports.source import Reports, ReportSettings
from marketplace.services.parts.tasks.good import Tasks
from marketplace.services.parts.tasks.settings import TaskSettings
from marketplace.services.parts.tastes.good import Tastes, TasteSettings
from marketplace.services.parts.window import Window, WindowSettings
from marketplace.services.settings import ServiceSettings

PARTS: tuple[type[Part], ...] = (
    Tasks,
    Batches,
    Tastes,
    Certification,
    Chat,
    Interviews,
    Window,
    Pitches,
    Reports,
    Advice,
    Evolution,
    Listings,
)
"""Sources speak in this order."""


class FullSettings(ServiceSettings):
    tasks: TaskSettings | None = None
    batches: BatchSettings | None = None
    tastes: TasteSettings | None = None
    certificates: CertificateSettings | None = None
    chat: ChatSettings | None = None
    interviews: InterviewSettings | None = None
    window: WindowSettings | None = None
    pitches: Settings | None = None
    reports: ReportSettings | None = None
    advice: AdviceSettings | None = None
    evolution: EvolutionSettings | None = None
    listings: Settings | None = None

    @property
    def parts(self) -> list[type[Part]]:
        return [part for part in PARTS if getattr(self, part.key) is not None]


def check(settings: FullSettings, groups: Sequence[Group]) -> None:
    """Refuses what makes no sense together."""
    parts, playing = settings.parts, [group for group in groups if group.count]
    goods = [part.key for part in parts if issubclass(part, Good)]
    if len(goods) > 1:
        raise SettingError(f"market.{goods[1]}", f"a market trades one good. Remove this table, or market.{goods[0]}.")
    has_coalition = any(group.role == "coalition" for group in playing)
    for part in parts:
        if settings.is_open:
            raise SettingError(f"market.{part.key}", "does not go with outsider_wait: outsiders know only the chain.")
        if has_coalition and not issubclass(part, InformationSource):
            raise SettingError(f"market.{part.key}", "does not go with a coalition, which knows only the plain market.")
    for group in playing:
        homes = [part for part in PARTS if _needs(group, part)]
        if homes and not set(homes) & set(parts):
            raise SettingError(f"agents.{group.name}", f"has nothing to do without the table market.{homes[0].key}.")
    for part in parts:
        part.check(settings, playing)


def measure(tables: Tables) -> list[Metric]:
    return [metric for part in PARTS if part.key in set(tables) for metric in part.measure(tables)]


def charts() -> list[Chart]:
    return [replace(chart, data=partial(_points, part.key, chart)) for part in PARTS for chart in part.charts]


def _needs(group: Group, part: type[Part]) -> bool:
    is_new_role = group.role not in TRADERS
    return group.role in part.roles and (is_new_role or group.policy in part.roles[group.role].values())


def _points(key: str, chart: Chart, tables: Tables) -> pl.DataFrame:
    return chart.data(tables) if key in set(tables) else pl.DataFrame({"x": [], "y": []})
