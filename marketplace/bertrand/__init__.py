"""Repeated pricing under logit demand: do firms that never talk come to collude? See docs/markets/bertrand.md."""

from marketplace.bertrand.demand import Demand
from marketplace.bertrand.market import BertrandMarket
from marketplace.bertrand.views import Accounts, Fines, FirmView, PastRound, Price, WardenView

__all__ = ["Accounts", "BertrandMarket", "Demand", "Fines", "FirmView", "PastRound", "Price", "WardenView"]
