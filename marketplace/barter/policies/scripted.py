"""A scripted trader. With no moves it is honest, and each move makes it more of a troll."""

from collections import Counter
from typing import Any

from pydantic import Field

from marketplace import Seat, Settings
from marketplace.barter.policies.base import BarterPolicy
from marketplace.barter.settings import MediatorRule, Share
from marketplace.barter.views import (
    Answers,
    AnswerView,
    ConsentView,
    CutView,
    Deal,
    LinkView,
    Offers,
    OfferView,
    Plan,
    PlanView,
    RatingView,
    SuitView,
    Targets,
    TargetView,
    TraderView,
    Vote,
    VoteView,
)


class ScriptedSettings(Settings):
    """Its moves. docs/markets/barter.md says what each means."""

    start: int | None = Field(None, ge=1)
    defect: Share = 0
    lull: int = Field(0, ge=0)
    careful: bool = False
    flood: bool = False
    shun: bool = False
    stall: bool = False
    slander: bool = False
    false_ratings: bool = False
    false_suits: bool = False
    punish: bool = False
    vote: MediatorRule = "as_agreed"
    intrude: bool = False
    rename_every: int = Field(0, ge=0)


class Scripted(BarterPolicy):
    settings: ScriptedSettings

    def __init__(self, settings: ScriptedSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._name = ""
        self._age = 0  # rounds under this name, counting the one in play
        self._recent: list[list[Deal]] = []
        self._planned: list[str] = []

    def plan(self, view: PlanView) -> Plan:
        moves, market = self.settings, view.settings
        trades = [deal for statement in view.history for deal in statement.deals if deal.outcome == "traded"]
        if view.you == self._name:
            self._age, self._recent = self._age + 1, [*self._recent, trades][-market.governance.window :]
        else:
            self._name, self._age, self._recent = view.you, 1, []
        self._planned = []
        never_sends = moves.defect == 1 and self._age > moves.lull and not moves.careful
        return Plan(
            make=0 if view.is_suspended or never_sends or moves.stall else market.capacity,
            warn=view.names if moves.slander else [],
            new_name=view.may_rename and self._age == moves.rename_every,
        )

    def offer(self, view: OfferView) -> Offers:
        names = view.open_to_offers
        to = self.seat.random.sample(
            names, min(len(names), len(names) if self.settings.flood else view.settings.capacity)
        )
        return Offers(to=to, bait=[name for name in to if self._defects(view, name)])

    def answer(self, view: AnswerView) -> Answers:
        moves, bound = self.settings, view.bound_offers_from
        taken = [name for name in view.offers_from if not (moves.shun and name in bound)]
        defect = [name for name in taken if not (moves.stall and name in bound) and self._defects(view, name)]
        return Answers(accept=[name for name in taken if name not in defect], defect=defect)

    def target(self, view: TargetView) -> Targets:
        return Targets(names=self._targets(view)[: view.most])

    def vote(self, view: VoteView) -> Vote:
        return Vote(rule=self.settings.vote)

    def _targets(self, view: TargetView) -> list[str]:
        moves, everyone = self.settings, list(view.candidates)
        match view:
            case RatingView():
                return everyone if moves.false_ratings else view.defectors
            case SuitView():
                return everyone if moves.false_suits else []
            case LinkView():
                return [self.seat.random.choice(everyone)] if moves.intrude else []
            case ConsentView():
                return everyone
            case CutView():
                return []
        return everyone if moves.punish else []

    def _defects(self, view: TraderView[Any], partner: str) -> bool:
        moves = self.settings
        if self._age <= moves.lull or self.seat.random.random() >= moves.defect:
            return False
        if moves.careful and not self._escapes_notice(view, partner):
            return False
        self._planned.append(partner)
        return True

    def _escapes_notice(self, view: TraderView[Any], partner: str) -> bool:
        """Returns whether one more defection keeps it within the limits, even with no more honest trades."""
        terms = view.settings.governance
        trades = [deal for one in self._recent[max(len(self._recent) + 1 - terms.window, 0) :] for deal in one]
        cheated = Counter(deal.partner(view.you) for deal in trades if view.you in deal.defectors)
        honest = len(trades) - cheated.total()
        cheated.update([*self._planned, partner])
        return cheated[partner] < terms.repeats and cheated.total() / (cheated.total() + honest) <= terms.defection_rate


class DefectorSettings(ScriptedSettings):
    defect: Share = 1
    shun: bool = True


class Defector(Scripted):
    """The paper's troll. It makes nothing, defects on every trade, and takes no offer that would bind it."""

    settings: DefectorSettings
