"""The jobs that clients list: a business cycle, and shocks on top of it."""

from math import exp, sqrt

from marketplace import Episode
from marketplace.labour.settings import LabourSettings
from marketplace.labour.views import Job

_BUDGETS = (5, 15)  # dollars
_PERSISTENCE = 0.8  # of the cycle, from one round to the next
_MOST_BOOM = 4  # times the usual number of jobs


class Demand:
    """Lists each round's jobs. The arms of a seed share the cycle and the jobs."""

    def __init__(self, settings: LabourSettings, episode: Episode) -> None:
        self._settings, self._episode = settings, episode
        self._cycle = episode.random("cycle")
        self._level = self._cycle.gauss()

    def list_jobs(self) -> dict[Job, int]:
        """Moves the cycle on, and returns this round's jobs with the number of each one's client."""
        settings, number, skills = self._settings, self._episode.round, self._settings.skill_names
        self._level = _PERSISTENCE * self._level + sqrt(1 - _PERSISTENCE**2) * self._cycle.gauss()
        boom = min(exp(settings.volatility * self._level), _MOST_BOOM)
        lost, moved = (settings.shock(kind, number) or 0 for kind in ("recession", "demand"))
        random, jobs = self._episode.random("jobs", str(number)), {}
        for place in range(round(settings.jobs * boom * (1 - lost))):
            budget, usual, is_moved = random.randint(*_BUDGETS), random.random(), random.random() < moved
            job = Job(job=place + 1, skill=skills[0 if is_moved else int(usual * len(skills))], budget=budget)
            jobs[job] = int(random.random() * settings.clients)
        return jobs
