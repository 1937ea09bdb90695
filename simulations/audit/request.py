"""What is to be audited, and how hard."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field

from marketplace import SettingError, Settings
from marketplace.threats import Moves, Threats
from simulations.arm import Arm, ArmTable
from simulations.checks import merged
from simulations.scenario import Scenario
from simulations.scenario_file import anchored
from trustlayer import TrustLayerError
from trustlayer.errors import suggest

GROUP = "coalition"

_FIRST_CHOOSING_SEED = 10_000  # beyond any that a run plays


class Effort(Settings):
    """`seeds` are the fresh ones, from 0 up. The attack is chosen on a quarter as many others."""

    rounds: int = Field(30, ge=1, le=10_000)
    warm_up: int = Field(40, ge=1, le=10_000)
    trials: int = Field(144, ge=0, le=100_000)
    seeds: int = Field(40, ge=2, le=10_000)
    capital: float = Field(200, ge=0, le=1e6)

    @property
    def fresh(self) -> range:
        return range(self.seeds)

    @property
    def choosing(self) -> range:
        return range(_FIRST_CHOOSING_SEED, _FIRST_CHOOSING_SEED + max(self.seeds // 4, 2))


@dataclass(frozen=True)
class Subject:
    """One mechanism under audit. `table` holds the market with the attackers in it, playing honestly."""

    rule: str
    variant: str
    table: ArmTable

    @cached_property
    def threats(self) -> Threats:
        return _threats(Arm(self.table))

    def playing(self, moves: Moves) -> ArmTable:
        return _changed(self.table, {"agents": {GROUP: dict(moves)}})


def subjects(
    scenario: Scenario, arm: str | None, rules: Sequence[str], contract: str | None, effort: Effort
) -> list[Subject]:
    """One rule is audited in the market as it is, and several in each of the market's variants."""
    if arm is not None and arm not in scenario.arms:
        raise TrustLayerError(f"{scenario.name} has no arm {arm!r}. {suggest(arm, scenario.arms)}")
    base = scenario.arm(arm or next(iter(scenario.arms)))
    if contract is not None:
        named = contract if ".json:" in contract else f"{contract}:{Path(contract).stem}"
        base = Arm(_changed(base.table, {"market": _threats(base).deploying(anchored(named, Path()))}))
    threats = _threats(_checked(base.table))
    group = threats.group(effort.warm_up + 1, effort.capital)
    if base.consulting() or base.settings.is_open:
        raise TrustLayerError("an audit plays a thousand episodes, so its market takes no LLM agents or outsiders.")
    if own := [one.name for one in base.groups if one.name == GROUP or one.role == group["role"]]:
        logging.getLogger("trustlayer").info("The audit brings its own attackers, in place of agents.%s.", own[0])
        others = {name: keys for name, keys in base.table.agents.items() if name not in own}
        base = Arm(base.table.model_copy(update={"agents": others}))

    named_rules = [anchored(rule, Path()) for rule in rules] or [base.table.market[threats.rule_key]]
    labels = [rule.rpartition(":")[2] for rule in named_rules]
    variants = threats.variants() if len(set(named_rules)) > 1 else {threats.variant(): {}}
    found: dict[tuple[str, str], Subject] = {}
    for variant, changes in variants.items():
        for rule, label in zip(named_rules, labels, strict=True):
            if len({other for other in named_rules if other.rpartition(":")[2] == label}) > 1:
                label = Path(rule).name
            market = {**changes, threats.rule_key: rule, "rounds": effort.warm_up + effort.rounds}
            table = _checked(_changed(base.table, {"market": market, "agents": {GROUP: group}})).table
            if found.setdefault((label, variant), Subject(label, variant, table)).table != table:
                raise TrustLayerError(f"two rules would both be called {label}. Rename one's file or class.")
    return list(found.values())


def _threats(arm: Arm) -> Threats:
    if arm.market.threats is None:
        raise TrustLayerError(f"the market {arm.settings.kind} declares no attacks, so it cannot be audited.")
    return arm.market.threats(arm.settings)


def _changed(table: ArmTable, changes: dict[str, Any]) -> ArmTable:
    return ArmTable(**merged(table.model_dump(), changes))


def _checked(table: ArmTable) -> Arm:
    arm = Arm(table)
    try:
        arm.resolved()
    except SettingError as error:
        raise TrustLayerError(f"{error.key}: {error}") from error
    return arm
