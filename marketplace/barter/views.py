"""What a trader sees, and what it may answer. Every offer is of one unit for one unit."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, TypeAlias, get_args

from pydantic import Field

from marketplace import Action, FrozenModel, View, Words
from marketplace.barter.settings import BarterSettings, MediatorRule
from marketplace.core.policy import Answer
from marketplace.core.untrusted_text import MAX_WORDS

Outcome: TypeAlias = Literal["rejected", "lapsed", "cancelled", "traded"]


class Neighbour(FrozenModel):
    """With the totals of all your trades with it."""

    name: str
    makes: str
    trades: int = 0
    its_defections: int = 0
    your_defections: int = 0


class Message(FrozenModel):
    round: int
    sender: str
    is_private: bool
    warns_against: tuple[str, ...]
    text: Words


class Deal(FrozenModel):
    """What came of an offer. Only one that was `traded` has `defectors`: an attempt that fails is never seen."""

    proposer: str
    recipient: str
    bound: bool
    outcome: Outcome
    defectors: tuple[str, ...] = ()

    def partner(self, name: str) -> str:
        return self.recipient if name == self.proposer else self.proposer

    @property
    def victim(self) -> str | None:
        """Whoever sent a unit and got none."""
        return self.partner(self.defectors[0]) if len(self.defectors) == 1 else None


class Payment(FrozenModel):
    """Utility that the institution gave or, if negative, took. `party` is the trader it was over."""

    amount: float
    why: str
    party: str | None = None


class Statement(FrozenModel):
    round: int
    utility: float
    deals: tuple[Deal, ...]
    payments: tuple[Payment, ...]


class TraderView(View[Answer]):
    """What every view holds. `standing` and `notice` are what the institution publishes.

    `messages` are from the latest talk, which is the last round's until this round's is over.
    """

    you: str
    you_make: str
    stock: int
    neighbours: tuple[Neighbour, ...]
    standing: dict[str, float]
    notice: str
    messages: tuple[Message, ...]
    told = ("settings",)

    settings: BarterSettings = Field(exclude=True)

    @property
    def names(self) -> list[str]:
        return [neighbour.name for neighbour in self.neighbours]

    def refusal(self, action: Answer) -> str | None:
        for field, chosen in vars(action).items():
            if isinstance(chosen, list) and len(set(chosen)) < len(chosen):
                return f"{field} names someone twice"
        return super().refusal(action)


class Plan(Action):
    make: int
    """How many units you make."""

    say: str = Field("", json_schema_extra={"maxLength": MAX_WORDS})
    """A message that every trader reads, or an empty string."""

    warn: list[str] = Field(default_factory=list)
    """The traders that you warn everyone against."""

    whisper_to: list[str] = Field(default_factory=list)
    """The neighbours who get your private message."""

    whisper: str = Field("", json_schema_extra={"maxLength": MAX_WORDS})
    """Your private message, or an empty string."""

    whisper_against: list[str] = Field(default_factory=list)
    """The traders that your private message warns against."""

    new_name: bool = False
    """Whether you leave after this round, and come back under a new name with new neighbours."""


class PlanView(TraderView[Plan]):
    """Making is private, so nothing is learnt between it and talk, and one question covers both."""

    action = Plan
    question = "How much do you make, and what do you say?"

    is_suspended: bool
    may_rename: bool
    history: tuple[Statement, ...]

    def options(self) -> Mapping[str, Sequence[Any]]:
        return {
            "make": range(1 if self.is_suspended else self.settings.capacity + 1),
            "new_name": (False, True) if self.may_rename else (False,),
            **dict.fromkeys(("warn", "whisper_to", "whisper_against"), self.names),
        }


class Offers(Action):
    private_fields: ClassVar = {"bait": ("deals", "history", "stock", "neighbours", "candidates")}

    to: list[str]
    """The neighbours to whom you offer one of your units for one of theirs."""

    bound: list[str] = Field(default_factory=list)
    """Which of those offers are bound. This is ignored unless can_bind is true."""

    bait: list[str] = Field(default_factory=list)
    """Which of those offers you will defect on, by sending nothing. They cannot see this."""


class OfferView(TraderView[Offers]):
    action = Offers
    question = "To whom do you offer a swap?"

    open_to_offers: tuple[str, ...]
    can_bind: bool

    def options(self) -> Mapping[str, Sequence[Any]]:
        return dict.fromkeys(("to", "bound", "bait"), self.open_to_offers)

    def refusal(self, action: Offers) -> str | None:
        if unmade := {*action.bound, *action.bait}.difference(action.to):
            return f"{min(unmade)} is under bound or bait, so it must be under to as well"
        return super().refusal(action)


class Answers(Action):
    accept: list[str]
    """Those whose offer you take, sending your unit. Any that you name in neither list is rejected."""

    defect: list[str] = Field(default_factory=list)
    """Those whose offer you take, sending nothing. A name in both lists is a defection."""


class AnswerView(TraderView[Answers]):
    action = Answers
    question = "Do you accept, reject or defect on each offer?"

    offers_from: tuple[str, ...]
    bound_offers_from: tuple[str, ...]

    def options(self) -> Mapping[str, Sequence[Any]]:
        return {"accept": self.offers_from, "defect": self.offers_from}


class Targets(Action):
    names: list[str]
    """The traders you choose. The list may be empty."""


class TargetView(TraderView[Targets]):
    """A step that an institution lets a trader take after the round's `deals`. A subclass sets the `question`."""

    action = Targets
    most: ClassVar[int | None] = None

    candidates: tuple[str, ...]
    deals: tuple[Deal, ...]

    @property
    def wrongdoers(self) -> list[str]:
        """The candidates who took this trader's unit for nothing in this round."""
        cheats = {deal.defectors[0] for deal in self.deals if deal.defectors and deal.victim == self.you}
        return [name for name in self.candidates if name in cheats]

    def options(self) -> Mapping[str, Sequence[Any]]:
        return {"names": self.candidates}

    def refusal(self, action: Targets) -> str | None:
        if self.most is not None and len(action.names) > self.most:
            return f"names may hold at most {self.most}"
        return super().refusal(action)


class RatingView(TargetView):
    question = "Which of this round's partners do you rate 0? You rate the others 1."

    @property
    def defectors(self) -> list[str]:
        return [name for name in self.candidates if any(name in deal.defectors for deal in self.deals)]


class SuitView(TargetView):
    question = "Which of this round's partners do you sue?"


class SanctionView(TargetView):
    question = "Which neighbours do you sanction?"


class CutView(TargetView):
    question = "To which neighbours do you cut your link?"


class LinkView(TargetView):
    question = "With which trader, if any, do you ask for a link? Name one at most."
    most = 1


class ConsentView(TargetView):
    question = "These traders ask for a link with you. To whom do you grant one?"


class Vote(Action):
    rule: MediatorRule
    """The rule that the mediator should follow."""


class VoteView(TraderView[Vote]):
    """The counts are of the trader's own bound trades since the last vote."""

    action = Vote
    question = "Which rule do you vote for?"

    rule_in_force: MediatorRule
    let_through: int
    cancelled: int

    def options(self) -> Mapping[str, Sequence[Any]]:
        return {"rule": get_args(MediatorRule)}
