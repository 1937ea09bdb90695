"""Writes the populations that were found as a scenario, which `run` plays."""

from collections.abc import Mapping, Sequence
from typing import Any

from simulations.config.arm import ArmTable
from simulations.config.loading import as_toml_text
from simulations.config.scenario import Scenario
from simulations.equilibrium.text import ends, verdict
from simulations.schema.equilibrium import EquilibriumSummary
from simulations.store.files import plugin_copy


def as_toml(
    scenario: Scenario,
    summary: EquilibriumSummary,
    tables: Mapping[str, Sequence[ArmTable]],
    plugins: Mapping[str, str],
) -> str:
    """Returns a scenario with an arm for each equilibrium. It names the folder's copies of the user's files."""
    copies = {file: plugin_copy(file, digest).as_posix() for file, digest in plugins.items()}
    played = [table.with_files(copies) for own in tables.values() for table in own]
    market = _shared([table.market for table in played])
    arms = {
        name: {"description": verdict(end), "market": _beyond(table.market, market), "agents": table.agents}
        for (name, end), table in zip(ends(summary).items(), played, strict=True)
    }
    written = {
        "description": f"{scenario.description} The agents play what `trustlayer equilibrium` found.".lstrip(),
        "seeds": scenario.listed_seeds or scenario.seeds,
        "burn_in": scenario.burn_in,
        "primary": [name for name in scenario.primary if name in summary.headline],
        "compare": [dict(pair) for pair in scenario.compare],
        "compare_to_first": False,
        "equilibrium": {"hold": summary.held},
        "market": market,
        "arms": arms,
    }
    return as_toml_text(written)


def _shared(tables: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {key: value for key, value in tables[0].items() if all(table.get(key) == value for table in tables)}


def _beyond(table: Mapping[str, Any], shared: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key not in shared}
