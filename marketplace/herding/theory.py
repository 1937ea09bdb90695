"""Closed forms for risk, the mean squared gap between price and fundamental. All is in per cent of the first value."""

from statistics import fmean
from typing import NamedTuple

from marketplace.episode import Episode
from marketplace.herding.settings import HerdingSettings
from marketplace.herding.traders import InformedSettings


class Errors(NamedTuple):
    """Of traders' estimates: the mean, one trader's variance, and the covariance of two."""

    bias: float
    variance: float
    covariance: float


class Terms(NamedTuple):
    """The one row of the table `terms`. The last three are the `Errors` that the settings imply, if they imply any."""

    value: float
    impact: float
    volatility: float
    private_noise: float
    rumour: float
    traders: int
    bias: float | None = None
    variance: float | None = None
    covariance: float | None = None

    @property
    def errors(self) -> Errors | None:
        if self.bias is None or self.variance is None or self.covariance is None:
            return None
        return Errors(self.bias, self.variance, self.covariance)

    def risk(self, errors: Errors, traders: float) -> float:
        """In the long run. With infinitely many traders it is the floor."""
        k, of_the_mean = self.impact, errors.covariance + (errors.variance - errors.covariance) / traders
        lag = ((1 - k) * self.volatility) ** 2 / (k * (2 - k))
        return max(errors.bias**2 + of_the_mean * k / (2 - k) + lag, 0)  # a measured covariance can be below zero

    def noise_risk(self, rounds: int) -> float:
        """Had every trader been a noise trader. Nothing then closes the gap, so it is a random walk."""
        step = (self.impact * self.private_noise) ** 2 / self.traders + self.volatility**2
        return step * (rounds + 1) / 2


def terms(settings: HerdingSettings, episode: Episode) -> Terms:
    seats = episode.seats("trader")
    private, shared = 100 * settings.private_noise, 100 * settings.shared_noise
    known = Terms(
        settings.value, settings.impact, 100 * settings.volatility, private, 100 * settings.rumour, len(seats)
    )
    traders = [(episode.settings_of(seat), settings.rumour_for(seat.group)) for seat in seats]
    if not all(type(own) is InformedSettings and not own.conformity for own, _ in traders):
        return known
    weights = [own.reliance_or(settings.best_reliance) for own, _ in traders]
    pairs = len(seats) * (len(seats) - 1)
    overlap = (sum(weights) ** 2 - sum(w**2 for w in weights)) / pairs if pairs else weights[0] ** 2
    return known._replace(
        bias=-100 * fmean(own.credulity * rumour for own, rumour in traders),
        variance=fmean(((1 - w) * private) ** 2 + (w * shared) ** 2 for w in weights),
        covariance=overlap * shared**2,
    )
