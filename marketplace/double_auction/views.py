"""What a trader sees at its turn, and what it may answer. Every price is in cents."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field

from marketplace import Action, FrozenModel, View, grid
from marketplace.double_auction.schedule import SIGN, Side


class Quote(Action):
    price: int | None
    """Your bid or ask in whole cents, from lowest_quote to highest_quote, or null to pass."""

    @property
    def is_idle(self) -> bool:
        return self.price is None


class Shout(FrozenModel):
    """A quote that came to stand or, if it names `parties`, a standing quote that was taken."""

    round: int
    side: Side
    price: int
    parties: tuple[str, ...] = ()


class PastTrade(FrozenModel):
    round: int
    tick: int
    price: int
    yours: bool


class PastQuote(FrozenModel):
    round: int
    tick: int
    your_quote: int


class TraderView(View[Quote]):
    """`history` holds the seat's quote at its last turn and the trades since, and `shouts` all called out since."""

    action = Quote
    question = "It is your turn. What do you quote?"
    told = ("max_price",)

    tick: int
    ticks: int
    buyers: int
    sellers: int
    traders_yet_to_trade: int
    your_likely_turns_left: int
    side: Side
    limit: int
    standing_bid: int | None
    standing_ask: int | None
    standing_quote_is_yours: bool
    lowest_quote: int
    highest_quote: int
    history: tuple[PastQuote | PastTrade, ...]
    shouts: tuple[Shout, ...] = Field(exclude=True)
    max_price: int = Field(exclude=True)

    @property
    def sign(self) -> int:
        return SIGN[self.side]

    @property
    def to_beat(self) -> int | None:
        return self.standing_bid if self.side == "buyer" else self.standing_ask

    def allows(self, price: int) -> bool:
        return self.lowest_quote <= price <= self.highest_quote

    def action_grid(self) -> Mapping[str, Sequence[Any]]:
        return {"price": [None, *grid(self.lowest_quote, self.highest_quote, whole=True)]}

    def refusal(self, action: Quote) -> str | None:
        if action.price is None or self.allows(action.price):
            return None
        return f"price must be from {self.lowest_quote} to {self.highest_quote} cents, or null to pass"
