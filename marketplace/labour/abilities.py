"""A worker's true skills. They reach the game through the outcomes of jobs and tests alone."""

from random import Random

from marketplace.labour.settings import LabourSettings


class Abilities:
    def __init__(self, settings: LabourSettings, random: Random) -> None:
        self._settings = settings
        self._levels = {
            skill: random.uniform(settings.least_talent, settings.most_talent) for skill in settings.skill_names
        }

    def succeeds(self, skill: str, luck: float) -> bool:
        """Returns whether a job succeeds. `luck` is uniform from 0 to 1."""
        return luck < self._levels[skill]

    def attempt(self, skill: str, luck: Random) -> tuple[bool, float | None]:
        """Returns whether a job succeeds, and its grade from 0 to 1 if jobs are graded.

        A graded job succeeds with a chance equal to its grade, so that a worker can still learn from successes.
        """
        if self._settings.grade_noise is None:
            return self.succeeds(skill, luck.random()), None
        grade = min(max(self._levels[skill] * luck.gauss(1, self._settings.grade_noise), 0.0), 1.0)
        return luck.random() < grade, grade

    def practise(self, skill: str, luck: Random) -> None:
        """Improves a skill as a job does. A gain that is certain draws nothing from `luck`."""
        if self._settings.practice_chance == 1 or luck.random() < self._settings.practice_chance:
            self.improve(skill, self._settings.practice_gain)

    def improve(self, skill: str, gain: float) -> None:
        """Closes that share of the gap to perfection, so returns diminish."""
        self._levels[skill] += gain * (1 - self._levels[skill])

    def level(self, skill: str) -> float:
        """Returns the true level of a skill, for the tables and the free test. No seat sees it."""
        return self._levels[skill]
