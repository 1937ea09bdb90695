"""Each rule against the first. All are scored on the same fresh seeds, so their differences are paired."""

from collections.abc import Sequence

from simulations.analysis.statistics import paired_difference
from simulations.schema.audit import RuleAudit, RuleDifference


def by_variant(audits: Sequence[RuleAudit]) -> dict[str, list[RuleAudit]]:
    grouped: dict[str, list[RuleAudit]] = {}
    for found in audits:
        grouped.setdefault(found.variant, []).append(found)
    return grouped


def compare(audits: Sequence[RuleAudit]) -> list[RuleDifference]:
    return [
        RuleDifference(
            **dict(paired_difference(values, first.by_seed[metric])),
            metric=metric,
            rule=found.rule,
            against=first.rule,
            variant=variant,
        )
        for variant, (first, *others) in by_variant(audits).items()
        for found in others
        for metric, values in found.by_seed.items()
    ]
