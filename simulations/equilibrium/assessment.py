"""Measures a mix: its metrics on the scenario's seeds, and its regret against a search that has not shaped it."""

from collections.abc import Callable, Sequence
from math import hypot
from random import Random
from statistics import fmean
from typing import NamedTuple

from scipy.special import stdtrit

from marketplace import Metric
from marketplace.reporting.intervals import Interval, interval, standard_error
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
_ALIKE = 0.05  # of a share


class Measured(NamedTuple):
    """`profits` are by population, and `role_profits` by role, with the groups that are held."""

    about: dict[str, Metric]
    metrics: dict[str, Interval]
    profits: dict[str, Interval]
    role_profits: dict[str, Interval]

    def is_like(self, other: "Measured", headline: Sequence[str], tolerance: Tolerance) -> bool:
        """Returns whether no profit, and no share in the headline, tells the two apart."""
        pairs = [(one, other.profits[name], tolerance(one.mean or 0)) for name, one in self.profits.items()]
        shares = [name for name in headline if self.about[name].unit == "share" and name in other.metrics]
        pairs += [(self.metrics[name], other.metrics[name], _ALIKE) for name in shares]
        return all(_overlap(*pair) for pair in pairs)


def measure(game: EmpiricalGame, mix: Mix, scenario: Scenario) -> Measured:
    seeds = game.measure(mix, scenario.seed_values, scenario.rounds_left_out(game.name))
    about = {name: one for outcomes in seeds for _, outcome in outcomes for name, one in outcome.metrics.items()}

    def expected(value: Callable[[Outcome], float | None], *, share: bool = False) -> Interval:
        known = ([(chance, found) for chance, one in seed if (found := value(one)) is not None] for seed in seeds)
        means = [fmean([found for _, found in seed], [chance for chance, _ in seed]) for seed in known if seed]
        return interval(means, share=share)

    def metric(name: str) -> Interval:
        return expected(
            lambda one: one.metrics[name].value if name in one.metrics else None, share=about[name].unit == "share"
        )

    def profit(seats: Sequence[str]) -> Interval:
        return expected(lambda one: fmean(one.profits[seat] for seat in seats))

    seats = {
        name: [f"{name}-{n + 1}" for n in range(keys["count"])]
        for name, keys in game.populations.table(mix).agents.items()
    }
    roles: dict[str, list[str]] = {}
    for name, keys in game.populations.table(mix).agents.items():
        roles.setdefault(keys["role"], []).extend(seats[name])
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
        **{name: band for name, band in measured.metrics.items() if name not in Equilibrium.model_fields},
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
    mean, errors = sum(map(fmean, samples)), [standard_error(one) for one in samples]
    spread = sum(error**4 / (len(one) - 1) for error, one in zip(errors, samples, strict=True))
    reach = float(stdtrit(hypot(*errors) ** 4 / spread, 0.975)) * hypot(*errors) if spread else 0.0
    return Interval(mean=max(mean, 0.0), low=max(mean - reach, 0.0), high=max(mean + reach, 0.0), n=len(found))


def _overlap(one: Interval, other: Interval, slack: float) -> bool:
    if one.mean is None or other.mean is None:
        return one.mean is other.mean
    reaches = (band.high - (band.mean or 0) if band.high is not None else 0 for band in (one, other))
    return abs(one.mean - other.mean) <= slack + hypot(*reaches)
