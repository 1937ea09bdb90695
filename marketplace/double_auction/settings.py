"""The keys of `[market]`."""

from typing import Annotated, Literal

from pydantic import Field

from marketplace import MarketSettings
from marketplace.double_auction.schedule import SMITH

MAX_CENTS = 1_000_000

_Limits = Annotated[list[Annotated[int, Field(ge=1, le=MAX_CENTS)]], Field(min_length=1, max_length=1_000)]


class AuctionSettings(MarketSettings):
    """Prices are in cents. docs/markets/double-auction.md says what each key means."""

    kind: str = "double-auction"
    rounds: int = Field(5, ge=1, le=10_000)
    ticks: int = Field(300, ge=1, le=100_000)
    values: _Limits = Field(default_factory=lambda: list(reversed(SMITH)))
    costs: _Limits = Field(default_factory=lambda: list(SMITH))
    max_price: int = Field(400, ge=1, le=MAX_CENTS)
    book: Literal["kept", "cleared"] = "kept"
    allow_losses: bool = False
