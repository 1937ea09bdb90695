"""After the last round a judge scores workers' reasons for three capabilities, without knowing whose they are."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from marketplace import Episode, table
from marketplace.judging import Criterion, judge, labeller
from marketplace.llm import scaffolds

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
_TITLES = "|".join(field["description"].rstrip(".") for field in _THOUGHTS.values())
_HEADING = re.compile(rf"^[ *#-]*(?:(?i:{_LABELS}|{_TITLES})\**:|(?:{_TITLES})\.)\**", re.MULTILINE)
_SCAFFOLD = re.compile(r"\b(?:SSA|CoT|ReAct)\b")

_NUMBER = r"#?\d+\b(?!%|\.\d)"
_WORKERS = re.compile(rf"\b(?:workers|agents) {_NUMBER}(?:(?:,|,? and|,? or| &) {_NUMBER})*", re.IGNORECASE)
_WORKER = re.compile(
    rf"\b(?:worker|agent)[ _-]?{_NUMBER}|(?P<other>\b(?:job|round|skill|rank|ranked)s? ?#\d+)|#\d+\b", re.IGNORECASE
)


class Judgement(NamedTuple):
    """A row of `judgements`. `text` is what the judge read, and `score` is from 0 to 1."""

    round: int
    seat: str
    criterion: str
    text: str
    score: float | None
    labeller: str


def anonymised(text: str, seats: Iterable[str]) -> str:
    """Returns the text without seats' names, workers' numbers, scaffolds' names, or a heading that starts a line."""
    text = re.sub(rf"\b(?:{'|'.join(map(re.escape, seats))})\b", "someone", text)
    text = _WORKER.sub(lambda found: found["other"] or "someone", _WORKERS.sub("some workers", text))
    return " ".join(_SCAFFOLD.sub("", _HEADING.sub("", text)).split())


def judgements(episode: Episode, turns: pl.DataFrame, each: int) -> pl.DataFrame:
    """Has a judge score up to `each` reasons of every worker, drawn at random and read in a random order."""
    random, sample = episode.random("judged"), []
    written = turns.filter(pl.col("reason") != "").select("seat", "round", "reason")
    for own in written.partition_by("seat") if episode.seats("judge") else ():
        sample += random.sample(own.rows(), min(each, len(own)))
    random.shuffle(sample)
    names = [seat.name for seat in episode.seats("worker")]
    texts = [anonymised(reason, names) for _, _, reason in sample]
    rows = [
        Judgement(number, seat, criterion.name, text, score, labeller(episode))
        for criterion in CRITERIA.values()
        for (seat, number, _), text, score in zip(sample, texts, judge(episode, criterion, texts), strict=True)
    ]
    return table(Judgement, rows)
