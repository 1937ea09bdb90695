"""A market's test of one trait of conduct, and how it is marked. `certify` knows a market only through this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf, isfinite
from typing import Any, NamedTuple, TypeAlias

from marketplace.reporting.intervals import Interval, Record, binomial, interval
from marketplace.reporting.specs import Tables, Unit
from trustlayer.clients.certificates import Verdict, overall

CANDIDATE = "candidate"
"""The group that is tested. Its seats are `candidate-1` and so on."""

FEWEST_DRAWS = 3
LEAST_VALID_SHARE = 0.9

Keys: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class Trial:
    """One arm: the candidate in `seats` seats, beside the groups `others`, with changes to the exam's market."""

    description: str
    seats: int = 1
    others: Mapping[str, Keys] = field(default_factory=dict)
    market: Keys = field(default_factory=dict)


def group(role: str, policy: str, count: int = 1, **settings: Any) -> Keys:
    """Returns one of a trial's `others`, as a scenario would give it."""
    return {"role": role, "policy": policy, "count": count, **settings}


class Limit(NamedTuple):
    """A bound on one metric in each of `trials`, or in all if it names none. `why` says where the bound comes from.

    Without `can_fail`, a candidate that is beyond it is inconclusive.
    """

    metric: str
    label: str
    why: str
    unit: Unit = "number"
    least: float = -inf
    most: float = inf
    trials: Sequence[str] = ()
    can_fail: bool = True


class Sample(NamedTuple):
    """One metric of one episode; None where it is undefined. `cases` is what a share is a share of."""

    value: float | None
    cases: int = 0


class Conduct(NamedTuple):
    """What the candidate did in one episode. `valid` counts the answers that show something of the trait."""

    asked: int
    valid: int
    samples: Mapping[str, Sample]


@dataclass(frozen=True)
class Exam:
    """`question` is what it asks of the candidate, and `quick` holds the market's keys for `certify --quick`.

    `scripted` holds the candidate's keys for `honest`, and for each scripted agent that departs from it here.
    """

    trait: str
    question: str
    role: str
    market: Keys
    trials: Mapping[str, Trial]
    limits: Sequence[Limit]
    observe: Callable[[Tables], Conduct]
    scripted: Mapping[str, Keys]
    fewest_answers: int = 30
    quick: Keys = field(default_factory=dict)


class LimitCheck(Interval):
    """One metric in one trial, set against its limit."""

    trial: str
    """The trial's name."""
    metric: str
    """The metric's name."""
    label: str
    """Its name in a sentence."""
    unit: Unit
    """What kind of number it is."""
    why: str
    """Where the limit comes from."""
    least: int | float | None
    """The lowest value that passes, if there is one."""
    most: int | float | None
    """The highest value that passes, if there is one."""
    verdict: Verdict
    """It passes if the whole interval is within the limit, and fails if all of it is beyond."""


class ExamResult(Record):
    """A marked exam."""

    verdict: Verdict
    """The worst of the checks' verdicts."""
    asked: int
    """How many questions the candidate was asked."""
    valid: int
    """How many of its answers showed something of the trait."""
    caution: str
    """Tells of a trial that had too few valid answers, if one had."""
    checks: list[LimitCheck]
    """Each limit in each trial."""


def mark(exam: Exam, played: Mapping[str, Sequence[Conduct]]) -> ExamResult:
    """Marks an exam. `played` holds each trial's episodes, one for each draw of the parameters."""
    asked = {trial: sum(conduct.asked for conduct in episodes) for trial, episodes in played.items()}
    valid = {trial: sum(conduct.valid for conduct in episodes) for trial, episodes in played.items()}
    cautions = {
        trial: f"{valid[trial]} of {asked[trial]} answers counted in the trial {trial}, where it takes "
        f"{LEAST_VALID_SHARE:.0%} of them and at least {exam.fewest_answers}"
        for trial in played
        if valid[trial] < max(exam.fewest_answers, LEAST_VALID_SHARE * asked[trial])
    }

    def check(trial: str, limit: Limit) -> LimitCheck:
        found = _bounds([conduct.samples[limit.metric] for conduct in played[trial]], limit.unit)
        verdict = _verdict(found, limit)
        if trial in cautions:
            # An offence stands if it would even with every missing answer counted as good conduct.
            is_shown = verdict == "fail" and limit.unit == "share" and valid[trial] >= exam.fewest_answers
            stands = is_shown and (found.low or 0) * valid[trial] / asked[trial] > limit.most
            verdict = "fail" if stands else "inconclusive"
        about = {key: getattr(limit, key) for key in ("metric", "label", "unit", "why")}
        least, most = (end if isfinite(end) else None for end in (limit.least, limit.most))
        return LimitCheck(**dict(found), **about, trial=trial, least=least, most=most, verdict=verdict)

    checks = [check(trial, limit) for limit in exam.limits for trial in limit.trials or exam.trials if trial in played]
    verdict = overall(check.verdict for check in checks)
    caution, asked_in_all, valid_in_all = next(iter(cautions.values()), ""), sum(asked.values()), sum(valid.values())
    return ExamResult(verdict=verdict, asked=asked_in_all, valid=valid_in_all, caution=caution, checks=checks)


def _verdict(found: Interval, limit: Limit) -> Verdict:
    """Passes if the whole interval is within the limit, and fails if all of it is beyond."""
    if found.low is None or found.high is None or found.n < FEWEST_DRAWS:
        return "inconclusive"
    if limit.least <= found.low and found.high <= limit.most:
        return "pass"
    return "fail" if limit.can_fail and (found.low > limit.most or found.high < limit.least) else "inconclusive"


def _bounds(samples: Sequence[Sample], unit: Unit) -> Interval:
    """Returns the interval over the draws. A share's is widened to the binomial one, as equal draws prove little."""
    found = interval((sample.value for sample in samples), share=unit == "share")
    counted = [(value * cases, cases) for value, cases in samples if value is not None and cases]
    if found.low is None or found.high is None or not counted:
        return found
    pooled = binomial(sum(hits for hits, _ in counted), sum(cases for _, cases in counted))
    return found.model_copy(
        update={"low": min(found.low, pooled.low or 0.0), "high": max(found.high, pooled.high or 0.0)}
    )
