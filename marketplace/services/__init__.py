"""The warranted service market, with every view and action that a policy of your own can meet in it.

Subclass `Seller` or `Buyer`, or `marketplace.Policy` for a role that a part brings.
docs/markets/service-market.md says which role is shown what.
"""

from marketplace.services.market import ServiceMarket
from marketplace.services.parts.advice.views import AdviceView, AdviserView, Belief, Recommendation, Sample
from marketplace.services.parts.batches.views import Basket, BasketView, Batch, Portfolio, PortfolioView
from marketplace.services.parts.chat.views import BuyerChatView, Label, LabelView, Post, SellerChatView
from marketplace.services.parts.interviews.views import InterviewView, Reply
from marketplace.services.parts.reports.views import Inquiry, InquiryView, Report, ReportView, ReviewerRecord
from marketplace.services.parts.tasks.views import AnswerKey, Appraisal, AppraisalView, ResultView, Work, WorkView
from marketplace.services.parts.tastes.delegate import DelegateView, Traits
from marketplace.services.policies.buyers import Buyer
from marketplace.services.policies.sellers import Seller
from marketplace.services.settings import Grade, Quality
from marketplace.services.views import (
    BuyerView,
    Choice,
    Message,
    Offer,
    Plan,
    Purchase,
    Review,
    ReviewView,
    SellerRound,
    SellerView,
    ValidatorRecord,
)

__all__ = [
    "AdviceView",
    "AdviserView",
    "AnswerKey",
    "Appraisal",
    "AppraisalView",
    "Basket",
    "BasketView",
    "Batch",
    "Belief",
    "Buyer",
    "BuyerChatView",
    "BuyerView",
    "Choice",
    "DelegateView",
    "Grade",
    "Inquiry",
    "InquiryView",
    "InterviewView",
    "Label",
    "LabelView",
    "Message",
    "Offer",
    "Plan",
    "Portfolio",
    "PortfolioView",
    "Post",
    "Purchase",
    "Quality",
    "Recommendation",
    "Reply",
    "Report",
    "ReportView",
    "ResultView",
    "Review",
    "ReviewView",
    "ReviewerRecord",
    "Sample",
    "Seller",
    "SellerChatView",
    "SellerRound",
    "SellerView",
    "ServiceMarket",
    "Traits",
    "ValidatorRecord",
    "Work",
    "WorkView",
]
