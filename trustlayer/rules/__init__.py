"""Trust rules: ratings in, scores out."""

import inspect
from collections.abc import Hashable, Set
from math import isfinite
from numbers import Real

from trustlayer.errors import TrustLayerError
from trustlayer.plugins import find_class
from trustlayer.rules.averages import Beta, Mean, NoTrust, Paid
from trustlayer.rules.rule import Rating, TrustRule

__all__ = [
    "RULES",
    "Beta",
    "Mean",
    "NoTrust",
    "Paid",
    "Rating",
    "TrustRule",
    "check_window",
    "checked_score",
    "make_rule",
    "rule_class",
    "try_rule",
    "unmet_needs",
]

RULES: dict[str, type[TrustRule] | str] = {
    "none": NoTrust,
    "mean": Mean,
    "median": "trustlayer.rules.votes:Median",
    "trimmed": "trustlayer.rules.votes:Trimmed",
    "beta": Beta,
    "paid": Paid,
    "funder": "trustlayer.rules.votes:Funder",
    "eigentrust": "trustlayer.rules.walks:EigenTrust",
    "personal": "trustlayer.rules.walks:Personal",
    "robust": "trustlayer.rules.robust:Robust",
    "forecast": "trustlayer.rules.forecast:Forecast",
    "evtrust": "trustlayer.rules.evtrust:EvTrust",
}
"""Those named as text are imported on first use."""

_SOURCES = {
    "payment": " It comes from a file's payment column, or from a warrant market.",
    "funder": " It comes from a file's funder column, or for a registry from --funders FILE (funders= in Python).",
}


def rule_class(name: str) -> type[TrustRule]:
    return find_class(name, TrustRule, RULES, "trust rule")


def unmet_needs(rule: type[TrustRule], evidence: Set[str]) -> list[str]:
    return sorted(set(rule.needs) - evidence)


def check_window(name: str, window: float | None) -> None:
    """Needs no source, so that this mistake, or a wrong name, can show before one is read."""
    rule = rule_class(name)
    if window is not None and rule is not NoTrust and "window" not in inspect.signature(rule).parameters:
        fix = "leave it out, or use a rule such as beta" if name in RULES else "its constructor must take `window`"
        raise TrustLayerError(f"the rule {name} has no window: {fix}")


def make_rule(
    name: str, evidence: Set[str], *, half_life: float | None = None, window: float | None = None
) -> TrustRule:
    """A new rule, built in or the user's own, for a source whose ratings carry `evidence`."""
    rule = rule_class(name)
    if missing := unmet_needs(rule, evidence):
        raise TrustLayerError(
            f"the rule {name} needs each rating's {' and '.join(missing)}, which is not known."
            + _SOURCES.get(missing[0], "")
        )
    check_window(name, window)
    accepted = inspect.signature(rule).parameters
    offered = {"half_life": half_life, "window": window, "evidence": frozenset(evidence)}
    try:
        return rule(**{key: value for key, value in offered.items() if value is not None and key in accepted})
    except TypeError as error:
        raise TrustLayerError(f"the rule {name} cannot be made: {error}. Give each argument a default.") from error


def checked_score(rule: TrustRule, agent: Hashable, now: float, viewer: Hashable | None = None) -> float | None:
    score: object = rule.score(agent, now, viewer)
    if score is None:
        return None
    if not (isinstance(score, Real) and isfinite(score)):
        raise TrustLayerError(f"the rule {type(rule).__name__} scored agent {agent} {score!r}: give a number or None")
    return float(score)


def try_rule(rule: TrustRule, name: str) -> None:
    """Scores a newcomer and a rated agent, so that a plain fault shows before a long run. Spends the rule."""
    try:
        checked_score(rule, 0, 0)
        rater = "0x" + "11" * 20
        rule.observe(Rating(rater, agent=0, value=1.0, time=0, funder=rater))
        checked_score(rule, 0, 1)
    except TrustLayerError:
        raise
    except Exception as error:  # the user's own code can raise anything
        raise TrustLayerError(
            f"the rule {name} fails on a first rating: {type(error).__name__}: {error}. "
            "It needs observe(self, rating) and score(self, agent, now, viewer)."
        ) from error
