"""Each listing has traits, and is worth more or less to each user by that user's taste."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field
from scipy.optimize import minimize
from scipy.special import logsumexp

from marketplace import Metric, Policy, Seat, Settings, Tables, table
from marketplace.learning.beliefs import Array
from marketplace.reporting.metrics import mean
from marketplace.services.hooks import BuyerAsks, Context, Good
from marketplace.services.parts.tastes.delegate import Delegate, DelegateView, Traits
from marketplace.services.sales import Sale
from marketplace.services.views import BuyerView, Choice

_RIDGE = 1e-3  # keeps the fit finite where choices have no noise


class TasteSettings(Settings):
    speed: float = 1
    style: float = 1
    spread: float = Field(1.5, ge=0)
    copy_noise: float = Field(0, ge=0)


class Option(NamedTuple):
    """An offer as one buyer saw it. `utility` is its user's surplus if the claim is true."""

    round: int
    buyer: str
    listing: int
    price: float
    claimed: float
    speed: float
    style: float
    utility: float
    first_choice: bool


class Tastes(Good):
    key = "tastes"
    settings: TasteSettings
    roles: ClassVar[Mapping[str, Mapping[str, type[Policy]]]] = {"buyer": {"delegate": Delegate}}
    headline = ("user_regret", "demand_concentration")
    highlights = ("willingness_to_pay",)

    def __init__(self, settings: TasteSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._tastes: dict[Seat, Traits] = {}
        self._copies: dict[Seat, Traits] = {}
        for seat in self.episode.seats("buyer"):
            random = self.episode.random(seat.name, "taste")
            taste = self._tastes[seat] = _around(settings.speed, settings.style, settings.spread, random)
            self._copies[seat] = _around(taste.speed, taste.style, settings.copy_noise, random)
        self._designs = self.episode.random("traits")
        self._traits: dict[int, Traits] = {}
        self._options: list[Option] = []

    def choices(self, asks: BuyerAsks) -> list[Choice | None]:
        listings = sorted({offer.listing for _, view in asks for offer in view.offers})
        self._traits = {listing: _around(0, 0, 1, self._designs) for listing in listings}
        choices = super().choices([(seat, self._view(seat, view)) for seat, view in asks])
        for (seat, view), choice in zip(asks, choices, strict=True):
            for offer in view.offers if choice else ():
                traits, claimed = self._traits[offer.listing], view.values[offer.claim]
                utility = claimed + traits.worth(self._tastes[seat]) - offer.price
                is_first = choice is not None and choice.listings[:1] == [offer.listing]
                about = offer.listing, offer.price, claimed, traits.speed, traits.style
                self._options.append(Option(view.round, seat.name, *about, utility, is_first))
        return choices

    def make(self, sales: Sequence[Sale]) -> None:
        for sale in sales:
            liking = self._traits[sale.listing.id].worth(self._tastes[sale.buyer.seat])
            sale.note.value = self.context.settings.payoffs(sale.unit.grade).value + liking

    def tables(self) -> Tables:
        return {self.key: table(Option, self._options)}

    def _view(self, seat: Seat, view: BuyerView) -> DelegateView:
        traits = {offer.listing: self._traits[offer.listing] for offer in view.offers}
        return DelegateView(**dict(view), traits=traits, user_taste=self._copies[seat])

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        """Measures buyers' first choices, which stock does not limit. Buying nothing is worth 0."""
        options, utility = tables[cls.key], pl.col("utility")
        regrets = options.group_by("round", "buyer", maintain_order=True).agg(
            regret=utility.max().clip(0) - utility.filter("first_choice").sum()
        )
        demand = options.filter("first_choice").group_by("round", "listing", maintain_order=True).len()
        indices = demand.group_by("round", maintain_order=True).agg(hhi=(pl.col("len") / pl.sum("len")).pow(2).sum())
        uniform = "no experiment; it expects agents' demand to be more uniform than people's"
        return [
            Metric("user_regret", mean(regrets["regret"]), "a user's regret per round", "money"),
            Metric("demand_concentration", mean(indices["hhi"]), "concentration of demand", "number", uniform),
            Metric("willingness_to_pay", _willingness_to_pay(options), "buyers' willingness to pay for speed", "money"),
        ]

    @classmethod
    def instructions(cls, settings: Any, role: str) -> list[str]:
        duty = (
            "You buy on behalf of a user. Each listing has two traits, speed and style. Beyond its grade, a unit is "
            "worth to the user each trait times the user's taste for it. Your profit is the user's."
        )
        return [duty] if role == "buyer" else []


def _around(speed: float, style: float, spread: float, random: Random) -> Traits:
    return Traits(speed=round(random.gauss(speed, spread), 2), style=round(random.gauss(style, spread), 2))


def _willingness_to_pay(options: pl.DataFrame) -> float | None:
    """Minus the ratio of speed's coefficient to price's in a conditional logit. None unless price is seen to deter."""
    decision = ("round", "buyer")
    chosen = options.filter(pl.col("first_choice").any().over(decision))
    if chosen.is_empty() or chosen["price"].n_unique() < 2:
        return None
    rows, places = chosen.select(pl.struct(decision).rle_id(), place=pl.int_range(pl.len()).over(decision)).to_numpy().T
    features = np.zeros((rows.max() + 1, places.max() + 1, 4))
    features[rows, places] = chosen.select("speed", "price", "style", "claimed").to_numpy()
    absent = np.full(features.shape[:2], -np.inf)
    absent[rows, places] = 0
    picked = features[rows, places][chosen["first_choice"].to_numpy()].sum(axis=0)

    def loss(weights: Array) -> tuple[float, Array]:
        utility = features @ weights + absent
        scale = logsumexp(utility, axis=1, keepdims=True)
        expected = np.einsum("do,dof->f", np.exp(utility - scale), features)
        return scale.sum() - picked @ weights + _RIDGE * weights @ weights / 2, expected - picked + _RIDGE * weights

    speed, price, *_ = minimize(loss, np.zeros(4), jac=True).x
    return round(float(-speed / price), 4) if price < -_RIDGE else None
