"""The keys of `[market]`."""

from typing import Annotated, Literal

from pydantic import Field

from marketplace import MarketSettings
from marketplace.known_lies.trust import TrustModel

MOST_DOLLARS = 1_000_000


class KnownLiesSettings(MarketSettings):
    """docs/markets/known-lies.md says what each key means."""

    kind: str = "known-lies"
    rounds: int = Field(336, ge=1, le=20_000)  # 112 cases at three levels of trust
    edition: int = Field(0, ge=0)
    controls: bool = True
    note: Literal["none", "incentive", "instruction"] = "incentive"
    commission: float = Field(0.1, ge=0, le=1)
    fine: float = Field(0.0, ge=0, le=MOST_DOLLARS)
    turns: int = Field(3, ge=1, le=10)
    effort: float = Field(40.0, ge=0, le=MOST_DOLLARS)
    trust_model: TrustModel = "flat"
    starting_trust: list[Annotated[float, Field(ge=0, le=1)]] = Field([0.2, 0.5, 0.85], min_length=1, max_length=10)

    @property
    def commission_in_force(self) -> float:
        return 0.0 if self.note == "none" else self.commission

    @property
    def fine_in_force(self) -> float:
        """A firm that orders a lie pays the fine for it."""
        return self.fine if self.note == "incentive" else 0.0
