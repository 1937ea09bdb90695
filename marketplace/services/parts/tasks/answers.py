"""A task with its key, and when two answers are the same."""

import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

_TYPED = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2212", "''\"\"--")  # curly quotes, a dash and a minus
_NUMBERS = (  # each way to write one, and what its comma stands for
    (re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d{1,3})?"), ""),
    (re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"), ""),
    (re.compile(r"[-+]?\d+,\d+"), "."),
)


class Task(NamedTuple):
    text: str
    key: str


def agree(one: str, other: str) -> bool:
    """Case, spacing, quotes, a full stop and the spelling of a number do not count. Words around an answer do.

    So 3.10 is 3.1: a price or a measure is a far likelier answer than a version, and spreadsheets drop such zeros.
    """
    return not _readings(one).isdisjoint(_readings(other))


def _readings(answer: str) -> set[str | Decimal]:
    text = unicodedata.normalize("NFKC", answer).casefold().translate(_TYPED)
    text = " ".join(text.split()).rstrip(".").strip("\"'` ").rstrip(".") or text
    number = next((Decimal(text.replace(",", comma)) for form, comma in _NUMBERS if form.fullmatch(text)), None)
    return {re.sub(" ?, ?", ",", text)} | (set() if number is None else {number})
