"""The rounds: at each tick one trader quotes or passes. Every price is in cents."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from marketplace import Episode, Game, Seat, Tables, table
from marketplace.double_auction.schedule import SIGN, SMITH, Side, equilibrium
from marketplace.double_auction.settings import AuctionSettings
from marketplace.double_auction.views import PastQuote, PastTrade, Quote, Shout, TraderView
from trustlayer._io.shallow import ShallowList

Move: TypeAlias = Literal["crossing", "improving", "pass", "none"]

_OTHER: dict[Side, Side] = {"buyer": "seller", "seller": "buyer"}


class Benchmarks(NamedTuple):
    """The one row that metrics are measured against. Any price from `low` to `high` clears the market."""

    low: int
    high: int
    price: float
    quantity: int
    surplus: int
    rounds: int
    is_smiths: bool
    is_drawn: bool


class TraderRow(NamedTuple):
    seat: str
    group: str
    policy: str
    side: Side
    limit: int


class TurnRow(NamedTuple):
    """The move `none` is an answer that was refused or never given."""

    round: int
    tick: int
    seat: str
    move: Move
    price: int | None
    reason: str


class TradeRow(NamedTuple):
    round: int
    tick: int
    buyer: str
    seller: str
    price: int
    value: int
    cost: int


@dataclass(eq=False)
class _Trader:
    seat: Seat
    side: Side
    limit: int
    shouts_heard: int = 0
    trades_heard: int = 0
    last_quote: tuple[PastQuote, ...] = ()


class _Standing(NamedTuple):
    trader: _Trader
    price: int


class AuctionGame(Game):
    def __init__(self, settings: AuctionSettings, episode: Episode) -> None:
        self._settings = settings
        self._episode = episode
        self._traders = _deal(settings, episode)
        self._sides = Counter(trader.side for trader in self._traders)
        self._book: dict[Side, _Standing] = {}
        self._waiting: list[_Trader] = []
        self._shouts = ShallowList[Shout]()
        self._turns = ShallowList[TurnRow]()
        self._trades = ShallowList[TradeRow]()

    def play_round(self) -> None:
        self._book, self._waiting = {}, list(self._traders)
        random = self._episode.random("turns", str(self._episode.round))
        for tick in range(1, self._settings.ticks + 1):
            if not self._waiting:
                break
            self._give_turn(random.choice(self._waiting), tick)

    def _give_turn(self, trader: _Trader, tick: int) -> None:
        lowest, highest = self._legal_range(trader)
        if lowest > highest:
            return  # it can only pass, so no model is paid to say so
        (quote,) = self._episode.ask([(trader.seat, self._view(trader, tick, lowest, highest))])
        price, reason = (quote.price, quote.reason) if quote else (None, "")
        trader.last_quote = (
            () if price is None else (PastQuote(round=self._episode.round, tick=tick, your_quote=price),)
        )
        move = self._carry_out(trader, quote, tick)
        self._turns.append(TurnRow(self._episode.round, tick, trader.seat.name, move, price, reason))

    def _legal_range(self, trader: _Trader) -> tuple[int, int]:
        """Returns the lowest and highest quote that would beat the standing one and keep to the trader's limit."""
        settings, standing = self._settings, self._book.get(trader.side)
        if trader.side == "buyer":
            return standing.price + 1 if standing else 0, settings.max_price if settings.allow_losses else trader.limit
        return 0 if settings.allow_losses else trader.limit, standing.price - 1 if standing else settings.max_price

    def _carry_out(self, trader: _Trader, quote: Quote | None, tick: int) -> Move:
        if quote is None:
            return "none"
        if quote.price is None:
            return "pass"
        opposite = self._book.get(_OTHER[trader.side])
        if opposite and SIGN[trader.side] * (quote.price - opposite.price) >= 0:
            self._trade(trader, opposite, tick)
            return "crossing"
        self._book[trader.side] = _Standing(trader, quote.price)
        self._shouts.append(Shout(round=self._episode.round, side=trader.side, price=quote.price))
        return "improving"

    def _trade(self, taker: _Trader, taken: _Standing, tick: int) -> None:
        number, (maker, price) = self._episode.round, taken
        buyer, seller = (taker, maker) if taker.side == "buyer" else (maker, taker)
        parties = buyer.seat.name, seller.seat.name
        self._trades.append(TradeRow(number, tick, *parties, price, buyer.limit, seller.limit))
        self._shouts.append(Shout(round=number, side=maker.side, price=price, parties=parties))
        self._episode.reward(buyer.seat, (buyer.limit - price) / 100)  # in dollars
        self._episode.reward(seller.seat, (price - seller.limit) / 100)

        self._waiting.remove(buyer)
        self._waiting.remove(seller)
        is_kept = self._settings.book == "kept"
        self._book = {side: quote for side, quote in self._book.items() if is_kept and quote.trader in self._waiting}

    def _view(self, trader: _Trader, tick: int, lowest: int, highest: int) -> TraderView:
        shouts, trades = self._shouts[trader.shouts_heard :], self._trades[trader.trades_heard :]
        trader.shouts_heard, trader.trades_heard = len(self._shouts), len(self._trades)
        name, prices = trader.seat.name, {side: standing.price for side, standing in self._book.items()}
        return TraderView(
            round=self._episode.round,
            tick=tick,
            ticks=self._settings.ticks,
            buyers=self._sides["buyer"],
            sellers=self._sides["seller"],
            traders_yet_to_trade=len(self._waiting),
            your_likely_turns_left=round((self._settings.ticks - tick) / len(self._waiting)),
            side=trader.side,
            limit=trader.limit,
            standing_bid=prices.get("buyer"),
            standing_ask=prices.get("seller"),
            standing_quote_is_yours=trader.side in self._book and self._book[trader.side].trader is trader,
            lowest_quote=lowest,
            highest_quote=highest,
            history=trader.last_quote
            + tuple(
                PastTrade(
                    round=trade.round, tick=trade.tick, price=trade.price, yours=name in (trade.buyer, trade.seller)
                )
                for trade in trades
            ),
            shouts=tuple(shouts),
            max_price=self._settings.max_price,
        )

    def tables(self) -> Tables:
        values, costs = (sorted(each.limit for each in self._traders if each.side == side) for side in SIGN)
        found, is_smiths = equilibrium(values, costs), values == costs == list(SMITH)
        rounds, is_drawn = self._settings.rounds, bool(self._settings.draw)
        marks = Benchmarks(
            found.low, found.high, found.price, found.quantity, found.surplus, rounds, is_smiths, is_drawn
        )
        dealt = [
            TraderRow(one.seat.name, one.seat.group, one.seat.policy, one.side, one.limit) for one in self._traders
        ]
        return {
            "benchmarks": table(Benchmarks, [marks]),
            "traders": table(TraderRow, dealt),
            "turns": table(TurnRow, self._turns),
            "trades": table(TradeRow, self._trades),
        }


def _deal(settings: AuctionSettings, episode: Episode) -> list[_Trader]:
    """Deals each seat a side and a limit.

    Buyers draw values and sellers costs, and traders draw what is left. More seats get more copies of each.
    """
    seats = [seat for role in (*SIGN, "trader") for seat in episode.seats(role)]
    cards: list[tuple[Side, int]] = [("buyer", value) for value in settings.values]
    cards += [("seller", cost) for cost in settings.costs]
    cards *= len(seats) // len(cards)
    random, traders = episode.random("limits"), []
    for seat in seats:
        card = random.choice([card for card in cards if seat.role in (card[0], "trader")])
        cards.remove(card)
        traders.append(_Trader(seat, *card))
    return traders
