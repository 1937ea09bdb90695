"""The rounds: forecasts of tomorrow's price set today's."""

from typing import NamedTuple

from marketplace import Episode, Game, Seat, Tables, table
from marketplace.asset_market.regressions import fit_rules
from marketplace.asset_market.settings import AssetSettings
from marketplace.asset_market.views import ForecasterView, PastRound


class Benchmarks(NamedTuple):
    """The one row that metrics are measured against."""

    fundamental: float
    interest: float
    is_drawn: bool


class PriceRow(NamedTuple):
    """A round in which nobody forecast has no price."""

    round: int
    price: float | None


class ForecastRow(NamedTuple):
    """Made in `round`, of the `outcome` one round later. `pay` is None where no price came to judge it by."""

    round: int
    seat: str
    group: str
    policy: str
    forecast: float | None
    outcome: float | None
    pay: float | None
    reason: str


class AssetGame(Game):
    def __init__(self, settings: AssetSettings, episode: Episode) -> None:
        self._settings = settings
        self._episode = episode
        self._seats = episode.seats("forecaster")
        self._shocks = episode.random("shocks")
        self._prices: dict[int, float] = {}
        self._forecasts: dict[tuple[int, Seat], float] = {}
        self._reasons: dict[tuple[int, Seat], str] = {}

    def play_round(self) -> None:
        number = self._episode.round
        self._set_price(number, self._collect_forecasts(number))
        for seat in self._seats:
            _, _, pay = self._settled(number - 1, seat)
            self._episode.reward(seat, pay or 0.0)

    def _collect_forecasts(self, number: int) -> list[float]:
        settings, forecasts = self._settings, []
        shown = {n: self._prices[n] for n in range(number - settings.prices_shown, number) if n in self._prices}
        hidden = {"fundamental": settings.fundamental, "max_forecast": settings.max_forecast}
        asks = [
            (seat, ForecasterView(round=number, prices=shown, history=self._history(number - 1, seat), **hidden))
            for seat in self._seats
        ]
        for seat, answer in zip(self._seats, self._episode.ask(asks), strict=True):
            if answer:
                self._forecasts[number, seat], self._reasons[number, seat] = answer.forecast, answer.reason
                forecasts.append(answer.forecast)
        return forecasts

    def _set_price(self, number: int, forecasts: list[float]) -> None:
        """Sets the round's price from the forecasts that were made. A stand-in for a missing one would bias it."""
        settings = self._settings
        shock = self._shocks.gauss(0, settings.price_noise * settings.fundamental)
        if forecasts:
            self._prices[number] = max(0.0, settings.price(sum(forecasts) / len(forecasts)) + shock)

    def _history(self, number: int, seat: Seat) -> tuple[PastRound, ...]:
        if number < 1:
            return ()
        forecast, price, pay = self._settled(number - 1, seat)
        return (PastRound(round=number, price=price, your_forecast_of_it=forecast, pay=pay),)

    def _settled(self, made: int, seat: Seat) -> tuple[float | None, float | None, float | None]:
        """Returns the forecast made in a round, the price that it was of, and its pay."""
        forecast, price = self._forecasts.get((made, seat)), self._prices.get(made + 1)
        if price is None or made < 1:
            return forecast, price, None
        return forecast, price, 0.0 if forecast is None else self._settings.pay(price - forecast)

    def tables(self) -> Tables:
        settings, rounds = self._settings, range(1, self._episode.round + 1)
        prices = table(PriceRow, [PriceRow(n, self._prices.get(n)) for n in rounds])
        rows = [
            ForecastRow(
                n, seat.name, seat.group, seat.policy, *self._settled(n, seat), self._reasons.get((n, seat), "")
            )
            for n in rounds
            for seat in self._seats
        ]
        forecasts = table(ForecastRow, rows)
        return {
            "benchmarks": table(Benchmarks, [Benchmarks(settings.fundamental, settings.interest, bool(settings.draw))]),
            "prices": prices,
            "forecasts": forecasts,
            "rules": fit_rules(prices, forecasts, settings),
        }
