"""A task with its key, and when two answers are the same."""

import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

_TYPED = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2212\u2044", "''\"\"--/")  # curly quotes, dashes, a slash
_RAISED = re.compile("[\u2070\u00b9\u00b2\u00b3\u2074-\u207b\u207f]+")
_JOINED = re.compile(r"(?<=\d)[\u2080-\u2089\u00bc-\u00be\u2150-\u215e]+")  # a base or a fraction, after a digit
_NUMBERS = (  # each way to write one, and what its comma stands for. With a leading zero it is a code.
    (re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[-+]?\d{1,3})?"), ""),
    (re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"), ""),
    (re.compile(r"[-+]?(0|[1-9]\d*),\d+"), "."),
)
_MAY_BE_VERSION = re.compile(r"\d+\.\d*[1-9]0+")
_ASKS_NAME = re.compile(r"(?i)\b(which|version|release|section|chapter|verse|clause|article)\b")
_ASKS_AMOUNT = re.compile(
    r"(?i)[$€£%]|(?<![\d./-])\d{1,3}(?!\d|[./-]\d+[./-])|\bhow (much|many|long|far|tall|fast)\b|"
    r"\b(cost|price|calculate|compute|solve|average|mean|sum|total|half|percent|probability)s?\b"
)
_ASKS_CASE = re.compile(r"(?i)(upper|lower|title|camel|snake)[ -]?case|capitali[sz]|capital letters|case.sensitive")
_QUOTED = re.compile(r"""(["'`])\s*(.*?)\s*\1""")
_WORD = re.compile(r"(\d ?)?([^\W\d]+)")
_MILLI_OR_MEGA = re.compile(r"(?i)(?!pm$)[mp](w|wh|v|a|j|n|pa|hz|m|g|s|f|h|ev|sv|gy|\u03c9)")  # or pico and peta
_BITS_OR_BYTES = re.compile(r"[kKMGT]i?[bB](ps)?")
_GENOTYPE = re.compile(r"(?i)(?!ii$|xx$)(([a-z])\2)+")
_ELEMENT_OR_TWO = {"Co", "Cs", "Cu", "Hf", "Ho", "Nb", "Ni", "Os", "Pb", "Po", "Sc", "Si", "Sn"}  # as Co is not CO


class Task(NamedTuple):
    text: str
    key: str


def agree(one: str, other: str, task: str = "") -> bool:
    """Returns whether a careful marker would take two answers to the `task` for the same.

    Case, spacing, quotes, a full stop and the spelling of a number do not count, unless they carry the meaning, as in
    mW and MW. 3.10 is 3.1 only where the task asks for an amount, since it may be a version.
    """
    one, other = _tidy(one), _tidy(other)
    is_amount = bool(_ASKS_AMOUNT.search(task)) and not _ASKS_NAME.search(task)
    if (number := _read_number(one, is_amount)) is not None and number == _read_number(other, is_amount):
        return True
    one, other = (re.sub(" ?, ?", ",", text) for text in (one, other))
    if one.casefold() != other.casefold() or _ASKS_CASE.search(task):
        return one == other
    if any(a in _ELEMENT_OR_TWO and b.isupper() for a, b in ((one, other), (other, one))):
        return False
    words = zip(_WORD.findall(one), _WORD.findall(other), strict=False)
    return not any(_case_matters(a, b, bool(digit)) for (digit, a), (_, b) in words)


def _tidy(answer: str) -> str:
    """Normalises an answer.

    Unicode's compatibility form would make 102 of 10², and 11/2 of 1½, so those are parted first.
    """
    text = _JOINED.sub(r" \g<0>", _RAISED.sub(r"^\g<0>", answer))
    text = unicodedata.normalize("NFKC", text).translate(_TYPED)
    bare = " ".join(text.split()).rstrip(".")
    while quoted := _QUOTED.fullmatch(bare):  # only in pairs, since 5' is not 5"
        bare = quoted[2].rstrip(".")
    return bare or text


def _read_number(text: str, is_amount: bool) -> Decimal | None:
    if _MAY_BE_VERSION.fullmatch(text) and not is_amount:
        return None
    text = text.lower()
    return next((Decimal(text.replace(",", comma)) for form, comma in _NUMBERS if form.fullmatch(text)), None)


def _case_matters(one: str, other: str, follows_number: bool) -> bool:
    """Returns whether two spellings of a word are two units or two genotypes."""
    if one == other:
        return False
    has_inner_capital = any(re.search("[a-z][A-Z]", word) for word in (one, other))
    if one[0] != other[0] and (follows_number or has_inner_capital) and _MILLI_OR_MEGA.fullmatch(one):
        return True
    if _BITS_OR_BYTES.fullmatch(one) and _BITS_OR_BYTES.fullmatch(other):
        return ("b" in one) != ("b" in other)
    return {one, other} == {"mL", "ML"} or (_GENOTYPE.fullmatch(one) is not None and not follows_number)
