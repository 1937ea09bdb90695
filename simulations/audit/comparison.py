"""Each rule against the first. All are scored on the same fresh seeds, so their differences are paired."""

from collections.abc import Mapping, Sequence
from typing import Any

from simulations.analysis.statistics import paired_difference


def by_variant(audits: Sequence[Mapping[str, Any]]) -> dict[str, list[Mapping[str, Any]]]:
    grouped: dict[str, list[Mapping[str, Any]]] = {}
    for found in audits:
        grouped.setdefault(found["variant"], []).append(found)
    return grouped


def compare(audits: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    return [
        {"metric": metric, "rule": found["rule"], "against": first["rule"], "variant": variant}
        | paired_difference(values, first["by_seed"][metric])._asdict()
        for variant, (first, *others) in by_variant(audits).items()
        for found in others
        for metric, values in found["by_seed"].items()
    ]
