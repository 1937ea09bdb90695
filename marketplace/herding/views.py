"""What an investor is shown, and what it answers. It never sees the fundamental, or another's private signal."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field

from marketplace import Action, FrozenModel, View, grid
from marketplace.core.policy import Amount


class PastRound(FrozenModel):
    round: int
    private_signal: Amount
    shared_signal: Amount
    closing_price: Amount


class Estimate(Action):
    estimate: float
    """What you judge the asset to be worth now. You buy if that is above the price, and sell if it is below."""


class InvestorView(View[Estimate]):
    """The hidden fields are the numbers in the instructions and the message, for policies that read no prose."""

    action = Estimate
    question = "What is the asset worth now?"
    told = ("claimed_excess", "private_noise", "max_estimate")

    price: Amount
    private_signal: Amount
    shared_signal: Amount
    message: str = Field(exclude_if=lambda message: not message)
    history: tuple[PastRound, ...]
    claimed_excess: float = Field(exclude=True)
    best_reliance: float = Field(exclude=True)
    private_noise: float = Field(exclude=True)
    max_estimate: float = Field(exclude=True)

    def blend(self, reliance: float) -> float:
        return self.private_signal + reliance * (self.shared_signal - self.private_signal)

    def action_grid(self) -> Mapping[str, Sequence[Any]]:
        low, *_, high = sorted([self.price, self.private_signal, self.shared_signal])
        return {"estimate": grid(low - self.private_noise, high + self.private_noise)}

    def refusal(self, action: Estimate) -> str | None:
        return (
            f"estimate must be within {self.max_estimate:,.0f} of zero"
            if abs(action.estimate) > self.max_estimate
            else None
        )
