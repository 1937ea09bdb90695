"""The paper's trust rule."""

from collections.abc import Hashable

from marketplace.onchain.registries import EVIDENCE
from trustlayer.rules import Rating, TrustRule, make_rule

KEPT = 0.9


class Fading(TrustRule):
    """r = 0.9 r + 0.1 outcome, from 1. So a new name is as good as the best."""

    def __init__(self) -> None:
        self._scores: dict[Hashable, float] = {}

    def observe(self, rating: Rating) -> None:
        self._scores[rating.agent] = KEPT * self._scores.get(rating.agent, 1.0) + (1 - KEPT) * rating.value

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        return self._scores.get(agent, 1.0)


def reference(name: str) -> str:
    """Returns the name or class by which the SDK finds the rule. The SDK knows every other rule by its name."""
    return f"{__name__}:{Fading.__name__}" if name == "fading" else name


def new_rule(name: str) -> TrustRule:
    return make_rule(reference(name), EVIDENCE)
