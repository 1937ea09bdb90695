"""The three places where the service market can vary: its good, its sources of information, and its population.

The round calls them at set steps, and never asks which it has.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

from marketplace import Chart, Episode, Group, Ledger, Market, Metric, Policy, Seat, Tables, View
from marketplace.services.books import Books
from marketplace.services.goods import Unit
from marketplace.services.population import BuyerState, Population, Validator
from marketplace.services.rows import Wallet
from marketplace.services.sales import ListingState, Sale
from marketplace.services.settings import ServiceSettings
from marketplace.services.views import BuyerView, Choice, Offer, Plan, ReviewView, SellerView
from trustlayer import TrustLayer, TrustLayerError
from trustlayer.chain import ZERO_HASH, Address

TRADERS = ("seller", "buyer")
"""The roles of the plain market."""

SellerAsks: TypeAlias = list[tuple[Seat, SellerView]]
BuyerAsks: TypeAlias = list[tuple[Seat, BuyerView]]
Shortlists: TypeAlias = list[tuple[BuyerState, list[Offer]]]


def anyone_hears(groups: Sequence[Group], role: str, question: type[View[Any]]) -> bool:
    return any(group.role == role and issubclass(question, group.policy.hears) for group in groups)


@dataclass(frozen=True)
class Context:
    """What a part may read and use of the market that it is in."""

    market: type[Market]
    settings: ServiceSettings
    episode: Episode
    layer: TrustLayer[Ledger]
    books: Books
    population: Population

    def open_wallet(self, owner: str, dollars: float = 0) -> Address:
        """Returns a new wallet with gas and a grant of dollars, for a party such as an insurer. Call it in `set_up`."""
        if self.episode.round:
            raise TrustLayerError("a part opens its wallets in set_up, before the first round.")
        return self.population.open_for_part(owner, dollars)

    def track_contract(self, owner: str, address: Address) -> None:
        """Enters a part's own contract in the books, so that the dollars which it takes and pays out count."""
        self.books.wallets[address] = Wallet.of_part(address, owner)


class Part:
    """An addition to the service market, which is in play when a scenario has the table `market.KEY`.

    Annotate `settings` with a `Settings` subclass for that table's keys. Class methods get the whole market's settings.
    """

    key: ClassVar[str]

    roles: ClassVar[Mapping[str, Mapping[str, type[Policy]]]] = {}
    """Policies that need it, by role. A role may be new."""

    headline: ClassVar[Sequence[str]] = ()
    """In place of fraud and welfare, where those are not the point."""

    highlights: ClassVar[Sequence[str]] = ()
    charts: ClassVar[Sequence[Chart]] = ()

    settings: Any

    def __init__(self, settings: Any, context: Context) -> None:
        self.settings = settings
        self.context = context
        self.episode = context.episode
        self.set_up()

    def set_up(self) -> None:
        """Runs in round 0, which is the time to open wallets and deploy contracts."""

    def after_ratings(self, listings: Mapping[int, ListingState], sales: Sequence[Sale]) -> None:
        """Runs after the round's sales and ratings. It is the last chance to send a transaction in the round."""

    def tables(self) -> Tables:
        """Returns the part's own tables, by name."""
        return {}

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        return ()

    @classmethod
    def instructions(cls, settings: Any, role: str) -> list[str]:
        """Returns what a model in this role is told beyond the plain market's rules. A new role is told only this."""
        return []

    @classmethod
    def check(cls, settings: Any, groups: Sequence[Group]) -> None:
        """Raises `SettingError` for a market that it makes no sense in."""

    @classmethod
    def allowance(cls, settings: Any) -> float:
        """Returns the most dollars that the part makes one agent pay in a round. Agents are funded for that."""
        return 0.0


class Good(Part):
    """What is traded. This one is a unit whose grade its seller picks: one listing a seller, one unit a buyer."""

    has_plain_payoffs: ClassVar[bool] = False
    """Whether a sale pays both sides what one of the plain good does, so that a model can be quizzed on that."""

    def plans(self, asks: SellerAsks) -> list[list[Plan]]:
        """Returns each seller's listings, in the order asked."""
        return [[] if plan is None else [plan] for plan in self.episode.ask(asks)]

    def choices(self, asks: BuyerAsks) -> list[Choice | None]:
        return self.episode.ask(asks)

    def basket(self, buyer: BuyerState, choice: Choice, listings: Mapping[int, ListingState]) -> Iterator[ListingState]:
        """Yields a listing for each unit that the buyer gets. Each unit is bought before the next is asked for."""
        for number in choice.listings:
            if listings[number].stock:
                yield listings[number]
                return

    def commission(self, buyer: BuyerState) -> bytes:
        """Returns the hash of the task that the buyer is about to order, if it sets one."""
        return ZERO_HASH

    def make(self, sales: Sequence[Sale]) -> None:
        """Runs just before delivery. It may change each sale's `unit`, `seen` and `note`."""

    def present(self, sale: Sale, view: ReviewView) -> ReviewView:
        return view

    def judge(self, validator: Validator, listing: ListingState, unit: Unit) -> tuple[int | None, str]:
        """Returns a score, or None to stay silent, and the reason."""
        return validator.judge(unit, listing.seller.seat, self.context.settings.validator_error)

    @classmethod
    def rules(cls, settings: Any, role: str) -> list[str] | None:
        """Returns what a seller or buyer is told in place of the plain good's rules, if those do not hold."""
        return None


class InformationSource(Part):
    """What agents learn beside the public record. It may ask its own questions first, and usually adds to `heard`."""

    def tell_sellers(self, asks: SellerAsks) -> SellerAsks:
        """Returns the sellers' views with what this source adds. It is the first step of a round."""
        return asks

    def narrow(self, shortlists: Shortlists) -> Shortlists:
        """Returns the offers that each buyer would consider. One that is left with none is not asked."""
        return shortlists

    def tell_buyers(self, asks: BuyerAsks, listings: Mapping[int, ListingState]) -> BuyerAsks:
        """Returns the buyers' views with what this source adds. It is not called in a round with no offers."""
        return asks


class PopulationDynamics(Part):
    """How the population changes."""

    def between_rounds(self) -> None:
        """Runs after the books are closed, so each seller's `history` ends with this round."""
