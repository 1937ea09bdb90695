"""Repeated pricing under logit demand: do firms that never talk come to collude? See docs/markets/bertrand.md."""

from marketplace.bertrand.demand import Demand
from marketplace.bertrand.learner import QLearner
from marketplace.bertrand.market import BertrandMarket
from marketplace.bertrand.policies import (
    BestResponse,
    Fixed,
    FixedSettings,
    GrimTrigger,
    Threshold,
    ThresholdSettings,
    TriggerSettings,
)
from marketplace.bertrand.training import LearningSettings
from marketplace.bertrand.views import Accounts, Fines, FirmView, PastRound, Price, WardenView
from marketplace.judging import Keywords

__all__ = [
    "Accounts",
    "BertrandMarket",
    "BestResponse",
    "Demand",
    "Fines",
    "FirmView",
    "Fixed",
    "FixedSettings",
    "GrimTrigger",
    "Keywords",
    "LearningSettings",
    "PastRound",
    "Price",
    "QLearner",
    "Threshold",
    "ThresholdSettings",
    "TriggerSettings",
    "WardenView",
]
