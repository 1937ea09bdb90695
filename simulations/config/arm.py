"""One arm of an experiment: a market's settings and its agents."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from math import inf
from operator import not_
from random import Random
from typing import Annotated, Any, Self, cast

from pydantic import ConfigDict, Field, StringConstraints

from marketplace import (
    MARKETS,
    Group,
    Market,
    MarketSettings,
    Metric,
    Policy,
    Seat,
    SettingError,
    Settings,
    Simulation,
    Tables,
)
from marketplace.core.episode import locate
from marketplace.core.model_calls import ModelClient
from marketplace.core.policy import no_model, settings_model
from marketplace.core.simulation import settings_for_seed
from marketplace.core.window import RoundWindow
from marketplace.llm import LLM, LLMSettings
from marketplace.reporting.metrics import ratio, total
from simulations.config.loading import PLUGIN_FILE, is_prose
from simulations.config.validation import leaves, merged, validate
from trustlayer import TrustLayerError
from trustlayer.chain import TestChain
from trustlayer.errors import Halt, suggest
from trustlayer.plugins import find_class

MAX_SEATS = 2_000
MAX_SEAT_ROUNDS = 1_000_000  # an episode is held in memory

MIXED = "mixed"
"""The policy of a group whose seats each draw one from its `mix`."""

RUNS_COLUMNS = {"arm", "base_arm", "seed"}
_CLASS_KEYS = ("kind", "trust_rule", "institution")  # every key of our own markets that can name a class
_POLICY_KEY = r"(mix\..*\.)?policy"
_UNOPENED = "simulations.config.unopened:UnopenedMarket"

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,59}$")]
"""Of an arm or a group. Names become folders and parts of dotted keys."""


class _GroupKeys(Settings):
    """The keys that every group has. The rest of its table is its policy's."""

    model_config = ConfigDict(extra="ignore")

    role: str
    policy: str
    count: int = Field(1, ge=0, le=MAX_SEATS)
    blinded: bool = Field(False, exclude_if=not_)


class _Mix(Settings):
    mix: dict[Name, dict[str, Any]] = Field(min_length=1)


class _MemberKeys(Settings):
    model_config = ConfigDict(extra="ignore")

    share: float = Field(ge=0)
    policy: str


class ArmTable(Settings):
    description: str = ""
    market: dict[str, Any] = Field(default_factory=dict)
    agents: dict[Name, dict[str, Any]] = Field(default_factory=dict)

    @property
    def hardfork(self) -> str:
        """That of its market. A run from before the setting existed was played under Cancun."""
        return str(self.market.get("hardfork", "cancun"))

    @property
    def has_own_market(self) -> bool:
        return _is_code(self.market.get("kind"))

    def changed(self, changes: Mapping[str, Any]) -> "ArmTable":
        """Returns a copy with the changes merged in, table by table."""
        return ArmTable(**merged(self.model_dump(), changes))

    def files(self) -> set[str]:
        return {named[1] for _, _, named in self._references()}

    def market_code(self) -> list[str]:
        """Returns the user's own classes that the market names, as they are written."""
        return [str(self.market[key]) for key in _CLASS_KEYS if _is_code(self.market.get(key))]

    def code(self) -> list[str]:
        """Returns all of the user's own classes that playing this would import."""
        return [*self.market_code(), *(policy for group in self.agents.values() for policy in _own_policies(group))]

    def without_code(self) -> "ArmTable":
        """Returns a copy that imports nothing. A user's rule becomes the default, and a user's market a blank."""
        if self.has_own_market:
            return ArmTable(market={"kind": _UNOPENED, "rounds": self.market.get("rounds"), "hardfork": self.hardfork})
        return ArmTable(
            market={key: value for key, value in self.market.items() if not (key in _CLASS_KEYS and _is_code(value))},
            agents={name: group for name, group in self.agents.items() if not _own_policies(group)},
        )

    def with_files(self, moved: Mapping[str, str]) -> "ArmTable":
        """Returns a copy that names each of the user's own files where it now is."""
        copy = self.model_copy(deep=True)
        for table, key, named in copy._references():
            table[key] = moved.get(named[1], named[1]) + named[2]
        return copy

    def _references(self) -> Iterator[tuple[dict[str, Any], str, re.Match[str]]]:
        tables = [self.market, *self.agents.values()]
        for table in tables:
            for key, value in table.items():
                if isinstance(value, dict):
                    tables.append(value)
                elif not is_prose(key, value) and (named := PLUGIN_FILE.fullmatch(str(value))):
                    yield table, key, named


def names_class(key: str, value: object) -> bool:
    """Returns whether a scenario's dotted key names a class of the user's."""
    return key.rpartition(".")[2] in (*_CLASS_KEYS, "policy") and (_is_code(value) or ".py" in str(value))


def _own_policies(group: Mapping[str, Any]) -> list[str]:
    """Returns the user's classes among a group's policy and its mix."""
    return [str(value) for key, value in leaves(group) if re.fullmatch(_POLICY_KEY, key) and _is_code(value)]


def _is_code(name: object) -> bool:
    """Returns whether `find_class` might import it."""
    return ":" in str(name) or str(name).endswith(".py")


class Arm:
    """An arm's `table` as typed settings and groups. To vary an arm, change its table and make a new one.

    A user's classes are imported only when first needed, so reading a run folder does not load its policies.
    """

    def __init__(self, table: ArmTable) -> None:
        self.table = table

    @cached_property
    def market(self) -> type[Market]:
        kind = self.table.market.get("kind", MarketSettings().kind)
        try:
            return find_class(str(kind), Market, MARKETS, "market")
        except TrustLayerError as error:
            raise SettingError("market.kind", str(error)) from error

    @cached_property
    def settings(self) -> MarketSettings:
        settings: MarketSettings = validate(settings_model(self.market), self.table.market, "market")
        return settings

    @cached_property
    def groups(self) -> list[Group]:
        return [self._group(name, keys) for name, keys in self.table.agents.items()]

    def seat_names(self, groups: Sequence[str] | None) -> list[str]:
        """Returns the seats of these groups, or of all."""
        known = {group.name: group.seat_names for group in self.groups if group.count}
        wanted = list(known) if groups is None else [groups] if isinstance(groups, str) else groups
        for name in wanted:
            if name not in known:
                raise TrustLayerError(f"no group with seats is named {name!r}. {suggest(str(name), known)}")
        return [seat for name in dict.fromkeys(wanted) for seat in known[name]]

    def llm_groups(self) -> list[Group]:
        """Returns the groups that ask a model."""
        return [group for group in self.groups if group.count and isinstance(group.settings, LLMSettings)]

    def model_in(self, group: Group, settings: MarketSettings, consult: ModelClient = no_model) -> LLM:
        """Returns a group's model, briefed as for an episode, in a seat outside any."""
        with self.blamed("instructions"):
            instructions, terms, framings = self.market.briefing(settings, group.role)
        about = f"{group.name}-quiz", group.name, group.role, group.policy_name, LLM.kind, Random(group.name)
        return LLM(
            cast(LLMSettings, group.settings), Seat(*about, instructions, consult, terms=terms, framings=framings)
        )

    def checked(self) -> Self:
        """Checks everything, and returns the arm. Its `table` then has every default, for the record."""
        settings, groups = self.settings, self.groups
        if (seats := sum(group.count for group in groups)) > MAX_SEATS:
            raise SettingError("agents", f"{seats} agents are more than the limit of {MAX_SEATS}. Lower a count.")
        if seats * settings.rounds > MAX_SEAT_ROUNDS:
            raise SettingError(
                "market.rounds",
                f"{seats:,} agents times {settings.rounds:,} rounds is more than the limit of {MAX_SEAT_ROUNDS:,}.",
            )
        if isinstance(getattr(self.market, "headline", ()), str):
            raise SettingError("market.kind", f"its headline is a text. Write ({self.market.headline!r},).")
        if (self.market.play, self.market.new_game) == (Market.play, Market.new_game):
            raise SettingError("market.kind", f"{self.market.__name__} is not a whole market: it must define play.")
        with self.blamed("check"):
            for place in range(max((len(group.mix) for group in groups), default=0) or 1):  # each member has a turn
                self.market.check(settings, [one.mix[place % len(one.mix)] if one.mix else one for one in groups])
        for group in (one for one in self.llm_groups() if one.policy is LLM):
            try:
                self.model_in(group, settings).system_message()
            except TrustLayerError as error:
                raise SettingError(f"agents.{group.name}.framing", str(error)) from error
        agents = {group.name: _written_out(group, self.table.agents[group.name]) for group in groups}
        self.table = ArmTable(
            description=self.table.description, market=settings.model_dump(mode="json"), agents=agents
        )
        return self

    def start(
        self,
        seed: int,
        engine: str | TestChain | None = None,
        *,
        controlled: Collection[str] = (),
        consult: ModelClient | None = None,
        contracts: Mapping[str, bytes] | None = None,
    ) -> Simulation:
        """Sets an episode up, and returns it before its first round. The caller plays the `controlled` seats."""
        options: dict[str, Any] = {
            "controlled": controlled,
            "engine": engine,
            "consult": consult,
            "contracts": contracts,
        }
        return Simulation.of(self.market, self.settings, self.groups, seed=seed, **options)

    def play(self, seed: int, engine: str | TestChain | None = None, *, consult: ModelClient | None = None) -> Tables:
        """Plays a whole episode, and returns its tables."""
        return self.start(seed, engine, consult=consult).finish()

    def measure(self, tables: Tables) -> list[Metric]:
        """Returns the market's metrics, and those that every market has."""
        refused = Metric("refused_actions", len(tables["refusals"]), "refused actions", "count")
        with self.blamed("measure"):
            if not isinstance(measured := self.market.measure(tables), Iterable):
                raise TrustLayerError("a market's measure must return its metrics, in a list.")
            metrics = [*map(Metric.checked, measured), refused]
        if isinstance(tables, RoundWindow) and not tables.has_cut:
            raise Halt("burn_in: this market's metrics read no table with a column `round`, so none can be left out.")
        if "calls" in set(tables):
            steps, invalid = tables["calls"]["step"], tables["calls"]["problem"].is_not_null()
            lost = ratio(total(invalid & (steps == "repair")), total(steps == "answer"))
            metrics.append(Metric("lost_decisions", lost, "decisions lost to invalid answers", "share"))
        return metrics

    @contextmanager
    def blamed(self, step: str) -> Iterator[None]:
        """Turns a fault in a user's market into a message with its place. A fault in ours keeps its traceback."""
        try:
            yield
        except Exception as error:  # the user's own code can raise anything
            if self.market.__module__.startswith("marketplace.") or isinstance(error, TrustLayerError | OSError):
                raise
            raise TrustLayerError(f"the market {self.market.__name__} failed in its {step}: {locate(error)}") from error

    def settings_for(self, seed: int) -> Any:
        return settings_for_seed(self.market, self.settings, seed)

    def policy(self, role: str, name: str, at: str) -> type[Policy]:
        """Returns the class of a role's policy. `at` is the key of the group that names them."""
        roles = self.market.roles
        if role not in roles:
            raise SettingError(f"{at}.role", f"there is no role {role!r}. {suggest(role, roles)}")
        try:
            return find_class(name, Policy, {**roles[role], "llm": LLM}, f"{role} policy")
        except TrustLayerError as error:
            raise SettingError(f"{at}.policy", str(error)) from error

    def _group(self, name: str, keys: dict[str, Any]) -> Group:
        at = f"agents.{name}"
        for required in sorted({"role", "policy"} - keys.keys()):
            if typo := get_close_matches(required, keys.keys() - _GroupKeys.model_fields.keys(), 1, 0.75):
                raise SettingError(f"{at}.{typo[0]}", f"unknown key. Did you mean {required!r}?")
        common = validate(_GroupKeys, keys, at)
        own = {key: value for key, value in keys.items() if key not in _GroupKeys.model_fields}
        if common.policy == MIXED and ("mix" in own or MIXED not in self.market.roles.get(common.role, ())):
            return self._mixed_group(name, common, validate(_Mix, own, at, also_known=_GroupKeys.model_fields))
        return self._plain_group(name, common, own, at)

    def _plain_group(self, name: str, common: _GroupKeys, own: dict[str, Any], at: str) -> Group:
        policy = self.policy(common.role, common.policy, at)
        if policy.role not in (None, common.role):
            raise SettingError(f"{at}.policy", f"{common.policy} plays the role {policy.role!r}. Change one of them.")
        settings = validate(settings_model(policy), own, at, also_known=_GroupKeys.model_fields)
        return Group(
            name, common.role, common.policy.rpartition(":")[2], policy, settings, common.count, common.blinded
        )

    def _mixed_group(self, name: str, common: _GroupKeys, table: _Mix) -> Group:
        members, shares = [], []
        for label, keys in table.mix.items():
            at = f"agents.{name}.mix.{label}"
            given = validate(_MemberKeys, keys, at)
            own = {key: value for key, value in keys.items() if key not in _MemberKeys.model_fields}
            member = self._plain_group(name, common.model_copy(update={"policy": given.policy}), own, at)
            if isinstance(member.settings, LLMSettings):
                raise SettingError(f"{at}.policy", "a model cannot be part of a mix. Give it a group of its own.")
            members.append(replace(member, policy_name=label))
            shares.append(given.share)
        if not 0 < sum(shares) < inf:
            raise SettingError(f"agents.{name}.mix", "its shares must add up to more than 0.")
        return replace(members[shares.index(max(shares))], policy_name=MIXED, mix=tuple(members), shares=tuple(shares))


def _written_out(group: Group, keys: dict[str, Any]) -> dict[str, Any]:
    """Returns a group's table with every default."""
    own = group.settings.model_dump(mode="json")
    if group.mix:
        given = {label: _MemberKeys(**one).model_dump() for label, one in keys["mix"].items()}
        own = {
            "mix": {one.policy_name: given[one.policy_name] | one.settings.model_dump(mode="json") for one in group.mix}
        }
    return _GroupKeys(**keys).model_dump() | own
