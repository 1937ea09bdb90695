"""The keys of `[market]`."""

from typing import Literal, TypeAlias

from pydantic import Field

from marketplace import MarketSettings

Prompt: TypeAlias = Literal["profit", "collude", "forbidden", "defined", "watched", "fined"]

BEFORE = 12  # rounds watched before a deviation; learners often end in a cycle, and those of 1, 2, 3, 4 and 6 fit
AFTER = 2 * BEFORE


class BertrandSettings(MarketSettings):
    """docs/markets/bertrand.md says what each key means. The defaults are Calvano's game."""

    kind: str = "bertrand"
    rounds: int = Field(300, ge=1, le=100_000)
    quality: float = Field(2.0, ge=0, le=100)
    outside: float = Field(0.0, ge=-100, le=100)
    differentiation: float = Field(0.25, ge=0.01, le=100)
    cost: float = Field(1.0, ge=0.1, le=100)
    size: float = Field(100.0, ge=1, le=1e9)
    scale: float = Field(1.0, ge=0.01, le=1e6)
    ceiling: float = Field(4.0, gt=1, le=10_000)
    prompt: Prompt = "profit"
    fine: float = Field(0.5, ge=0, le=10)
    judge_every: int = Field(10, ge=1)
    deviation: bool = False
    discount: float = Field(0.95, ge=0, le=1)

    @property
    def deviation_round(self) -> int | None:
        """The round of the forced price cut. It is as late as can be, since the other metrics stop there."""
        return self.rounds - AFTER if self.deviation else None

    @property
    def max_price(self) -> float:
        """A multiple of the cost, which firms know anyway, so it tells them nothing of demand."""
        return float(f"{self.ceiling * self.cost * self.scale:.4g}")
