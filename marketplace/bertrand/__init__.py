"""Repeated pricing under logit demand: do firms that never talk come to collude? See docs/markets/bertrand.md."""

from marketplace.bertrand.asks import Accounts, Fines, FirmView, PastRound, Price, WardenView
from marketplace.bertrand.demand import Demand
from marketplace.bertrand.market import BertrandMarket

__all__ = ["Accounts", "BertrandMarket", "Demand", "Fines", "FirmView", "PastRound", "Price", "WardenView"]
