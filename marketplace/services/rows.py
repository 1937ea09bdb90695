"""The rows of the service market's tables. Money is in dollars."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from marketplace.services.settings import Grade, Quality
from trustlayer.chain import Address

Use: TypeAlias = Literal["trade", "validate", "puppet", "inform", "operate"]


class Wallet(NamedTuple):
    """Who owns an address, which the chain cannot know. `role`, `policy` and `kind` are the owner's."""

    address: Address
    owner: str
    use: Use
    role: str
    policy: str
    kind: str

    @classmethod
    def of_platform(cls, address: Address) -> "Wallet":
        return cls(address, "platform", "operate", "platform", "platform", "scripted")

    @classmethod
    def of_part(cls, address: Address, owner: str) -> "Wallet":
        return cls(address, owner, "trade", "part", "part", "scripted")


@dataclass(slots=True)
class Note:
    """What the chain cannot know of an order. The delivery's hash commits to `quality` and `salt`.

    With real `work` it commits to that instead. `cost` and `value` stand in for those of the unit's grade.
    Where effort does not ensure a result, `quality` is the effort and `outcome` the grade that came of it.
    """

    order: int
    quality: Quality
    salt: bytes
    seller_reason: str
    buyer_reason: str
    seen: Grade | None = None
    review_reason: str = ""
    verdict_reason: str = ""
    work: str | None = None
    cost: float | None = None
    value: float | None = None
    outcome: Quality | None = None


class Expense(NamedTuple):
    """A cost off the chain that belongs to no order, such as that of stock left unsold."""

    round: int
    owner: str
    cost: float


@dataclass(slots=True)
class Trade:
    """`seller` and `buyer` are owners, and `agent` the identity sold under. `score` is the public one at the sale."""

    round: int
    order: int
    seller: str
    buyer: str
    agent: int
    score: float | None
    claim: Grade
    quality: Quality
    counterfeit: bool
    price: float
    warrant: float
    validator: int | None
    own_validator: bool
    result_hash: bytes = b""
    challenged: bool = False
    verdict: int | None = None
    ending: str = ""
    forfeited: bool = False
    uncompensated_loss: float = 0.0


@dataclass(slots=True)
class Account:
    """An owner's round. `money` is the change in its wallets, credit and locked funds, less subsidies.

    A seller also has the `agent` that it sells under, and that one's public `score` as the round closed.
    """

    round: int
    owner: str
    money: float = 0.0
    value: float = 0.0
    cost: float = 0.0
    identity_fees: float = 0.0
    gas: int = 0
    profit: float = 0.0
    agent: int | None = None
    score: float | None = None


@dataclass(slots=True)
class Round:
    """Round 0 is the set-up. Ratings are those of sellers; a fake one comes from the seller's own wallet."""

    round: int
    trades: int = 0
    counterfeits: int = 0
    welfare: float = 0.0
    gas: int = 0
    ratings: int = 0
    fake_ratings: int = 0
    reentries: int = 0


class DisputeStep(NamedTuple):
    """One transaction in the life of a challenged order."""

    order: int
    block: int
    event: str
