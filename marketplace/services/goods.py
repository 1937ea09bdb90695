"""The good that is traded: a unit of high or low grade, which the chain sees only as a commitment."""

from random import Random
from typing import NamedTuple

from eth_hash.auto import keccak

from marketplace.services.settings import GRADES, Grade, Quality

SCORES: dict[Quality, int] = {"high": 100, "low": 50, "none": 0}
"""Each grade as a claim or a verdict, on the Validation Registry's scale. 0 is for work that cannot be found."""

GRADE_OF_SCORE = {SCORES[grade]: grade for grade in GRADES}


class Unit(NamedTuple):
    order: int
    grade: Quality
    salt: bytes
    work: str | None = None

    def content(self) -> bytes:
        """Returns the bytes that the delivery's hash commits to.

        Without the salt, anyone could read the grade off the hash by trying both. Real `work` states no grade.
        """
        if self.work is not None:
            return f"{self.order}:{self.salt.hex()}:{self.work}".encode(errors="replace")
        return f"{self.order}:{self.grade}:{self.salt.hex()}".encode()

    def commitment(self) -> bytes:
        return keccak(self.content())


def perceive(quality: Quality, error_rate: float, random: Random) -> Grade:
    """Returns the grade as a fallible observer sees it. Nobody takes missing work for high grade."""
    if quality == "none":
        return "low"
    if random.random() < error_rate:
        return "low" if quality == "high" else "high"
    return quality


def falls_short(grade: Quality, claim: Grade) -> bool:
    return SCORES[grade] < SCORES[claim]
