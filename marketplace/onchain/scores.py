"""The scoreboard: what a trust rule makes of the ratings so far."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple, Self

import polars as pl

from marketplace.core.tables import table
from trustlayer import TrustLayerError
from trustlayer._io.shallow import ShallowDict
from trustlayer.chain import Address
from trustlayer.rules import DAY, Rating, TrustRule
from trustlayer.rules.faults import checked_score

_ROUNDING = 2e-4


class Posted(NamedTuple):
    """A row of the table `ratings`. `value` is from 0 to 1."""

    round: int
    rater: Address
    agent: int
    topic: str
    value: float


class Scores:
    """Each agent's score, under one rule for each topic. It changes once per round, which to a rule is a day.

    A rule cannot take a rating back, and a user's may not bear copying. So the ratings are kept here, and are shown to
    a new rule after a revision or in a copy. `by_topic` gives each value of a rating's `tag2` a rule of its own.
    """

    def __init__(self, new_rule: Callable[[], TrustRule], by_topic: bool = False) -> None:
        self.ratings = ShallowDict[Hashable, Rating]()
        self._new_rule = new_rule
        self._by_topic = by_topic
        self._rules: dict[str, TrustRule] = {}
        self._known: dict[tuple[int, str, Address | None], float | None] = {}
        self._counts: Counter[tuple[Hashable, str]] = Counter()
        self._now = 0
        self._is_checked = False

    def __getstate__(self) -> dict[str, Any]:
        if all(type(rule).__module__.startswith(("trustlayer.", "marketplace.")) for rule in self._rules.values()):
            return vars(self)
        self._check_rule()
        return vars(self) | {"_rules": {}}

    def of(self, agent: int, topic: str = "", viewer: Address | None = None) -> float | None:
        """Returns the agent's score as the last round closed, or None if the rule has no opinion."""
        rule = self.rule(topic)
        if (key := (agent, topic, viewer if rule.personal else None)) not in self._known:
            self._known[key] = checked_score(rule, agent, self._now, key[2])
        return self._known[key]

    def count(self, agent: int, topic: str = "") -> int:
        """Returns how many ratings of the agent stand."""
        return self._counts[agent, topic]

    def table(self) -> pl.DataFrame:
        rows = [(int(one.time // DAY), one.rater, one.agent, one.tag2, one.value) for one in self.ratings.values()]
        return table(Posted, list(map(Posted._make, rows)))

    def rule(self, topic: str = "") -> TrustRule:
        if topic not in self._rules:
            rule = self._rules[topic] = self._new_rule()
            for rating in filter(rule.sees, self.ratings.values()):
                if self._topic(rating) == topic:
                    rule.observe(rating)
        return self._rules[topic]

    def close_round(self, ratings: Mapping[Any, Rating]) -> None:
        """Takes in the round's ratings, each under a key of its own, and turns the day."""
        for key, given in ratings.items():
            rule, rating = self.rule(self._topic(given)), given._replace(time=self._now)
            self._keep(key, rating)
            if rule.sees(rating):
                rule.observe(rating)
        self._now += DAY
        self._known.clear()

    def revise(self, ratings: Mapping[Any, Rating]) -> None:
        """Replaces earlier ratings, as when one is revoked or its payment turns out to have gone back."""
        if ratings:
            self._check_rule()
            for key, rating in ratings.items():
                self._keep(key, rating)
            self._rules, self._known = {}, {}

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        own = {"ratings": ShallowDict(self.ratings), "_counts": self._counts.copy()}
        vars(twin).update(vars(self) | own, _rules={}, _known={})
        return twin

    def _topic(self, rating: Rating) -> str:
        return rating.tag2 if self._by_topic else ""

    def _keep(self, key: Hashable, rating: Rating) -> None:
        self._counts[rating.agent, self._topic(rating)] += _stands(rating) - _stands(self.ratings.get(key))
        self.ratings[key] = rating

    def _check_rule(self) -> None:
        """Raises if a new rule would score otherwise. It runs once, before a rule is first replaced."""
        if self._is_checked or not self._known:
            return
        self._is_checked, fresh = True, self.copy()
        for (agent, topic, viewer), score in self._known.items():
            again = fresh.of(agent, topic, viewer)
            if again != score and (again is None or score is None or abs(again - score) > _ROUNDING):
                raise TrustLayerError(
                    f"the rule {type(self.rule(topic)).__name__} scored agent {agent} {score}, and a new one that saw "
                    f"the same ratings gives {again}. Keep state only in `observe`, and draw no random numbers."
                )


def _stands(rating: Rating | None) -> bool:
    return rating is not None and rating.posted and not rating.revoked
