"""The rows of an episode's tables. Amounts are in utility."""

from typing import NamedTuple

from marketplace.barter.views import Outcome


class Account(NamedTuple):
    """A row of `accounts`: one trader's round. `transfers` is what the institution gave or took."""

    round: int
    seat: str
    name: str
    role: str
    group: str
    links: int
    spoilt: int
    made: int
    received: int
    transfers: float
    utility: float


class Offer(NamedTuple):
    """A row of `offers`, by seats."""

    round: int
    proposer: str
    recipient: str
    bound: bool
    outcome: Outcome
    proposer_defected: bool
    recipient_defected: bool


class Talk(NamedTuple):
    """A row of `talk`. `to` is None in public. It and `warns_against` are names, with spaces between."""

    round: int
    seat: str
    to: str | None
    warns_against: str
    text: str


class Setup(NamedTuple):
    """The one row of `setup`. `is_the_papers` says whether the rounds, value and cost are those of the paper."""

    institution: str
    rounds: int
    is_the_papers: bool


class Event(NamedTuple):
    """A row of `events`: something that an institution did, or that a trader did through it."""

    round: int
    what: str
    seat: str | None
    party: str | None
    amount: float
