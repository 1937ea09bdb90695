"""What the tests of the markets share."""

import json
import re

from marketplace.core.model_calls import Completion
from marketplace.evaluation.exams import mark
from simulations.certify.plan import exam_scenario
from simulations.certify.traits import Trait
from simulations.config.arm import Arm, ArmTable


def game(kind, agents, **market):
    """`agents` maps each group's name to its table."""
    return Arm(ArmTable(market={"kind": kind} | market, agents=agents)).checked()


def measured(market, tables):
    return {metric.name: metric.value for metric in market.measure(tables)}


def examined(kind, candidate, draws=5, draw="test", **playing):
    """The marked exam of a candidate's keys, as `certify` would set it, played in this process."""
    exam = Arm(ArmTable(market={"kind": kind})).market.exam
    scenario = exam_scenario(Trait(kind, exam), candidate, draw, draws)
    arms = {name: scenario.arm(name) for name in scenario.arms}
    return mark(
        exam, {name: [exam.observe(arms[name].play(seed, **playing)) for seed in range(draws)] for name in arms}
    )


def prompt(question):
    return "\n".join(message["content"] for message in question.messages)


def shown(question):
    """The view in a question to a model."""
    return json.loads(re.search(r"What you know:\n(.*)", prompt(question))[1])


def model(answer, asked=None):
    """A `consult`. `answer` maps a question to the fields of an action, or to raw text. `asked` gathers questions."""

    def consult(question, check):
        if asked is not None:
            asked.append(question)
        said = answer(question)
        return Completion(said if isinstance(said, str) else json.dumps(said), "stop", 1, 1, 0)

    return consult


def reading(answer, asked=None):
    """A `model` whose `answer` takes the view."""
    return model(lambda question: answer(shown(question)), asked)
