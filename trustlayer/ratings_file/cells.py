"""Ids and numbers, a column at a time."""

import re
import unicodedata
from typing import NamedTuple

import polars as pl

from trustlayer._io.files import quoted
from trustlayer.errors import Unreadable
from trustlayer.tables.reader import SHEET_ERROR

ADDRESS = r"^0[xX][0-9a-fA-F]{40}$"
_WITH_ADDRESS = r"(?i)^(eip155:)?([0-9]+:)?0x[0-9a-f]{40}([:#/][0-9]+)?$"  # its chain and a token's id may go with it
WORDS = {
    **dict.fromkeys(["positive", "true", "t", "yes"], 1.0),
    "neutral": 0.0,
    **dict.fromkeys(["negative", "false", "f", "no"], -1.0),
}

_ROUNDED = "was rounded by a spreadsheet or as a float, so two ids may have become one. Export that column as text."
_NOT_IDS = {
    "^$": "",
    "\n": "runs over two lines. Is a quote left open?",
    r"^(NULL|null|\\N|#?N/A|n/a|NaN)$": "stands for a missing cell. Fill it in, or remove the row.",
    f"^{SHEET_ERROR.pattern}$": "is a spreadsheet's error. Fix it, or remove the row.",
    r"^([0-9]([.,][0-9]+)?[eE]\+[0-9]+|[0-9]\.[0-9]+[eE][0-9]+|[0-9]{16,}\.0+)$": _ROUNDED,
    r"^([0-9]+ days?, )?[0-9]+:[0-5][0-9]:00$": "is what a spreadsheet makes of an id like 8453:12. Save it as text.",
    r"^[? ]+$": "has lost its letters. Save the file again as UTF-8.",
}
_NOTHING = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "NaN", "nan", "\\N", "-"]
_NUMBER = re.compile(r"\s*[-+\u2212]?[.,]?\d[\d.,]*(e[-+]?\d+)?\s*%?\s*", re.IGNORECASE)
_DECORATION = r"[\s'\u2019$€£%]|(?i:stars?$)"
_TWO_NUMBERS = r"[0-9][\s'\u2019]+[0-9]{1,2}([^0-9]|$)"  # a gap that parts no thousands
_MINUS = r"^[\u2212\u2013](.+)$|^\((.+)\)$|^(.+)-$"  # as typesetters and accountants write it
_ACCOUNTING_ZERO = r"^\s*([$€£]\s*-|-\s*[$€£])\s*$"
_SPELT = {
    ".": r"^[-+]?([0-9]*|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})(\.[0-9]*)?([eE][-+]?[0-9]+)?$",
    ",": r"^[-+]?([0-9]*|[1-9][0-9]{0,2}(\.[0-9]{3})+)(,[0-9]*)?([eE][-+]?[0-9]+)?$",
}


def is_number(cell: str) -> bool:
    return len(cell) < 50 and _NUMBER.fullmatch(cell) is not None


def refuse(table: pl.DataFrame, role: str, wrong: pl.Series, cause: str) -> None:
    """Names the first row where `wrong` holds, if there is one."""
    if count := wrong.sum():
        row = table.filter(wrong).row(0, named=True)
        others = f" ({count:,} rows are like it.)" if count > 1 else ""
        found = (
            f"the {role} {quoted(row[role])} {cause}"
            if row[role]
            else f"the {role} cell is empty. Fill it in, or remove the row."
        )
        raise Unreadable(f"line {row['line']}: {found}{others}")


def is_blank(cells: pl.Series) -> pl.Series:
    return cells.is_in(_NOTHING)


def plain_id(name: str) -> str:
    """Returns an id as `read_ids` spells it."""
    name = name.strip()
    return name.lower() if re.match(_WITH_ADDRESS, name) else unicodedata.normalize("NFC", name)


def read_ids(table: pl.DataFrame, role: str) -> pl.Series:
    """Reads ids as text, so that 007 is not 7. Only an address is the same in any letter case."""
    cells = table[role]
    names = cells.unique().drop_nulls()
    for pattern, cause in _NOT_IDS.items():
        if (wrong := names.filter(names.str.contains(pattern))).len():
            refuse(table, role, cells.is_in(wrong.implode()), cause)
    long = names.filter(names.str.contains("^[0-9]{17,}$"))
    if len(long) and long.str.contains("^[0-9]{15}0+$").all():  # a spreadsheet keeps 15 digits
        refuse(table, role, cells.is_in(long.implode()), _ROUNDED)
    if names.str.contains(r"^[0-9]+\.0+$").all():  # a data frame wrote whole numbers as floats
        plain = names.str.replace(r"\.0+$", "")
    else:
        plain = names.str.to_lowercase().zip_with(names.str.contains(_WITH_ADDRESS), names.str.normalize("NFC"))
    return cells if (plain == names).all() else cells.replace(names, plain)


def read_count(table: pl.DataFrame, role: str, *, needed: bool) -> pl.Series:
    """Reads whole numbers from 0 on, which a node gives in hex. A blank is null, unless the cell is `needed`."""
    cells = table[role].str.replace(r"[.,]0{1,2}$", "").str.replace_all(r"[\s'.,]([0-9]{3})", "$1")
    counts = cells.str.to_integer(strict=False).fill_null(
        cells.str.extract("^0x(.+)").str.to_integer(base=16, strict=False)
    )
    refuse(table, role, (counts.fill_null(-1) < 0) & (~is_blank(cells) | needed), "is not a whole number of 0 or more.")
    return counts.cast(pl.Float64)


class Notation(NamedTuple):
    """Of numbers: the decimal `mark` if the user gave one, and whether the file shows signs of decimal `commas`."""

    mark: str | None
    commas: bool


def read_numbers(table: pl.DataFrame, role: str, notation: Notation) -> pl.Series:
    """Reads numbers, with null where a cell is not a finite one. The whole column settles whether 1,234 is about 1."""
    numbers = table[role].cast(pl.Float64, strict=False)
    if numbers.null_count() or notation.mark == "," or notation.commas:
        cells = table[role].str.normalize("NFKC")
        cells = cells.set(cells.str.contains(_TWO_NUMBERS), None)
        cells = cells.str.replace(_ACCOUNTING_ZERO, "0")
        cells = cells.str.replace_all(_DECORATION, "").str.replace(_MINUS, "-$1$2$3")
        point, comma = (_spelt_with(cells, mark) for mark in ".,")
        mark = notation.mark or _decimal_mark(table, role, point, comma, notation.commas)
        numbers = comma if mark == "," else point
        _refuse_mixed_units(table.filter(numbers != 0), role)
    return numbers.set(~numbers.is_finite().fill_null(False), None)


def _refuse_mixed_units(table: pl.DataFrame, role: str) -> None:
    """Raises if a column mixes units.

    Beside 80%, 0.5 could be a half or a two-hundredth. Beside $5, 3 is dollars too.
    """
    units = table[role].str.extract(r"([$€£%])")
    if (unit := units.drop_nulls().first()) is not None:
        others = (units != unit).fill_null(unit == "%")
        refuse(table, role, others, f"is not in {unit!s}, as others are. Write them all in one unit.")


def _spelt_with(cells: pl.Series, mark: str) -> pl.Series:
    plain = cells.str.replace_all("," if mark == "." else ".", "", literal=True).str.replace(",", ".", literal=True)
    return plain.cast(pl.Float64, strict=False).set(~cells.str.contains(_SPELT[mark]), None)


def _decimal_mark(table: pl.DataFrame, role: str, point: pl.Series, comma: pl.Series, commas: bool) -> str:
    if point.null_count() != comma.null_count():
        return "." if point.null_count() < comma.null_count() else ","
    unsure = (point != comma).fill_null(False)
    if not commas:  # where commas are not decimal by custom, 1.234 is plain
        unsure &= table[role].str.contains(",", literal=True)
    refuse(table, role, unsure, "may have decimals or thousands. Say which with --decimal point or --decimal comma.")
    return "."
