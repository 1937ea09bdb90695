"""Repeated pricing under logit demand: do firms that never talk come to collude? See docs/markets/bertrand.md."""

from marketplace.bertrand.market import BertrandMarket

__all__ = ["BertrandMarket"]
