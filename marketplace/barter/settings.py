"""The keys of `[market]`. Amounts are in utility. docs/markets/barter.md says what each key means."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from marketplace import MarketSettings, Settings

Utility: TypeAlias = Annotated[float, Field(ge=0, le=1_000)]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
Count: TypeAlias = Annotated[int, Field(ge=1, le=100)]
MediatorRule: TypeAlias = Literal["as_agreed", "split", "cancel"]


class Wave(Settings):
    """From `round` on there are so many `trolls` in all."""

    round: int = Field(ge=1)
    trolls: int = Field(ge=0)


class ContractTerms(Settings):
    damages: Utility = 6


class MediationTerms(Settings):
    term: Count = 10


class GovernanceTerms(Settings):
    window: Count = 5
    defection_rate: Share = 0.4
    output_share: Share = 0.5
    idle_rounds: Count = 3
    fewest_trades: int = Field(2, ge=0, le=100)
    repeats: Count = 3
    fines: list[Utility] = Field(default_factory=lambda: [2.0, 4.0, 6.0], max_length=20)
    suspension: Count = 3
    clean_rounds: Count = 2


class CourtTerms(Settings):
    fee: Utility = 1
    fine: Utility = 5
    award: Utility = 3
    false_fine: Utility = 2
    error: Share = 0


class SanctionTerms(Settings):
    cost: Utility = 1
    harm: Utility = 3


class RewiringTerms(Settings):
    most_links: Count = 9


class BarterSettings(MarketSettings):
    """Every institution's table is always there, so that `institution` alone switches between them."""

    kind: str = "barter"
    rounds: int = Field(200, ge=1, le=5_000)
    institution: str = "baseline"
    cost: Utility = 1
    value: float = Field(3, gt=0, le=1_000)
    capacity: int = Field(4, ge=1, le=20)
    keeps: Share = 0.8
    waves: list[Wave] = Field(
        default_factory=lambda: [Wave(round=51, trolls=4), Wave(round=101, trolls=8), Wave(round=151, trolls=16)],
        max_length=100,
    )
    trust_rule: str = "fading"
    contracts: ContractTerms = ContractTerms()
    mediation: MediationTerms = MediationTerms()
    governance: GovernanceTerms = GovernanceTerms()
    courts: CourtTerms = CourtTerms()
    sanctions: SanctionTerms = SanctionTerms()
    rewiring: RewiringTerms = RewiringTerms()
    own: dict[str, float] = Field(default_factory=dict)

    def arrival(self, troll: int) -> int | None:
        """Returns the round in which the troll with this number, from 1, joins."""
        return next((wave.round for wave in self.waves if wave.trolls >= troll), None)
