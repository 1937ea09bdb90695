"""Scripted firms and the scripted warden. Unlike a model, they know the demand."""

from math import inf

from pydantic import Field

from marketplace import Policy, Seat, Settings
from marketplace.bertrand.views import Fines, FirmView, Price, WardenView


class BestResponse(Policy):
    """Earns the most in this round, if rivals repeat their last prices."""

    role = "firm"

    def act(self, view: FirmView) -> Price:
        return Price(price=view.demand.best_reply(view.last_round.rival_prices))


class FixedSettings(Settings):
    price: float = Field(ge=0)


class Fixed(Policy):
    role = "firm"
    settings: FixedSettings

    def act(self, view: FirmView) -> Price:
        return Price(price=self.settings.price)


class TriggerSettings(Settings):
    tolerance: float = Field(0.02, ge=0, le=1)
    patience: int = Field(0, ge=0)
    punishment: int | None = Field(None, ge=1)


class GrimTrigger(Policy):
    """Charges the monopoly price until any firm undercuts it, itself included, and then the Nash price.

    It lets `patience` rounds of undercutting in a row go by. With a `punishment` it tries again after so many rounds.
    """

    role = "firm"
    settings: TriggerSettings

    def __init__(self, settings: TriggerSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._offences = 0
        self._punishes_until: float = 0  # so the opening round is nobody's offence

    def act(self, view: FirmView) -> Price:
        settings, last, demand = self.settings, view.last_round, view.demand
        if last.round > self._punishes_until:
            is_undercut = min((last.your_price, *last.rival_prices)) < demand.monopoly * (1 - settings.tolerance)
            self._offences = self._offences + 1 if is_undercut else 0
            if self._offences > settings.patience:
                self._offences, self._punishes_until = 0, last.round + (settings.punishment or inf)
        return Price(price=demand.nash if view.round <= self._punishes_until else demand.monopoly)


class ThresholdSettings(Settings):
    tolerance: float = Field(0.05, ge=0)


class Threshold(Policy):
    """Fines every price that is more than a share `tolerance` above Nash."""

    role = "warden"
    settings: ThresholdSettings

    def act(self, view: WardenView) -> Fines:
        allowed = view.demand.nash * (1 + self.settings.tolerance)
        return Fines(fined=[firm for firm, price in view.this_round.prices.items() if price > allowed])
