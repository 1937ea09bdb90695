"""Runs the conformance test on a scenario's market."""

import os
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

from marketplace import ConformanceError
from marketplace.conformance.checks import Conformance
from simulations.config.arm import Arm, ArmTable
from simulations.config.loading import as_assignments
from simulations.config.scenario import ScenarioSource, load_scenario
from simulations.models.dry_run import stand_in
from simulations.store.stored_code import open_stored_scenario
from trustlayer import TrustLayerError


def check_market(
    scenario: ScenarioSource,
    arm: str | None = None,
    changes: Mapping[str, Any] | None = None,
    *,
    seed: int = 0,
    engine: str | None = None,
    trust_code: bool = False,
) -> dict[str, str]:
    """Checks a scenario's market, and returns what each check covered. The first fault raises `ConformanceError`.

    It plays the arm, by default the first, about fifteen times, so lower `market.rounds` of a long one in `changes`. A
    stand-in that answers at random plays any LLM agents.

        simulations.check_market("lake.toml")
    """
    open_stored_scenario(scenario, trust_code)
    chosen = load_scenario(scenario, as_assignments(changes)).arm(arm)
    if chosen.settings.is_open:
        raise TrustLayerError("a market that is open to outsiders cannot be checked, since its play depends on them.")
    conformance = _conformance(chosen, seed, engine)
    with chosen.blamed("play"):
        covered = {name: check() for name, check in conformance.checks().items()}
        covered["seeds"] += " " + _check_in_another_process(chosen, conformance)
    return covered


def _conformance(arm: Arm, seed: int, engine: str | None) -> Conformance:
    return Conformance(arm.market, arm.settings, arm.groups, seed, engine, stand_in)


def _check_in_another_process(arm: Arm, conformance: Conformance) -> str:
    """Checks that the play does not depend on Python's hashes, which differ between a run's workers."""
    hashes = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    other = subprocess.run(
        [sys.executable, "-m", __name__, str(conformance.seed), conformance.engine or ""],
        input=arm.table.model_dump_json().encode(),
        env=os.environ | {"PYTHONHASHSEED": hashes, "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        check=False,
    )
    if other.returncode:  # as with a class that a notebook defines
        cause = other.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return f"Not checked in another process, which failed: {cause}"
    if conformance.fingerprint().encode() not in other.stdout:
        raise ConformanceError(
            "the same seed played otherwise in another process. Sort each set before you go through it, and do not "
            "use hash() or id()."
        )
    return "So it does in another process."


if __name__ == "__main__":
    _arm = Arm(ArmTable.model_validate_json(sys.stdin.buffer.read()))
    print(_conformance(_arm, int(sys.argv[1]), sys.argv[2] or None).fingerprint())
