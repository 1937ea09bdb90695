"""The bundled parts of the service market, and what the market does with any list of parts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from pydantic import create_model

from marketplace import Chart, Group, Metric, SettingError, Tables
from marketplace.core.policy import settings_model
from marketplace.services.hooks import TRADERS, Good, InformationSource, Part
from marketplace.services.parts.advice.source import Advice
from marketplace.services.parts.batches.good import Batches
from marketplace.services.parts.certificates.source import Certification
from marketplace.services.parts.chat.source import Chat
from marketplace.services.parts.evolution.change import Evolution
from marketplace.services.parts.interviews.source import Interviews
from marketplace.services.parts.listings import Listings
from marketplace.services.parts.pitches import Pitches
from marketplace.services.parts.reports.source import Reports
from marketplace.services.parts.tasks.good import Tasks
from marketplace.services.parts.tastes.good import Tastes
from marketplace.services.parts.window import Window
from marketplace.services.settings import ServiceSettings
from trustlayer import TrustLayerError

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


class PartSettings(ServiceSettings):
    """The market's settings with an optional table for each of `known_parts`."""

    known_parts: ClassVar[Sequence[type[Part]]] = ()

    @property
    def parts(self) -> list[type[Part]]:
        """The parts that are in play."""
        return [part for part in self.known_parts if getattr(self, part.key) is not None]


def settings_with(base: type[PartSettings], parts: Sequence[type[Part]]) -> type[PartSettings]:
    """Returns a subclass of `base` that also has a table for each of these parts."""
    tables: dict[str, Any] = {}
    for part in parts:
        if not (isinstance(part, type) and issubclass(part, Part) and isinstance(getattr(part, "key", None), str)):
            raise TrustLayerError(f"{part!r} is not a part: it must subclass marketplace.services.Part, and set a key.")
        if part.key in base.model_fields or part.key in tables:
            raise TrustLayerError(f"the market already has a key {part.key!r}. Give {part.__name__} another.")
        tables[part.key] = settings_model(part) | None, None
    model = create_model(base.__name__, __base__=base, **tables)
    model.known_parts = (*base.known_parts, *parts)
    return model


def check(settings: PartSettings, groups: Sequence[Group]) -> None:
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
        homes = [part for part in settings.known_parts if _needs(group, part)]
        if homes and not set(homes) & set(parts):
            raise SettingError(f"agents.{group.name}", f"has nothing to do without the table market.{homes[0].key}.")
    for part in parts:
        part.check(settings, playing)


def measure(parts: Sequence[type[Part]], tables: Tables) -> list[Metric]:
    return [metric for part in parts if part.key in set(tables) for metric in part.measure(tables)]


def charts(part: type[Part]) -> list[Chart]:
    """Returns the part's charts, each of which is empty in an episode without the part."""
    return [replace(chart, needs=part.key) for chart in part.charts]


def _needs(group: Group, part: type[Part]) -> bool:
    is_new_role = group.role not in TRADERS
    return group.role in part.roles and (
        is_new_role or issubclass(group.policy, tuple(part.roles[group.role].values()))
    )
