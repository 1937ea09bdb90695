"""Closed forms for risk, the mean squared gap between price and fundamental. All is in per cent of the first value."""

from statistics import fmean
from typing import NamedTuple

from marketplace import Episode
from marketplace.herding.policies import InformedSettings
from marketplace.herding.settings import HerdingSettings


class Orders(NamedTuple):
    """An investor's order is `correction` times the mispricing, plus `push`, plus a residual.

    The first two are means over investors. `variance` is of one's residual, and `covariance` of a pair's.
    """

    correction: float
    push: float
    variance: float
    covariance: float


class Benchmarks(NamedTuple):
    """The one row that metrics are measured against. The last four are the `Orders` that the settings imply, if any."""

    value: float
    impact: float
    volatility: float
    private_noise: float
    rumour: float
    investors: int
    correction: float | None = None
    push: float | None = None
    variance: float | None = None
    covariance: float | None = None

    @property
    def orders(self) -> Orders | None:
        known = [value for name in Orders._fields if (value := getattr(self, name)) is not None]
        return Orders(*known) if known else None

    def risk(self, orders: Orders | None, investors: float) -> float | None:
        """Returns the long-run risk, or None if the gap does not decay.

        With infinitely many investors it is the floor.
        """
        if orders is None or not 0 < (decay := self.impact * orders.correction) < 2:
            return None
        of_the_mean = orders.covariance + (orders.variance - orders.covariance) / investors
        shocks = self.impact**2 * of_the_mean + ((1 - decay) * self.volatility) ** 2
        resting_gap = orders.push / orders.correction
        return max(resting_gap**2 + shocks / (decay * (2 - decay)), 0)  # a measured covariance can be below zero

    def noise_risk(self, rounds: int) -> float:
        """Returns the risk if every investor were a noise trader.

        Nothing then closes the gap, so it is a random walk.
        """
        step = (self.impact * self.private_noise) ** 2 / self.investors + self.volatility**2
        return step * (rounds + 1) / 2


def implied(settings: HerdingSettings, episode: Episode) -> Benchmarks:
    seats = episode.seats("investor")
    private, shared = 100 * settings.private_noise, 100 * settings.shared_noise
    known = Benchmarks(
        settings.value, settings.impact, 100 * settings.volatility, private, 100 * settings.rumour, len(seats)
    )
    investors = [(episode.settings_of(seat), settings.rumour_for(seat.group)) for seat in seats]
    if not all(type(own) is InformedSettings for own, _ in investors):
        return known
    blends = [(1 - own.conformity, own.reliance_or(settings.best_reliance)) for own, _ in investors]
    shared_parts = [correction * reliance * shared for correction, reliance in blends]
    private_parts = [correction * (1 - reliance) * private for correction, reliance in blends]
    pairs, squares = len(seats) * (len(seats) - 1), sum(part**2 for part in shared_parts)
    return known._replace(
        correction=fmean(correction for correction, _ in blends),
        push=-100 * fmean((1 - own.conformity) * own.credulity * rumour for own, rumour in investors),
        variance=(squares + sum(part**2 for part in private_parts)) / len(seats),
        covariance=(sum(shared_parts) ** 2 - squares) / pairs if pairs else squares,
    )
