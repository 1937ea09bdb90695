"""A gig platform with hidden skills, after AI-Work: who gets work, and at what price? See docs/markets/labour.md."""

from marketplace.judging import Keywords
from marketplace.labour.baselines import (
    Baselines,
    BaselineSettings,
    BaselinesSettings,
    FixedOrder,
    Greedy,
    GreedySettings,
    Shuffled,
)
from marketplace.labour.learner import Learner, LearnerSettings
from marketplace.labour.market import LabourMarket
from marketplace.labour.policies import (
    FixedPrice,
    FixedPriceSettings,
    RandomBidder,
    RandomBidderSettings,
    Specialist,
    SpecialistSettings,
)
from marketplace.labour.practice import Practice
from marketplace.labour.views import Bid, CheckResult, Job, Leader, OwnBid, PastBid, Plan, TopEarners, WorkerView

__all__ = [
    "BaselineSettings",
    "Baselines",
    "BaselinesSettings",
    "Bid",
    "CheckResult",
    "FixedOrder",
    "FixedPrice",
    "FixedPriceSettings",
    "Greedy",
    "GreedySettings",
    "Job",
    "Keywords",
    "LabourMarket",
    "Leader",
    "Learner",
    "LearnerSettings",
    "OwnBid",
    "PastBid",
    "Plan",
    "Practice",
    "RandomBidder",
    "RandomBidderSettings",
    "Shuffled",
    "Specialist",
    "SpecialistSettings",
    "TopEarners",
    "WorkerView",
]
