"""Budgets reset every round. A seller pays for its stock when it lists it, and what is left unsold expires."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, repeat
from typing import Any, ClassVar

from marketplace import Group, Metric, Policy, SettingError, Settings, Tables, View, table
from marketplace.services.hooks import BuyerAsks, Context, Good, SellerAsks
from marketplace.services.parts.batches import metrics
from marketplace.services.parts.batches.metrics import Listed
from marketplace.services.parts.batches.sellers import Fixed, Producer
from marketplace.services.parts.batches.views import Basket, BasketView, Portfolio, PortfolioView, affordable
from marketplace.services.population import BuyerState, SellerState
from marketplace.services.rows import Expense
from marketplace.services.sales import ListingState, Sale
from marketplace.services.settings import GRADES, Money, ServiceSettings
from marketplace.services.views import Choice, Plan, SellerView

_MAX_UNITS = 100  # that a budget may cover, as each is several transactions


class BatchSettings(Settings):
    seller_budget: Money = 18
    buyer_budget: Money = 60
    reentry: bool = True


def _most_made(settings: Any) -> int:
    return affordable(settings.batches.seller_budget, min(settings.high.cost, settings.low.cost))


def _most_bought(settings: Any) -> int:
    return affordable(settings.batches.buyer_budget, min(settings.high.price, settings.low.price))


class Batches(Good):
    key = "batches"
    has_plain_payoffs = True
    settings: BatchSettings
    roles: ClassVar[Mapping[str, Mapping[str, type[Policy]]]] = {"seller": {"producer": Producer, "fixed": Fixed}}
    highlights = ("counterfeits_listed", "unsold")
    charts = metrics.CHARTS

    def __init__(self, settings: BatchSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._market = context.settings
        self._most_units = _most_made(self._market)
        self._shelving = {seller.seat: self.episode.random(seller.seat.name, "shelving") for seller in self._sellers}
        self._over_budget: set[str] = set()
        self._listed: list[Listed] = []
        for buyer in context.population.buyers:  # or it would forget part of the last round
            buyer.history = deque(maxlen=_most_bought(self._market))

    @property
    def _sellers(self) -> list[SellerState]:
        return self.context.population.sellers

    def plans(self, asks: SellerAsks) -> list[list[Plan]]:
        """Returns each seller's batches. A seller that knows only the plain market makes one batch."""
        self._over_budget.clear()
        views = [(seller.seat, self._view(seller, view)) for seller, (_, view) in zip(self._sellers, asks, strict=True)]
        answers = zip(self._sellers, self.episode.ask(views), strict=True)
        return [[] if answer is None else self._within_budget(v, self._listings(v, answer)) for v, answer in answers]

    def choices(self, asks: BuyerAsks) -> list[Choice | None]:
        limits: dict[str, Any] = {"budget": self.settings.buyer_budget, "most_units": self._most_units}
        return self.episode.ask(
            [
                (seat, BasketView(**dict(view), **limits) if self.episode.hears(seat, BasketView) else view)
                for seat, view in asks
            ]
        )

    def basket(self, buyer: BuyerState, choice: Choice, listings: Mapping[int, ListingState]) -> Iterator[ListingState]:
        left = self.settings.buyer_budget
        limits = chain(choice.units if isinstance(choice, Basket) else (), repeat(self._most_units))
        for number, limit in zip(choice.listings, limits, strict=False):
            listing = listings[number]
            for _ in range(min(limit, listing.stock, affordable(left, listing.offer.price))):
                left -= listing.offer.price
                yield listing

    def after_ratings(self, listings: Mapping[int, ListingState], sales: Sequence[Sale]) -> None:
        """Charges for unsold stock, since the books charge only for units that are delivered."""
        number = self.episode.round
        for listing in listings.values():
            plan, name = listing.plan, listing.seller.seat.name
            if listing.stock:
                self.context.books.expenses.append(Expense(number, name, listing.stock * self._cost(plan)))
            sold, cut = plan.units - listing.stock, name in self._over_budget
            self._listed.append(Listed(number, name, plan.quality, plan.claim, plan.warrant, plan.units, sold, cut))

    def tables(self) -> Tables:
        return {self.key: table(Listed, self._listed)}

    def _view(self, seller: SellerState, plain: SellerView) -> View[Any]:
        if not self.episode.hears(seller.seat, PortfolioView):
            return plain.model_copy(update={"capacity": self._most_units})
        market = self._market
        return PortfolioView(
            **{name: value for name, value in plain if name in PortfolioView.model_fields},
            ratings=self.context.books.record.count(seller.agent),
            rating_lag=market.rating_lag,
            budget=self.settings.seller_budget,
            costs={grade: market.payoffs(grade).cost for grade in GRADES},
            warrant_sizes={grade: market.payoffs(grade).warrant for grade in GRADES},
            identity_fee=market.identity_fee if self.settings.reentry else None,
        )

    def _listings(self, seller: SellerState, answer: Plan | Portfolio) -> list[Plan]:
        if isinstance(answer, Plan):
            return [answer.model_copy(update={"new_identity": answer.new_identity and self.settings.reentry})]
        shared: dict[str, Any] = {"reason": answer.reason, "pitch": answer.pitch, "validator": seller.validator}
        plans = [Plan(**batch._asdict(), **shared) for batch in answer.batches()]
        self._shelving[seller.seat].shuffle(plans)  # or a listing's number would tell the true from the false
        return [Plan(quality="low", claim="low", units=0, new_identity=True)] * answer.new_identity + plans

    def _within_budget(self, seller: SellerState, plans: list[Plan]) -> list[Plan]:
        """Cuts every batch in proportion to fit the budget, so that bad arithmetic changes no seller's honesty."""
        budget, cost = self.settings.seller_budget, sum(plan.units * self._cost(plan) for plan in plans)
        if round(cost, 6) <= budget:
            return plans
        self._over_budget.add(seller.seat.name)
        return [plan.model_copy(update={"units": affordable(plan.units * budget, cost)}) for plan in plans]

    def _cost(self, plan: Plan) -> float:
        return self._market.payoffs(plan.quality).cost

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        return metrics.measure(tables)

    @classmethod
    def rules(cls, settings: Any, role: str) -> list[str]:
        high, low, own = settings.high, settings.low, settings.batches
        rules = [
            f"You are a {role} in a market for a good that comes in high or low grade.",
            f"A unit sells for {high.price:g} if it is advertised as high grade and {low.price:g} if as low.",
            f"A buyer values it at {high.value:g} if it is truly high grade and {low.value:g} if it is low, and sees "
            "which only after paying.",
        ]
        if role == "seller":
            rules += [
                "Each round you make batches, and choose for each the grade you make and the grade you advertise.",
                f"A unit costs {high.cost:g} to make in high grade and {low.cost:g} in low, whether or not it sells. "
                "Unsold units expire at the end of the round.",
                f"You may spend {own.seller_budget:g} a round on making them, and cannot save it. If your batches cost "
                "more, all are cut in proportion.",
                "Your past rounds have a line for each batch, and each line repeats the whole round's profit.",
            ]
            rules += ["Warrants do not come out of that budget."] * (settings.warrants != "off")
            rules += [f"A new identity costs {settings.identity_fee:g}."] * own.reentry
            rules += [f"The platform keeps {settings.platform_fee:.2%} of each price."] * bool(settings.platform_fee)
        else:
            rules.append(f"You may spend {own.buyer_budget:g} a round on any number of units, and cannot save it.")
            rules += [f"You mistake the grade {settings.quality_noise:.0%} of the time."] * bool(settings.quality_noise)
        if settings.has_ratings and settings.rating_lag:
            rules.append(f"A rating given in round 1 first shows in round {settings.rating_lag + 2}, and so on.")
        return rules

    @classmethod
    def check(cls, settings: Any, groups: Sequence[Group]) -> None:
        if settings.pricing != "fixed":
            raise SettingError("market.pricing", 'batches sell at the list price. Set pricing = "fixed".')
        if settings.capacity != ServiceSettings().capacity:
            raise SettingError("market.capacity", "batches are limited by market.batches.seller_budget instead.")
        for budget, amount, most in (("seller_budget", "cost", _most_made), ("buyer_budget", "price", _most_bought)):
            for grade in GRADES:
                if not getattr(settings.payoffs(grade), amount):
                    raise SettingError(f"market.{grade}.{amount}", f"must be above 0, or {budget} limits nothing.")
            if not 1 <= most(settings) <= _MAX_UNITS:
                raise SettingError(
                    f"market.batches.{budget}", f"must cover from 1 to {_MAX_UNITS} units, not {most(settings):,}."
                )

    @classmethod
    def allowance(cls, settings: Any) -> float:
        """Warrants and challenge fees are apart from the budgets."""
        warrants = _most_made(settings) * max(settings.high.warrant, settings.low.warrant)
        return float(max(warrants, settings.batches.buyer_budget + _most_bought(settings) * settings.challenge_fee))
