"""A file of ratings, and a file of who funded whom."""

import gc
import logging
from bisect import bisect_left
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from trustlayer.errors import TrustLayerError, Unreadable
from trustlayer.files import quoted, reading
from trustlayer.funding import Funding
from trustlayer.ratings_file.cells import ADDRESS, WORDS, Notation, is_blank, read_ids, read_numbers, refuse
from trustlayer.ratings_file.columns import FUNDERS, RATINGS
from trustlayer.ratings_file.scale import infer_scale
from trustlayer.ratings_file.table import read_table
from trustlayer.ratings_file.times import DATE_ORDERS, read_times, tell_span
from trustlayer.rules import Rating
from trustlayer.tags import Scale

_log = logging.getLogger("trustlayer")
_DECIMALS = {None: None, "point": ".", ".": ".", "comma": ",", ",": ","}
_WILDEST = 1e100  # so that no sum of values overflows
_OF_WORDS = Scale(-1.0, 1.0)
_UNSEEN = r"""[\s\p{Cf}="']"""  # in an id: what a paste leaves, and a spreadsheet's ways to keep 007 as text
_FLAGS = [*WORDS, "y", "n", "1", "0", "1.0", "0.0"]


class RatingsFile(NamedTuple):
    """`ratings` are in order of time, with ids as text. `evidence` names the optional fields that have a column."""

    ratings: list[Rating]
    evidence: frozenset[str]
    scale: Scale


def before_mark(times: Sequence[float]) -> int:
    """How many of these sorted times come before the 70% mark. Equal times are never parted."""
    return bisect_left(times, times[len(times) * 7 // 10]) if times else 0


@contextmanager
def _uncollected() -> Iterator[None]:
    """Rows make no cycles, and searching millions of them for some would double the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_uncollected()
def read_ratings(
    path: str | Path,
    *,
    scale: tuple[float, float] | str | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    hindsight: bool = True,
) -> RatingsFile:
    """`columns` maps a role to a name in the header or a number from 1. `decimal` is `point` or `comma`.

    Without `hindsight`, as for a backtest, the scale is inferred from before the 70% mark, and a funder is followed
    only through rows up to the rating's own.
    """
    if date_order not in (None, *DATE_ORDERS):
        raise TrustLayerError(f"the order of a date is one of {', '.join(DATE_ORDERS)}, not {date_order!r}")
    if decimal not in _DECIMALS:
        raise TrustLayerError(f"the decimal mark is point or comma, not {decimal!r}")
    given = None if scale is None else Scale.parse(scale if isinstance(scale, str) else f"{scale[0]}:{scale[1]}")
    with reading(path):
        table, separator = read_table(Path(path), RATINGS, columns or {})
        if "payment" in table and "payment" not in (columns or {}):
            table = _without_flags(table)
        if worded := table["value"][0].lower() in WORDS:
            table = _from_words(table, given)
        notation = Notation(_DECIMALS[decimal], separator == ";" or _has_decimal_commas(table))
        table = _typed(table, notation, date_order).sort("time", maintain_order=True)
        tell_span(table)
        times = table["time"].to_list()
        shown = len(times) if hindsight else before_mark(times) or len(times)
        ends = _OF_WORDS if worded else given or _inferred(table, shown)
    values = (table["value"].to_numpy() - ends.worst) / (ends.best - ends.worst)
    if (beyond := np.flatnonzero((values < 0) | (values > 1))).size:
        first = table.row(int(beyond[0]), named=True)
        _log.warning(
            f"values off the scale of {ends}: {beyond.size:,}, such as {first['value']:g} on line {first['line']}."
        )

    raters, agents = _shared(table["rater"]), _shared(table["rated"])
    payments = table["payment"].to_list() if "payment" in table else repeat(None)
    funders = _roots(table, hindsight) if "funder" in table else repeat(None)
    ratings = list(map(Rating, raters, agents, values.tolist(), times, payments, funders))
    return RatingsFile(ratings, frozenset({"payment", "funder"}.intersection(table.columns)), ends)


def read_funders(path: str | Path) -> dict[str, str]:
    """Each wallet's first funder, from a table of the two. Of several rows for a wallet, the first counts."""
    with reading(path):
        table, _ = read_table(Path(path), FUNDERS, {})
        for role in FUNDERS.required:
            cells = table[role]
            fits = cells.str.contains(ADDRESS) | (is_blank(cells) & (role == "funder"))
            refuse(table, role, ~fits, "is not an address.")
    table = table.filter(~is_blank(table["funder"])).select(pl.col("wallet", "funder").str.to_lowercase())
    return dict(table.unique("wallet", keep="first", maintain_order=True).iter_rows())


def _without_flags(table: pl.DataFrame) -> pl.DataFrame:
    cells = table["payment"].unique()
    cells = cells.filter(~is_blank(cells))
    if cells.is_empty() or not cells.str.to_lowercase().is_in(_FLAGS).all():
        return table
    _log.info(
        "The payment column is left out, as it says only whether a rating was paid for. "
        "If it holds amounts, name it with --columns payment=COLUMN."
    )
    return table.drop("payment")


def _from_words(table: pl.DataFrame, given: Scale | None) -> pl.DataFrame:
    """A word carries its own sign, whichever others occur."""
    if given not in (None, _OF_WORDS):
        raise Unreadable(f"its values are words, whose scale is {_OF_WORDS}. Leave out --scale.")
    numbers = table["value"].str.to_lowercase().replace_strict(WORDS, default=None)
    refuse(table, "value", numbers.is_null(), "is not a word like positive, neutral or negative, as the first is.")
    _log.info(f"The scale is taken to be {_OF_WORDS}, as the values are words.")
    return table.with_columns(value=numbers.cast(pl.String))


def _has_decimal_commas(table: pl.DataFrame) -> bool:
    """Beside a value of 4,5, a payment of 1.250 is not plainly one and a quarter."""
    return any(table[role].str.contains(",[0-9]{1,2}$").any() for role in ("value", "payment") if role in table)


def _typed(table: pl.DataFrame, notation: Notation, date_order: str | None) -> pl.DataFrame:
    typed = {role: read_ids(table, role) for role in ("rater", "rated")}
    typed["value"] = read_numbers(table, "value", notation)
    refuse(table, "value", typed["value"].is_null(), "is not a number.")
    refuse(table, "value", typed["value"].abs() > _WILDEST, "is too large for any scale.")
    if "decimals" in table:
        places = read_numbers(table, "decimals", notation)
        refuse(table, "decimals", ~places.is_in(np.arange(19.0)).fill_null(False), "is not a whole number up to 18.")
        typed["value"] /= 10.0**places
    if "tag" in table and (other := table["tag"] != table["tag"][0]).any():
        tags = " and ".join(map(quoted, (table["tag"][0], table["tag"].filter(other)[0])))
        raise Unreadable(f"it has several tags, such as {tags}, whose units may differ. Keep the rows of one.")
    typed["time"] = read_times(table, notation, date_order)
    if "payment" in table:
        paid = read_numbers(table, "payment", notation)
        wrong = ~paid.is_between(0, _WILDEST).fill_null(False) & ~is_blank(table["payment"])
        refuse(table, "payment", wrong, "is not an amount of 0 or more.")
        typed["payment"] = paid
    if "funder" in table:
        known = table.with_columns(table["funder"].set(is_blank(table["funder"]), None))
        typed["funder"] = read_ids(known, "funder").fill_null(typed["rater"])
    ids = pl.concat([typed[role].unique().alias("id") for role in ("rater", "rated")]).unique().sort()
    _warn_of_twins(ids)
    if len(odd := ids.filter(is_blank(ids))):
        _log.warning(f"{quoted(odd[0])} counts as an id. If it stands for a missing cell, remove its rows.")
    return table.with_columns(**typed)


def _warn_of_twins(ids: pl.Series) -> None:
    """They may be one trader or two, and other chains' addresses do differ by case alone."""
    loose = (
        ids.str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace_all(_UNSEEN, "")
        .str.replace(r"^0*([0-9]+)(\.0)?$", "$1")
    )
    if (twins := loose.is_duplicated()).any():
        first, second = ids.filter(loose == loose.filter(twins)[0])[:2]
        _log.warning(
            f"ids such as {quoted(first)} and {quoted(second)} count as two. Respell one if they are the same."
        )


def _inferred(table: pl.DataFrame, shown: int) -> Scale:
    values = table["value"].to_numpy()
    scale = infer_scale(values[:shown])
    in_lower_half = (values > 0) & (values < (scale.worst + scale.best) / 2)
    if scale.worst >= 0 and (values[shown:] < 0).sum() > max(len(values) / 100, 1) and in_lower_half.any():
        raise Unreadable("values below zero come only after the 70% mark. Give the scale with --scale LOW:HIGH.")
    source = "the values" if shown == len(values) else "the first 70% of the ratings"
    _log.info(f"The scale is taken to be {scale}, from {source}. If it is not, pass --scale LOW:HIGH.")
    return scale


def _shared(ids: pl.Series) -> list[str]:
    """One string for each id, rather than one for each row."""
    names = ids.unique().to_list()
    shared: list[str] = np.array(names, dtype=object)[ids.cast(pl.Enum(names)).to_physical().to_numpy()].tolist()
    return shared


def _roots(table: pl.DataFrame, hindsight: bool) -> list[Hashable]:
    pairs = list(zip(table["funder"].to_list(), table["rater"].to_list(), strict=True))
    funding, roots = Funding(), []
    for funder, rater in pairs:
        if funder != rater:
            funding.note(funder, rater)
        if not hindsight:
            roots.append(funding.root(rater))
    if hindsight:
        root = {rater: funding.root(rater) for rater in table["rater"].unique()}
        return [root[rater] for _, rater in pairs]
    return roots
