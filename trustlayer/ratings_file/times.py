"""Dates and Unix times, a column at a time."""

import logging
import re
from datetime import UTC, datetime

import polars as pl

from trustlayer.ratings_file.cells import Notation, read_numbers, refuse

DATE_ORDERS = {"dmy": ["%d %m %y", "%d %m %Y"], "mdy": ["%m %d %y", "%m %d %Y"], "ymd": ["%y %m %d"]}

_log = logging.getLogger("trustlayer")
_DAY = 86_400
_LAST = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_SMALL = 1e8  # 1973, in Unix seconds
_SPREADSHEET_EPOCH = 25_569  # 1970, in days from a spreadsheet's day 0
_IN_ANY_ORDER = ["%Y %m %d", "%Y %B %d", "%d %B %y", "%d %B %Y", "%B %d %y", "%B %d %Y"]
_CLOCK = (
    r"(?i)(?:T|\s|^)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    r"\s*(?P<half>[ap]\.?\s?m\.?)?\s*(?:Z|UTC|GMT)?\s*(?:(?P<sign>[-+])(?P<hours>[0-9]{1,2}):?(?P<minutes>[0-9]{2})?)?"
)
_COMPACT = r"^((?:19|20)[0-9]{2})(0[1-9]|1[0-2])([0-3][0-9])(?:T?([0-2][0-9])([0-5][0-9])([0-5][0-9])?Z?)?(?:\.0)?$"
_YEAR_LAST = r"^([0-3]?[0-9])([0-3][0-9])((?:19|20)[0-9]{2})$"  # 15012024, whose first zero a spreadsheet drops
_DOTTED_CLOCK = r"(\.[0-9]{4} [0-9]{1,2})\.([0-9]{2})(?:\.([0-9]{2}))?$"  # as in Finland
_FILLER = r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|([0-9])(?:st|nd|rd|th)\b|\b(?:at|of|utc)\b|z$|\(.*\)|(sep)t\b"
_DATE = re.compile(
    r"(?i)(\w+,? )?(\d{1,4}(\W+|[年년] ?)\d\d?(\W+|[月월] ?)|\d\d?\w*\W+\w{3,9}\W+|[a-z]{3,9}\W+\d\d?\w*\W+)\d"
)


def is_clock(cell: str) -> bool:
    return re.fullmatch(_CLOCK, cell.strip()[:60]) is not None


def is_time(cell: str) -> bool:
    """Returns whether a cell looks like a moment: a date, or a Unix time from 1973 on."""
    cell = cell.strip()[:100]
    return bool(re.match(rf"{_COMPACT}|\d{{9,19}}([.,]\d*)?$", cell) or (_DATE.match(cell) and not is_clock(cell)))


def spelt_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


def read_times(table: pl.DataFrame, notation: Notation, order: str | None) -> pl.Series:
    """Returns Unix seconds. A time without a zone is in UTC."""
    if "clock" in table:
        table = table.with_columns(time=(pl.col("time") + " " + pl.col("clock")).str.strip_chars())
    for pattern, spelt in ((_COMPACT, "$1-$2-$3 $4:$5:$6"), (_YEAR_LAST, "$1/$2/$3")):
        if table["time"].str.contains(pattern).all():
            table = table.with_columns(pl.col("time").str.replace(pattern, spelt).str.strip_chars_end(" :"))
    dated = table["time"].str.contains(r"[0-9][-/:年년]|[a-zA-Z]{3}|^[0-9]{1,4}\. ?[0-9]{1,2}\. ?[0-9]")
    seconds = pl.repeat(None, len(table), dtype=pl.Float64, eager=True)
    if dated.any():
        seconds.scatter(dated.arg_true(), _from_dates(table.filter(dated), order))
    if not dated.all():
        seconds.scatter((~dated).arg_true(), _from_numbers(table.filter(~dated), notation, dated.any()))
    wrong = ~seconds.is_between(0, _LAST).fill_null(False)
    refuse(table, "time", wrong, "is not a date or a Unix time from 1970 on. Write it like 2024-01-31 14:05:00+01:00.")
    return seconds


def tell_span(table: pl.DataFrame) -> None:
    """Logs the span of rows in order of time. One mistyped year would fade every other rating, so it is named."""
    times, edge = table["time"], max(len(table) // 100, 1)
    _log.info(f"The ratings run from {spelt_time(times[0])} to {spelt_time(times[-1])}.")
    if len(times) > 2:
        reach = max(times[-1 - edge] - times[edge], 300 * _DAY)  # less than a slip of one year
        if len(far := table.filter(~times.is_between(times[edge] - reach, times[-1 - edge] + reach))):
            last = f"{spelt_time(far['time'][-1])} on line {far['line'][-1]}"
            _log.warning(f"times far from the rest: {len(far):,}, such as {last}. Is a year mistyped?")


def _from_numbers(table: pl.DataFrame, notation: Notation, among_dates: bool) -> pl.Series:
    rounded = table["time"].str.contains(r"^[0-9]([.,][0-9]{1,5})?[eE]\+[0-9]+$")
    refuse(table, "time", rounded, "has been rounded. Export that column in full.")
    numbers = read_numbers(table, "time", notation)
    if among_dates or (numbers >= _SMALL).any():
        small = numbers.is_between(0, _SMALL, "left")
        refuse(table, "time", small, "is a small number among dates or Unix times. Write them all alike.")
    elif numbers.is_between(30_000, 60_000).all():  # 1982 to 2064
        _log.info("The times are read as a spreadsheet's day numbers.")
        return ((numbers - _SPREADSHEET_EPOCH) * _DAY).round(3)
    else:
        _log.info("The times are small, and are read as seconds. If they are dates, write them like 2024-01-31.")
    # 1e11 is the year 5138 in seconds and 1973 in milliseconds; and so on for micro- and nanoseconds.
    return numbers / 1000.0 ** sum((numbers >= limit).cast(pl.Float64) for limit in (1e11, 1e14, 1e17))


def _from_dates(table: pl.DataFrame, order: str | None) -> pl.Series:
    cells = table["time"].str.replace(_DOTTED_CLOCK, "$1:$2:$3").str.strip_suffix(":")
    spelt = cells.str.replace(_CLOCK, " ")
    if order is None and re.match(r"\d+\. ?\d", spelt[0]):  # nobody writes the month first with dots
        order = "dmy"
    days = {one: _days(spelt, forms) for one, forms in DATE_ORDERS.items()}
    best = order or min(days, key=lambda one: days[one].null_count())
    for other, rival in days.items():
        if order is None and not rival.has_nulls():
            cause = f"has no clear order of day, month and year. Pass --date-order {best} or --date-order {other}."
            refuse(table, "time", rival != days[best], cause)
        refuse(table, "time", days[best].is_null() & rival.is_not_null(), f"is not in the order {best}.")
    return days[best] * _DAY + _time_of_day(cells)


def _days(cells: pl.Series, forms: list[str]) -> pl.Series:
    """Returns days since 1970. A long year that comes first, or a month's name, overrules the order in `forms`."""
    words = pl.col("time").str.to_lowercase().str.replace_all(_FILLER, "$1$2").str.extract_all("[0-9]+|[a-z]+")
    spelt = cells.unique().to_frame().with_columns(words=words.list.join(" "))
    tries = [pl.col("words").str.to_date(form, strict=False).cast(pl.Int64) for form in forms + _IN_ANY_ORDER]
    days = spelt.select(pl.coalesce(pl.when(day >= 0).then(day) for day in tries)).to_series()
    return cells.replace_strict(spelt["time"], days.cast(pl.Float64))


def _time_of_day(cells: pl.Series) -> pl.Series:
    """Returns seconds after midnight in UTC; null if no clock shows such a time."""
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
