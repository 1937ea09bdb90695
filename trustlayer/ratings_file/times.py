"""Dates and Unix times, a column at a time."""

import logging
import re
from contextlib import suppress
from datetime import UTC, date, datetime

import polars as pl

from trustlayer.ratings_file.cells import Notation, read_numbers, refuse

DATE_ORDERS = ("dmy", "mdy", "ymd")

_log = logging.getLogger("trustlayer")
_DAY = 86_400
_EPOCH = date(1970, 1, 1)
_LAST = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_SMALL = 1e8  # 1973, in Unix seconds
_FAR = 300 * _DAY  # less than a slip of one year
_SPREADSHEET_EPOCH = 25_569  # 1970, in days from a spreadsheet's day 0
_CLOCK = (
    r"(?i)(?:T|\s|^)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    r"\s*(?P<half>[ap]\.?\s?m\.?)?\s*(?:Z|UTC|GMT)?\s*(?:(?P<sign>[-+])(?P<hours>[0-9]{1,2}):?(?P<minutes>[0-9]{2})?)?"
)
_COMPACT = r"^((?:19|20)[0-9]{2})(0[1-9]|1[0-2])([0-3][0-9])(?:T?([0-2][0-9])([0-5][0-9])([0-5][0-9])?Z?)?(?:\.0)?$"
_YEAR_LAST = r"^([0-3]?[0-9])([0-3][0-9])((?:19|20)[0-9]{2})$"  # 15012024, whose first zero a spreadsheet drops
_DOTTED_CLOCK = r"(\.[0-9]{4} [0-9]{1,2})\.([0-9]{2})(?:\.([0-9]{2}))?$"  # as in Finland
_ROUNDED = r"^[0-9]([.,][0-9]{1,5})?[eE]\+[0-9]+$"
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_FILLER = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\b(at|of|utc)\b|z$|\(.*\)")
_UNITS = str.maketrans("年月日년월일", "      ")  # year, month and day in Chinese, Japanese and Korean


def is_clock(cell: str) -> bool:
    return re.fullmatch(_CLOCK, cell.strip()[:60]) is not None


def is_time(cell: str) -> bool:
    """Whether a cell is plainly a moment: a date, or a Unix time from 1973 on."""
    cell = cell.strip()[:100]
    if re.match(_COMPACT, cell) or re.fullmatch(r"\d{9,19}([.,]\d*)?", cell):
        return True
    return any(_day(re.sub(_CLOCK, " ", cell), order) is not None for order in DATE_ORDERS)


def read_times(table: pl.DataFrame, notation: Notation, order: str | None) -> pl.Series:
    """In Unix seconds. A time without a zone is in UTC."""
    if "clock" in table:
        table = table.with_columns(time=(pl.col("time") + " " + pl.col("clock")).str.strip_chars())
    if table["time"].str.contains(_COMPACT).all():
        spelt = pl.col("time").str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6").str.strip_chars_end(" :")
        table = table.with_columns(time=spelt)
    elif table["time"].str.contains(_YEAR_LAST).all():
        table = table.with_columns(time=pl.col("time").str.replace(_YEAR_LAST, "$1/$2/$3"))
    dated = table["time"].str.contains(r"[0-9][-/:年년]|[a-zA-Z]{3}|^[0-9]{1,4}\. ?[0-9]{1,2}\. ?[0-9]")
    seconds = pl.repeat(None, len(table), dtype=pl.Float64, eager=True)
    if dated.any():
        seconds.scatter(dated.arg_true(), _from_dates(table.filter(dated), order))
    if not dated.all():
        plain = table.filter(~dated)
        refuse(plain, "time", plain["time"].str.contains(_ROUNDED), "has been rounded. Export that column in full.")
        numbers = read_numbers(plain, "time", notation)
        if dated.any() or (numbers >= _SMALL).any():
            cause = "is a small number among dates or Unix times. Write them all alike."
            refuse(plain, "time", numbers.is_between(0, _SMALL, "left"), cause)
        seconds.scatter((~dated).arg_true(), _from_numbers(numbers))
    wrong = ~seconds.is_between(0, _LAST).fill_null(False)
    refuse(table, "time", wrong, "is not a date or a Unix time from 1970 on. Write it like 2024-01-31 14:05:00+01:00.")
    return seconds


def spelt_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


def tell_span(table: pl.DataFrame) -> None:
    """Of rows in order of time. One mistyped year would fade every other rating, so a far outlier is named."""
    times = table["time"]
    _log.info(f"The ratings run from {spelt_time(times[0])} to {spelt_time(times[-1])}.")
    if len(times) > 2:
        edge = max(len(times) // 100, 1)
        first, last = times[edge], times[-1 - edge]
        reach = max(last - first, _FAR)
        if len(far := table.filter(~times.is_between(first - reach, last + reach))):
            _log.warning(
                f"times far from the rest: {len(far):,}, such as {spelt_time(far['time'][-1])} "
                f"on line {far['line'][-1]}. Is a year mistyped?"
            )


def _from_numbers(numbers: pl.Series) -> pl.Series:
    if numbers.is_between(30_000, 60_000).all() and not numbers.has_nulls():  # 1982 to 2064
        _log.info("The times are read as a spreadsheet's day numbers.")
        return ((numbers - _SPREADSHEET_EPOCH) * _DAY).round(3)
    if (numbers < _SMALL).all() and not numbers.has_nulls():
        _log.info(
            "The times are too small to be Unix times of our day, and are read as seconds. "
            "If they are years or dates, write them like 2024-01-31."
        )
    # 1e11 is the year 5138 in seconds and 1973 in milliseconds; and so on for micro- and nanoseconds.
    steps = sum((numbers >= limit).cast(pl.Float64) for limit in (1e11, 1e14, 1e17))
    return numbers / 1000.0**steps


def _from_dates(table: pl.DataFrame, order: str | None) -> pl.Series:
    cells = table["time"].str.replace(_DOTTED_CLOCK, "$1:$2:$3").str.strip_suffix(":")
    days = cells.str.replace(_CLOCK, " ")
    spelt = days.unique(maintain_order=True).to_list()
    readings = {one: _days(spelt, one) for one in ([order] if order else _usual_orders(spelt[0]))}
    most = max(map(len, readings.values()))
    (first, reading), *rivals = [(one, found) for one, found in readings.items() if len(found) == most]
    if rivals and most == len(spelt):
        differs = days.is_in([day for day in spelt if any(reading[day] != rival[day] for _, rival in rivals)])
        flags = " or ".join(f"--date-order {one}" for one in (first, *dict(rivals)))
        cause = f"has no clear order of day, month and year. Pass {flags}."
        refuse(table, "time", differs, cause)
    if most < len(spelt) and any(_day(spelt[most], other) is not None for other in DATE_ORDERS):
        cause = f"is not in the order {first}, as {'--date-order asks' if order else 'the dates before it are'}."
        refuse(table, "time", days == spelt[most], cause)
    return days.replace_strict(reading, default=None, return_dtype=pl.Float64) * _DAY + _time_of_day(cells)


def _usual_orders(day: str) -> tuple[str, ...]:
    """Nobody writes the month first with dots."""
    return ("dmy",) if re.match(r"\d+\. ?\d", day) else DATE_ORDERS


def _days(spelt: list[str], order: str) -> dict[str, int]:
    """Up to the first that does not fit."""
    found = {}
    for text in spelt:
        if (day := _day(text, order)) is None:
            break
        found[text] = day
    return found


def _day(text: str, order: str) -> int | None:
    """Days since 1970. A long year that comes first, or a month's name, overrules the order."""
    parts = re.findall(r"[0-9]+|[^\W0-9]+", _FILLER.sub(" ", text[:100].lower().translate(_UNITS).strip()))
    if len(parts) != 3:
        return None
    if len(parts[0]) == 4 and parts[0].isdigit():
        order = "ymd"
    elif parts[0].isalpha() or parts[1].isalpha():
        order = "mdy" if parts[0].isalpha() else "dmy"
    day, month, year = (parts[order.index(letter)] for letter in "dmy")
    named = [number for number, name in enumerate(_MONTHS, 1) if len(month) >= 3 and name.startswith(month)]
    with suppress(ValueError):
        if len(year) in (2, 4) and len(day) <= 2 and (named or len(month) <= 2):
            century = 0 if len(year) == 4 else 1900 if int(year) >= 70 else 2000
            return (date(century + int(year), named[0] if named else int(month), int(day)) - _EPOCH).days
    return None


def _time_of_day(cells: pl.Series) -> pl.Series:
    """Seconds after midnight in UTC; null if no clock shows such a time."""
    hour, minute, second, hours, minutes = (
        pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    half = pl.col("half").str.head(1).str.to_lowercase()
    on_the_day = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + (half == "p").cast(pl.Float64) * 12)
    zone = (hours * 60 + minutes) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    valid = (hour * 60 + minute <= 24 * 60) & (minute < 60) & (second < 61) & (hours < 24) & (minutes < 60)
    valid &= (hour <= 12) | half.ne_missing("a")
    clocks = cells.str.extract_groups(_CLOCK).struct.unnest()
    return clocks.select(pl.when(valid).then((on_the_day * 60 + minute - zone) * 60 + second)).to_series()
