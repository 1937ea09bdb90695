"""What a market declares. The runner, the statistics and the report know markets only through this."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import Any, ClassVar

from pydantic import Field

from marketplace.core.episode import Episode, Group
from marketplace.core.ledger import Ledger
from marketplace.core.policy import Policy, Settings
from marketplace.evaluation.attack_space import AttackSpace
from marketplace.evaluation.exams import Exam
from marketplace.reporting.specs import Chart, Metric, PooledTable, Story, Tables
from trustlayer import TrustLayerError

__all__ = ["Market", "MarketSettings", "SettingError", "Tables", "require_roles"]


class MarketSettings(Settings):
    kind: str = "services"
    rounds: int = Field(150, ge=1, le=100_000)
    draw: str = ""

    @property
    def is_open(self) -> bool:
        """Whether outside agents take part. Then the market needs a node, and its ledger cannot be replayed."""
        return False


class SettingError(TrustLayerError):
    """A setting that does not go with the others. `key` is its path in the scenario, such as `market.rounds`."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def require_roles(groups: Sequence[Group], **fewest: int) -> None:
    """For `Market.check`: at least so many seats in each role."""
    for role, needed in fewest.items():
        if (seats := sum(group.count for group in groups if group.role == role)) < needed:
            has = f"needs {needed} seats in the role {role}, and has {seats}" if seats else f"has no {role}"
            raise SettingError("agents", f'the market {has}. Add a group with role = "{role}".')


class Market(ABC):
    """One instance plays one episode. Annotate `settings` with a `MarketSettings` subclass to take scenario keys."""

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

    charts: ClassVar[Sequence[Chart]] = ()
    pooled_tables: ClassVar[Sequence[PooledTable]] = ()

    exam: ClassVar[Exam | None] = None
    """What `certify` tests here."""

    threats: ClassVar[type[AttackSpace] | None] = None
    """What `audit` may try."""

    scored: ClassVar[Mapping[str, Sequence[str]]] = {}
    """The columns of each table that hold a trust rule's scores or evidence, which may differ between releases."""

    settings: MarketSettings

    def __init__(self, settings: Any, episode: Episode) -> None:
        self.settings = settings
        self.episode = episode

    @abstractmethod
    def play(self) -> Tables:
        """Plays `episode.rounds()`. The episode adds the tables `ledger` and `refusals`."""

    @classmethod
    @abstractmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        """From the tables alone, so that a run folder is enough to recompute them."""

    @classmethod
    def check(cls, settings: Any, groups: Sequence[Group]) -> None:
        """Raises `SettingError` for what no single key's type can rule out."""
        return

    @classmethod
    def idle_settings(cls, settings: Any) -> Mapping[str, str]:
        """Dotted keys that the rest of these settings leave unread, each with an end for "it does nothing ..."."""
        return {}

    @classmethod
    def drawn(cls, settings: Any, random: Random) -> Any:
        """Settings near these, for one seed of a scenario that sets `draw`. They must pass `check` if these do."""
        return settings

    @classmethod
    def headline_of(cls, settings: Any) -> Sequence[str]:
        """For settings that ask another question than `headline` answers."""
        return cls.headline

    @classmethod
    def instructions(cls, settings: Any, role: str) -> str:
        """The rules of the game, as told to a language model in this role."""
        return ""

    @classmethod
    def boundaries(cls, settings: Any, groups: Sequence[Group]) -> Mapping[str, float]:
        """Closed forms that change sign where behaviour should change, by what happens there. Sweeps draw them."""
        return {}

    @classmethod
    def stories(cls, tables: Tables) -> Sequence[Story]:
        return ()

    @classmethod
    def retrace(cls, settings: Any, tables: Tables, ledger: Ledger, rounds: Iterator[int]) -> Tables:
        """Rebuilds what tables it can from a replay: each step of `rounds` puts one more round on `ledger`."""
        return {}
