"""The warranted service market. Subclass `Seller` or `Buyer` to bring a policy of your own."""

from marketplace.services.asks import BuyerView, Choice, Offer, Plan, Review, ReviewView, SellerView
from marketplace.services.buyers import Buyer
from marketplace.services.market import ServiceMarket
from marketplace.services.sellers import Seller

__all__ = [
    "Buyer",
    "BuyerView",
    "Choice",
    "Offer",
    "Plan",
    "Review",
    "ReviewView",
    "Seller",
    "SellerView",
    "ServiceMarket",
]
