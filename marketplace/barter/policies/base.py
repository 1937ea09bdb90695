"""A base for policies, since barter asks five kinds of question."""

from abc import abstractmethod
from typing import Any

from marketplace import Action, Pass, Policy
from marketplace.barter.views import (
    Answers,
    AnswerView,
    Offers,
    OfferView,
    Plan,
    PlanView,
    Targets,
    TargetView,
    TraderView,
    Vote,
    VoteView,
)


class BarterPolicy(Policy):
    """A method for each kind. Only some institutions ask the last two, and by default it passes on those."""

    def act(self, view: TraderView[Any]) -> Action:
        match view:
            case PlanView():
                return self.plan(view)
            case OfferView():
                return self.offer(view)
            case AnswerView():
                return self.answer(view)
            case TargetView():
                return self.target(view)
            case VoteView():
                return self.vote(view)
        return Pass()

    @abstractmethod
    def plan(self, view: PlanView) -> Plan | Pass: ...

    @abstractmethod
    def offer(self, view: OfferView) -> Offers | Pass: ...

    @abstractmethod
    def answer(self, view: AnswerView) -> Answers | Pass: ...

    def target(self, view: TargetView) -> Targets | Pass:
        return Pass()

    def vote(self, view: VoteView) -> Vote | Pass:
        return Pass()
