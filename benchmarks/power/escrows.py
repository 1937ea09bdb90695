"""The audit and forge's invariant fuzzer on the mutants of the two escrows."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import ceil
from pathlib import Path
from typing import NamedTuple

from benchmarks.power import held_out_mutants, seen_mutants
from benchmarks.power.mutation import ROOT, TARGETS, Mutant
from simulations.audit import Effort, audit_target
from simulations.audit.contracts.deployment import Deployment, Mechanism
from simulations.cli.terminal import show, show_table

FOUND_TARGET = 0.9
HALVES = {"held-out": held_out_mutants, "seen": seen_mutants}

_CORES = 2


class Result(NamedTuple):
    """The properties that each tool found broken, in so many seconds on two cores."""

    ours: Sequence[str]
    forges: Sequence[str]
    seconds: float


def mutants(module: object) -> list[Mutant]:
    return [one for one in vars(module).values() if isinstance(one, Mutant)]


def measure(halves: Collection[str], effort: Effort) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        project = shutil.copytree(Path(__file__).with_name("forge"), Path(scratch, "forge"))
        _forge(project, "build")
        compare = partial(_compare, effort=effort, project=project)
        sound = [compare(name, Mechanism(target)) for name, target in TARGETS.items()]
        results = {}
        for half in halves:
            if unproved := [one.name for one in mutants(HALVES[half]) if one.loss() <= 0]:
                sys.exit(f"The proof of {unproved[0]} shows no loss.")
            results[half] = [compare(one.name, one.mechanism) for one in mutants(HALVES[half])]
    rows = [
        [half, str(len(found)), *(str(sum(bool(one[tool]) for one in found)) for tool in (0, 1))]
        for half, found in {**results, "sound": sound}.items()
    ]
    show_table(["", "contracts", "flagged by the audit", "by forge"], rows)
    held_out = [bool(one.ours) for one in results.get("held-out", ())]
    return sum(held_out) >= FOUND_TARGET * len(held_out) and not any(one.ours for one in sound)


def _compare(name: str, mechanism: Mechanism, effort: Effort, project: Path) -> Result:
    """Audits a contract, and gives forge the same time on the same cores."""
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        summary = audit_target(mechanism.target, contract=mechanism.contract, effort=effort, out=out, workers=_CORES)
        seconds = time.perf_counter() - start
    with ThreadPoolExecutor(_CORES) as pool:
        found = pool.map(partial(_fuzz, Deployment(mechanism, "revm"), project, ceil(seconds)), range(_CORES))
    result = Result(sorted({one.property for one in summary.violations}), sorted(set(filter(None, found))), seconds)
    ours, forges = (", ".join(properties) or "nothing" for properties in result[:2])
    show(f"{name}, {seconds:.0f} s: {ours}; forge: {forges}")
    return result


def _fuzz(deployment: Deployment, project: Path, seconds: int, seed: int) -> str:
    """Returns the property that forge finds broken, if any."""
    names = {"AUDITED": deployment.audited, "TOKEN": "token", "IDENTITY": "IdentityRegistry"}
    names |= {"VALIDATION": "ValidationRegistry"}
    code = {key: f"0x{one.bytecode.hex()}" for key, name in names.items() if (one := deployment.artifacts.get(name))}
    with tempfile.TemporaryDirectory() as failures:  # or it would try the last contract's failure first
        limits = {"FOUNDRY_INVARIANT_TIMEOUT": str(seconds), "FOUNDRY_INVARIANT_FAILURE_PERSIST_DIR": failures}
        flags = "--json", "--match-contract", f"{deployment.audited}Test", "--fuzz-seed", str(seed + 1)
        output = _forge(project, "test", *flags, **code, **limits)
    (suite,) = json.loads(output).values()
    (test,) = suite["test_results"].values()
    if test["status"] != "Success" and test["reason"] not in ("theft", "solvency", "access", "promise", "stuck"):
        sys.exit(f"forge's handler failed: {test['reason']}")
    return "" if test["status"] == "Success" else str(test["reason"])


def _forge(project: Path, *arguments: str, **variables: str) -> str:
    if not (forge := shutil.which("forge")):
        sys.exit("This needs forge on the PATH. `npm install --ignore-scripts` in tests/clients gets one for make.")
    command = [forge, *arguments, "--root", str(project), "--offline", "--use", str(ROOT / "contracts/solc.js")]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    if done.returncode and not done.stdout.startswith("{"):
        sys.exit(done.stderr or done.stdout)
    return done.stdout
