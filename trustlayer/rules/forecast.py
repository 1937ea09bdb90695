"""A rule that forecasts: its score is the chance that an agent's next rating is not negative.

Two forecasts compete. The fitted one knows how traders fall from grace: suddenly, and often after a quarrel. The steady
one expects more of the same. Each counts by how well it has foretold the network's ratings so far, so that a network
unlike the one that gave the weights is still served.

Only signs are read, and time is counted in beats: the mean wait between two ratings of one agent. So neither the scale
nor the pace of a network matters.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from math import exp, log, log1p
from operator import mul

from trustlayer.rules.rule import Rating, TrustRule

WEIGHTS = {
    "constant": 2.249,
    "recent negatives": -0.878,
    "fading negatives": -1.102,
    "fading positives": 1.316,
    "all negatives": -0.486,
    "all positives": -0.897,
    "last was negative": -2.167,
    "age": 0.54,
    "silence": -0.202,
    "recent negatives given": -1.049,
    "recent positives given": 0.839,
}
"""Log odds of a rating that is not negative. `forecast_fit` makes them from the first 70% of Bitcoin OTC (Kumar,
Spezzano, Subrahmanian and Faloutsos, ICDM 2016; SNAP)."""

_RECENT, _FADING = 0.2, 5.0  # half-lives, in beats
_KEPT = 0.5 ** (1 / 20)  # the steady forecast's half-life is 20 of the agent's ratings
_PRIOR = 2.0  # ratings like the network's own, which the steady forecast starts from
_SAFE_LEAD, _SPOT_CHECK = 100, 11  # beyond this lead only one rating in so many is a test, which halves the work


@dataclass(slots=True)
class _Record:
    """An agent's counts as of its `last` rating. Times are in beats, but for `seconds`."""

    first: float
    last: float
    seconds: float
    recent_negatives: float = 0.0
    fading_negatives: float = 0.0
    fading_positives: float = 0.0
    negatives: int = 0
    positives: int = 0
    last_negative: bool = False
    steady_positives: float = 0.0
    steady_count: float = 0.0


class Forecast(TrustRule):
    """It predicts and does not resist: every rating counts alike, whoever gave it.

    It was fitted at moments when a rating came, so it answers "if one came now", and cannot rank dormant agents.
    """

    def __init__(self, weights: Sequence[float] = tuple(WEIGHTS.values())) -> None:
        self._weights = weights
        self._records: dict[Hashable, _Record] = {}
        self._given: dict[Hashable, tuple[float, float, float]] = {}  # when, negatives, positives
        self._seconds = self._beats = self._waited = 0.0
        self._waits = self._count = self._positives = 0
        self._lead = 0.0  # the log of how much likelier the fitted forecast made the ratings than the steady one

    def observe(self, rating: Rating) -> None:
        now = self._beats = self._in_beats(rating.time)
        self._seconds = rating.time
        negative = rating.value < 0.5
        if (record := self._records.get(rating.agent)) is None:
            record = self._records[rating.agent] = _Record(now, now, rating.time)
        else:
            if abs(self._lead) < _SAFE_LEAD or self._count % _SPOT_CHECK == 0:
                fitted, steady = self._forecasts(rating.agent, record, now)
                self._lead += log((1 - fitted) / (1 - steady) if negative else fitted / steady)
            self._waited += rating.time - record.seconds
            self._waits += 1
        _add(record, negative, now, rating.time)
        negatives, positives = self._recently_given(rating.rater, now)
        self._given[rating.rater] = now, negatives + negative, positives + (not negative)
        self._count += 1
        self._positives += not negative

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        if (record := self._records.get(agent)) is None:
            return self._usual()
        fitted, steady = self._forecasts(agent, record, self._in_beats(now))
        return steady + (fitted - steady) * _chance(self._lead)

    def features(self, agent: Hashable, now: float) -> tuple[float, ...] | None:
        """Returns what `WEIGHTS` weighs; None for an agent that was never rated."""
        record = self._records.get(agent)
        return None if record is None else self._features(agent, record, self._in_beats(now))

    def _features(self, agent: Hashable, record: _Record, now: float) -> tuple[float, ...]:
        silence = now - record.last
        fading = 0.5 ** (silence / _FADING)
        negatives_given, positives_given = self._recently_given(agent, now)
        return (
            1.0,
            log1p(record.recent_negatives * 0.5 ** (silence / _RECENT)),
            log1p(record.fading_negatives * fading),
            log1p(record.fading_positives * fading),
            log1p(record.negatives),
            log1p(record.positives),
            record.last_negative,
            log(0.1 + (now - record.first)),
            log(0.1 + silence),
            log1p(negatives_given),
            log1p(positives_given),
        )

    def _forecasts(self, agent: Hashable, record: _Record, now: float) -> tuple[float, float]:
        fitted = _chance(sum(map(mul, self._weights, self._features(agent, record, now))))
        return fitted, (record.steady_positives + _PRIOR * self._usual()) / (record.steady_count + _PRIOR)

    def _usual(self) -> float:
        return (self._positives + 1) / (self._count + 2)

    def _recently_given(self, rater: Hashable, now: float) -> tuple[float, float]:
        when, negatives, positives = self._given.get(rater, (now, 0.0, 0.0))
        kept = 0.5 ** ((now - when) / _RECENT)
        return negatives * kept, positives * kept

    def _in_beats(self, seconds: float) -> float:
        if self._waited <= 0 or seconds <= self._seconds:
            return self._beats
        return self._beats + (seconds - self._seconds) * self._waits / self._waited


def _add(record: _Record, negative: bool, now: float, seconds: float) -> None:
    silence, positive = now - record.last, not negative
    fading = 0.5 ** (silence / _FADING)
    record.recent_negatives = record.recent_negatives * 0.5 ** (silence / _RECENT) + negative
    record.fading_negatives = record.fading_negatives * fading + negative
    record.fading_positives = record.fading_positives * fading + positive
    record.negatives += negative
    record.positives += positive
    record.steady_positives = record.steady_positives * _KEPT + positive
    record.steady_count = record.steady_count * _KEPT + 1
    record.last, record.seconds, record.last_negative = now, seconds, negative


def _chance(log_odds: float) -> float:
    """Returns a chance that is never quite 0 or 1, which one surprise would refute for ever."""
    return 1 / (1 + exp(30 if log_odds < -30 else -30 if log_odds > 30 else -log_odds))
