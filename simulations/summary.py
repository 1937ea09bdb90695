"""`summary.json`: each arm's figures and the comparisons, from a run's tables alone."""

from collections import defaultdict
from math import isfinite
from typing import Any

from marketplace import Figure
from simulations.folder import FORMAT, RunFolder
from simulations.statistics import interval, paired_difference


def summarise(folder: RunFolder) -> dict[str, Any]:
    scenario = folder.manifest.scenario
    metrics: dict[str, Figure] = {}
    by_seed: defaultdict[tuple[str, str], list[float | None]] = defaultdict(lambda: [None] * scenario.seeds)
    transactions = 0
    for arm, seed in scenario.episodes():
        tables = folder.tables(arm, seed)
        transactions += len(tables["ledger"])
        refused = Figure("refused_actions", len(tables["refusals"]), "refused actions", "count")
        for figure in (*scenario.arm(arm).market.measure(tables), refused):
            metrics.setdefault(figure.name, figure)
            if figure.value is not None and isfinite(figure.value):
                by_seed[arm, figure.name][seed] = float(figure.value)

    return {
        "format": FORMAT,
        "scenario": scenario.name,
        "engine": folder.manifest.engine,
        "seeds": scenario.seeds,
        "transactions": transactions,
        "metrics": {name: {"label": figure.label, "unit": figure.unit} for name, figure in metrics.items()},
        "arms": {
            arm: {
                name: interval(by_seed[arm, name], share=figure.unit == "share")._asdict()
                for name, figure in metrics.items()
            }
            for arm in scenario.arms
        },
        "comparisons": [
            {"metric": name, "arm": pair.arm, "against": pair.against}
            | paired_difference(by_seed[pair.arm, name], by_seed[pair.against, name])._asdict()
            for pair in scenario.compare
            for name in metrics
        ],
    }
