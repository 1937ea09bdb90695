"""Scores agents under a trust rule, and counts the evidence behind each score."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from trustlayer.rules import Rating, TrustRule, make_rule
from trustlayer.rules.catalogue import RuleChoice
from trustlayer.rules.faults import checked_score

Id = TypeVar("Id", int, str)
"""A registry numbers its agents, and a file names them."""


class Standing(NamedTuple, Generic[Id]):
    """`top_rater_share` is the part of the ratings that one rater gave. `paid` is the money behind them, in all.

    `off_scale` counts values beyond either end of the scale, and `last_rated` is in Unix seconds.
    """

    agent: Id
    score: float | None
    ratings: int
    raters: int
    top_rater_share: float
    paid_ratings: int
    paid: float
    off_scale: int
    last_rated: int | None


class History(NamedTuple, Generic[Id]):
    """All that a ranking is made of. `ratings` are in order of time, and carry the optional fields in `evidence`."""

    ratings: Sequence[Rating]
    evidence: frozenset[str]
    agents: Sequence[Id]
    now: float

    def rank(
        self,
        rule: RuleChoice,
        viewer: Hashable | None = None,
        half_life: float | None = None,
        window: float | None = None,
    ) -> list[Standing[Id]]:
        scorer = make_rule(rule, self.evidence, half_life=half_life, window=window)
        return rank(scorer, self.ratings, self.agents, self.now, viewer)


@dataclass
class _Evidence:
    raters: Counter[Hashable] = field(default_factory=Counter)
    payments: list[float] = field(default_factory=list)
    off_scale: int = 0
    last: int | None = None


def rank(
    rule: TrustRule, ratings: Iterable[Rating], agents: Iterable[Id], now: float, viewer: Hashable | None
) -> list[Standing[Id]]:
    """Best first. More raters break a tie, and agents with no score come last."""
    evidence: defaultdict[Hashable, _Evidence] = defaultdict(_Evidence)
    for rating in ratings:
        rule.observe(rating)
        found = evidence[rating.agent]
        found.raters[rating.rater] += 1
        found.payments += [] if rating.payment is None else [rating.payment]
        found.off_scale += not 0 <= rating.value <= 1
        found.last = int(rating.time)

    standings = []
    for agent in agents:
        found = evidence[agent]
        count = found.raters.total()
        share = max(found.raters.values()) / count if count else 0.0
        score, paid = checked_score(rule, agent, now, viewer), (len(found.payments), float(sum(found.payments)))
        standings.append(Standing(agent, score, count, len(found.raters), share, *paid, found.off_scale, found.last))
    return sorted(standings, key=lambda one: (one.score is None, -(one.score or 0), -one.raters, one.agent))
