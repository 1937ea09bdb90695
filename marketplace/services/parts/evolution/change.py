"""After each round, some sellers meet another and may take its behaviour type."""

from collections import deque
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from marketplace import Group, Metric, Policy, Seat, SettingError, Settings, Tables, table
from marketplace.core.policy import generator
from marketplace.services.hooks import TRADERS, Context, PopulationDynamics
from marketplace.services.parts.evolution import metrics
from marketplace.services.parts.evolution.imitation import imitate
from marketplace.services.parts.evolution.metrics import Member
from marketplace.services.parts.evolution.policies import (
    BEHAVIOURS,
    MALICIOUS,
    Behaviour,
    Evolving,
    EvolvingSettings,
    Requester,
)
from marketplace.services.sales import ListingState, Sale
from marketplace.services.settings import Chance


class EvolutionSettings(Settings):
    revision: float = Field(0.1, gt=0, le=1)
    sharpness: float = Field(1, ge=0, le=1e6)
    memory: int = Field(10, ge=1, le=1_000_000)
    mutation: Chance = 0.02
    mutants: Literal["any", "malicious"] = "any"


class Evolution(PopulationDynamics):
    """A seller that changes its type keeps its identity, and so its reputation."""

    key = metrics.TABLE
    settings: EvolutionSettings
    roles: ClassVar[Mapping[str, Mapping[str, type[Policy]]]] = {
        "seller": {"evolving": Evolving},
        "buyer": {"requester": Requester},
    }
    headline = ("malicious_participation", "fraudulent_service")
    highlights = ("late_malicious_share", "drift_false_alarms")
    charts = metrics.CHARTS

    def __init__(self, settings: EvolutionSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._sellers = [
            seller
            for seller in context.population.sellers
            if isinstance(self.episode.settings_of(seller.seat), EvolvingSettings)
        ]
        self._profits = {seller.seat: deque[float](maxlen=settings.memory) for seller in self._sellers}
        self._random = generator(self.episode.random("evolution"))
        self._census: list[Member] = []

    def after_ratings(self, listings: Mapping[int, ListingState], sales: Sequence[Sale]) -> None:
        record = self.context.books.record
        self._census += [
            Member(self.episode.round, one.seat.name, self._behaviour(one.seat), record.score(one.agent))
            for one in self._sellers
        ]

    def between_rounds(self) -> None:
        for seller in self._sellers:
            self._profits[seller.seat].append(seller.history[-1].profit)
        settings, seats = self.settings, list(self._profits)
        mutants = MALICIOUS if settings.mutants == "malicious" else BEHAVIOURS
        types = imitate(
            np.array([BEHAVIOURS.index(self._behaviour(seat)) for seat in seats]),
            np.array([fmean(self._profits[seat]) for seat in seats]),
            self._random,
            revision=settings.revision,
            sharpness=settings.sharpness,
            mutation=settings.mutation,
            mutants=[BEHAVIOURS.index(mutant) for mutant in mutants],
        )
        for seat, number in zip(seats, types.tolist(), strict=True):
            self._become(seat, BEHAVIOURS[number])

    def tables(self) -> Tables:
        return {self.key: table(Member, self._census)}

    def _behaviour(self, seat: Seat) -> Behaviour:
        settings: EvolvingSettings = self.episode.settings_of(seat)
        return settings.behaviour

    def _become(self, seat: Seat, behaviour: Behaviour) -> None:
        if behaviour != self._behaviour(seat):
            self.episode.change_settings(
                [seat], self.episode.settings_of(seat).model_copy(update={"behaviour": behaviour})
            )
            self._profits[seat].clear()  # a type gets no credit for what another earned

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        return metrics.measure(tables)

    @classmethod
    def instructions(cls, settings: Any, role: str) -> list[str]:
        return ["Between rounds, some sellers copy the conduct of others that earn more."] if role in TRADERS else []

    @classmethod
    def check(cls, settings: Any, groups: Sequence[Group]) -> None:
        if sum(group.count for group in groups if isinstance(group.settings, EvolvingSettings)) < 2:
            raise SettingError(
                f"market.{cls.key}", 'has nobody to imitate. It needs two sellers or more with policy = "evolving".'
            )
