"""The keys of `[market]`."""

from pydantic import Field

from marketplace import MarketSettings


class AssetSettings(MarketSettings):
    """docs/markets/asset-market.md says what each key means."""

    kind: str = "asset-market"
    rounds: int = Field(50, ge=1, le=10_000)
    dividend: float = Field(3.0, ge=0.1, le=1000)
    interest: float = Field(0.05, ge=0.001, le=1)
    max_forecast: float = Field(1000.0, gt=0, le=1e9)
    price_noise: float = Field(0.0, ge=0, le=1)
    top_pay: float = Field(1300.0, gt=0, le=1e9)
    unpaid_error: float = Field(7.0, ge=0.01, le=1e9)
    show_formula: bool = False
    prices_shown: int = Field(50, ge=2, le=100)
    rule_window: int = Field(10, ge=6, le=50)

    @property
    def fundamental(self) -> float:
        """The one constant price at which the dividend yields the interest rate."""
        return self.dividend / self.interest

    def price(self, mean_forecast: float) -> float:
        return (mean_forecast + self.dividend) / (1 + self.interest)

    def pay(self, error: float) -> float:
        return self.top_pay * max(0.0, 1 - (error / self.unpaid_error) ** 2)
