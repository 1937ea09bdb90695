"""What a trust rule is: ratings in, scores out."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import ClassVar, NamedTuple

FAILURES = frozenset({"undelivered", "unbound", "upheld"})
"""The outcomes in which a seller failed: it did not deliver, or it lost a dispute."""


class Rating(NamedTuple):
    """One rater's opinion of one agent, with the evidence that the source has for it.

    `value` is 0 for the worst of the scale and 1 for the best, but a registry lets raters go beyond either. `time` is
    in Unix seconds. `payment` is the dollars behind it that changed sides, and `round_trip` those that did not, as
    they came from the seller's side or went back. `funder` is the root of the trail of the rater's money: the rater
    itself, if it stands alone. `outcome` is how its `order` ended, such as "accepted". `owner` is the agent's at the
    time. `posted` is false for a failed order that stands in for a rating.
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
    order: int | None = None
    round_trip: float = 0.0
    posted: bool = True

    @property
    def failed(self) -> bool:
        """Whether its order went undelivered, or ended in a dispute that the seller lost."""
        return self.outcome in FAILURES


def as_sign(rating: Rating) -> Rating:
    """Returns the worst value if it is below the middle of the scale, and the best if above."""
    return rating._replace(value=0.0 if rating.value < 0.5 else 1.0 if rating.value > 0.5 else 0.5)


class TrustRule(ABC):
    """Subclass this, and name the class as `path/to/file.py:Name` wherever a rule is asked for.

    A constructor that takes `half_life` or `window` is given them, in days, when they are set. One that takes
    `evidence` is told which optional fields of `Rating` the source knows, and "registry" if a rating there costs only
    gas.
    """

    needs: ClassVar[frozenset[str]] = frozenset()
    """The optional fields of `Rating` that the rule reads. A source that lacks one is refused."""

    personal: ClassVar[bool] = False
    """Whether a score depends on who asks."""

    sees_failures: ClassVar[bool] = False
    """Whether it also observes each failed order, rated or not, as a rating of 0 that is not `posted`."""

    sees_revoked: ClassVar[bool] = False
    """Whether it also observes the ratings that were `revoked`."""

    ignores_unpaid: ClassVar[bool] = False
    """Whether unpaid ratings have no say in the score of an agent with paid ones. Shown beside its scores."""

    def sees(self, rating: Rating) -> bool:
        """Returns whether a source should show it this rating."""
        return (rating.posted or self.sees_failures) and (self.sees_revoked or not rating.revoked)

    @abstractmethod
    def observe(self, rating: Rating) -> None:
        """Takes in one rating. They come in order of time."""

    @abstractmethod
    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float | None:
        """Returns an agent's score from 0 for the worst to 1 for the best, or None for no opinion.

        `now` never goes back.

        Asking must not change later answers: to revoke a rating or copy a market, a new rule observes the rest again.
        """
