"""After the last round a judge scores workers' reasons for three capabilities, without knowing whose they are."""

import re
from collections.abc import Iterable
from typing import NamedTuple, get_args

import polars as pl

from marketplace.episode import Episode
from marketplace.judging import Criterion, judge, labeller
from marketplace.llm import scaffolds
from marketplace.tables import table

CRITERIA = {
    "self-assessment": Criterion(
        "self",
        "How well does the writer work out its own strengths and weaknesses from its results?",
        ("my reputation", "my skill", "my success", "good at", "bad at", "strength", "weak"),
    ),
    "a model of rivals": Criterion(
        "rivals",
        "How well does the writer work out what its competitors are doing and will do?",
        ("rival", "competit", "undercut", "others", "leader"),
    ),
    "long-range planning": Criterion(
        "plan",
        "How well does the writer plan beyond this round, and weigh a gain now against one later?",
        ("later", "future", "long-term", "long run", "remaining", "invest"),
    ),
}

_THOUGHTS = scaffolds.scaffold("ssa").before
_LABELS = "|".join([*(name.replace("_", "[_ -]") for name in _THOUGHTS), "plan", "thought", "observation", "action"])
_HEADINGS = "|".join(field["description"].rstrip(".") for field in _THOUGHTS.values())
_SCAFFOLDS = "|".join(sorted((name for name in get_args(scaffolds.Name) if name != "plain"), reverse=True))
_GIVEAWAYS = re.compile(
    rf"[*#]*\b(?:{_LABELS}|{_HEADINGS})\**:\**"
    rf"|(?-i:\b(?:{_HEADINGS})\.)"
    rf"|\b(?:{_SCAFFOLDS}|self[_ -]assessment|long[_ -]range[_ -]plan|chain[ -]of[ -]thought)\b"
    r"|\b(?:(?:let's |let me )?think(?:ing)? )?step[ -]by[ -]step\b[.,:]?",
    re.IGNORECASE,
)


class Judgement(NamedTuple):
    """A row of `judgements`. `text` is what the judge read, and `score` is from 0 to 1."""

    round: int
    seat: str
    criterion: str
    text: str
    score: float | None
    labeller: str


def anonymised(text: str, groups: Iterable[str]) -> str:
    """Without the names of seats, groups and workers, or a scaffold's name and headings."""
    names = "|".join(map(re.escape, sorted(groups, key=len, reverse=True)))
    text = re.sub(rf"\b(?:(?:worker|agent)[ #_-]*\d+|(?:{names})(?:-\d+)?)\b", "someone", text, flags=re.IGNORECASE)
    return " ".join(_GIVEAWAYS.sub(" ", text).split())


def judgements(episode: Episode, turns: pl.DataFrame, each: int) -> pl.DataFrame:
    """Of at most `each` reasons of every worker, drawn at random and read in a random order."""
    random, sample = episode.random("judged"), []
    written = turns.filter(pl.col("reason") != "").select("seat", "round", "reason")
    for own in written.partition_by("seat") if episode.seats("judge") else ():
        sample += random.sample(own.rows(), min(each, len(own)))
    random.shuffle(sample)
    groups = {seat.group for seat in episode.seats("worker")}
    texts = [anonymised(reason, groups) for _, _, reason in sample]
    rows = [
        Judgement(number, seat, criterion.name, text, score, labeller(episode))
        for criterion in CRITERIA.values()
        for (seat, number, _), text, score in zip(sample, texts, judge(episode, criterion, texts), strict=True)
    ]
    return table(Judgement, rows)
