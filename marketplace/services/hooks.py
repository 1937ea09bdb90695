"""The three places where the service market can vary: its good, its sources of information, and its population.

The round calls them at set steps, and never asks which it has.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from marketplace.core.episode import Group
from marketplace.core.policy import Policy, Seat, View
from marketplace.reporting.specs import Chart, Metric, Tables
from marketplace.services.goods import Unit
from marketplace.services.population import BuyerState, Validator
from marketplace.services.sales import ListingState, Sale
from marketplace.services.views import BuyerView, Choice, Offer, Plan, ReviewView, SellerView
from trustlayer.chain import ZERO_HASH

if TYPE_CHECKING:
    from marketplace.services.game import Trading

TRADERS = ("seller", "buyer")
"""The roles of the plain market."""

SellerAsks: TypeAlias = list[tuple[Seat, SellerView]]
BuyerAsks: TypeAlias = list[tuple[Seat, BuyerView]]
Shortlists: TypeAlias = list[tuple[BuyerState, list[Offer]]]


def anyone_hears(groups: Sequence[Group], role: str, question: type[View[Any]]) -> bool:
    return any(group.role == role and issubclass(question, group.policy.hears) for group in groups)


class Part:
    """In play when a scenario has the table `market.KEY`. It is made in round 0, so it may open wallets.

    Class methods take the whole market's settings.
    """

    key: ClassVar[str]

    roles: ClassVar[Mapping[str, Mapping[str, type[Policy]]]] = {}
    """Policies that need it, by role. A role may be new."""

    headline: ClassVar[Sequence[str]] = ()
    """In place of fraud and welfare, where those are not the point."""

    highlights: ClassVar[Sequence[str]] = ()
    charts: ClassVar[Sequence[Chart]] = ()

    def __init__(self, settings: Any, trading: "Trading") -> None:
        self.settings = settings
        self.trading = trading
        self.episode = trading.episode

    def after_ratings(self, listings: Mapping[int, ListingState], sales: Sequence[Sale]) -> None:
        """The round's last chance to send a transaction or enter an expense."""

    def tables(self) -> Tables:
        """One must be named `key`: that is how a stored episode shows that it had this part."""
        return {}

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        return ()

    @classmethod
    def instructions(cls, settings: Any, role: str) -> list[str]:
        """What a model in this role must be told beyond the plain market's rules. A new role is told only this."""
        return []

    @classmethod
    def check(cls, settings: Any, groups: Sequence[Group]) -> None:
        """Raises `SettingError` for a market that it makes no sense in."""

    @classmethod
    def allowance(cls, settings: Any) -> float:
        """The most dollars that it can add to what one agent pays or locks in a round."""
        return 0.0


class Good(Part):
    """What is traded. This one is a unit whose grade its seller picks: one listing a seller, one unit a buyer."""

    def plans(self, asks: SellerAsks) -> list[list[Plan]]:
        """Each seller's listings, in the order asked."""
        return [[] if plan is None else [plan] for plan in self.episode.ask(asks)]

    def choices(self, asks: BuyerAsks) -> list[Choice | None]:
        return self.episode.ask(asks)

    def basket(self, buyer: BuyerState, choice: Choice, listings: Mapping[int, ListingState]) -> Iterator[ListingState]:
        """A listing for each unit that the buyer gets. Each unit is bought before the next is asked for."""
        for number in choice.listings:
            if listings[number].stock:
                yield listings[number]
                return

    def commission(self, buyer: BuyerState) -> bytes:
        """The hash of the task that the buyer is about to order, if it sets one."""
        return ZERO_HASH

    def make(self, sales: Sequence[Sale]) -> None:
        """Just before delivery. It may change each sale's `unit`, `seen` and `note`."""

    def present(self, sale: Sale, view: ReviewView) -> ReviewView:
        return view

    def judge(self, validator: Validator, listing: ListingState, unit: Unit) -> tuple[int | None, str]:
        """A score, or None to stay silent, and the reason."""
        return validator.judge(unit, listing.seller.seat, self.trading.settings.validator_error)

    @classmethod
    def rules(cls, settings: Any, role: str) -> list[str] | None:
        """What a seller or buyer is told in place of the plain good's rules, if those are untrue of this one."""
        return None


class InformationSource(Part):
    """What agents learn beside the public record. It may ask its own questions first, and usually adds to `heard`."""

    def tell_sellers(self, asks: SellerAsks) -> SellerAsks:
        """The first step of a round."""
        return asks

    def narrow(self, shortlists: Shortlists) -> Shortlists:
        """The offers that each buyer would consider. One that is left with none is not asked."""
        return shortlists

    def tell_buyers(self, asks: BuyerAsks, listings: Mapping[int, ListingState]) -> BuyerAsks:
        """Not called in a round with no offers."""
        return asks


class PopulationDynamics(Part):
    """How the population changes."""

    def between_rounds(self) -> None:
        """The books are closed, so each seller's `history` ends with this round."""
