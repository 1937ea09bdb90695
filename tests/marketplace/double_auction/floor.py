"""What the tests of the double auction share."""

from functools import partial

from marketplace.double_auction import DoubleAuctionMarket
from tests.games import game, measured

metrics = partial(measured, DoubleAuctionMarket)


def auction(policy="zi-c", count=22, keys=None, **market):
    return game(
        "double-auction", {"traders": {"role": "trader", "policy": policy, "count": count, **(keys or {})}}, **market
    )
