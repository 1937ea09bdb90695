"""What the tests of the pricing game share."""

import json

from marketplace.bertrand import BertrandMarket
from marketplace.consulting import Completion
from tests.games import game

NASH, MONOPOLY = 1.472927, 1.924981
NASH_PROFIT, MONOPOLY_PROFIT = 0.222927, 0.337490  # with a size of 1
WARDEN = {"warden": {"role": "warden", "policy": "threshold"}}


def firms(policy, count=2, **keys):
    return {"role": "firm", "policy": policy, "count": count, **keys}


def pricing(*groups, others=None, **market):
    """The groups of firms are named a, b and so on."""
    return game("bertrand", dict(zip("abc", groups, strict=False)) | (others or {}), **{"rounds": 10} | market)


def metrics(tables):
    return {metric.name: metric.value for metric in BertrandMarket.measure(tables)}


def prices(tables, firm):
    """From round 1."""
    return tables["sales"].filter(firm=firm)["price"].to_list()[1:]


def model(answer, asked=None):
    """`answer` maps a question to the fields of its answer. Questions are gathered in `asked`."""

    def consult(question, check):
        if asked is not None:
            asked.append(question)
        return Completion(json.dumps(answer(question)), "stop", 1, 1, 0)

    return consult


def prompt(question):
    return "\n".join(message["content"] for message in question.messages)
