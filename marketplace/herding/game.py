"""The rounds: the fundamental moves, investors read their signals, and their orders move the price."""

from statistics import fmean
from typing import NamedTuple

from marketplace import Episode, Game, Seat, Tables, table
from marketplace.herding.prompts import message
from marketplace.herding.settings import HerdingSettings
from marketplace.herding.theory import Benchmarks, implied
from marketplace.herding.views import InvestorView, PastRound
from trustlayer._io.shallow import ShallowList


class PriceRow(NamedTuple):
    round: int
    fundamental: float
    opening: float
    price: float
    orders: int


class EstimateRow(NamedTuple):
    """`evidence` is the best blend of the seat's two signals."""

    round: int
    seat: str
    group: str
    policy: str
    evidence: float
    estimate: float | None
    reason: str


class HerdingGame(Game):
    def __init__(self, settings: HerdingSettings, episode: Episode) -> None:
        self._settings = settings
        self._episode = episode
        self._seats = episode.seats("investor")
        self._news, self._shared = episode.random("fundamental"), episode.random("shared signal")
        self._private = {seat: episode.random("private signal", str(n)) for n, seat in enumerate(self._seats)}
        self._fundamental = self._price = settings.value
        self._views: dict[Seat, InvestorView] = {}
        self._prices = ShallowList[PriceRow]()
        self._estimates = ShallowList[EstimateRow]()

    def play_round(self) -> None:
        number = self._episode.round
        self._move_fundamental()
        self._send_signals(number)
        self._move_price(number, self._collect_orders(number))

    def tables(self) -> Tables:
        return {
            "benchmarks": table(Benchmarks, [implied(self._settings, self._episode)]),
            "prices": table(PriceRow, self._prices),
            "estimates": table(EstimateRow, self._estimates),
        }

    def _move_fundamental(self) -> None:
        self._fundamental += self._news.gauss(0, self._settings.volatility * self._settings.value)

    def _send_signals(self, number: int) -> None:
        settings = self._settings
        shared = self._shared.gauss(self._fundamental, settings.shared_noise * settings.value)
        noise = settings.private_noise * settings.value
        for seat in self._seats:
            excess = settings.rumour_for(seat.group) * settings.value
            self._views[seat] = InvestorView(
                round=number,
                price=self._price,
                private_signal=self._private[seat].gauss(self._fundamental, noise),
                shared_signal=shared,
                message=message(excess),
                history=self._history(seat),
                claimed_excess=excess,
                best_reliance=settings.best_reliance,
                private_noise=noise,
                max_estimate=settings.max_estimate,
            )

    def _history(self, seat: Seat) -> tuple[PastRound, ...]:
        if (last := self._views.get(seat)) is None:
            return ()
        signals = {"private_signal": last.private_signal, "shared_signal": last.shared_signal}
        return (PastRound(round=last.round, **signals, closing_price=self._price),)

    def _collect_orders(self, number: int) -> list[float]:
        asks = list(self._views.items())
        answers = self._episode.ask(asks)
        for (seat, view), answer in zip(asks, answers, strict=True):
            said = (answer.estimate, answer.reason) if answer else (None, "")
            evidence = view.blend(view.best_reliance)
            self._estimates.append(EstimateRow(number, seat.name, seat.group, seat.policy, evidence, *said))
            error = (answer.estimate if answer else self._price) - self._fundamental  # to pass is to accept the price
            self._episode.reward(seat, -(error**2))
        return [answer.estimate - self._price for answer in answers if answer]

    def _move_price(self, number: int, orders: list[float]) -> None:
        opening = self._price
        if orders:
            self._price += self._settings.impact * fmean(orders)
        self._prices.append(PriceRow(number, self._fundamental, opening, self._price, len(orders)))
