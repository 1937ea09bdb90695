"""Measures a mix: its metrics on the scenario's seeds, and its regret against a search that has not shaped it."""

from collections.abc import Callable, Sequence
from math import hypot
from random import Random
from statistics import fmean
from typing import NamedTuple

from scipy.special import stdtrit

from marketplace import Metric
from marketplace.reporting.intervals import Interval, interval
from simulations.analysis.statistics import combined_error
from simulations.analysis.summary import band
from simulations.config.arm import Arm
from simulations.config.scenario import Scenario
from simulations.equilibrium.families import Strategy
from simulations.equilibrium.game import EmpiricalGame
from simulations.equilibrium.populations import Mix
from simulations.equilibrium.psro import Tolerance
from simulations.equilibrium.search import Candidates, Search
from simulations.schema.equilibrium import Equilibrium, PopulationResult
from simulations.studies.job import Outcome

_MOST_SEEDS = 96
_EXACT_SEEDS = 4
_ALIKE = 0.05  # of a metric, or of 1 if that is more


class Measured(NamedTuple):
    """`profits` are by population, and `role_profits` by role, with the groups that are held."""

    about: dict[str, Metric]
    metrics: dict[str, Interval]
    profits: dict[str, Interval]
    role_profits: dict[str, Interval]

    def is_like(self, other: "Measured", headline: Sequence[str], tolerance: Tolerance) -> bool:
        """Returns whether no profit or headline metric tells the two apart."""
        pairs = [(one, other.profits[name], tolerance(one.mean or 0)) for name, one in self.profits.items()]
        for name in headline:
            ours, theirs = (one.metrics.get(name, Interval(mean=None)) for one in (self, other))
            pairs.append((ours, theirs, _ALIKE * max(abs(ours.mean or 0), abs(theirs.mean or 0), 1)))
        return all(_overlap(*pair) for pair in pairs)


def measure(game: EmpiricalGame, mix: Mix, scenario: Scenario) -> Measured:
    seeds = game.measure(mix, scenario.seed_values, scenario.rounds_left_out(game.name))
    about = {name: one for outcomes in seeds for _, outcome in outcomes for name, one in outcome.metrics.items()}

    def expected(value: Callable[[Outcome], float | None]) -> list[float]:
        """Returns the value in each seed that defines it."""
        known = ([(found, chance) for chance, one in seed if (found := value(one)) is not None] for seed in seeds)
        return [seed[0][0] if len(seed) == 1 else fmean(*zip(*seed, strict=True)) for seed in known if seed]

    def metric(name: str) -> Interval:
        return band(expected(lambda one: one.metrics[name].value if name in one.metrics else None), about[name])

    def profit(seats: Sequence[str]) -> Interval:
        return interval(expected(lambda one: fmean(one.profits[seat] for seat in seats)))

    groups = Arm(game.populations.table(mix)).groups
    seats = {group.name: group.seat_names for group in groups}
    roles: dict[str, list[str]] = {}
    for group in groups:
        roles.setdefault(group.role, []).extend(group.seat_names)
    return Measured(
        about,
        {name: metric(name) for name in about},
        {name: profit(seats[name]) for name in mix},
        {role: profit(own) for role, own in roles.items() if own},
    )


def assess(
    search: Search, mix: Mix, measured: Measured, known: Candidates, tolerance: Tolerance, start: str, iterations: int
) -> Equilibrium:
    """Searches afresh for each population's best deviation, and prices it on seeds that the search did not use."""
    populations, random = search.game.populations, search.game.random(start, "fresh")
    results = {}
    for name, response in search.best_responses(mix, known, random).items():
        limit = tolerance(measured.profits[name].mean or 0)
        results[name] = PopulationResult(
            role=populations.by_name[name].role,
            seats=populations.by_name[name].seats,
            mix=[populations.describe(name, strategy, share) for strategy, share in mix[name].items()],
            profit=measured.profits[name],
            regret=_regret(search, mix, name, response, limit, search.game.random(start, "regret")),
            tolerance=limit,
            deviation=populations.describe(name, response),
        )
    by_regret = sorted(results.values(), key=lambda one: one.regret.mean or 0)
    regret = {one.role: one.regret for one in by_regret}
    return Equilibrium(
        **{name: one for name, one in measured.metrics.items() if name not in Equilibrium.model_fields},
        start=start,
        iterations=iterations,
        reached=all((one.regret.mean or 0) <= one.tolerance for one in results.values()),
        regret={one.role: regret[one.role] for one in results.values()},
        profit=measured.role_profits,
        populations=results,
    )


def _regret(search: Search, mix: Mix, name: str, strategy: Strategy, limit: float, random: Random) -> Interval:
    """Returns a deviation's gain, cut at 0 since a seat may always keep its strategy.

    Seeds are added while the interval is wide. If they are played on a surrogate, the mean is then corrected by the
    real market's difference from it on a few more, which leaves no bias (a two-level Monte Carlo estimate).
    """
    found = search.price(mix, name, strategy, random, within=limit / 2, most=_MOST_SEEDS)
    samples = [found]
    if search.game.has_surrogate:
        seed = random.random()
        real, copied = (
            search.gains(mix, {name: [strategy]}, _EXACT_SEEDS, Random(seed), exact=exact)[name][strategy]
            for exact in (True, False)
        )
        samples.append([ours - theirs for ours, theirs in zip(real, copied, strict=True)])
    error, freedom = combined_error(*samples)
    mean, reach = sum(map(fmean, samples)), float(stdtrit(freedom, 0.975)) * error
    return Interval(mean=max(mean, 0.0), low=max(mean - reach, 0.0), high=max(mean + reach, 0.0), n=len(found))


def _overlap(one: Interval, other: Interval, slack: float) -> bool:
    if one.mean is None or other.mean is None:
        return one.mean is other.mean
    reaches = (each.high - (each.mean or 0) if each.high is not None else 0 for each in (one, other))
    return abs(one.mean - other.mean) <= slack + hypot(*reaches)
