"""What a forecaster is shown, and what it answers. It never sees another's forecast."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field

from marketplace import Action, FrozenModel, View, grid
from marketplace.core.policy import Amount


class PastRound(FrozenModel):
    """A round's price, beside the forecast that the seat made of it one round before."""

    round: int
    price: Amount | None
    your_forecast_of_it: Amount | None
    pay: Amount | None


class Forecast(Action):
    forecast: float = Field(ge=0)
    """The price that you expect in the next round, the one after this."""


class ForecasterView(View[Forecast]):
    """In round t, `prices` ends at t - 1 and the forecast is for t + 1."""

    action = Forecast
    question = "This round's price is not yet known. What will the price be in the next round?"
    told = ("max_forecast",)
    timeline_fields = ("prices", "history")

    prices: dict[int, Amount]
    history: tuple[PastRound, ...]
    fundamental: float = Field(exclude=True)
    max_forecast: float = Field(exclude=True)

    def action_grid(self) -> Mapping[str, Sequence[Any]]:
        """Returns forecasts from half the last price to half as much again, or a wide range before there is one."""
        if not self.prices:
            return {"forecast": grid(0, self.max_forecast / 10)}
        last = self.prices[max(self.prices)]
        return {"forecast": [min(price, self.max_forecast) for price in grid(0.5 * last, 1.5 * last)]}

    def refusal(self, action: Forecast) -> str | None:
        return f"forecast must be at most {self.max_forecast:,.2f}" if action.forecast > self.max_forecast else None
