"""Replays a history of ratings to each rule, and measures how well its scores foretold the negative ones.

A case is a rating from the 70% mark on whose agent was rated before. The agent is scored from strictly earlier
ratings, and a rule's AUC is the chance that a negative case scored lower than another case.
"""

from collections.abc import Hashable, Iterator, Sequence, Set
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulations.backtest.auc import auc_with_interval
from simulations.execution.workers import Progress, Tick, run_jobs
from trustlayer import TrustLayerError
from trustlayer.ratings_file.reader import RatingsFile, before_mark
from trustlayer.rules import Beta, Rating, TrustRule, make_rule
from trustlayer.rules.catalogue import RULES, RuleChoice, rule_arguments, rule_class, rule_name, takes, unmet_needs
from trustlayer.rules.faults import blamed, checked_score
from trustlayer.rules.rule import as_sign

_ON_SIGNS = {Beta}  # its evidence is a count of good and bad outcomes


class Result(NamedTuple):
    """`low` and `high` bound a 95% interval, from resampling agents. `unscored` cases got None from the rule.

    `half_life` and `window` are in days, and None if not set or if the rule takes none.
    """

    auc: float
    low: float
    high: float
    unscored: int
    signs: bool
    half_life: float | None
    window: float | None


class Backtest(NamedTuple):
    """`mark` is in Unix seconds. `skipped` has the reason for each built-in rule that was left out."""

    rules: dict[str, Result]
    skipped: dict[str, str]
    ratings: int
    mark: float
    cases: int
    negative: int
    agents: int


def backtest(
    ratings: Sequence[Rating],
    rules: "RuleChoice | Sequence[RuleChoice]" = (),
    *,
    evidence: Set[str] | None = None,
    signs: bool | None = None,
    half_life: float | None = None,
    window: float | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Backtest:
    """Measures how well each rule's scores foretold negative ratings.

    By default it tests every built-in rule that the `evidence` allows, with `beta` on signs and the others on values.

    The evidence is by default what any rating carries. A rule that is given as a class goes by the class's name.
    Read a file for this with `hindsight=False`, so that later rows have no say in how earlier ones are read.
    """
    if isinstance(ratings, RatingsFile):
        raise TrustLayerError("a backtest takes the file's ratings: pass file.ratings.")
    ratings = sorted(ratings, key=attrgetter("time"))
    if evidence is None:
        fields = ("payment", "funder", "outcome", "owner")
        evidence = {field for field in fields if any(getattr(one, field) is not None for one in ratings)}
    skipped = {} if rules else _unfit(evidence, window)
    asked = [rules] if isinstance(rules, str | type | partial) else dict.fromkeys(rules)
    chosen = {rule_name(rule): rule for rule in asked or (one for one in RULES if one not in ("none", *skipped))}
    if len(chosen) < len(asked):
        raise TrustLayerError("two of the rules have one name. Give each a subclass of its own.")
    for rule in chosen.values():  # so that a mistake shows before any long work
        with blamed(rule):
            make_rule(rule, evidence, half_life=half_life, window=window)

    cases = [case for _, asked in _moments(ratings) for case in asked]
    negative = np.array([case.value < 0.5 for case in cases], dtype=bool)
    if negative.all() or not negative.any():
        raise TrustLayerError(
            f"a backtest needs negative ratings and others to tell apart. Of {len(ratings):,} ratings, {len(cases):,} "
            f"are in the last 30% and of an agent rated at an earlier time, and {negative.sum():,} of those are "
            "negative, that is, below the middle of the scale (--scale)."
        )
    numbers: dict[Hashable, int] = {}
    agents = np.array([numbers.setdefault(case.agent, len(numbers)) for case in cases])

    trial = _Trial(ratings, frozenset(evidence), half_life, window, negative, agents)
    jobs = [
        partial(trial.measure, rule, rule_class(rule) in _ON_SIGNS if signs is None else signs)
        for rule in chosen.values()
    ]
    results = run_jobs(jobs, steps=len(jobs) * len(cases), workers=workers, progress=progress)
    mark = ratings[before_mark([one.time for one in ratings])].time
    counts = len(cases), int(negative.sum()), len(numbers)
    return Backtest(dict(zip(chosen, results, strict=True)), skipped, len(ratings), mark, *counts)


def replay(rule: TrustRule, ratings: Sequence[Rating], signs: bool = False) -> Iterator[tuple[Rating, float | None]]:
    """Yields each case among ratings in order of time, with its agent's score.

    A personal rule is asked by the rater.
    """
    for together, cases in _moments(ratings):
        for case in cases:
            yield case, checked_score(rule, case.agent, case.time, case.rater if rule.personal else None)
        for rating in together:
            rule.observe(as_sign(rating) if signs else rating)


class _Trial(NamedTuple):
    ratings: Sequence[Rating]
    evidence: frozenset[str]
    half_life: float | None
    window: float | None
    negative: NDArray[np.bool_]
    agents: NDArray[np.int64]

    def measure(self, choice: RuleChoice, signs: bool, tick: Tick) -> Result:
        scores = []
        with blamed(choice):
            rule = make_rule(choice, self.evidence, half_life=self.half_life, window=self.window)
            for _, score in replay(rule, self.ratings, signs):
                scores.append(np.nan if score is None else score)
                tick()
        band = auc_with_interval(np.array(scores), self.negative, self.agents)
        given = rule_arguments(choice, half_life=self.half_life, window=self.window)
        return Result(*band, int(np.isnan(scores).sum()), signs, given.get("half_life"), given.get("window"))


def _moments(ratings: Sequence[Rating]) -> Iterator[tuple[list[Rating], list[Rating]]]:
    """Yields the ratings of each moment, and the cases among them."""
    early, seen, rated = before_mark([one.time for one in ratings]), 0, set[Hashable]()
    for _, group in groupby(ratings, attrgetter("time")):
        together = list(group)
        yield together, [one for one in together if one.agent in rated] if seen >= early else []
        rated.update(one.agent for one in together)
        seen += len(together)


def _unfit(evidence: Set[str], window: float | None) -> dict[str, str]:
    reasons = {}
    for name in RULES.keys() - {"none"}:
        if missing := unmet_needs(rule_class(name), evidence):
            reasons[name] = f"it needs a {' and a '.join(missing)} column"
        elif window is not None and not takes(name, "window"):
            reasons[name] = "it takes no window"
    return dict(sorted(reasons.items()))
