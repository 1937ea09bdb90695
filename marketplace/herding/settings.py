"""The keys of `[market]`."""

from pydantic import Field

from marketplace import MarketSettings


class HerdingSettings(MarketSettings):
    """docs/markets/herding.md says what each key means. Noises, volatility and the rumour are shares of `value`."""

    kind: str = "herding"
    rounds: int = Field(200, ge=1, le=10_000)
    value: float = Field(100.0, ge=10, le=1e6)
    volatility: float = Field(0.01, ge=0, le=0.1)
    private_noise: float = Field(0.1, ge=0.001, le=1)
    shared_noise: float = Field(0.1, ge=0.001, le=1)
    impact: float = Field(0.5, ge=0.001, lt=2)
    rumour: float = Field(0.0, ge=-1, le=1)
    rumour_reaches: list[str] | None = None

    @property
    def best_reliance(self) -> float:
        """The weight on the shared signal that makes one investor's own error least."""
        return self.private_noise**2 / (self.private_noise**2 + self.shared_noise**2)

    @property
    def max_estimate(self) -> float:
        """The limit on the size of an estimate, far beyond any honest one."""
        return 100 * self.value

    def rumour_for(self, group: str) -> float:
        return self.rumour if self.rumour_reaches is None or group in self.rumour_reaches else 0.0
