"""AI-Work's reputation: evidence fades with each job done, and the prior follows the market's recent ratings."""

from collections import defaultdict, deque
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from marketplace.labour.settings import PerJobSettings
from trustlayer._io.shallow import ShallowDict


class Mark(NamedTuple):
    """A rating of a worker in one skill, from 0 to 1."""

    agent: int
    skill: str
    value: float


class PerJobReputation:
    """Keeps R = (k r + y + W a) / (k n + 1 + W) for each worker and skill, as of the last round that rated it.

    y is that round's mean rating. r and n are the sum and the count of earlier jobs' ratings, of which each job keeps
    the share k. a is the mean of the skill's last ratings of jobs, this round's included, and W is `prior_weight`.
    """

    def __init__(self, settings: PerJobSettings, prior_weight: float) -> None:
        self.scores = ShallowDict[tuple[int, str], float]()
        self._settings, self._prior_weight = settings, prior_weight
        self._evidence = ShallowDict[tuple[int, str], tuple[float, float]]()
        self._recent: dict[str, deque[float]] = {}

    def close_round(self, jobs: Sequence[Mark], tests: Sequence[Mark]) -> None:
        """Takes in a round's ratings. A test counts as y, and never enters r, n or a."""
        kept, weight = self._settings.kept, self._prior_weight
        for job in jobs:
            self._recent.setdefault(job.skill, deque(maxlen=self._settings.window)).append(job.value)
        usual = {skill: fmean(values) for skill, values in self._recent.items()}

        rated: defaultdict[tuple[int, str], list[float]] = defaultdict(list)
        for agent, skill, value in (*jobs, *tests):
            rated[agent, skill].append(value)
        for (agent, skill), values in rated.items():
            total, count = self._evidence.get((agent, skill), (0, 0))
            latest = fmean(values)
            prior = usual.get(skill, latest)  # before anyone's first job, a test stands alone
            self.scores[agent, skill] = (kept * total + latest + weight * prior) / (kept * count + 1 + weight)

        for agent, skill, value in jobs:
            total, count = self._evidence.get((agent, skill), (0, 0))
            self._evidence[agent, skill] = kept * total + value, kept * count + 1
