"""The jobs that clients list: a business cycle, and shocks on top of it."""

from collections.abc import Iterator
from math import exp, sqrt

from marketplace.core.episode import Episode
from marketplace.labour.settings import LabourSettings
from marketplace.labour.views import Job

_BUDGETS = (5, 15)  # dollars
_PERSISTENCE = 0.8  # of the cycle, from one round to the next
_MOST_BOOM = 4  # times the usual number of jobs


def listings(settings: LabourSettings, episode: Episode) -> Iterator[dict[Job, int]]:
    """For each round, its jobs with the number of each one's client. Arms of a seed share the cycle and the jobs."""
    cycle, skills = episode.random("cycle"), settings.skill_names
    level = cycle.gauss()
    for number in range(1, settings.rounds + 1):
        level = _PERSISTENCE * level + sqrt(1 - _PERSISTENCE**2) * cycle.gauss()
        boom = min(exp(settings.volatility * level), _MOST_BOOM)
        lost, moved = (settings.shock(kind, number) or 0 for kind in ("recession", "demand"))
        random, jobs = episode.random("jobs", str(number)), {}
        for place in range(round(settings.jobs * boom * (1 - lost))):
            budget, usual, is_moved = random.randint(*_BUDGETS), random.random(), random.random() < moved
            job = Job(job=place + 1, skill=skills[0 if is_moved else int(usual * len(skills))], budget=budget)
            jobs[job] = int(random.random() * settings.clients)
        yield jobs
