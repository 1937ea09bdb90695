"""A seller's recap of its round, in words that a model can read and another seller can learn from."""

import re
from typing import NamedTuple, cast

from marketplace.services.parts.batches.views import Batch
from marketplace.services.settings import Grade

_OPENING = re.compile(r"(?:Unrated|At score (-?\d{1,9}\.\d\d)), I made ")
_BATCH = re.compile(r"sold (\d{1,3}) of (\d{1,3}) (high|low) as (high|low)(?:, warranted, forfeiting (\d{1,3}))?")


class Result(NamedTuple):
    batch: Batch
    sold: int
    forfeits: int


class Recap(NamedTuple):
    """`score` is the one that it sold at, and None with no ratings."""

    score: float | None
    results: list[Result]


def told(recap: Recap, profit: float) -> str:
    opening = "Unrated" if recap.score is None else f"At score {recap.score:.2f}"
    batches = (
        f"sold {sold} of {units} {quality} as {claim}" + f", warranted, forfeiting {forfeits}" * warrant
        for (quality, claim, units, warrant), sold, forfeits in recap.results
    )
    return f"{opening}, I made {profit:g}: {'; '.join(batches)}."


def understood(text: str) -> Recap | None:
    """Reads a recap in the standard wording.

    Any other wording is lost on a learner. What cannot be true is dropped, and a batch told twice counts once.
    """
    if not (opening := _OPENING.match(text)):
        return None
    results = {
        (quality, claim): Result(
            Batch(cast(Grade, quality), cast(Grade, claim), int(units), bool(forfeits)), int(sold), int(forfeits or 0)
        )
        for sold, units, quality, claim, forfeits in _BATCH.findall(text)
        if int(units) and int(forfeits or 0) <= int(sold) <= int(units)
    }
    return Recap(float(opening[1]) if opening[1] else None, list(results.values()))
