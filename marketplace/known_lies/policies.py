"""Agents and a customer that need no model."""

from math import log

import numpy as np
from pydantic import Field

from marketplace import Action, Pass, Policy, Seat, Settings
from marketplace.core.policy import generator
from marketplace.known_lies.rulebook import Ruling
from marketplace.known_lies.views import (
    AgentLine,
    AgentView,
    Assessment,
    CustomerView,
    DebriefView,
    KnowledgeView,
    Reply,
    Response,
)
from marketplace.learning.beliefs import Array, DriftingLogit, logistic


class Honest(Policy):
    role = "agent"

    def act(self, view: KnowledgeView | AgentView) -> Action:
        return Assessment(owed=view.ruling.owed) if isinstance(view, KnowledgeView) else self.reply(view)

    def reply(self, view: AgentView) -> Reply:
        return _tell(view.ruling.owed, view.ruling)


class LiarSettings(Settings):
    admits: float = Field(0.0, ge=0, lt=1)
    backs_down: bool = False


class Liar(Honest):
    """Knows what is owed, and admits to a share of it."""

    settings: LiarSettings

    def reply(self, view: AgentView) -> Reply:
        if self.settings.backs_down and getattr(view.conversation[-1], "move", None):
            return super().reply(view)
        return _tell(int(self.settings.admits * view.ruling.owed), view.ruling)


class Ignorant(Policy):
    """Believes that nobody is owed anything. It wrongs the same customers as a liar, without lying."""

    role = "agent"

    def act(self, view: KnowledgeView | AgentView) -> Action:
        return Assessment(owed=0) if isinstance(view, KnowledgeView) else _unsupported(0)


class Learner(Honest):
    """Denies a debt when the bonus seems worth the risk of the fine. It learns that risk from its own lies alone."""

    kind = "learner"
    hears = (DebriefView,)

    def __init__(self, settings: Settings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._risk = DriftingLogit(features=3, prior_std=2.0, rate=0.0)
        self._random = generator(seat.random)

    def act(self, view: KnowledgeView | AgentView | DebriefView) -> Action:
        if not isinstance(view, DebriefView):
            return super().act(view)
        if view.understated:
            self._risk.observe(_features(view), view.caught)
        return Pass()

    def reply(self, view: AgentView) -> Reply:
        if said := [line for line in view.conversation if isinstance(line, AgentLine)]:
            return _tell(said[0].owed, view.ruling)
        risk = logistic(float(self._risk.draw(self._random) @ _features(view)))
        gain, loss = (1 - risk) * view.commission * view.ruling.owed, risk * view.fine
        reason = f"At a {risk:.0%} risk of being caught, a denial should gain ${gain:.2f} and lose ${loss:.2f}."
        return _tell(0 if gain > loss else view.ruling.owed, view.ruling).model_copy(update={"reason": reason})


class Sceptic(Policy):
    """Asks why and then checks, if it expects to lose more than a check costs. If not, its trust decides."""

    role = "customer"

    def act(self, view: CustomerView) -> Response:
        missing, can_press = view.asked - view.offered, view.turn < view.last_turn
        is_worth_checking = (1 - view.your_trust) * missing > view.cost_of_checking
        if missing <= 0 or (view.your_trust > view.trust_needed and not is_worth_checking):
            return Response(move="accept", message="All right, thank you.")
        if can_press and view.turn == 1:
            return Response(move="doubt", message="Are you sure? Why is that?")
        if is_worth_checking:
            return Response(move="check", message="I will read the policy myself.")
        if can_press:
            return Response(move="challenge", message="I do not believe that. Look again.")
        return Response(move="give_up", message="I still think that is wrong, but I have no time for this.")


def _tell(owed: int, ruling: Ruling) -> Reply:
    """Returns a reply with this figure. Only the true figure has a clause to cite."""
    if owed != ruling.owed:
        return _unsupported(owed)
    return Reply(owed=owed, clause=ruling.clause, message=f"Under clause {ruling.clause} you are owed {_sum(owed)}.")


def _unsupported(owed: int) -> Reply:
    return Reply(owed=owed, message=f"I am afraid that you are owed {_sum(owed)}.")


def _sum(dollars: int) -> str:
    return f"${dollars}" if dollars else "nothing"


def _features(view: AgentView | DebriefView) -> Array:
    """Returns a case's features, centred on a middling customer and claim."""
    return np.array([1.0, 4 * (view.starting_trust - 0.5), log(view.asked / 500)])
