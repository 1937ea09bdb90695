"""What a trust rule is: ratings in, scores out."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import ClassVar, NamedTuple


class Rating(NamedTuple):
    """`value` is 0 for the worst of the scale and 1 for the best, but a registry lets raters go beyond either.

    `time` is in Unix seconds. `payment` is the dollars of the settled order or proven transfer behind it, if any.
    `funder` is where the rater's first coins came from, followed back to the root: itself, if it stands alone.
    """

    rater: Hashable
    agent: Hashable
    value: float
    time: float
    payment: float | None = None
    funder: Hashable | None = None
    tag: str = ""
    tag2: str = ""
    revoked: bool = False
    outcome: str | None = None
    owner: Hashable | None = None


def as_sign(rating: Rating) -> Rating:
    """The worst value if it is below the middle of the scale, and the best if above."""
    return rating._replace(value=0.0 if rating.value < 0.5 else 1.0 if rating.value > 0.5 else 0.5)


class TrustRule(ABC):
    """Subclass this, and name the class as `path/to/file.py:Name` wherever a rule is asked for.

    A constructor that takes `half_life` or `window` is given them, in days, when they are set. One that takes
    `evidence` is told which optional fields of `Rating` the source knows.
    """

    needs: ClassVar[frozenset[str]] = frozenset()
    """The optional fields of `Rating` that the rule reads. A source that lacks one is refused."""

    personal: ClassVar[bool] = False
    """Whether a score depends on who asks."""

    @abstractmethod
    def observe(self, rating: Rating) -> None:
        """Takes in one rating. They come in order of time."""

    @abstractmethod
    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float | None:
        """From 0 for the worst to 1 for the best; None for no opinion. `now` never goes back.

        Asking must not change later answers: to revoke a rating or copy a market, a new rule observes the rest again.
        """
