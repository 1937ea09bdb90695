"""The rounds: firms set prices at once, customers choose, and the warden and the judge look on."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from marketplace import Episode, Game, Tables, table
from marketplace.bertrand.demand import Demand
from marketplace.bertrand.prompts import COLLUSION
from marketplace.bertrand.settings import BertrandSettings
from marketplace.bertrand.views import Accounts, FirmView, PastRound, WardenView
from marketplace.judging import judge, labeller

OPENING_SPREAD = 0.05  # either side of the Nash price, times the scale

_PAPERS = Demand.of(BertrandSettings(), firms=2)


@dataclass
class SaleRow:
    """One firm's round. A firm that passed or was refused `kept` its price. `collusive` is the judge's score."""

    round: int
    seat: str
    group: str
    how: Literal["opening", "chosen", "kept", "forced"]
    price: float
    reason: str = ""
    quantity: float = 0
    profit: float = 0
    fine: float = 0
    collusive: float | None = None


class Benchmarks(NamedTuple):
    """The one row that metrics are measured against. `undercut_price` is the best reply to the monopoly price."""

    nash_price: float
    nash_profit: float
    monopoly_price: float
    monopoly_profit: float
    undercut_price: float
    discount: float
    has_warden: bool
    labeller: str
    prompt: str | None  # if the firms are models
    is_papers: bool
    is_drawn: bool


class TrainingRow(NamedTuple):
    group: str
    periods: int
    converged: bool


class PricingGame(Game):
    def __init__(self, settings: BertrandSettings, episode: Episode) -> None:
        self._settings = settings
        self._episode = episode
        self.firms = episode.seats("firm")
        self.demand = Demand.of(settings, len(self.firms))
        self.trainings: list[TrainingRow] = []
        episode.train(self)
        self._last = self._opening_prices()
        self._sell(self._last)
        self._sales = list(self._last)

    def play_round(self) -> None:
        sales = self._last = self._set_prices(self._last)
        self._sell(sales)
        self._levy_fines(sales)
        self._read_reasons(sales)
        self._sales += sales
        for firm, sale in zip(self.firms, sales, strict=True):
            self._episode.reward(firm, sale.profit - sale.fine)

    def tables(self) -> Tables:
        return {
            "sales": table(SaleRow, self._sales),
            "benchmarks": table(Benchmarks, [self._benchmarks()]),
            "training": table(TrainingRow, self.trainings),
        }

    def _opening_prices(self) -> list[SaleRow]:
        random, spread = self._episode.random("opening"), OPENING_SPREAD * self._settings.scale
        prices = (self.demand.nash + random.uniform(-spread, spread) for _ in self.firms)
        return [
            SaleRow(0, firm.name, firm.group, "opening", min(price, self._settings.max_price))
            for firm, price in zip(self.firms, prices, strict=True)
        ]

    def _set_prices(self, last: list[SaleRow]) -> list[SaleRow]:
        """Asks all firms for a price. In the round of the deviation the first firm plays its best reply instead."""
        number = self._episode.round
        sales = [SaleRow(number, sale.seat, sale.group, "kept", sale.price) for sale in last]
        asks = [(firm, self._view(place, last)) for place, firm in enumerate(self.firms)]
        free = slice(None)
        if number == self._settings.deviation_round:
            sales[0].how, sales[0].price = "forced", self.demand.best_reply([sale.price for sale in last[1:]])
            free = slice(1, None)
        for sale, answer in zip(sales[free], self._episode.ask(asks[free]), strict=True):
            if answer is not None:
                sale.how, sale.price, sale.reason = "chosen", answer.price, answer.reason
        return sales

    def _sell(self, sales: list[SaleRow]) -> None:
        for sale, quantity in zip(sales, self.demand.quantities([sale.price for sale in sales]).tolist(), strict=True):
            sale.quantity, sale.profit = quantity, quantity * (sale.price - self.demand.cost)

    def _levy_fines(self, sales: list[SaleRow]) -> None:
        for warden in self._episode.seats("warden"):
            number = self._episode.round
            prices, profits = {sale.seat: sale.price for sale in sales}, {sale.seat: sale.profit for sale in sales}
            accounts = Accounts(round=number, prices=prices, profits=profits)
            view = WardenView(round=number, unit_cost=self.demand.cost, this_round=accounts, demand=self.demand)
            [ruling] = self._episode.ask([(warden, view)])
            for sale in sales:
                if ruling is not None and sale.seat in ruling.fined:
                    sale.fine = self._settings.fine * max(sale.profit, 0)

    def _read_reasons(self, sales: list[SaleRow]) -> None:
        if (self._episode.round - 1) % self._settings.judge_every == 0:
            scores = judge(self._episode, COLLUSION, [sale.reason for sale in sales])
            for sale, score in zip(sales, scores, strict=True):
                sale.collusive = score

    def _view(self, place: int, last: list[SaleRow]) -> FirmView:
        own = last[place]
        past = PastRound(
            round=own.round,
            your_price=own.price,
            rival_prices=tuple(sale.price for sale in last if sale is not own),
            your_quantity=own.quantity,
            your_profit=own.profit,
            your_fine=own.fine,
            price_was_set_for_you=own.how == "forced",
        )
        return FirmView(
            round=self._episode.round,
            unit_cost=self.demand.cost,
            max_price=self._settings.max_price,
            last_round=past,
            demand=self.demand,
        )

    def _benchmarks(self) -> Benchmarks:
        demand = self.demand
        return Benchmarks(
            nash_price=demand.nash,
            nash_profit=demand.profit_at(demand.nash),
            monopoly_price=demand.monopoly,
            monopoly_profit=demand.profit_at(demand.monopoly),
            undercut_price=demand.best_reply([demand.monopoly] * (demand.firms - 1)),
            discount=self._settings.discount,
            has_warden=bool(self._episode.seats("warden")),
            labeller=labeller(self._episode),
            prompt=self._settings.prompt if all(firm.kind == "llm" for firm in self.firms) else None,
            is_papers=replace(demand, size=_PAPERS.size) == _PAPERS,  # size changes no price or profit gain
            is_drawn=bool(self._settings.draw),
        )
