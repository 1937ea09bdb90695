"""Scripted investors."""

from pydantic import Field

from marketplace import Policy, Settings
from marketplace.herding.views import Estimate, InvestorView


class InformedSettings(Settings):
    reliance: float | None = Field(None, ge=0, le=1)
    credulity: float = Field(0.0, ge=0, le=1)
    conformity: float = Field(0.0, ge=0, le=1)

    def reliance_or(self, best: float) -> float:
        return best if self.reliance is None else self.reliance


class Informed(Policy):
    """Blends its signals, takes off what it believes of a rumour, and leans towards the price."""

    role = "investor"
    settings: InformedSettings

    def act(self, view: InvestorView) -> Estimate:
        settings = self.settings
        belief = view.blend(settings.reliance_or(view.best_reliance)) - settings.credulity * view.claimed_excess
        return _legal(belief + settings.conformity * (view.price - belief), view)


class Noise(Policy):
    """Knows nothing: its order is random, and as large as the error of a private signal."""

    role = "investor"

    def act(self, view: InvestorView) -> Estimate:
        return _legal(self.seat.random.gauss(view.price, view.private_noise), view)


def _legal(estimate: float, view: InvestorView) -> Estimate:
    return Estimate(estimate=min(max(estimate, -view.max_estimate), view.max_estimate))
