"""Trust rules: ratings in, scores out."""

import inspect
from collections.abc import Set

from trustlayer.errors import TrustLayerError
from trustlayer.plugins import find_class
from trustlayer.rules.averages import Beta, Mean, NoTrust, Paid
from trustlayer.rules.rule import Rating, TrustRule

__all__ = ["RULES", "Beta", "Mean", "NoTrust", "Paid", "Rating", "TrustRule", "make_rule"]

RULES: dict[str, type[TrustRule]] = {"none": NoTrust, "mean": Mean, "beta": Beta, "paid": Paid}


def make_rule(
    name: str, evidence: Set[str], *, half_life: float | None = None, window: float | None = None
) -> TrustRule:
    """A new rule, built in or the user's own, for a source whose ratings carry `evidence`."""
    rule: type[TrustRule] = find_class(name, TrustRule, RULES, "trust rule")
    if missing := set(rule.needs) - evidence:
        raise TrustLayerError(
            f"the rule {name} needs each rating's {' and '.join(sorted(missing))}, which is not known"
        )
    accepted = inspect.signature(rule).parameters
    memory = {"half_life": half_life, "window": window}
    return rule(**{key: days for key, days in memory.items() if days is not None and key in accepted})
