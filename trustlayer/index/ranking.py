"""Scores agents under a trust rule, and counts the evidence behind each score."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import merge
from operator import attrgetter
from types import MappingProxyType
from typing import Generic, Literal, NamedTuple, TypeAlias, TypeVar

from trustlayer.rules import Rating, TrustRule, make_rule
from trustlayer.rules.catalogue import RuleChoice
from trustlayer.rules.faults import checked_score

Id = TypeVar("Id", int, str)
"""A registry numbers its agents, and a file names them."""

Backing: TypeAlias = Literal["money", "money and gas", "gas only", "ratings only", "nothing"]


class Standing(NamedTuple, Generic[Id]):
    """An agent's score, and what is behind it.

    `backing` is "money" if only payments and failed orders decide the score, "money and gas" if the rule counts unpaid
    ratings too, and "gas only" if there are no others. In a file that knows no payments it is "ratings only".

    `top_rater_share` is the part of the ratings that one rater gave. `paid` is the money behind them that changed
    sides, and `round_trips` counts those whose money did not. `unchecked` counts proofs of payment whose files cannot
    be had now. `off_scale` counts values beyond either end of the scale, and `last_rated` is in Unix seconds.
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
    backing: Backing
    round_trips: int
    failed_orders: int
    unchecked: int

    @property
    def basis(self) -> str:
        """What backs the score, in words."""
        dollars = f"{self.paid:,.2f} dollars" if self.paid >= 0.01 else "less than a cent"
        paid = f"{_count(self.paid_ratings, 'paid rating')} for {dollars}" if self.paid_ratings else ""
        failed = _count(self.failed_orders, "failed order") if self.failed_orders else ""
        money = " and ".join(filter(None, (paid, failed)))
        unpaid = _count(self.ratings - self.paid_ratings, "unpaid rating")
        return {
            "money": money,
            "money and gas": f"{money}, and {unpaid} that cost only gas",
            "gas only": f"gas only: {unpaid}, which anyone can post, so this is no measure of trust",
            "ratings only": f"{_count(self.ratings, 'rating')}, with no payments known",
            "nothing": "nothing",
        }[self.backing]


class History(NamedTuple, Generic[Id]):
    """All that a ranking is made of. `ratings` stand, are in order of time, and carry the fields in `evidence`.

    `others` are the revoked ratings and the failed orders, in order too, for the rules that ask to see them.
    """

    ratings: Sequence[Rating]
    evidence: frozenset[str]
    agents: Sequence[Id]
    now: float
    others: Sequence[Rating] = ()
    unchecked: Mapping[Hashable, int] = MappingProxyType({})

    def rank(
        self,
        rule: RuleChoice,
        viewer: Hashable | None = None,
        half_life: float | None = None,
        window: float | None = None,
    ) -> list[Standing[Id]]:
        """Ranks the agents, best first. More raters break a tie, and agents with no score come last."""
        scorer = make_rule(rule, self.evidence, half_life=half_life, window=window)
        found: defaultdict[Hashable, _Evidence] = defaultdict(_Evidence)
        for rating in merge(self.others, self.ratings, key=attrgetter("time")) if self.others else self.ratings:
            if scorer.sees(rating):
                scorer.observe(rating)
            if not rating.revoked:
                found[rating.agent].add(rating)
        standings = [self._standing(scorer, agent, found[agent], viewer) for agent in self.agents]
        return sorted(standings, key=lambda one: (one.score is None, -(one.score or 0), -one.raters, _by_id(one.agent)))

    def _standing(self, rule: TrustRule, agent: Id, found: "_Evidence", viewer: Hashable | None) -> Standing[Id]:
        count = found.raters.total()
        return Standing(
            agent=agent,
            score=checked_score(rule, agent, self.now, viewer),
            ratings=count,
            raters=len(found.raters),
            top_rater_share=max(found.raters.values()) / count if count else 0.0,
            paid_ratings=len(found.payments),
            paid=float(sum(found.payments)),
            off_scale=found.off_scale,
            last_rated=found.last,
            backing=self._backing(rule, found),
            round_trips=found.round_trips,
            failed_orders=found.failures,
            unchecked=self.unchecked.get(agent, 0),
        )

    def _backing(self, rule: TrustRule, found: "_Evidence") -> Backing:
        unpaid = found.raters.total() - len(found.payments)
        if found.payments or (found.failures and rule.sees_failures):
            return "money and gas" if unpaid and not rule.ignores_unpaid else "money"
        if not unpaid:
            return "nothing"
        return "gas only" if self.evidence & {"payment", "registry"} else "ratings only"


@dataclass
class _Evidence:
    raters: Counter[Hashable] = field(default_factory=Counter)
    payments: list[float] = field(default_factory=list)
    off_scale: int = 0
    round_trips: int = 0
    failures: int = 0
    last: int | None = None

    def add(self, rating: Rating) -> None:
        # A chain's failed order is there by itself, whether or not it was rated. A file's is only its rating.
        self.failures += not rating.posted or (rating.order is None and rating.failed)
        if rating.posted:
            self.raters[rating.rater] += 1
            if rating.payment:
                self.payments.append(rating.payment)
            self.round_trips += rating.round_trip > 0
            self.off_scale += not 0 <= rating.value <= 1
            self.last = int(rating.time)


def _by_id(agent: int | str) -> tuple[int, str]:
    """Returns a sort key by which a file's 9 comes before its 10, as a registry's does."""
    return len(str(agent)), str(agent)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
