"""The audit on the flawed rules, beside their custom attacks."""

import tempfile
import time
from collections.abc import Collection

from benchmarks.power import held_out_rules, seen_rules
from benchmarks.power.flaws import Flaw
from simulations.audit import Effort, audit
from simulations.cli.terminal import show, show_table
from simulations.report.formatting import as_cell

FOUND_TARGET, GAIN_TARGET = 0.9, 0.8
HALVES = {"held-out": held_out_rules.FLAWS, "seen": seen_rules.FLAWS}


def measure(halves: Collection[str], effort: Effort) -> bool:
    """A flaw counts as found if the audit's attack gains at least `GAIN_TARGET` of what the custom one does."""
    found = {half: [_share(flaw, effort) >= GAIN_TARGET for flaw in HALVES[half]] for half in halves}
    show_table(["", "rules", "found"], [[half, str(len(hits)), str(sum(hits))] for half, hits in found.items()])
    held_out = found.get("held-out", [])
    return sum(held_out) >= FOUND_TARGET * len(held_out)


def _share(flaw: Flaw, effort: Effort) -> float:
    with tempfile.TemporaryDirectory() as out:
        custom, start = flaw.gain(f"{out}/custom", effort), time.perf_counter()
        found = audit(changes=flaw.changes, effort=effort, out=f"{out}/audit")
    share = (found.exploitability.mean or 0) / (custom.mean or 1)
    gains = f"{as_cell(found.exploitability, 'money')}, custom {as_cell(custom, 'money')}"
    show(
        f"{flaw.name}, {time.perf_counter() - start:.0f} s: {gains}, which is {share:.0%}. {' '.join(found.best.story)}"
    )
    return share
