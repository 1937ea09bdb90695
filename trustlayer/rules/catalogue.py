"""The rules by name, and how one is made."""

import inspect
from collections.abc import Set

from trustlayer.errors import TrustLayerError
from trustlayer.plugins import find_class
from trustlayer.rules.averages import Beta, Mean, NoTrust, Paid
from trustlayer.rules.evtrust import EvTrust
from trustlayer.rules.forecast import Forecast
from trustlayer.rules.robust import Robust
from trustlayer.rules.rule import TrustRule
from trustlayer.rules.votes import Funder, Median, Trimmed

RULES: dict[str, type[TrustRule] | str] = {
    "none": NoTrust,
    "mean": Mean,
    "median": Median,
    "trimmed": Trimmed,
    "beta": Beta,
    "paid": Paid,
    "funder": Funder,
    "eigentrust": "trustlayer.rules.walks:EigenTrust",
    "personal": "trustlayer.rules.walks:Personal",
    "robust": Robust,
    "forecast": Forecast,
    "evtrust": EvTrust,
}
"""Those named as text need scipy, and are imported on first use."""

_SOURCES = {
    "payment": " It comes from a file's payment column, or from a warrant market.",
    "funder": " It comes from a file's funder column, or for a registry from --funders FILE (funders= in Python).",
}


def rule_class(name: str) -> type[TrustRule]:
    return find_class(name, TrustRule, RULES, "trust rule")


def takes(name: str, setting: str) -> bool:
    return setting in inspect.signature(rule_class(name)).parameters


def unmet_needs(rule: type[TrustRule], evidence: Set[str]) -> list[str]:
    return sorted(set(rule.needs) - evidence)


def check_window(name: str, window: float | None) -> None:
    """Needs no source, so that this mistake, or a wrong name, can show before one is read."""
    if rule_class(name) is not NoTrust and window is not None and not takes(name, "window"):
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
