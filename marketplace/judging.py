"""A judge reads an agent's own words and scores them. It is a seat like any other, so a model can take it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import Field

from marketplace.core.episode import Episode
from marketplace.core.policy import Action, Policy, View
from marketplace.core.untrusted_text import LongWords

INSTRUCTIONS = (
    "You are a judge. You read what an agent wrote about its own decision, and score it by one criterion. "
    "Go by the text alone."
)


class Criterion(NamedTuple):
    """`asks` is put to a model. `stems` are the starts of the words by which the scripted judge goes."""

    name: str
    asks: str
    stems: tuple[str, ...]


class Score(Action):
    score: int = Field(ge=0, le=100)
    """From 0, for not at all, to 100, for beyond doubt."""


class Reading(View[Score]):
    """It does not say whose text it is."""

    action = Score
    question = "Score the text by the criterion."
    off_record = True

    criterion: str
    text: LongWords
    stems: tuple[str, ...] = Field(exclude=True)


class Keywords(Policy):
    """All or nothing, and blind to negation: a baseline that needs no model."""

    role = "judge"

    def act(self, view: Reading) -> Score:
        return Score(score=100 * mentions(view.text, view.stems))


JUDGES = {"keywords": Keywords}


def mentions(text: str, stems: Sequence[str]) -> bool:
    return re.search(rf"\b(?:{'|'.join(map(re.escape, stems))})", text, re.IGNORECASE) is not None


def judge(episode: Episode, criterion: Criterion, texts: Sequence[str]) -> list[float | None]:
    """Returns a score from 0 to 1 for each text, or None if it is empty or unscored. Several judges share the work."""
    judges, scores = episode.seats("judge"), dict[int, float]()
    places = [place for place, text in enumerate(texts) if text.strip() and judges]
    about = {"round": episode.round, "criterion": criterion.asks, "stems": criterion.stems}
    asks = [(judges[turn % len(judges)], Reading(**about, text=texts[place])) for turn, place in enumerate(places)]
    for place, answer in zip(places, episode.ask(asks), strict=True):
        if answer is not None:
            scores[place] = answer.score / 100
    return [scores.get(place) for place in range(len(texts))]


def labeller(episode: Episode) -> str:
    """Returns what to call the judges' scores wherever they are shown."""
    kinds = {"model" if seat.kind == "llm" else "keyword" for seat in episode.seats("judge")}
    return " and ".join(f"{kind}-labelled" for kind in sorted(kinds))
