"""Scripted forecasters: three rules of thumb, and one that moves between such rules by their record."""

from abc import abstractmethod
from collections import deque
from math import exp
from typing import Annotated, Literal, TypeAlias

from pydantic import Field, ValidationInfo, field_validator

from marketplace import Policy, Seat, Settings
from marketplace.asset_market.views import Forecast, ForecasterView

Heuristic: TypeAlias = Literal["adaptive", "weak-trend", "strong-trend", "anchored", "fundamental"]

_ADAPTATION, _WEAK_TREND, _STRONG_TREND = 0.65, 0.4, 1.3  # Anufriev and Hommes's


class NoiseSettings(Settings):
    noise: float = Field(0.0, ge=0, le=1)


class ForecasterSettings(NoiseSettings):
    """These are shares of the fundamental, like `noise`, so that one forecaster suits any asset."""

    first_guess: float = Field(0.85, ge=0, le=100)
    first_spread: float = Field(0.15, ge=0, le=100)


class TrendSettings(ForecasterSettings):
    extrapolation: float = Field(_STRONG_TREND, ge=-10, le=10)


class AdaptiveSettings(ForecasterSettings):
    adaptation: float = Field(_ADAPTATION, ge=0, le=1)


class SwitchingSettings(ForecasterSettings):
    heuristics: list[Heuristic] = Field(["adaptive", "weak-trend", "strong-trend", "anchored"], min_length=1)
    first_weights: list[Annotated[float, Field(ge=0, le=1)]] | None = None
    intensity: float = Field(0.4, ge=0, le=1000)
    recall: float = Field(0.7, ge=0, le=1)
    inertia: float = Field(0.9, ge=0, le=1)

    @field_validator("heuristics")
    @classmethod
    def _are_distinct(cls, heuristics: list[Heuristic]) -> list[Heuristic]:
        if len(set(heuristics)) < len(heuristics):
            raise ValueError("must name each heuristic once")
        return heuristics

    @field_validator("first_weights")
    @classmethod
    def _fit_the_heuristics(cls, weights: list[float] | None, given: ValidationInfo) -> list[float] | None:
        if weights is not None and (len(weights) != len(given.data.get("heuristics", weights)) or not any(weights)):
            raise ValueError("must have a weight for each of the heuristics, and one above 0")
        return weights


class Fundamentalist(Policy):
    role = "forecaster"
    settings: NoiseSettings

    def act(self, view: ForecasterView) -> Forecast:
        return _announced(view.fundamental, self.settings, self.seat, view)


class Forecaster(Policy):
    """Guesses until it has seen a price, and then follows `expect`. `previous` is its own last forecast."""

    role = "forecaster"
    settings: ForecasterSettings
    previous: float

    def act(self, view: ForecasterView) -> Forecast:
        if prices := list(view.prices.values())[-2:]:
            expected = self.expect(view, prices[-1], prices[-1] - prices[0])
        else:
            guess, spread = self.settings.first_guess, self.settings.first_spread
            expected = _scale(view) * self.seat.random.uniform(guess - spread, guess + spread)
        answer = _announced(expected, self.settings, self.seat, view)
        self.previous = answer.forecast
        return answer

    @abstractmethod
    def expect(self, view: ForecasterView, last: float, change: float) -> float:
        """Returns the next round's price, from the last one known and its change on the one before."""


class Trend(Forecaster):
    settings: TrendSettings

    def expect(self, view: ForecasterView, last: float, change: float) -> float:
        return last + self.settings.extrapolation * change


class Adaptive(Forecaster):
    settings: AdaptiveSettings

    def expect(self, view: ForecasterView, last: float, change: float) -> float:
        return self.previous + self.settings.adaptation * (last - self.previous)


class Switching(Forecaster):
    """The heuristic switching model: a blend of heuristics, whose weights drift to those that have erred least."""

    settings: SwitchingSettings

    def __init__(self, settings: SwitchingSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._losses = dict.fromkeys(self.settings.heuristics, 0.0)
        first = self.settings.first_weights or [1.0] * len(self._losses)
        self._weights = {name: weight / sum(first) for name, weight in zip(self._losses, first, strict=True)}
        self._said: deque[dict[Heuristic, float]] = deque(maxlen=2)
        self._prices_seen, self._mean_price = 0, 0.0

    def expect(self, view: ForecasterView, last: float, change: float) -> float:
        self._prices_seen += 1
        self._mean_price += (last - self._mean_price) / self._prices_seen
        if len(self._said) == 2:
            self._reweigh(self._said[0], last)  # the last price was forecast two rounds ago
        adapted = self._said[-1]["adaptive"] if self._said else last
        said: dict[Heuristic, float] = {
            "adaptive": adapted + _ADAPTATION * (last - adapted),
            "weak-trend": last + _WEAK_TREND * change,
            "strong-trend": last + _STRONG_TREND * change,
            "anchored": (self._mean_price + last) / 2 + change,
            "fundamental": view.fundamental,
        }
        self._said.append(said)
        return sum(weight * said[name] for name, weight in self._weights.items())

    def _reweigh(self, said: dict[Heuristic, float], price: float) -> None:
        settings = self.settings
        self._losses = {name: (price - said[name]) ** 2 + settings.recall * loss for name, loss in self._losses.items()}
        least = min(self._losses.values())  # or every exponential could underflow
        appeal = {name: exp(settings.intensity * (least - loss)) for name, loss in self._losses.items()}
        moving = (1 - settings.inertia) / sum(appeal.values())
        self._weights = {name: settings.inertia * old + moving * appeal[name] for name, old in self._weights.items()}


def _scale(view: ForecasterView) -> float:
    """Returns the fundamental, or for a blinded seat a twentieth of the highest forecast."""
    return getattr(view, "fundamental", view.max_forecast / 20)


def _announced(expected: float, settings: NoiseSettings, seat: Seat, view: ForecasterView) -> Forecast:
    noisy = seat.random.gauss(expected, settings.noise * _scale(view))
    return Forecast(forecast=min(max(noisy, 0.0), view.max_forecast))
