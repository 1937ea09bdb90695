"""What a market declares. The runner, the statistics and the report know markets only through this."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any, ClassVar

import polars as pl
from pydantic import Field

from marketplace.core.briefing import Briefing, Question
from marketplace.core.episode import Episode, Group
from marketplace.core.ledger import Ledger
from marketplace.core.policy import Policy, Settings
from marketplace.evaluation.attack_space import AttackSpace
from marketplace.evaluation.exams import Exam
from marketplace.evaluation.strategies import Range, StrategySpace
from marketplace.reporting.explorer import Explorer
from marketplace.reporting.specs import Chart, Metric, PooledTable, Story, SweepTable, Tables
from trustlayer import TrustLayerError
from trustlayer.chain.interface import DEFAULT_HARDFORK, Hardfork

__all__ = ["ConformanceError", "Game", "Market", "MarketSettings", "SettingError", "Tables", "require_roles", "totals"]


class MarketSettings(Settings):
    kind: str = "services"
    rounds: int = Field(150, ge=1, le=100_000)
    draw: str = ""
    hardfork: Hardfork = DEFAULT_HARDFORK

    @property
    def is_open(self) -> bool:
        """Whether outside agents take part. Then the market needs a node, and its ledger cannot be replayed."""
        return False


class SettingError(TrustLayerError):
    """A setting that does not go with the others. `key` is its path in the scenario, such as `market.rounds`."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        """Lets it come back from a worker."""
        return type(self), (self.key, str(self))


class ConformanceError(TrustLayerError):
    """A market or a policy breaks a rule that runs, audits and environments rely on."""


def require_roles(groups: Sequence[Group], **fewest: int) -> None:
    """Raises `SettingError` unless each role has at least so many seats."""
    for role, needed in fewest.items():
        if (seats := sum(group.count for group in groups if group.role == role)) < needed:
            has = f"needs {needed} seats in the role {role}, and has {seats}" if seats else f"has no {role}"
            raise SettingError("agents", f'the market {has}. Add a group with role = "{role}".')


class Game(ABC):
    """The state and the rules of one episode. Making it is round 0.

    Since all its state is in attributes, a game is copied at once. A market with its own `play` is copied by replay.
    """

    @abstractmethod
    def play_round(self) -> None:
        """Plays the round `episode.round`."""

    @abstractmethod
    def tables(self) -> Tables:
        """Returns the tables, after the last round."""


class Market(ABC):
    """A kind of economy. One instance plays one episode, so define `new_game` or else `play`.

    Annotate `settings` with a `MarketSettings` subclass to take scenario keys.
    """

    roles: ClassVar[Mapping[str, Mapping[str, type[Policy]]]]
    """The built-in policies of each role. Every role also takes `llm`."""

    headline: ClassVar[Sequence[str]]
    """The metrics that the report's first sentence tells."""

    highlights: ClassVar[Sequence[str]] = ()
    """More metrics for the closing table."""

    ranked_by: ClassVar[str | None] = None
    """A metric by which the report ranks the arms, highest first."""

    rank_test: ClassVar[bool] = False
    """Whether comparisons also get the Mann-Whitney test, to stand beside a paper that uses it."""

    has_steady_state: ClassVar[bool] = True
    """Whether it is meant to settle. If its whole course is the finding, it takes no burn-in or test of drift."""

    charts: ClassVar[Sequence[Chart]] = ()
    pooled_tables: ClassVar[Sequence[PooledTable | SweepTable]] = ()

    explorer: ClassVar[type[Explorer]] = Explorer
    """What the viewer can tell of an episode."""

    framings: ClassVar[Path | None] = None
    """The folder of its own templates for prompts."""

    exam: ClassVar[Exam | None] = None
    """What `certify` tests here."""

    threats: ClassVar[type[AttackSpace] | None] = None
    """What `audit` may try."""

    scored: ClassVar[Mapping[str, Sequence[str]]] = {}
    """The columns of each table that hold a trust rule's scores or evidence, which may differ between releases."""

    hidden: ClassVar[Mapping[str, Sequence[str]]] = {}
    """The columns of each table whose numbers no seat may see. The conformance test looks for them in views."""

    settings: MarketSettings

    def __init__(self, settings: Any, episode: Episode) -> None:
        self.settings = settings
        self.episode = episode

    def new_game(self) -> Game:
        """Sets the episode up."""
        raise NotImplementedError

    @cached_property
    def game(self) -> Game:
        return self.new_game()

    def play(self) -> Tables:
        """Plays `episode.rounds()`, and returns the tables. The episode adds `ledger` and `refusals` to them."""
        game = self.game
        for _ in self.episode.rounds():
            game.play_round()
        return game.tables()

    def payoffs(self, tables: Tables) -> Mapping[str, float] | None:
        """Returns each seat's profit or utility by its name, which its rewards must add up to. One left out has 0."""
        return None

    @classmethod
    @abstractmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        """Returns the episode's metrics. It reads the tables alone, so a run folder is enough to recompute them."""

    @classmethod
    def check(cls, settings: Any, groups: Sequence[Group]) -> None:
        """Raises `SettingError` for settings that do not go together."""
        return

    @classmethod
    def idle_settings(cls, settings: Any) -> Mapping[str, str]:
        """Returns the dotted keys that these settings leave unread, each with an end for "it does nothing ..."."""
        return {}

    @classmethod
    def drawn(cls, settings: Any, random: Random) -> Any:
        """Returns random settings near these, for a scenario that sets `draw`. They must pass `check` if these do."""
        return settings

    @classmethod
    def longest_burn_in(cls, settings: Any) -> int:
        """Returns how many early rounds its metrics can do without."""
        return int(settings.rounds) - 1 if cls.has_steady_state else 0

    @classmethod
    def strategy_space(cls, settings: Any) -> StrategySpace:
        """Returns what `equilibrium` tries. By default that is each policy of a role, over all its settings."""
        return StrategySpace()

    @classmethod
    def uncertain_settings(cls, settings: Any) -> Mapping[str, Range]:
        """Returns the ranges, by dotted key, that `sensitivity` varies in a scenario that states none."""
        return {}

    @classmethod
    def surrogate(cls, settings: Any, groups: Sequence[Group]) -> "type[Market]":
        """Returns a faster market with nearly the same rewards, in which a search may try strategies out."""
        return cls

    @classmethod
    def stream_name(cls, settings: Any, groups: Sequence[Group]) -> str:
        """Returns a name to mix into the seed. Arms share their random draws only if their names are the same."""
        return ""

    @classmethod
    def headline_of(cls, settings: Any) -> Sequence[str]:
        """Returns the headline's metrics, which may depend on the settings."""
        return cls.headline

    @classmethod
    def instructions(cls, settings: Any, role: str) -> str:
        """Returns the rules of the game, as told to a language model in this role."""
        return ""

    @classmethod
    def terms(cls, settings: Any, role: str) -> Mapping[str, Any]:
        """Returns the numbers of those rules as plain data, for a framing to word anew. None may be hidden."""
        return {}

    @classmethod
    def briefing(cls, settings: Any, role: str) -> Briefing:
        return Briefing(cls.instructions(settings, role), cls.terms(settings, role), cls.framings)

    @classmethod
    def quiz(cls, settings: Any, role: str) -> Sequence[Question]:
        """Returns a few questions on the role's own payoffs, which a model is asked before it plays."""
        return ()

    @classmethod
    def boundaries(cls, settings: Any, groups: Sequence[Group]) -> Mapping[str, float]:
        """Returns closed forms that change sign where behaviour should change, by label. A sweep draws them."""
        return {}

    @classmethod
    def stories(cls, tables: Tables) -> Sequence[Story]:
        """Returns chains of transactions for the report to tell step by step."""
        return ()

    @classmethod
    def retrace(cls, settings: Any, tables: Tables, ledger: Ledger, rounds: Iterator[int]) -> Tables:
        """Rebuilds what tables it can from a replay. Each step of `rounds` puts one more round on `ledger`."""
        return {}


def totals(rows: pl.DataFrame, seat: str, amount: pl.Expr) -> dict[str, float]:
    """Returns the sum of `amount` for each name in the column `seat`, for `Market.payoffs`."""
    return dict(rows.group_by(seat).agg(amount.sum()).iter_rows())
