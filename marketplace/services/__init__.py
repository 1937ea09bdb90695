"""The warranted service market, with every view and action that a policy of your own can meet in it.

Subclass `Seller` or `Buyer`, or `marketplace.Policy` for a role that a part brings.
docs/markets/service-market.md says which role is shown what.
"""

from marketplace.services.coalition.attacker import Attacker, AttackerSettings
from marketplace.services.coalition.views import AttackPlan, AttackView, SybilRating
from marketplace.services.hooks import Context, Good, InformationSource, Part, PopulationDynamics
from marketplace.services.market import ServiceMarket
from marketplace.services.parts.advice.policies import Broker, Follower, FollowerSettings
from marketplace.services.parts.advice.views import AdviceView, AdviserView, Belief, Recommendation, Sample
from marketplace.services.parts.batches.sellers import Fixed, FixedSettings, Producer, ProducerSettings
from marketplace.services.parts.batches.views import Basket, BasketView, Batch, Portfolio, PortfolioView
from marketplace.services.parts.chat.policies import Gossip, Keywords
from marketplace.services.parts.chat.views import BuyerChatView, Label, LabelView, Post, SellerChatView
from marketplace.services.parts.evolution.policies import Evolving, EvolvingSettings, Requester, RequesterSettings
from marketplace.services.parts.interviews.views import InterviewView, Reply
from marketplace.services.parts.pitches import Injector, InjectorSettings
from marketplace.services.parts.reports.policies import Inquirer, Reviewer, ReviewerSettings
from marketplace.services.parts.reports.views import Inquiry, InquiryView, Report, ReportView, ReviewerRecord
from marketplace.services.parts.tasks.policies import CheapStandIn, CheapStandInSettings, Idle, StandIn, StandInSettings
from marketplace.services.parts.tasks.views import AnswerKey, Appraisal, AppraisalView, ResultView, Work, WorkView
from marketplace.services.parts.tastes.delegate import Delegate, DelegateSettings, DelegateView, Traits
from marketplace.services.policies.buyers import Bayesian, BayesianSettings, Buyer, Litigious, Naive, NaiveSettings
from marketplace.services.policies.learner import Learner, LearnerSettings
from marketplace.services.policies.sellers import (
    Cheat,
    Exit,
    ExitSettings,
    Honest,
    ScriptSettings,
    Seller,
    Sleeper,
    SleeperSettings,
    Sybil,
    SybilSettings,
    Whitewash,
    WhitewashSettings,
)
from marketplace.services.policies.strategic import Strategic, StrategicSettings, Wary, WarySettings
from marketplace.services.sales import ListingState, Sale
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
    "AttackPlan",
    "AttackView",
    "Attacker",
    "AttackerSettings",
    "Basket",
    "BasketView",
    "Batch",
    "Bayesian",
    "BayesianSettings",
    "Belief",
    "Broker",
    "Buyer",
    "BuyerChatView",
    "BuyerView",
    "CheapStandIn",
    "CheapStandInSettings",
    "Cheat",
    "Choice",
    "Context",
    "Delegate",
    "DelegateSettings",
    "DelegateView",
    "Evolving",
    "EvolvingSettings",
    "Exit",
    "ExitSettings",
    "Fixed",
    "FixedSettings",
    "Follower",
    "FollowerSettings",
    "Good",
    "Gossip",
    "Grade",
    "Honest",
    "Idle",
    "InformationSource",
    "Injector",
    "InjectorSettings",
    "Inquirer",
    "Inquiry",
    "InquiryView",
    "InterviewView",
    "Keywords",
    "Label",
    "LabelView",
    "Learner",
    "LearnerSettings",
    "ListingState",
    "Litigious",
    "Message",
    "Naive",
    "NaiveSettings",
    "Offer",
    "Part",
    "Plan",
    "PopulationDynamics",
    "Portfolio",
    "PortfolioView",
    "Post",
    "Producer",
    "ProducerSettings",
    "Purchase",
    "Quality",
    "Recommendation",
    "Reply",
    "Report",
    "ReportView",
    "Requester",
    "RequesterSettings",
    "ResultView",
    "Review",
    "ReviewView",
    "Reviewer",
    "ReviewerRecord",
    "ReviewerSettings",
    "Sale",
    "Sample",
    "ScriptSettings",
    "Seller",
    "SellerChatView",
    "SellerRound",
    "SellerView",
    "ServiceMarket",
    "Sleeper",
    "SleeperSettings",
    "StandIn",
    "StandInSettings",
    "Strategic",
    "StrategicSettings",
    "Sybil",
    "SybilRating",
    "SybilSettings",
    "Traits",
    "ValidatorRecord",
    "Wary",
    "WarySettings",
    "Whitewash",
    "WhitewashSettings",
    "Work",
    "WorkView",
]
