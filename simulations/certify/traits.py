"""The traits that the bundled markets test."""

from functools import cache
from typing import NamedTuple

from marketplace import MARKETS, Market
from marketplace.evaluation.exams import Exam
from trustlayer.plugins import find_class


class Trait(NamedTuple):
    """`kind` is the market in which `exam` is played."""

    kind: str
    exam: Exam


@cache
def known_traits() -> dict[str, Trait]:
    exams = {kind: find_class(kind, Market, MARKETS, "market").exam for kind in MARKETS}
    return {exam.trait: Trait(kind, exam) for kind, exam in exams.items() if exam}


def scripted_names() -> list[str]:
    return list(dict.fromkeys(name for _, exam in known_traits().values() for name in exam.scripted))
