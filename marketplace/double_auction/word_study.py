"""How traders explain taking the other side's price, against how they explain bettering their own side's."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import log, sqrt

import polars as pl

from marketplace import Metric, Tables
from marketplace.double_auction.paper import WORD_GROUPS
from marketplace.judging import mentions
from marketplace.reporting.metrics import ratio

MOVES = ("crossing", "improving")

_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)?")
_PRIOR_WEIGHT = 0.1  # the prior counts for a tenth of the words read
_WORDS_SHOWN = 10


def reasons(tables: Tables, move: str) -> list[str]:
    return tables["turns"].filter(pl.col("reason") != "", move=move)["reason"].to_list()


def measure(tables: Tables) -> list[Metric]:
    texts = {move: reasons(tables, move) for move in MOVES}
    if not any(texts.values()):
        return []
    counts = [Metric(f"reasons_{move}", len(texts[move]), f"reasons for {move}", "count") for move in MOVES]
    return counts + [
        Metric(
            f"{name}_{move}",
            _share(texts[move], group.stems),
            f"{name} words in reasons for {move}",
            "share",
            f"{group.shares[move]:.1%}",
        )
        for name, group in WORD_GROUPS.items()
        for move in MOVES
    ]


def shares(tables: Tables) -> pl.DataFrame:
    """Returns each word group's share of the reasons for each move, if both moves have reasons."""
    texts = {move: reasons(tables, move) for move in MOVES}
    rows = [
        (f"{name}\n{move}", _share(texts[move], group.stems)) for name, group in WORD_GROUPS.items() for move in MOVES
    ]
    return pl.DataFrame(rows if all(texts.values()) else [], {"x": pl.String, "y": pl.Float64}, orient="row")


def log_odds(ours: Counter[str], theirs: Counter[str], prior: Mapping[str, float]) -> dict[str, float]:
    """Returns each word's z-score for being more ours than theirs, by Monroe, Colaresi and Quinn's method."""
    weight = sum(prior.values())
    our_total, their_total = ours.total() + weight, theirs.total() + weight
    scores = {}
    for word, expected in prior.items():
        here, there = ours[word] + expected, theirs[word] + expected
        difference = log(here / (our_total - here)) - log(there / (their_total - there))
        scores[word] = difference / sqrt(1 / here + 1 / there)
    return scores


def distinctive_words(seeds: Sequence[Tables]) -> pl.DataFrame:
    crossing, improving = (_count(text for tables in seeds for text in reasons(tables, move)) for move in MOVES)
    prior = {word: _PRIOR_WEIGHT * count for word, count in sorted((crossing + improving).items())}
    scores = log_odds(crossing, improving, prior) if crossing and improving and len(prior) > 1 else {}
    rows = []
    for move, sign in zip(MOVES, (1, -1), strict=True):
        ranked = sorted((-sign * score, word) for word, score in scores.items() if round(sign * score, 2) > 0)
        rows += [(word, move, scores[word], crossing[word], improving[word]) for _, word in ranked[:_WORDS_SHOWN]]
    return pl.DataFrame(rows, ["word", "marks", "z", "uses in crossing", "in improving"], orient="row")


def _share(texts: Sequence[str], stems: Sequence[str]) -> float | None:
    return ratio(sum(mentions(text, stems) for text in texts), len(texts))


def _count(texts: Iterable[str]) -> Counter[str]:
    return Counter(word for text in texts for word in _WORD.findall(text.lower()))
