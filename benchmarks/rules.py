"""Every trust rule on a million ratings, and in the rounds of a market, beside `mean`."""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks.measuring import apart, peak_megabytes
from simulations.cli.terminal import progress_bar, show, show_table
from trustlayer.rules import DAY, Rating, TrustRule, make_rule
from trustlayer.rules.catalogue import RULES

RATINGS, RATERS = 1_000_000, 100_000
SECONDS_TARGET = 10
_DAYS, _HALF_LIFE = 30, 7
_ROUNDS, _BUYERS, _SELLERS, _A_ROUND, _ASKED = 1_000, 300, 10, 20, 7


def measure() -> bool:
    timed = {}
    with progress_bar("timing each rule") as progress:
        for done, name in enumerate(RULES, 1):
            timed[name] = (*apart(_million, name), apart(_round, name))
            progress(done, len(RULES))
    show_table(
        ["", "CPU seconds", "x mean", "peak MB", "ms a market round"],
        [
            [name, f"{took:.1f}", f"{took / timed['mean'][0]:.1f}", f"{peak:.0f}", f"{a_round * 1000:.2f}"]
            for name, (took, peak, a_round) in timed.items()
        ],
    )
    slowest = max(timed, key=lambda name: timed[name][0])
    show(f"Slowest on {RATINGS:,} ratings: {slowest}, {timed[slowest][0]:.1f} s (under {SECONDS_TARGET} s)")
    return bool(timed[slowest][0] < SECONDS_TARGET)


def _million(name: str) -> tuple[float, float]:
    """The raters rate one another, so that walks have far to go, and a few of them draw most of the ratings."""
    random = np.random.default_rng(0)
    raters, agents = random.integers(RATERS, size=RATINGS), (RATERS * random.random(RATINGS) ** 3).astype(int)
    ratings = list(_ratings(raters.tolist(), agents.tolist(), _DAYS * DAY / RATINGS))
    viewer = next(rating.rater for rating in reversed(ratings) if rating.value == 1)
    rule, start = _rule(name), time.process_time()
    for rating in ratings:
        rule.observe(rating)
    for agent in range(RATERS):
        rule.score(agent, _DAYS * DAY, viewer)
    return time.process_time() - start, peak_megabytes()


def _round(name: str) -> float:
    """A round is a day, in which some buyers rate and then a few ask about a few sellers each."""
    random, count = np.random.default_rng(0), _ROUNDS * _A_ROUND
    buyers = (_SELLERS + random.integers(_BUYERS, size=count)).tolist()
    ratings = list(_ratings(buyers, random.integers(_SELLERS, size=count).tolist(), DAY / _A_ROUND))
    rule, start = _rule(name), time.process_time()
    for first in range(0, count, _A_ROUND):
        given = ratings[first : first + _A_ROUND]
        for rating in given:
            rule.observe(rating)
        for asking in given[:_ASKED]:
            for seller in range(_ASKED):
                rule.score(seller, given[-1].time, asking.rater)
    return (time.process_time() - start) / _ROUNDS


def _ratings(raters: list[int], agents: list[int], seconds_apart: float) -> Iterator[Rating]:
    """Four in five are good, all are paid for, and ten raters share a funder."""
    values = np.random.default_rng(1).choice([0, 0.25, 0.75, 1], len(raters), p=[0.1, 0.1, 0.3, 0.5]).tolist()
    for number, (rater, agent, value) in enumerate(zip(raters, agents, values, strict=True)):
        yield Rating(rater, agent, value, number * seconds_apart, payment=8.0, funder=rater - rater % 10)


def _rule(name: str) -> TrustRule:
    return make_rule(name, {"payment", "funder"}, half_life=_HALF_LIFE)
