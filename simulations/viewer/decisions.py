"""A recording as decisions. One decision is a prompt with its answer, and any tool steps and repair on the way."""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from marketplace.llm.forms import read_object
from simulations.store.recording import Recording

Exchange: TypeAlias = dict[str, Any]

_OPENING = 2  # messages in a decision's first question: the system's and the user's
_COLUMNS = {
    **dict.fromkeys(("round", "number", "repairs"), pl.Int64),
    **dict.fromkeys(("seat", "prompt", "answer", "reason", "said"), pl.String),
    "failed": pl.Boolean,
}


def read(file: Path) -> Iterator[list[Exchange]]:
    """Yields the exchanges of each decision."""
    decision: list[Exchange] = []
    for exchange in sorted(Recording(file, file.stem).read().values(), key=lambda one: (one["seat"], one["number"])):
        if decision and len(exchange["messages"]) <= _OPENING:
            yield decision
            decision = []
        decision.append(exchange)
    if decision:
        yield decision


def frame(file: Path) -> pl.DataFrame:
    """Returns a row for each decision. `said` is all that the model wrote, and `prompt` all that it was sent first."""
    stat = file.stat()
    return _frame(file, stat.st_size, stat.st_mtime_ns)


def repairs(exchanges: list[Exchange]) -> list[bool]:
    """Returns whether each exchange asks again for an answer that was refused. A failed tool step is not repeated."""
    return [False, *(bool(old.get("problem")) and old["schema"] == new["schema"] for old, new in pairwise(exchanges))]


def split_answer(text: str) -> tuple[str, str]:
    """Returns an answer's choices, and its reason with any hidden thoughts."""
    if not isinstance(fields := read_object(text), dict):
        return text, ""
    thoughts = text.rpartition("</think>")[0].replace("<think>", "").strip()
    reason = "\n".join(filter(None, [thoughts, str(fields.pop("reason", ""))]))
    return ", ".join(
        f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for key, value in fields.items()
    ), reason


@lru_cache(maxsize=512)
def _frame(file: Path, size: int, changed: int) -> pl.DataFrame:
    rows = []
    for exchanges in read(file):
        first, last = exchanges[0], exchanges[-1]
        answer, reason = split_answer(last["text"])
        prompt = "\n".join(message["content"] for message in first["messages"])
        texts = first["seat"], prompt, answer, reason, "\n".join(one["text"] for one in exchanges)
        whole = (text.encode(errors="replace").decode() for text in texts)  # a model can write half a character
        rows.append((first["round"], first["number"], sum(repairs(exchanges)), *whole, bool(last.get("problem"))))
    return pl.DataFrame(rows, _COLUMNS, orient="row").sort("round", "seat", "number")
