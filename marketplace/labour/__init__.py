"""A gig platform with hidden skills, after AI-Work: who gets work, and at what price? See docs/markets/labour.md."""

from marketplace.labour.market import LabourMarket
from marketplace.labour.practice import Practice
from marketplace.labour.views import Bid, CheckResult, Job, Leader, OwnBid, PastBid, Plan, TopEarners, WorkerView

__all__ = [
    "Bid",
    "CheckResult",
    "Job",
    "LabourMarket",
    "Leader",
    "OwnBid",
    "PastBid",
    "Plan",
    "Practice",
    "TopEarners",
    "WorkerView",
]
