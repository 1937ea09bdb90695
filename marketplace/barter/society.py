"""The traders and their links, and what the game or an institution can do to them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeVar

from marketplace import Episode, Member, Registries, Seat
from marketplace.barter import network
from marketplace.barter.fading import new_rule
from marketplace.barter.rows import Event
from marketplace.barter.settings import BarterSettings
from marketplace.barter.views import Deal, Message, Neighbour, Payment, Statement, TraderView
from trustlayer._io.shallow import ShallowList

Shown = TypeVar("Shown", bound=TraderView[Any])


@dataclass(eq=False)
class Trader:
    """One identity. `made`, `received`, `deals` and `payments` are of the round in play.

    `standing` is what it is shown of its neighbours, and `former` keeps its totals with those it was cut off from.
    """

    seat: Seat
    member: Member
    name: str
    good: str
    stock: int = 0
    links: dict[str, Neighbour] = field(default_factory=dict)
    made: int = 0
    received: int = 0
    deals: list[Deal] = field(default_factory=list)
    payments: list[Payment] = field(default_factory=list)
    history: tuple[Statement, ...] = ()
    inbox: tuple[Message, ...] = ()
    standing: dict[str, float] = field(default_factory=dict)
    former: dict[str, Neighbour] = field(default_factory=dict)

    @property
    def trades(self) -> list[Deal]:
        return [deal for deal in self.deals if deal.outcome == "traded"]

    @property
    def partners(self) -> list[str]:
        """The traders that it traded with in this round, whether or not either defected."""
        return list(dict.fromkeys(deal.partner(self.name) for deal in self.trades))


class Agreement(NamedTuple):
    """An offer that was taken. `defectors` mean to send nothing."""

    proposer: Trader
    recipient: Trader
    bound: bool
    defectors: tuple[Trader, ...]


class Society:
    """`traders` are those in the market now, by name. A name is an identity's number, and shows who came late."""

    def __init__(self, settings: BarterSettings, episode: Episode) -> None:
        self.settings = settings
        self.episode = episode
        self.registries = Registries(episode.chain, partial(new_rule, settings.trust_rule))
        self.traders: dict[str, Trader] = {}
        self.notice = ""
        self.events = ShallowList[Event]()
        self._random = episode.random("network")

        seats = self._random.sample(episode.seats("trader"), len(episode.seats("trader")))
        founders = [self._register(seat, network.GOODS[place % len(network.GOODS)]) for place, seat in enumerate(seats)]
        self._makers = {good: [one for one in founders if one.good == good] for good in network.GOODS}
        for one, other in network.founding_links(list(self._makers.values()), self._random):
            self.link(one, other)

    def admit(self, seat: Seat, good: str) -> Trader:
        """Adds a newcomer to the network. A newcomer's links are to founders, on top of those that they have."""
        newcomer = self._register(seat, good)
        first, second = (makers for made, makers in self._makers.items() if made != good)
        for founder in network.newcomer_links(first, second, self._random):
            self.link(newcomer, founder)
        return newcomer

    def rename(self, trader: Trader) -> None:
        for name in list(trader.links):
            del self.traders[name].links[trader.name]
        del self.traders[trader.name]
        again = self.admit(trader.seat, trader.good)
        again.stock, again.history = trader.stock, trader.history

    def link(self, one: Trader, other: Trader) -> None:
        for a, b in ((one, other), (other, one)):
            a.links.setdefault(b.name, a.former.get(b.name, Neighbour(name=b.name, makes=b.good)))

    def cut(self, one: Trader, other: Trader) -> None:
        for a, b in ((one, other), (other, one)):
            if b.name in a.links:
                a.former[b.name] = a.links.pop(b.name)

    def pay(self, trader: Trader, amount: float, why: str, party: Trader | None = None) -> None:
        """Adds to the round's utility or, if negative, takes from it. There is no floor."""
        trader.payments.append(Payment(amount=amount, why=why, party=party.name if party else None))
        self.note(why, trader, party, amount)

    def note(self, what: str, trader: Trader | None = None, party: Trader | None = None, amount: float = 0) -> None:
        seat, other = (one.seat.name if one else None for one in (trader, party))
        self.events.append(Event(self.episode.round, what, seat, other, amount))

    def view(self, kind: Callable[..., Shown], trader: Trader, **more: Any) -> tuple[Seat, Shown]:
        """Returns a trader's seat and view, for `Episode.ask`."""
        return trader.seat, kind(
            round=self.episode.round,
            you=trader.name,
            you_make=trader.good,
            stock=trader.stock,
            neighbours=tuple(trader.links.values()),
            standing=trader.standing,
            notice=self.notice,
            messages=trader.inbox,
            settings=self.settings,
            **more,
        )

    def choose(
        self, kind: Callable[..., TraderView[Any]], candidates: Callable[[Trader], Iterable[str]]
    ) -> Mapping[Trader, list[Trader]]:
        """Puts a `TargetView` to all who have candidates. Whoever passes or is refused is left out."""
        asked = {one: names for one in self.traders.values() if (names := tuple(candidates(one)))}
        views = [self.view(kind, one, candidates=names, deals=tuple(one.trades)) for one, names in asked.items()]
        answers = zip(asked, self.episode.ask(views), strict=True)
        return {one: [self.traders[name] for name in answer.names] for one, answer in answers if answer}

    def _register(self, seat: Seat, good: str) -> Trader:
        member = self.registries.register()
        trader = Trader(seat, member, f"T{member.agent}", good)
        self.traders[trader.name] = trader
        return trader
