"""What the tests of the pricing game share."""

from functools import partial

from marketplace.bertrand import BertrandMarket
from tests.games import game, measured

NASH, MONOPOLY = 1.472927, 1.924981
NASH_PROFIT, MONOPOLY_PROFIT = 0.222927, 0.337490  # with a size of 1
WARDEN = {"warden": {"role": "warden", "policy": "threshold"}}

metrics = partial(measured, BertrandMarket)


def firms(policy, count=2, **keys):
    return {"role": "firm", "policy": policy, "count": count, **keys}


def pricing(*groups, others=None, **market):
    """The groups of firms are named a, b and so on."""
    return game("bertrand", dict(zip("abc", groups, strict=False)) | (others or {}), **{"rounds": 10} | market)


def prices(tables, firm):
    """From round 1."""
    return tables["sales"].filter(seat=firm)["price"].to_list()[1:]
