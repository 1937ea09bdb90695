"""What a policy's `train` may try before round 1: the run's rules, with no chain, no pay and no shock."""

from collections.abc import Sequence
from random import Random

import numpy as np

from marketplace.labour.abilities import Abilities
from marketplace.labour.matching import score
from marketplace.labour.settings import LabourSettings


class Practice:
    """It tells outcomes only, and nothing done here changes a skill or a reputation of the run."""

    def __init__(self, settings: LabourSettings) -> None:
        self._settings = settings
        self.skills = settings.skill_names

    def apprenticeship(self, lessons: int, jobs: int, random: Random) -> list[bool]:
        """Returns whether each job succeeds, after so many rounds of training in a newly drawn skill."""
        abilities, skill, outcomes = Abilities(self._settings, random), self.skills[0], []
        for _ in range(lessons):
            abilities.improve(skill, self._settings.training_gain)
        for _ in range(jobs):
            outcomes.append(abilities.attempt(skill, random)[0])
            abilities.practise(skill, random)
        return outcomes

    def winner(self, bids: Sequence[Sequence[float]], random: np.random.Generator) -> int:
        """Returns the place of the bid that a client takes.

        Each is a price, as a share of the budget, and a standing.
        """
        sensitivity, is_bounded = self._settings.price_sensitivity, self._settings.client_score == "bounded"
        scores = [score(price, standing, sensitivity, is_bounded) for price, standing in bids]
        return int(random.gumbel(scores, self._settings.noise).argmax())
