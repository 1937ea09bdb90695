"""A scenario's `[equilibrium]` table: who may switch, and among which strategies."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from marketplace import Family, SettingError, Settings
from simulations.config.arm import Name
from simulations.config.loading import as_assignments
from simulations.config.scenario import Scenario, ScenarioSource, load_scenario, read_table
from simulations.config.validation import validate
from simulations.studies.player import require_scripted
from simulations.studies.ranges import split_ranges
from trustlayer.errors import suggest

_CHANGES = {"market", "agents", "seeds", "burn_in"}


class EquilibriumTable(Settings):
    """docs/equilibrium.md says what each key means."""

    only: list[str] = Field(default_factory=list)
    hold: list[str] | None = None
    tolerance: float | None = Field(None, ge=0)
    bundled_strategies: bool = True
    strategies: dict[Name, dict[str, Any]] = Field(default_factory=dict)

    def families(self, role: str) -> list[Family]:
        """Returns the user's own families of a role."""
        found = []
        for name, keys in self.strategies.items():
            if keys["role"] == role:
                own = {key: value for key, value in keys.items() if key not in ("role", "policy")}
                ranges, fixed = split_ranges(own, f"equilibrium.strategies.{name}")
                found.append(Family(keys["policy"], ranges | {key: [value] for key, value in fixed.items()}))
        return found


def load(source: ScenarioSource, changes: Sequence[str]) -> tuple[Scenario, EquilibriumTable]:
    """Returns the scenario with the table's changes made and with only its arms, and the rest of the table."""
    written = read_table(source, changes, "equilibrium")
    rest = {key: value for key, value in written.items() if key not in _CHANGES}
    table = validate(EquilibriumTable, rest, "equilibrium", also_known=_CHANGES)
    scenario = load_scenario(
        source, [*as_assignments({key: written[key] for key in written.keys() & _CHANGES}), *changes]
    )
    groups = {name: keys for arm in scenario.arms.values() for name, keys in arm.agents.items()}
    _require_known("only", table.only, list(scenario.arms), "arm")
    _require_known("hold", table.hold or [], list(groups), "group")
    for name, keys in table.strategies.items():
        for key in ("role", "policy"):
            if not isinstance(keys.get(key), str):
                raise SettingError(f"equilibrium.strategies.{name}.{key}", "this key is required, as text. Add it.")
        _require_known(f"strategies.{name}.role", [keys["role"]], [one["role"] for one in groups.values()], "role")

    table = table.model_copy(update={"hold": _treated(scenario) if table.hold is None else table.hold})
    arms = {name: arm for name, arm in scenario.arms.items() if name in (table.only or scenario.arms)}
    compare = [pair for pair in scenario.compare if pair.arm in arms and pair.against in arms]
    scenario = scenario.model_copy(update={"arms": arms, "compare": compare})
    require_scripted(scenario, "equilibrium")
    return scenario, table


def _require_known(key: str, names: Sequence[str], known: Sequence[str], noun: str) -> None:
    for name in names:
        if name not in known:
            raise SettingError(f"equilibrium.{key}", f"there is no {noun} {name!r}. {suggest(name, set(known))}")


def _treated(scenario: Scenario) -> list[str]:
    """Returns the groups whose policy has other settings in other arms. To free them would make the arms the same."""
    seen: dict[tuple[str, str], set[str]] = {}
    for arm in scenario.arms.values():
        for name, keys in arm.agents.items():
            if "mix" not in keys:
                seen.setdefault((name, keys["policy"]), set()).add(repr(keys | {"count": 0}))
    return list(dict.fromkeys(name for (name, _), variants in seen.items() if len(variants) > 1))
