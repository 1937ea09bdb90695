"""Direct trust, indirect trust and a drift test, after Ev-Trust (Wang et al., arXiv 2512.16167). The formulas are ours.

A rating is the verdict of its rater's gate: a pass above the middle of the scale, a failure below, half of each on it.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from math import dist, sqrt
from typing import TypeAlias

from trustlayer.rules.memory import Memory
from trustlayer.rules.rule import Rating, TrustRule

_HALF_SURE = 2.0  # dealings, after which one's own count as much as all hearsay
_WITNESSES = 10  # the latest ratings of an agent, which the next rater's own verdict puts to the test

_FEWEST, _MOST = 5, 20  # earlier values that the drift test compares with
_LEAST_SPREAD = 0.01  # a spotless record has none, and would make an alarm of any dip
_ALARM = -2.0
_KEPT_AFTER_ALARM = 0.5  # of every pass so far

_Dealings: TypeAlias = tuple[float, float, float, int]
"""One rater's passes and failures of an agent, then the time and the count of its alarms at which they stood."""


def has_drifted(value: float, earlier: Sequence[float]) -> bool:
    """Returns whether `value` lies further below the latest of `earlier` than their own spread explains.

    For n steady Gaussian values the statistic is Student's t with n - 1 degrees of freedom, whatever their variance.
    """
    recent = earlier[-_MOST:]
    if (count := len(recent)) < _FEWEST or value >= (mean := sum(recent) / count):
        return False
    spread = max(dist(recent, [mean] * count) / sqrt(count - 1), _LEAST_SPREAD)
    return (value - mean) / (spread * sqrt(1 + 1 / count)) < _ALARM


@dataclass(slots=True)
class _Provider:
    """`raters` and `values` are its ratings in order."""

    raters: list[Hashable] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    dealings: dict[Hashable, _Dealings] = field(default_factory=dict)
    alarms: int = 0


class EvTrust(TrustRule):
    """The viewer's own trust in an agent, blended with that of its peers. A newcomer has 0.5."""

    personal = True

    def __init__(self, half_life: float | None = None) -> None:
        self._memory = Memory(half_life, None)
        self._providers: defaultdict[Hashable, _Provider] = defaultdict(_Provider)
        # Most raters never ask, so a verdict is compared with its witnesses only once its rater does.
        self._uncompared: defaultdict[Hashable, list[tuple[Hashable, int]]] = defaultdict(list)
        self._agreement: defaultdict[Hashable, dict[Hashable, tuple[float, float]]] = defaultdict(dict)

    def observe(self, rating: Rating) -> None:
        provider, value = self._providers[rating.agent], min(max(rating.value, 0.0), 1.0)
        provider.alarms += has_drifted(value, provider.values)

        passes, failures = self._counts(provider, rating.rater, rating.time)
        passed = _gate(value)
        provider.dealings[rating.rater] = passes + passed, failures + 1 - passed, rating.time, provider.alarms

        self._uncompared[rating.rater].append((rating.agent, len(provider.values)))
        provider.raters.append(rating.rater)
        provider.values.append(value)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        if (provider := self._providers.get(agent)) is None:
            return 0.5
        passes, failures = self._counts(provider, viewer, now)
        own = _sureness(passes + failures)
        return own * _direct(passes, failures) + (1 - own) * self._indirect(provider, now, viewer)

    def _indirect(self, provider: _Provider, now: float, viewer: Hashable | None) -> float:
        """Returns the trust that peers recommend.

        A peer also counts by its sureness, or those whose dealings have faded would drag every score to 0.5.
        """
        agreement, total, weights = self._compare(viewer), 0.0, 0.0
        for peer in provider.dealings:
            if peer == viewer:
                continue
            right, wrong = agreement.get(peer, (0.0, 0.0))
            if (as_provider := self._providers.get(peer)) and viewer in as_provider.dealings:
                good, bad = self._counts(as_provider, viewer, now)
                right, wrong = right + good, wrong + bad
            passes, failures = self._counts(provider, peer, now)
            weight = _direct(right, wrong) * _sureness(passes + failures)
            total, weights = total + weight * _direct(passes, failures), weights + weight
        return total / weights if weights else 0.5

    def _compare(self, viewer: Hashable | None) -> dict[Hashable, tuple[float, float]]:
        """Returns how often each peer's verdict foretold the viewer's, and how often not.

        Nobody rates a market's buyers.
        """
        agreement = self._agreement[viewer]
        for agent, place in self._uncompared.pop(viewer, ()):
            provider, first = self._providers[agent], max(place - _WITNESSES, 0)
            verdict = _gate(provider.values[place])
            for peer, value in dict(
                zip(provider.raters[first:place], provider.values[first:place], strict=True)
            ).items():
                (right, wrong), gap = agreement.get(peer, (0.0, 0.0)), abs(_gate(value) - verdict)
                agreement[peer] = right + 1 - gap, wrong + gap
        return agreement

    def _counts(self, provider: _Provider, rater: Hashable | None, now: float) -> tuple[float, float]:
        """Returns the rater's passes and failures of the provider, after what time and alarms have taken."""
        if (dealings := provider.dealings.get(rater)) is None:
            return 0.0, 0.0
        passes, failures, time, alarms = dealings
        kept = self._memory.kept(now - time)
        return passes * kept * _KEPT_AFTER_ALARM ** (provider.alarms - alarms), failures * kept


def _gate(value: float) -> float:
    return 1.0 if value > 0.5 else 0.0 if value < 0.5 else 0.5


def _direct(passes: float, failures: float) -> float:
    return (passes + 1) / (passes + failures + 2)


def _sureness(dealings: float) -> float:
    return dealings / (dealings + _HALF_SURE)
