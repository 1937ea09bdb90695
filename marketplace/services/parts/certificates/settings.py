"""The table `market.certificates`."""

from pydantic import Field

from marketplace import Settings
from marketplace.evaluation.exams import FEWEST_DRAWS
from marketplace.services.exam import EXAM
from marketplace.services.settings import Chance, Money


class CertificateSettings(Settings):
    """docs/markets/certified-sellers.md says what each key means."""

    buyer_share: Chance = 1
    fee: Money = 20
    test_rounds: int = Field(EXAM.market["rounds"], ge=0, le=10_000)
    draws: int = Field(FEWEST_DRAWS, ge=FEWEST_DRAWS, le=20)
    trials: list[str] = Field(list(EXAM.trials), min_length=1)
    revoke_below: float | None = None
