"""Turns the mistakes in a user's own rule into messages."""

import inspect
import traceback
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from math import isfinite
from numbers import Real

from trustlayer.errors import TrustLayerError
from trustlayer.rules.catalogue import RULES, RuleChoice, rule_class, rule_name
from trustlayer.rules.rule import Rating, TrustRule

_SIGNATURES = {"observe": ("rating",), "score": ("agent", "now", "viewer")}


def checked_score(rule: TrustRule, agent: Hashable, now: float, viewer: Hashable | None = None) -> float | None:
    score: object = rule.score(agent, now, viewer)
    if score is None:
        return None
    if not (isinstance(score, Real) and isfinite(score)):
        raise TrustLayerError(f"the rule {type(rule).__name__} scored agent {agent!r} {score!r}: give a number or None")
    return float(score)


@contextmanager
def blamed(rule: RuleChoice) -> Iterator[None]:
    """Turns a fault in a user's rule into a message. A fault in a rule of ours keeps its traceback."""
    try:
        yield
    except Exception as error:  # the user's own code can raise anything
        if rule in RULES or isinstance(error, TrustLayerError):
            raise
        raise TrustLayerError(f"the rule {rule_name(rule)} {_fault(rule_class(rule), error)}") from error


def try_rule(rule: TrustRule, name: str) -> None:
    """Scores a newcomer and a rated agent, so that a plain fault shows before a market is played. Spends the rule."""
    rater = "0x" + "11" * 20
    with blamed(name):
        scores = [checked_score(rule, 0, 0)]
        for payment in (None, 1.0):
            rule.observe(Rating(rater, agent=0, value=1.0, time=0, payment=payment, funder=rater))
        scores.append(checked_score(rule, 0, 1))
    for score in scores:
        if score is not None and not 0 <= score <= 1:
            raise TrustLayerError(f"the rule {name} gives a score of {score:.3g}. A market reads scores from 0 to 1.")


def _fault(rule: type[TrustRule], error: Exception) -> str:
    """Describes an error, with the last line of the rule's own file that it passed through."""
    files = {one.__code__.co_filename for one in vars(rule).values() if inspect.isfunction(one)}
    files.add(getattr(inspect.getmodule(rule), "__file__", ""))  # which a notebook lacks
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in files]
    what = traceback.format_exception_only(error)[0].strip()
    if frames:
        return f"failed: {what}\n  {frames[-1].filename}, line {frames[-1].lineno}: {frames[-1].line}"
    for method, arguments in _SIGNATURES.items():
        try:
            inspect.signature(getattr(rule, method)).bind("self", *arguments)
        except TypeError:
            return f"must define {method}(self, {', '.join(arguments)})."
    return f"failed: {what}"
