"""The rules by name, and how one is made."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Set
from functools import lru_cache, partial
from typing import Any, TypeAlias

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

VALUES_ONLY = RULES.keys() - {"paid", "funder", "robust"}
"""The built-in rules that read no evidence, so that a simulation need not follow the money for them."""

RuleChoice: TypeAlias = "str | type[TrustRule] | partial[TrustRule]"
"""A rule's name, its class, or its class with some arguments. Never an instance, as each source needs a new one."""

_SOURCES = {
    "payment": " It comes from a file's payment column (--columns payment=NAME), or from a chain's token (--token).",
    "funder": " It comes from a file's funder column, or from a chain's token (--token) or --funders FILE.",
    "outcome": " It comes from a file's outcome column, or from a warrant market.",
    "owner": " It comes from a file's owner column, or from a registry.",
}


def rule_class(rule: RuleChoice) -> type[TrustRule]:
    if isinstance(rule, TrustRule):
        raise TrustLayerError(
            f"a rule is made anew each time: give its class, or partial({rule_name(type(rule))}, ...)."
        )
    return find_class(rule.func if isinstance(rule, partial) else rule, TrustRule, RULES, "trust rule")


def takes(rule: RuleChoice, setting: str) -> bool:
    return setting in inspect.signature(rule_class(rule)).parameters


def unmet_needs(rule: type[TrustRule], evidence: Set[str]) -> list[str]:
    if not set(rule.needs) <= _SOURCES.keys():
        known = ", ".join(f'"{field}"' for field in _SOURCES)
        raise TrustLayerError(f"write the needs of {rule.__name__} as frozenset({{{known}}}), or fewer.")
    return sorted(set(rule.needs) - evidence)


def check_window(rule: RuleChoice, window: float | None) -> None:
    """Needs no source, so that this mistake, or a wrong name, can show before one is read."""
    if rule_class(rule) is not NoTrust and window is not None and not takes(rule, "window"):
        fix = "leave it out, or use a rule such as beta" if rule in RULES else "its constructor must take `window`"
        raise TrustLayerError(f"the rule {rule_name(rule)} has no window: {fix}")


def make_rule(
    rule: RuleChoice, evidence: Set[str] = frozenset(), *, half_life: float | None = None, window: float | None = None
) -> TrustRule:
    """Returns a new rule, built in or the user's own, for a source whose ratings carry `evidence`."""
    kind, name = rule_class(rule), rule_name(rule)
    if missing := unmet_needs(kind, evidence):
        raise TrustLayerError(
            f"the rule {name} needs each rating's {' and '.join(missing)}, which is not known." + _SOURCES[missing[0]]
        )
    if _lacks_return(kind.score):
        raise TrustLayerError(f"the rule {name} ends its method score without a `return`. Add one, even of None.")
    check_window(rule, window)
    named = rule_arguments(rule, half_life=half_life, window=window, evidence=frozenset(evidence))
    try:
        return (rule if isinstance(rule, partial) else kind)(**named)
    except TypeError as error:
        raise TrustLayerError(f"the rule {name} cannot be made: {error}. Give each argument a default.") from error


@lru_cache
def _lacks_return(method: Callable[..., Any]) -> bool:
    """Returns whether a rule's `score` has no return statement.

    None is a legal score, so this slip would otherwise pass for a rule that no attack can move.
    """
    try:
        written = ast.parse(textwrap.dedent(inspect.getsource(method))).body[0]
    except (OSError, TypeError, SyntaxError):  # no source to read by itself
        return False
    if not isinstance(written, ast.FunctionDef):
        return False
    leaves = any(isinstance(node, ast.Return | ast.Raise) for node in ast.walk(written))
    return not leaves or isinstance(written.body[-1], ast.Expr)


def rule_arguments(rule: RuleChoice, **offered: Any) -> dict[str, Any]:
    """Returns those of the offered arguments that the rule takes. A `partial`'s own win."""
    accepted = inspect.signature(rule_class(rule)).parameters
    taken = {key: value for key, value in offered.items() if value is not None and key in accepted}
    return taken | (rule.keywords if isinstance(rule, partial) else {})


def rule_name(rule: RuleChoice) -> str:
    return rule if isinstance(rule, str) else rule_class(rule).__name__
