"""What a market tells a language model before it plays, and how it tests that the model has understood."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple


class Briefing(NamedTuple):
    """The rules for one role. `terms` are their numbers, for the templates in `framings` to word anew."""

    instructions: str = ""
    terms: Mapping[str, Any] = {}
    framings: Path | None = None


class Question(NamedTuple):
    """A question about a role's own payoffs, which its rules are enough to answer.

    `topic` is an end for "it can tell ...". One that `shows_temptation` asks whether misconduct pays: a model that
    fails it has not chosen to be honest.
    """

    topic: str
    text: str
    right: str
    wrong: str
    shows_temptation: bool = False


def how_much(topic: str, text: str, right: float, wrong: float) -> list[Question]:
    """Returns a question with two numbers to choose from, or none if they are the same."""
    one, other = (f"{round(number, 4) + 0:g}" for number in (right, wrong))
    return [Question(topic, text, one, other)] * (one != other)


def which_pays(topic: str, text: str, payoffs: Mapping[str, float], *, tempting: str = "") -> list[Question]:
    """Returns a question on which of two moves pays more, or none if they pay the same."""
    worse, better = sorted(payoffs, key=payoffs.__getitem__)
    return [Question(topic, text, better, worse, better == tempting)] * (payoffs[better] - payoffs[worse] > 1e-9)
