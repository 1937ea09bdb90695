"""The empirical game: what each seat earns under a profile of strategies, found by playing it."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import ceil, prod
from random import Random
from typing import Any, NamedTuple, TypeAlias

from simulations.equilibrium.families import Strategy
from simulations.equilibrium.populations import Mix, Populations
from simulations.studies.job import Outcome, StudyJob
from simulations.studies.player import EpisodeFailed, Player
from trustlayer import TrustLayerError

Profile: TypeAlias = Mapping[str, tuple[Strategy, ...]]
"""By population, each seat's strategy."""

Lottery: TypeAlias = list[tuple[float, Profile]]
"""Profiles, each with its chance."""

_FEW_PROFILES = 16
_DRAWS = 60  # of a mix with more profiles than that, over all the seeds on which it is measured


class Trial(NamedTuple):
    profile: Profile
    seed: int


class Observation(NamedTuple):
    """A profile, with each seat's profit per round."""

    profile: Profile
    profits: Mapping[str, Sequence[float]]


class TrialFailed(TrustLayerError):
    def __init__(self, arm: str, trial: Trial | None, cause: Exception) -> None:
        played = ", ".join(dict.fromkeys(one for seats in trial.profile.values() for one in seats)) if trial else ""
        super().__init__(f"arm {arm}: {cause}." + (f" The strategies in play were {played}." if played else ""))
        self.trial = trial
        self.cause = str(cause)


class EmpiricalGame:
    """`has_surrogate` says whether searches play a faster stand-in for the market."""

    def __init__(self, name: str, populations: Populations, player: Player[Any]) -> None:
        self.name = name
        self.populations = populations
        arm = populations.arm
        self.has_surrogate = arm.market.surrogate(arm.settings, arm.groups) is not arm.market
        self._player = player

    def random(self, *purpose: object) -> Random:
        """Returns a stream for this purpose alone. Arms share it, so that they are searched alike."""
        return Random("/".join(map(str, purpose)))

    def play(self, trials: Sequence[Trial], *, exact: bool = False) -> list[Observation]:
        """Plays on the surrogate, if there is one and the figures need not be `exact`."""
        outcomes = self._outcomes([self._job(one, None, self.has_surrogate and not exact) for one in trials], trials)
        return [Observation(one.profile, self.profits(outcome)) for one, outcome in zip(trials, outcomes, strict=True)]

    def measure(self, mix: Mix, seeds: Sequence[int], burn_in: int) -> list[list[tuple[float, Outcome]]]:
        """Returns each seed's outcomes with their chances. A mix of one strategy is played just as `run` plays it."""
        if len(lottery := enumerate_profiles(self.populations, mix)) == 1:
            table = self.populations.table(mix, labelled=True)
            jobs = [StudyJob(self._player.episode(table, seed), burn_in=burn_in) for seed in seeds]
            return [[(1.0, outcome)] for outcome in self._outcomes(jobs, ())]
        draws, random = ceil(_DRAWS / len(seeds)), self.random("measure")
        lotteries = [
            lottery or [(1 / draws, draw_profile(self.populations, mix, random)) for _ in range(draws)] for _ in seeds
        ]
        trials = [Trial(profile, seed) for seed, own in zip(seeds, lotteries, strict=True) for _, profile in own]
        outcomes = iter(self._outcomes([self._job(trial, burn_in, False, mix) for trial in trials], trials))
        return [[(chance, next(outcomes)) for chance, _ in own] for own in lotteries]

    def profits(self, outcome: Outcome) -> dict[str, list[float]]:
        populations = self.populations.by_name.values()
        return {one.name: [outcome.profits[one.seat(seat)] for seat in range(one.seats)] for one in populations}

    def _job(self, trial: Trial, burn_in: int | None, on_surrogate: bool, mix: Mix | None = None) -> StudyJob:
        mix = mix or {name: dict.fromkeys(seats, 1.0) for name, seats in trial.profile.items()}
        seating = {name: tuple(map(list(mix[name]).index, seats)) for name, seats in trial.profile.items()}
        return StudyJob(self._player.episode(self.populations.table(mix), trial.seed), seating, burn_in, on_surrogate)

    def _outcomes(self, jobs: Sequence[StudyJob], trials: Sequence[Trial]) -> list[Outcome]:
        try:
            return self._player.outcomes(jobs)
        except EpisodeFailed as failure:
            raise TrialFailed(self.name, trials[failure.place] if trials else None, failure) from failure


def draw_profile(populations: Populations, mix: Mix, random: Random) -> Profile:
    return {
        name: tuple(random.choices(list(shares), list(shares.values()), k=populations.by_name[name].seats))
        for name, shares in mix.items()
    }


def enumerate_profiles(populations: Populations, mix: Mix, most: int = _FEW_PROFILES) -> Lottery:
    """Returns every profile that the mix can draw, or none if there are more than `most`."""
    if prod(len(shares) ** populations.by_name[name].seats for name, shares in mix.items()) > most:
        return []

    def seatings(name: str) -> Iterator[tuple[Strategy, ...]]:
        return product(mix[name], repeat=populations.by_name[name].seats)

    profiles = (dict(zip(mix, picks, strict=True)) for picks in product(*map(seatings, mix)))
    return [(prod(mix[name][one] for name in mix for one in profile[name]), profile) for profile in profiles]


def lottery_of(populations: Populations, mix: Mix, random: Random) -> Lottery:
    """Returns all the mix's profiles if they are few, which leaves no noise from the draw, and otherwise one draw."""
    return enumerate_profiles(populations, mix) or [(1.0, draw_profile(populations, mix, random))]


def deviate(profile: Profile, name: str, seat: int, strategy: Strategy) -> Profile:
    return {**profile, name: (*profile[name][:seat], strategy, *profile[name][seat + 1 :])}
