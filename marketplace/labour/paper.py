"""What "When AI Agents Compete for Jobs" (arXiv 2512.04988) reports, to stand beside the study that asks the same."""

from collections.abc import Mapping
from typing import Any

import polars as pl

OKUN_SLOPE = -2.0

_ECONOMY = {
    "beveridge_slope": "negative",
    "beveridge_r2": "0.843",
    "okun_slope": "about -2",
    "okun_r2": "0.436",
}
_CORRELATIONS = {"r_self": "0.744", "r_rivals": "0.643", "r_plan": "0.697"}
_CONTEST = {"ssa": "about 15%", "cot": "9% to 10%", "react": "9% to 10%"}
_ABLATION = {"ssa": "7.9%", "ssa-structure": "6.2%", "ssa-knowledge": "5.0%", "cot": "4.3%"}


def published(terms: Mapping[str, Any], workers: pl.DataFrame) -> dict[str, str]:
    """Returns the paper's figures, by the name of our metric."""
    match terms["study"]:
        case "economy":
            return _ECONOMY
        case "design":
            return {
                "late_price": "lower with open bids",
                "training": "less with open bids, more with performance pay",
                "client_utility": {"flat": "0.31", "performance": "0.66"}[terms["pay"]],
            }
        case "concentration" if terms["capacity"] > 1:  # its figures are of workers who hold several jobs
            return {"gini": {1: "0.70", 64: "0.24"}.get(terms["skills"], "")}
        case "scaffolds":
            return _on_scaffolds(dict(workers.select("group", "scaffold").iter_rows()))
    return {}


def _on_scaffolds(scaffolds: Mapping[str, str | None]) -> dict[str, str]:
    present = set(scaffolds.values())
    is_contest = "react" in present
    shares = _CONTEST if is_contest else _ABLATION if present & {"ssa-structure", "ssa-knowledge"} else {}
    texts = {f"share_{group}": shares.get(str(scaffold), "") for group, scaffold in scaffolds.items()}
    for group in (group for group, scaffold in scaffolds.items() if scaffold == "ssa"):
        texts |= {f"training_around_{group}": "8.9%", f"training_during_{group}": "25.3%"}
    return texts | _CORRELATIONS | ({"ssa_share": "1.5", "ssa_profit": "1.2"} if is_contest else {})
