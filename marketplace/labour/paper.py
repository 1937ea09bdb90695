"""What "When AI Agents Compete for Jobs" (arXiv 2512.04988) reports, to stand beside the study that asks the same.

A rerun's figures are not the authors'. They are from a separate, smaller model of the rules in the authors' code.
"""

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

POOLED_LAWS = {"Beveridge R², worst 5% dropped": "0.843", "Okun slope": "about -2", "Okun R²": "0.436"}

# By the shortlist, whether bids that cannot win are scored, and the noise of a grade.
_RERUN_LAWS = {
    (5, True, 0.1): {"Beveridge R², worst 5% dropped": "under 0.05"},
    (40, True, 0.1): {"Beveridge R², untrimmed": "0.80 to 0.85", "Beveridge R², worst 10% dropped": "0.90 to 0.93"},
    (5, True, 0.2): {"Okun slope": "from -1.8 to -2.0", "Okun R²": "0.46 to 0.52"},
    (5, False, 0.2): {"Beveridge R², worst 5% dropped": "0.88 to 0.92", "Okun R²": "under 0.1"},
}
# By the bids that can win, the skills and the capacity: the Gini within a worker, and across workers.
_RERUN_GINIS = {
    (16, 1, 8): ("0.55", "0.89"),
    (16, 64, 8): ("0.22", "0.16"),
    (16, 1, 1): ("", "0.38"),
    (16, 64, 1): ("", "0.09"),
    (5, 1, 8): ("0.67", ""),
    (5, 64, 8): ("0.20", ""),
}
_GINIS = {1: "0.70", 64: "0.24"}  # by skills


def rerun_laws(terms: Mapping[str, Any]) -> dict[str, str]:
    """Returns the rerun's pooled figures, if it tried these rules."""
    return _RERUN_LAWS.get((terms["shortlist"], _binding_bids(terms) < terms["most_bids"], terms["grade_noise"]), {})


def rerun_ginis(terms: Mapping[str, Any]) -> dict[str, str]:
    """Returns the rerun's Gini coefficients by the name of our metric, if it tried these rules."""
    return _as_metrics(*_RERUN_GINIS.get((_binding_bids(terms), terms["skills"], terms["capacity"]), ("", "")))


def published_ginis(terms: Mapping[str, Any]) -> dict[str, str]:
    """Returns the paper's Gini coefficient, which its code computes within a worker, by the name of our metric."""
    return _as_metrics(_GINIS.get(terms["skills"], ""), "") if terms["capacity"] == 8 else {}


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
            return {"gini": _GINIS.get(terms["skills"], "")}
        case "gini":
            return published_ginis(terms)
        case "scaffolds":
            return _on_scaffolds(dict(workers.select("group", "scaffold").iter_rows()))
    return {}


def _as_metrics(within: str, across: str) -> dict[str, str]:
    """Sets a Gini within a worker beside both of ours, since we do not know how it counts one that was never paid."""
    return {"gini_within": within, "gini_within_paid": within, "gini_across": across}


def _binding_bids(terms: Mapping[str, Any]) -> int:
    return int(terms["binding_bids"] or terms["most_bids"])


def _on_scaffolds(scaffolds: Mapping[str, str | None]) -> dict[str, str]:
    present = set(scaffolds.values())
    is_contest = "react" in present
    shares = _CONTEST if is_contest else _ABLATION if present & {"ssa-structure", "ssa-knowledge"} else {}
    texts = {f"share_{group}": shares.get(str(scaffold), "") for group, scaffold in scaffolds.items()}
    for group in (group for group, scaffold in scaffolds.items() if scaffold == "ssa"):
        texts |= {f"training_around_{group}": "8.9%", f"training_during_{group}": "25.3%"}
    return texts | _CORRELATIONS | ({"ssa_share": "1.5", "ssa_profit": "1.2"} if is_contest else {})
