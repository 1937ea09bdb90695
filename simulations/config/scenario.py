"""A scenario: arms that share seeds, and the comparisons to make between them."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from operator import not_
from pathlib import Path
from typing import Any, Self, TypeAlias

from pydantic import Field, PrivateAttr

from marketplace import SettingError, Settings
from marketplace.core.policy import settings_model
from simulations.config import loading, sweep
from simulations.config.arm import MIXED, Arm, ArmTable, Name
from simulations.config.seeds import read_seeds
from simulations.config.sweep import SweepCell, Value
from simulations.config.validation import has_key, leaves, merged, validate
from simulations.config.wording import worded_alike
from trustlayer import TrustLayerError
from trustlayer.chain.interface import DEFAULT_HARDFORK
from trustlayer.errors import suggest

MAX_EPISODES = 100_000

ScenarioSource: TypeAlias = str | Path | Mapping[str, Any]
"""A bundled scenario's name, a file, or a dict with a file's keys."""

_ONLY_ARM = "main"
_TOP_KEYS = {"seeds", "compare", "compare_to_first", "primary", "burn_in"}


class Comparison(Settings):
    arm: str
    against: str


class _File(ArmTable):
    """A scenario as written. Each arm is a set of changes to the `market` and `agents` at the top."""

    seeds: Any = 10
    burn_in: float = Field(0, ge=0)
    arms: dict[Name, ArmTable] = Field(default_factory=dict)
    compare: list[Comparison] = Field(default_factory=list)
    compare_to_first: bool = True
    primary: list[str] = Field(default_factory=list)
    sweep: dict[str, Any] = Field(default_factory=dict)
    fallback: dict[str, Any] = Field(default_factory=dict)
    equilibrium: dict[str, Any] = Field(default_factory=dict)
    sensitivity: dict[str, Any] = Field(default_factory=dict)


class Scenario(Settings):
    """Checked, with every arm written out in full. The first comparison is the headline.

    `seeds` is how many there are. They run from 0 unless they are `listed_seeds`.
    """

    name: str
    description: str
    seeds: int
    listed_seeds: list[int] = Field(default_factory=list, exclude_if=not_)
    burn_in: float = Field(0, exclude_if=not_)
    arms: dict[Name, ArmTable]
    compare: list[Comparison]
    primary: list[str] = Field(default_factory=list)
    sweep: dict[str, list[Value]] = Field(default_factory=dict)
    cells: dict[str, SweepCell] = Field(default_factory=dict)
    shrunk: bool = False
    _is_trusted: bool = PrivateAttr(True)
    _names_hardfork: bool = False

    @property
    def seed_values(self) -> list[int]:
        return self.listed_seeds or list(range(self.seeds))

    def with_seeds(self, seeds: object) -> Self:
        """Returns a copy with these seeds, which are given as in a file."""
        values = read_seeds(seeds)
        return self.model_copy(
            update={"seeds": len(values), "listed_seeds": values if values[-1] >= len(values) else []}
        )

    def rounds_left_out(self, arm: str) -> int:
        """Returns the length of the arm's burn-in."""
        return _rounds_in(self.burn_in, self.arms[arm].market["rounds"])

    def distrust(self) -> None:
        """Keeps its arms from importing any class that it names."""
        self._is_trusted = False

    def arm(self, name: str | None = None) -> Arm:
        """Returns the named arm, or the first."""
        table = self.arms[self._arm_name(name)]
        return Arm(table if self._is_trusted else table.without_code())

    def only(self, name: str | None) -> Self:
        """Returns the scenario with the named arm alone, or the first."""
        name = self._arm_name(name)
        return self.model_copy(update={"arms": {name: self.arms[name]}, "compare": []})

    def unrun(self, *, policies: bool) -> list[str]:
        """Returns the user's classes that its arms leave out, with or without the `policies`."""
        named = (table.code() if policies else table.market_code() for table in self.arms.values())
        return [] if self._is_trusted else list(dict.fromkeys(one for code in named for one in code))

    def files(self) -> list[str]:
        """Returns the user's own Python files and compiled contracts."""
        return sorted({file for table in self.arms.values() for file in table.files()})

    def hardforks(self) -> list[str]:
        return sorted({table.hardfork for table in self.arms.values()})

    def takes_hardfork(self, hardfork: str) -> bool:
        """Returns whether it asks for this hardfork alone, or leaves the choice open."""
        return self.hardforks() == [hardfork] or (self.hardforks() == [DEFAULT_HARDFORK] and not self._names_hardfork)

    def episodes(self) -> list[tuple[str, int]]:
        return [(arm, seed) for seed in self.seed_values for arm in self.arms]

    def _arm_name(self, name: str | None) -> str:
        if name is not None and name not in self.arms:
            raise TrustLayerError(f"{self.name} has no arm {name!r}. {suggest(str(name), self.arms)}")
        return name or next(iter(self.arms))


def load_scenario(source: ScenarioSource, changes: Sequence[str] = (), *, shrink: bool = False) -> Scenario:
    """Reads a bundled name, a file, or a dict with a file's keys.

    `changes` are `KEY=VALUE`. `shrink` first applies the `[fallback]` table.
    """
    written, name = _read(source)
    source = "the scenario" if isinstance(source, Mapping) else source
    changed = loading.parse_changes(changes)
    try:
        if shrink := shrink and isinstance(written.get("fallback"), dict):
            written = merged(written, written["fallback"])
        _refuse_strays(written, changed)
        _drop_old_policies_keys(written, changed)
        file = validate(_File, merged(written, changed))
        _refuse_idle_changes(file, changed)
        bases, swept = list(file.arms or [_ONLY_ARM]), sweep.axes(file.sweep)
        _refuse_doubly_set(file, swept, changed)
        cells = sweep.cells(bases, swept) if swept else {}
        if (episodes := len(cells or bases) * len(read_seeds(file.seeds))) > MAX_EPISODES:
            raise SettingError("seeds", f"{episodes:,} episodes are more than the limit of {MAX_EPISODES:,}.")
        arms = {arm: _resolve(file, arm, cells.get(arm)) for arm in cells or bases}
        arms = worded_alike(arms, swept.get(sweep.FRAMING, ()))
        _check_arms(arms)
        if sweep.FRAMING in swept and not any(arm.llm_groups() for arm in arms.values()):
            raise SettingError("sweep.framing", 'only a model reads a framing. Give a group policy = "llm".')
        _check_burn_in(file.burn_in, arms.values())
        _refuse_idle_settings(list(arms.values()))
        compare = _comparisons(file.compare, bases, file.compare_to_first)
    except SettingError as error:
        where = f"{source} with --set" if has_key(changed, error.key) else source
        raise TrustLayerError(f"{where}: {error.key}: {error}") from error
    if cells:  # arms are compared at each point of the sweep
        at = {(cell.base, str(cell)): arm for arm, cell in cells.items()}
        points = dict.fromkeys(map(str, cells.values()))
        compare = [Comparison(arm=at[one.arm, p], against=at[one.against, p]) for p in points for one in compare]
    scenario = Scenario(
        name=name,
        description=file.description,
        seeds=1,
        burn_in=file.burn_in,
        arms={name: arm.table for name, arm in arms.items()},
        compare=compare,
        primary=list(dict.fromkeys(file.primary)),
        sweep=swept,
        cells=cells,
        shrunk=shrink,
    ).with_seeds(file.seeds)
    scenario._names_hardfork = any(key.endswith("market.hardfork") for key, _ in leaves(merged(written, changed)))
    return scenario


def read_table(source: ScenarioSource, changes: Sequence[str], key: str) -> dict[str, Any]:
    """Returns one table of a scenario as it is written, with the changes to it."""
    if not isinstance(table := merged(_read(source)[0], loading.parse_changes(changes)).get(key, {}), dict):
        raise SettingError(key, "must be a table.")
    return table


def _read(source: ScenarioSource) -> tuple[dict[str, Any], str]:
    """Returns a scenario as it is written, and its name."""
    if isinstance(source, Mapping):
        return loading.from_dict(source), "scenario"
    path = loading.locate(source)
    return loading.read(path), path.stem


def _resolve(file: _File, name: str, cell: SweepCell | None) -> Arm:
    name = cell.base if cell else name
    own = file.arms.get(name, ArmTable()).model_dump()
    table = ArmTable(market=file.market, agents=file.agents).changed(own)
    point = cell.changes() if cell else {}
    try:
        if cell and sweep.FRAMING in cell.point:
            point = cell.changes([group.name for group in Arm(table.changed(point)).llm_groups()])
        return Arm(table.changed(point)).checked()
    except SettingError as error:
        if cell and sweep.FRAMING in cell.point and error.key.endswith(f".{sweep.FRAMING}"):
            error.key = f"sweep.{sweep.FRAMING}"
        elif "." in error.key and has_key(point, error.key):
            error.key = f"sweep.{error.key}"
        elif "." in error.key and has_key(own, error.key):
            error.key = f"arms.{name}.{error.key}"
        elif error.key.startswith("agents.") and has_key(own, f"{error.key.rpartition('.')[0]}.policy"):
            raise SettingError(error.key, f"{error} The arm {name} gives that group a policy of its own.") from error
        raise


def _refuse_doubly_set(file: _File, swept: Iterable[str], changed: dict[str, Any]) -> None:
    groups = {*file.agents, *(group for arm in file.arms.values() for group in arm.agents)}
    if sweep.FRAMING in swept:
        _refuse_other_framings(file, swept)
    for key in swept:
        if key.startswith("agents.") and ((group := key.split(".")[1]) not in groups or key.count(".") < 2):
            raise SettingError(f"sweep.{key}", f"expected agents.GROUP.KEY. {suggest(group, groups)}")
        if has_key(changed, key):
            raise SettingError(key, f"it is swept, so this would change nothing. Set sweep.{key} instead.")
        if arm := next((name for name, arm in file.arms.items() if has_key(arm.model_dump(), key)), None):
            raise SettingError(f"arms.{arm}.{key}", "it is swept, so this would change nothing. Remove one.")


def _refuse_other_framings(file: _File, swept: Iterable[str]) -> None:
    written = dict(leaves(file.model_dump(include={"agents", "arms"})))
    if own := next((key for key in (*written, *swept) if re.search(r"agents\.[^.]+\.framing$", key)), None):
        raise SettingError(own, "the framing is swept, so this would change nothing. Set sweep.framing instead.")


def _check_arms(arms: dict[str, Arm]) -> None:
    first, seen = next(iter(arms.values())), set()
    for name, arm in arms.items():
        if name.lower() in seen:  # they would share a folder on macOS and Windows
            raise SettingError(f"arms.{name}", "another arm has this name in other letter case. Rename one.")
        if arm.settings.kind != first.settings.kind:
            raise SettingError(f"arms.{name}.market.kind", "all arms must be the same kind of market.")
        seen.add(name.lower())


def _check_burn_in(burn_in: float, arms: Iterable[Arm]) -> None:
    if burn_in > 1 and burn_in % 1:
        raise SettingError("burn_in", f"must be a share below 1, or a whole number of rounds, not {burn_in:g}.")
    for arm in arms if burn_in else ():
        rounds, longest = arm.settings.rounds, arm.market.longest_burn_in(arm.settings)
        if _rounds_in(burn_in, rounds) >= rounds:
            raise SettingError("burn_in", f"it leaves none of the {rounds} rounds to measure. Lower it.")
        if _rounds_in(burn_in, rounds) > longest:
            most = f"at most {longest} rounds" if longest > 0 else "no round"
            raise SettingError("burn_in", f"with these settings, this market's metrics can do without {most}.")


def _rounds_in(burn_in: float, rounds: int) -> int:
    return int(burn_in if burn_in >= 1 else round(burn_in * rounds, 6))


def _refuse_idle_settings(arms: list[Arm]) -> None:
    """Refuses arms that differ in a setting which none of them reads."""
    with arms[0].blamed("idle_settings"):
        idle = [arm.market.idle_settings(arm.settings) or {} for arm in arms]
    for key, reason in idle[0].items():
        values = {repr(dict(leaves(arm.table.market))[key]) for arm in arms}
        if len(values) > 1 and all(key in keys for keys in idle):
            raise SettingError(f"market.{key}", f"the arms differ in it, but it does nothing {reason}")


def _refuse_strays(written: dict[str, Any], changed: dict[str, Any]) -> None:
    """Refuses a market's key in the wrong table, or a misspelt arm or group, which would otherwise make a new one."""
    whole = merged(written, changed)
    arms = _tables(whole, "arms")
    groups = [name for name, group in _tables(whole, "agents").items() if {"role", "policy"} & group.keys()]
    market_keys = settings_model(Arm(ArmTable(market=_table(whole, "market"))).market).model_fields
    for prefix, table in [("market", _table(whole, "market")), *((f"arms.{name}", arm) for name, arm in arms.items())]:
        for key in sorted(table.keys() & _TOP_KEYS - market_keys.keys()):
            raise SettingError(f"{prefix}.{key}", "it is for the whole scenario. Move it above the first [table].")
    for prefix, table in [("", whole), *((f"arms.{name}.", arm) for name, arm in arms.items())]:
        for key in table:
            if key in market_keys and key not in _File.model_fields:
                raise SettingError(prefix + key, f"unknown key. It belongs under market: write market.{key}.")
        for name, group in _tables(table, "agents").items():
            if groups and name not in groups and not {"role", "policy"} & group.keys():
                raise SettingError(f"{prefix}agents.{name}", f"no group has this name. {suggest(name, groups)}")
    known = _tables(written, "arms")
    for name in _tables(changed, "arms"):
        if known and name not in known:
            raise SettingError(f"arms.{name}", f"no arm has this name. {suggest(name, known)}")


def _drop_old_policies_keys(written: dict[str, Any], changed: dict[str, Any]) -> None:
    """Drops the keys that a group's new policy lacks, so that one `--set` can give it another policy."""
    market, groups = Arm(ArmTable(market=_table(merged(written, changed), "market"))), _tables(written, "agents")
    swept = _table(written, "sweep")
    for name, change in _tables(changed, "agents").items():
        if "policy" not in change or "role" not in groups.get(name, {}):
            continue
        own: Iterable[str] = ["mix"]
        if "mix" not in groups[name] | change or change["policy"] != MIXED:
            policy = market.policy(str((groups[name] | change)["role"]), str(change["policy"]), f"agents.{name}")
            own = settings_model(policy).model_fields
        known, dropped = {"role", "policy", "count", "blinded", *own}, set[str]()
        for table in (written, swept, *_tables(written, "arms").values()):
            group = _tables(table, "agents").get(name, {})
            for key in group.keys() - known:
                del group[key]
                dropped.add(key)
        if dropped:
            logging.getLogger("trustlayer").info("%s no longer has %s.", name, ", ".join(sorted(dropped)))


def _table(table: dict[str, Any], key: str) -> dict[str, Any]:
    """Returns the table under a key, or an empty one if it is no table. Validation reports that later."""
    return table[key] if isinstance(table.get(key), dict) else {}


def _tables(table: dict[str, Any], key: str) -> dict[str, dict[str, Any]]:
    return {name: inner for name, inner in _table(table, key).items() if isinstance(inner, dict)}


def _refuse_idle_changes(file: _File, changed: dict[str, Any]) -> None:
    arms = [arm.model_dump(exclude_unset=True) for arm in file.arms.values()]
    for key, _ in leaves(changed):
        if key != "description" and arms and all(has_key(arm, key) for arm in arms):
            example = f"arms.{next(iter(file.arms))}.{key}"
            raise SettingError(key, f"every arm sets its own, so this would change nothing. Set {example} instead.")


def _comparisons(asked: list[Comparison], arms: list[str], to_first: bool) -> list[Comparison]:
    """Returns the comparisons that were asked for, and then each other arm against the first."""
    for comparison in asked:
        for name in (comparison.arm, comparison.against):
            if name not in arms:
                raise SettingError("compare", f"there is no arm {name!r}. {suggest(name, arms)}")
        if comparison.arm == comparison.against:
            raise SettingError("compare", f"{comparison.arm} is compared with itself. Name two arms.")
    others = [Comparison(arm=arm, against=arms[0]) for arm in arms[1:] if to_first or not asked]
    return list(dict.fromkeys([*asked, *others]))
