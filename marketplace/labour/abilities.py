"""A worker's true skills. They reach the game through `succeeds` alone."""

from random import Random

from marketplace.labour.settings import LabourSettings


class Abilities:
    def __init__(self, settings: LabourSettings, random: Random) -> None:
        self._levels = {
            skill: random.uniform(settings.least_talent, settings.most_talent) for skill in settings.skill_names
        }

    def succeeds(self, skill: str, luck: float) -> bool:
        """Returns whether a job succeeds. `luck` is uniform from 0 to 1."""
        return luck < self._levels[skill]

    def improve(self, skill: str, gain: float) -> None:
        """Closes that share of the gap to perfection, so returns diminish."""
        self._levels[skill] += gain * (1 - self._levels[skill])

    def level(self, skill: str) -> float:
        """Returns the true level of a skill, for the tables, which no seat sees."""
        return self._levels[skill]
