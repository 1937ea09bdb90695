"""Barter, as the runner sees it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import ClassVar

import polars as pl

from marketplace import (
    Group,
    Ledger,
    Market,
    Metric,
    Policy,
    Question,
    SettingError,
    Tables,
    replayed,
    require_roles,
    totals,
)
from marketplace.barter import fading, metrics
from marketplace.barter.attack_space import BarterAttackSpace
from marketplace.barter.charts import CHARTS, POOLED_TABLES
from marketplace.barter.explorer import BarterExplorer
from marketplace.barter.game import BarterGame
from marketplace.barter.institutions import institution_class
from marketplace.barter.network import FEWEST_MAKERS, GOODS
from marketplace.barter.policies.learner import Learner
from marketplace.barter.policies.scripted import Defector, Scripted
from marketplace.barter.prompts import instructions, quiz
from marketplace.barter.settings import BarterSettings
from marketplace.barter.strategies import STRATEGIES
from marketplace.evaluation.strategies import StrategySpace
from marketplace.onchain.registries import check_rule
from trustlayer import TrustLayerError

_MAX_SEATS = 150  # everyone hears every public message
_MAX_SEAT_ROUNDS = 100_000  # each may leave a row for every neighbour

_POLICIES: Mapping[str, type[Policy]] = {"learner": Learner, "scripted": Scripted, "defector": Defector}


class BarterMarket(Market):
    settings: BarterSettings

    roles: ClassVar[Mapping[str, Mapping[str, type[Policy]]]] = dict.fromkeys(("trader", "troll"), _POLICIES)
    headline = ("utility", "defection")
    highlights = ("gini", "trades", "cheated", "transfers", "bound")
    ranked_by = "utility"
    charts = CHARTS
    explorer = BarterExplorer
    pooled_tables = POOLED_TABLES
    threats = BarterAttackSpace

    def new_game(self) -> BarterGame:
        return BarterGame(self.settings, self.episode, institution_class(self.settings.institution))

    def payoffs(self, tables: Tables) -> Mapping[str, float]:
        return totals(tables["accounts"], "seat", pl.col("utility"))

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        return metrics.measure(tables)

    @classmethod
    def check(cls, settings: BarterSettings, groups: Sequence[Group]) -> None:
        try:
            institution_class(settings.institution)
        except TrustLayerError as error:
            raise SettingError("market.institution", str(error)) from error
        check_rule(fading.reference(settings.trust_rule))
        _check_seats(settings, groups)
        _check_arrivals(settings, groups)

    @classmethod
    def strategy_space(cls, settings: BarterSettings) -> StrategySpace:
        return STRATEGIES

    @classmethod
    def instructions(cls, settings: BarterSettings, role: str) -> str:
        return instructions(settings, role)

    @classmethod
    def quiz(cls, settings: BarterSettings, role: str) -> Sequence[Question]:
        return quiz(settings, role)

    @classmethod
    def retrace(cls, settings: BarterSettings, tables: Tables, ledger: Ledger, rounds: Iterator[int]) -> Tables:
        *_, (_, _, scores) = replayed(ledger, rounds, partial(fading.new_rule, settings.trust_rule))
        return {"ratings": scores.table()}


def _check_seats(settings: BarterSettings, groups: Sequence[Group]) -> None:
    require_roles(groups, trader=FEWEST_MAKERS * len(GOODS))
    if (traders := sum(group.count for group in groups if group.role == "trader")) % len(GOODS):
        raise SettingError("agents", f"{traders} traders cannot share {len(GOODS)} goods equally. Change a count.")
    if (seats := sum(group.count for group in groups)) > _MAX_SEATS:
        raise SettingError("agents", f"{seats} agents are more than barter's limit of {_MAX_SEATS}. Lower a count.")
    if seats * settings.rounds > _MAX_SEAT_ROUNDS:
        raise SettingError("market.rounds", f"with {seats} agents it can be at most {_MAX_SEAT_ROUNDS // seats:,}.")


def _check_arrivals(settings: BarterSettings, groups: Sequence[Group]) -> None:
    if any(late.round <= early.round or late.trolls < early.trolls for early, late in pairwise(settings.waves)):
        raise SettingError("market.waves", "each must come after the last, and counts all the trolls so far.")
    in_waves = 0
    for group in groups:
        has_start = getattr(group.settings, "start", None) is not None
        if has_start and group.role != "troll":
            raise SettingError(f"agents.{group.name}.start", 'only a troll joins late. Set role = "troll".')
        in_waves += group.count * (group.role == "troll" and not has_start)
    if in_waves and settings.arrival(in_waves) is None:
        raise SettingError(
            "market.waves", f"they bring fewer than the {in_waves} trolls. Add a wave, or lower a count."
        )
