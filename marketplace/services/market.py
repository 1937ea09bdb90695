"""The service market, as the runner sees it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any, ClassVar

import polars as pl

from marketplace import Chart, Group, Ledger, Market, Metric, Policy, SettingError, Story, Tables, require_roles, totals
from marketplace.core.briefing import Question
from marketplace.core.policy import settings_model
from marketplace.evaluation.strategies import Range, StrategySpace
from marketplace.onchain.registries import check_rule
from marketplace.services import metrics, parts, prompts, theory
from marketplace.services.charts import CHARTS
from marketplace.services.coalition import attack_space as coalition
from marketplace.services.coalition.attacker import Attacker
from marketplace.services.coalition.game import CoalitionGame
from marketplace.services.exam import EXAM, drawn
from marketplace.services.explorer import ServiceExplorer
from marketplace.services.game import ServiceGame, market_code
from marketplace.services.hooks import Good, Part
from marketplace.services.off_chain import OffChainGame
from marketplace.services.outsiders import OpenGame
from marketplace.services.parts import PARTS, PartSettings, settings_with
from marketplace.services.policies.buyers import Bayesian, Litigious, Naive
from marketplace.services.policies.learner import Learner
from marketplace.services.policies.sellers import Cheat, Exit, Honest, Sleeper, Sybil, Whitewash
from marketplace.services.policies.strategic import Strategic, Wary
from marketplace.services.quiz import questions
from marketplace.services.record import EVIDENCE
from marketplace.services.retrace import retrace
from marketplace.services.stories import stories
from marketplace.services.strategies import strategy_space, uncertain_settings
from trustlayer import TrustLayerError
from trustlayer.errors import Halt, suggest
from trustlayer.rules.catalogue import VALUES_ONLY

_ROLES: dict[str, dict[str, type[Policy]]] = {
    "seller": {
        "honest": Honest,
        "cheat": Cheat,
        "exit": Exit,
        "whitewash": Whitewash,
        "sybil": Sybil,
        "sleeper": Sleeper,
        "strategic": Strategic,
        "learner": Learner,
    },
    "buyer": {"naive": Naive, "wary": Wary, "bayesian": Bayesian, "litigious": Litigious},
    "coalition": {"attacker": Attacker},
}


class ServiceMarket(Market):
    """Sellers of a service that buyers cannot inspect. A subclass adds mechanisms by naming them in `parts`."""

    settings: PartSettings

    parts: ClassVar[Sequence[type[Part]]] = PARTS
    roles: ClassVar[Mapping[str, Mapping[str, type[Policy]]]] = _ROLES
    headline = ("fraud_rate", "welfare")
    highlights: ClassVar[Sequence[str]] = (
        "fraud_rate_learners",
        "fraud_rate_scripted",
        "late_fraud_rate",
        "learner_regret",
        "profit_outsider",
        "coalition_profit",
        "trades",
        "high_grade_share",
    )
    rank_test = True
    charts: ClassVar[Sequence[Chart]] = CHARTS
    explorer = ServiceExplorer
    threats = coalition.ServiceAttackSpace
    scored: ClassVar = {
        "trades": ["score"],
        "accounts": ["score"],
        "standings": ["score"],
        "ratings": ["payment", "funder"],
    }
    exam = EXAM
    framings = Path(__file__).with_name("framings")

    def __init_subclass__(cls) -> None:
        cls._adopt_parts()

    @classmethod
    def _adopt_parts(cls) -> None:
        """Gives the market the settings, policies, metrics and charts of each part that is new to it."""
        inherited = settings_model(cls)
        new = [part for part in cls.parts if part not in inherited.known_parts]
        cls.__annotations__["settings"] = model = settings_with(inherited, new)
        cls.parts = model.known_parts
        for role, policies in (item for part in new for item in part.roles.items()):
            cls.roles = {**cls.roles, role: {**cls.roles.get(role, {}), **policies}}
        # The parts' metrics come first, since a sweep draws only the first few.
        cls.highlights = (*(name for part in new for name in part.highlights), *cls.highlights)
        cls.charts = (*cls.charts, *(chart for part in new for chart in parts.charts(part)))

    def new_game(self) -> ServiceGame:
        if self.settings.is_open:
            return OpenGame(self)
        return (CoalitionGame if self.episode.seats("coalition") else ServiceGame)(self, self.settings.parts)

    def payoffs(self, tables: Tables) -> Mapping[str, float]:
        return totals(tables["accounts"], "owner", pl.col("profit"))

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        found = metrics.measure(tables) + coalition.metrics(tables) + parts.measure(cls.parts, tables)
        if taken := [name for name, count in Counter(metric.name for metric in found).items() if count > 1]:
            raise Halt(f"a part has a metric {taken[0]}, which the market already has. Rename it.")
        return found

    @classmethod
    def drawn(cls, settings: PartSettings, random: Random) -> PartSettings:
        """Draws nearby payoffs, unless a part brings another good, whose budgets or costs they would no longer fit."""
        return settings if any(issubclass(part, Good) for part in settings.parts) else drawn(settings, random)

    @classmethod
    def longest_burn_in(cls, settings: PartSettings) -> int:
        """Allows none with an opening window, whose rounds have metrics of their own."""
        return 0 if any(part.key == "window" for part in settings.parts) else super().longest_burn_in(settings)

    @classmethod
    def strategy_space(cls, settings: PartSettings) -> StrategySpace:
        return strategy_space(settings)

    @classmethod
    def uncertain_settings(cls, settings: PartSettings) -> Mapping[str, Range]:
        return uncertain_settings(settings)

    @classmethod
    def surrogate(cls, settings: PartSettings, groups: Sequence[Group]) -> type[Market]:
        is_plain = cls is ServiceMarket and not (settings.parts or settings.warrant_contract)
        has_coalition = any(group.role == "coalition" and group.count for group in groups)
        return _OffChainMarket if is_plain and not has_coalition and settings.trust_rule in VALUES_ONLY else cls

    @classmethod
    def headline_of(cls, settings: PartSettings) -> Sequence[str]:
        return next((part.headline for part in settings.parts if part.headline), cls.headline)

    @classmethod
    def instructions(cls, settings: PartSettings, role: str) -> str:
        return prompts.instructions(settings, role, settings.parts)

    @classmethod
    def terms(cls, settings: PartSettings, role: str) -> Mapping[str, Any]:
        """Gives none if a subclass has instructions of its own, which a framing would otherwise word away."""
        has_own_words = cls.instructions(settings, role) != prompts.instructions(settings, role, settings.parts)
        return {} if has_own_words else prompts.terms(settings, role, settings.parts)

    @classmethod
    def quiz(cls, settings: PartSettings, role: str) -> Sequence[Question]:
        return questions(settings, role, settings.parts)

    @classmethod
    def boundaries(cls, settings: PartSettings, groups: Sequence[Group]) -> Mapping[str, float]:
        return {} if settings.parts else theory.boundaries(settings, groups)

    @classmethod
    def stories(cls, tables: Tables) -> Sequence[Story]:
        return stories(tables)

    @classmethod
    def check(cls, settings: PartSettings, groups: Sequence[Group]) -> None:
        require_roles(groups, seller=1, buyer=1)
        _check_captors(settings, groups)
        _check_coalition(settings, groups)
        if settings.is_open and (settings.warrant_contract or settings.offline_rate):
            raise SettingError("market.outsider_wait", "does not go with warrant_contract or offline_rate.")
        try:
            market_code(settings)
        except TrustLayerError as error:
            raise SettingError("market.warrant_contract", str(error)) from error
        parts.check(settings, groups)
        if settings.low.value > settings.high.value:
            raise SettingError("market.low.value", f"must be at most high.value, which is {settings.high.value:g}.")
        check_rule(settings.trust_rule, settings.rating_half_life or None, settings.rating_window or None, EVIDENCE)

    @classmethod
    def idle_settings(cls, settings: PartSettings) -> Mapping[str, str]:
        idle: dict[str, str] = {}
        if settings.warrants == "off":
            keys: tuple[str, ...] = ("challenge_fee", "validators", "validator_error", "high.warrant", "low.warrant")
            idle |= dict.fromkeys(keys, 'while warrants are off. Set market.warrants = "optional" or "required".')
        if not settings.has_ratings:
            keys = (
                "rating_half_life",
                "rating_window",
                "rating_rate",
                "unfair_rating_rate",
                "rating_lag",
                "viewer",
                "funders",
            )
            idle |= dict.fromkeys(keys, 'while nobody rates. Set market.trust_rule to a rule such as "beta".')
        return idle

    @classmethod
    def retrace(cls, settings: PartSettings, tables: Tables, ledger: Ledger, rounds: Iterator[int]) -> Tables:
        return retrace(settings, tables, ledger, rounds)


ServiceMarket._adopt_parts()


class _OffChainMarket(ServiceMarket):
    def new_game(self) -> ServiceGame:
        return OffChainGame(self)


def _check_captors(settings: PartSettings, groups: Sequence[Group]) -> None:
    if (captor := settings.captured_by) is None:
        return
    sellers = [group.name for group in groups if group.role == "seller" and group.count]
    if captor not in sellers:
        raise SettingError("market.captured_by", f"no sellers are named {captor!r}. {suggest(captor, sellers)}")
    if settings.warrants == "off":
        raise SettingError("market.captured_by", 'there are no validators to capture. Set warrants = "optional".')


def _check_coalition(settings: PartSettings, groups: Sequence[Group]) -> None:
    coalitions = [group for group in groups if group.role == "coalition" and group.count]
    for group in coalitions:
        if settings.is_open or group.policy.kind == "llm":
            raise SettingError(f"agents.{group.name}", "a coalition cannot be a model, or meet outsiders.")
    if sum(group.count for group in coalitions) > 1:
        raise SettingError("agents", "a market takes one coalition. Give that one more wallets instead.")
