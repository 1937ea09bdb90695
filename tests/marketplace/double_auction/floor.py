"""Small auctions, and models whose answers a test chooses."""

import json

from marketplace.consulting import Completion
from marketplace.double_auction import DoubleAuction
from tests.games import game


def auction(policy="zi-c", count=22, keys=None, **market):
    return game(
        "double-auction", {"traders": {"role": "trader", "policy": policy, "count": count, **(keys or {})}}, **market
    )


def metrics(tables):
    return {metric.name: metric.value for metric in DoubleAuction.measure(tables)}


def seen(question):
    """The view in a question's first prompt."""
    return json.loads(question.messages[1]["content"].partition("What you know:\n")[2].partition("\n")[0])


def model(answer):
    """A `consult` that gives what `answer` makes of the view."""
    return lambda question, check: Completion(json.dumps(answer(seen(question))), "stop", 1, 1, 0)
