"""The jobs that clients list: a business cycle or standing jobs, and shocks on top of either."""

from math import exp, sqrt
from typing import NamedTuple

from marketplace import Episode
from marketplace.labour.settings import LabourSettings, SlotSettings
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
        lost, moved, cut = _shocks(settings, number)
        random, jobs = self._episode.random("jobs", str(number)), {}
        for place in range(round(settings.jobs * boom * (1 - lost))):
            budget, usual, is_moved = random.randint(*_BUDGETS), random.random(), random.random() < moved
            job = Job(
                job=place + 1, skill=skills[0 if is_moved else int(usual * len(skills))], budget=_cut(budget, cut)
            )
            jobs[job] = int(random.random() * settings.clients)
        return jobs


class Slot(NamedTuple):
    """A standing job. `chance` is that of its being listed in a round."""

    skill: str
    budget: int
    client: int
    chance: float


class SlotDemand:
    """Lists the same jobs in every round, each by its own chance. They are dealt to the skills in turn."""

    def __init__(self, settings: LabourSettings, slots: SlotSettings, episode: Episode) -> None:
        self._settings, self._episode, self._noise = settings, episode, slots.budget_noise
        random, skills = episode.random("slots"), settings.skill_names
        self.slots: list[Slot] = []
        for place in range(settings.slot_count):
            turn, skill = divmod(place, len(skills))
            budget, chance = slots.budgets[turn % len(slots.budgets)], random.gauss(slots.chance, slots.chance_spread)
            self.slots.append(Slot(skills[skill], budget, place % settings.clients, min(max(chance, 0), 1)))

    def list_jobs(self) -> dict[Job, int]:
        """Returns this round's jobs with the number of each one's client."""
        lost, moved, cut = _shocks(self._settings, self._episode.round)
        random, jobs = self._episode.random("jobs", str(self._episode.round)), dict[Job, int]()
        for slot in self.slots:
            is_listed, is_moved = random.random() < slot.chance * (1 - lost), random.random() < moved
            budget = _cut(random.gauss(slot.budget, self._noise), cut)
            if is_listed:
                skill = self.slots[0].skill if is_moved else slot.skill
                jobs[Job(job=len(jobs) + 1, skill=skill, budget=budget)] = slot.client
        return jobs


def _shocks(settings: LabourSettings, number: int) -> list[float]:
    """Returns the shares of a round's jobs that are lost and moved, and the share by which budgets are cut."""
    return [settings.shock(kind, number) or 0 for kind in ("recession", "demand", "budget")]


def _cut(budget: float, share: float) -> int:
    """Returns what a cut leaves of a budget, in whole dollars and at least one."""
    return max(round(budget * (1 - share)), 1)
