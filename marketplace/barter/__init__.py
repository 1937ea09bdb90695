"""Barter on a network, among trolls: which institution keeps trade alive? See docs/markets/barter.md."""

from marketplace.barter.institution import Institution
from marketplace.barter.market import BarterMarket
from marketplace.barter.policies.base import BarterPolicy
from marketplace.barter.policies.learner import Learner, LearnerSettings
from marketplace.barter.policies.scripted import Defector, DefectorSettings, Scripted, ScriptedSettings
from marketplace.barter.settings import BarterSettings
from marketplace.barter.society import Agreement, Society, Trader
from marketplace.barter.views import (
    Answers,
    AnswerView,
    ConsentView,
    CutView,
    Deal,
    LinkView,
    Message,
    Neighbour,
    Offers,
    OfferView,
    Payment,
    Plan,
    PlanView,
    RatingView,
    SanctionView,
    Statement,
    SuitView,
    Targets,
    TargetView,
    TraderView,
    Vote,
    VoteView,
)

__all__ = [
    "Agreement",
    "AnswerView",
    "Answers",
    "BarterMarket",
    "BarterPolicy",
    "BarterSettings",
    "ConsentView",
    "CutView",
    "Deal",
    "Defector",
    "DefectorSettings",
    "Institution",
    "Learner",
    "LearnerSettings",
    "LinkView",
    "Message",
    "Neighbour",
    "OfferView",
    "Offers",
    "Payment",
    "Plan",
    "PlanView",
    "RatingView",
    "SanctionView",
    "Scripted",
    "ScriptedSettings",
    "Society",
    "Statement",
    "SuitView",
    "TargetView",
    "Targets",
    "Trader",
    "TraderView",
    "Vote",
    "VoteView",
]
