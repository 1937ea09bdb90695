"""A file of ratings, and a file of who funded whom."""

import gc
import logging
from bisect import bisect_left
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from trustlayer._io.files import quoted, reading
from trustlayer.errors import TrustLayerError, Unreadable
from trustlayer.evidence.funding import Funding
from trustlayer.ratings_file import feedback
from trustlayer.ratings_file.cells import ADDRESS, WORDS, Notation, is_blank, read_count, read_ids, read_numbers, refuse
from trustlayer.ratings_file.columns import FUNDERS, RATINGS
from trustlayer.ratings_file.scale import infer_scale
from trustlayer.ratings_file.times import DATE_ORDERS, read_times, tell_span
from trustlayer.rules import Rating
from trustlayer.rules.tags import PERCENT, Curve, Scale, Selection, scale_of
from trustlayer.tables.reader import read_table

_log = logging.getLogger("trustlayer")
_DECIMALS = {None: None, "point": ".", ".": ".", "comma": ",", ",": ","}
_WILDEST = 1e100  # so that no sum of values overflows
_OF_WORDS = Scale(-1.0, 1.0)
_UNSEEN = r"""[\s\p{Cf}="']"""  # in an id: what a paste leaves, and a spreadsheet's ways to keep 007 as text
_OPTIONAL_IDS = ("funder", "owner")


class RatingsFile(NamedTuple):
    """`ratings` are the chosen tag's that stand, in order, with ids as text; `revoked` are those that do not.

    `evidence` names the optional fields that have a column. If the file has tags or the standard's columns, it is
    a registry's feedback: `evidence` then has "registry", and `selection` is not None. `agents` has every agent in
    the file, and `until` is the time of its last row, of any tag. Unless the file is `dated`, each time is a block's
    number.
    """

    ratings: list[Rating]
    evidence: frozenset[str]
    scale: Scale | Curve
    selection: Selection | None
    revoked: list[Rating]
    agents: list[str]
    dated: bool
    until: float

    def check_fading(self, half_life: float | None, window: float | None) -> None:
        """Refuses to count days in a file that has none."""
        if not self.dated and (half_life or window):
            raise TrustLayerError(
                "--half-life and --window count days, and the file has only block numbers. Add a column of times."
            )


def before_mark(times: Sequence[float]) -> int:
    """Returns how many of these sorted times come before the 70% mark. Equal times are never parted."""
    return bisect_left(times, times[len(times) * 7 // 10]) if times else 0


@contextmanager
def _uncollected() -> Iterator[None]:
    """Pauses the garbage collector.

    Rows make no cycles, and searching millions of them for some would double the time.
    """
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
    tag: str | None = None,
    tag2: str | None = None,
    scale: tuple[float, float] | str | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    hindsight: bool = True,
) -> RatingsFile:
    """Reads the ratings of one `tag`, by default the only one or else `starred`, and grades them on its scale.

    `columns` maps a role to a name in the header or a number from 1. `decimal` is `point` or `comma`. Without
    `hindsight`, as for a backtest, the scale is inferred from before the 70% mark, and a funder is followed only
    through rows up to the rating's own.
    """
    if date_order not in (None, *DATE_ORDERS):
        raise TrustLayerError(f"the order of a date is one of {', '.join(DATE_ORDERS)}, not {date_order!r}")
    if decimal not in _DECIMALS:
        raise TrustLayerError(f"the decimal mark is point or comma, not {decimal!r}")
    given = Scale.of(scale)
    with reading(path):
        table, names, separator = read_table(Path(path), replace(RATINGS, chosen=columns or {}))
        table = feedback.drop_unrelated(table, names, columns or {})
        notation = Notation(_DECIMALS[decimal], separator == ";" or _has_decimal_commas(table))
        dated = "time" in table
        table = feedback.mark_revoked(_in_order(_with_ids(table), notation, date_order), names)
        agents, until = table["rated"].unique(maintain_order=True).to_list(), table["time"][-1]
        if "funder" in table:
            table = table.with_columns(funder=pl.Series(_roots(table, hindsight)))
        table, selection = feedback.select_tag(table, names, tag, tag2)
        table, ends = _graded(_with_payments(table, notation), notation, given, selection, hindsight)
    evidence = frozenset({"payment", "funder", "outcome", "owner"}.intersection(table.columns))
    if selection:
        evidence |= {"registry"}
    standing, revoked = _ratings(table.filter(~pl.col("revoked"))), _ratings(table.filter("revoked"))
    return RatingsFile(standing, evidence, ends, selection, revoked, agents, dated, until)


def read_funders(path: str | Path) -> dict[str, str]:
    """Returns each wallet's first funder, from a table of the two. Of several rows for a wallet, the first counts."""
    with reading(path):
        table, _, _ = read_table(Path(path), FUNDERS)
        for role in FUNDERS.required:
            cells = table[role]
            fits = cells.str.contains(ADDRESS) | (is_blank(cells) & (role == "funder"))
            refuse(table, role, ~fits, "is not an address.")
    table = table.filter(~is_blank(table["funder"])).select(pl.col("wallet", "funder").str.to_lowercase())
    return dict(table.unique("wallet", keep="first", maintain_order=True).iter_rows())


def _has_decimal_commas(table: pl.DataFrame) -> bool:
    """Returns whether a file writes decimal commas.

    Beside a value of 4,5, a payment of 1.250 is not plainly one and a quarter.
    """
    return any(table[role].str.contains(",[0-9]{1,2}$").any() for role in ("value", "payment") if role in table)


def _with_ids(table: pl.DataFrame) -> pl.DataFrame:
    table = table.with_columns(table[role].set(is_blank(table[role]), None) for role in _OPTIONAL_IDS if role in table)
    table = table.with_columns(read_ids(table, role) for role in ("rater", "rated", *_OPTIONAL_IDS) if role in table)
    _warn_of_twins(pl.concat([table["rater"].unique(), table["rated"].unique()]).unique())
    return feedback.qualify_agents(table)


def _in_order(table: pl.DataFrame, notation: Notation, date_order: str | None) -> pl.DataFrame:
    order = [role for role in ("block", "log", "entry") if role in table]
    table = table.with_columns(
        read_count(table, role, needed=role == "block" and "time" not in table) for role in order
    )
    if "time" not in table:
        return table.with_columns(time=pl.col("block")).sort(order, maintain_order=True)
    table = table.with_columns(time=read_times(table, notation, date_order)).sort("time", *order, maintain_order=True)
    tell_span(table)
    return table


def _with_payments(table: pl.DataFrame, notation: Notation) -> pl.DataFrame:
    if "payment" in table:
        paid = read_numbers(table, "payment", notation)
        wrong = ~paid.is_between(0, _WILDEST).fill_null(False) & ~is_blank(table["payment"])
        refuse(table, "payment", wrong, "is not an amount of 0 or more.")
        table = table.with_columns(paid)
    return feedback.read_outcomes(table) if "outcome" in table else table


def _graded(
    table: pl.DataFrame, notation: Notation, given: Scale | None, selection: Selection | None, hindsight: bool
) -> tuple[pl.DataFrame, Scale | Curve]:
    """Returns the table with its values from 0 for the worst to 1 for the best, and the scale that they were on."""
    scale: Scale | Curve
    if "raw" in table and ("decimals" in table or "value" not in table):
        if "decimals" not in table:
            raise Unreadable("it has raw values, and no column of their decimals. Add one, headed valueDecimals.")
        table = table.with_columns(value="raw")
    if len(table) and table["value"][0].lower() in WORDS:  # a word carries its own sign, whichever others occur
        if given not in (None, scale := _OF_WORDS):
            raise Unreadable(f"its values are words, whose scale is {scale}. Leave out --scale.")
        values = table["value"].str.to_lowercase().replace_strict(WORDS, default=None)
        refuse(table, "value", values.is_null(), "is not a word like positive, neutral or negative, as the first is.")
        _log.info(f"The scale is taken to be {scale}, as the values are words.")
    else:
        if "decimals" in table and table["value"].str.contains(r"\.[0-9]{3}$").any():
            notation = notation._replace(commas=True)  # raw values are whole, so 9.000 may well be nine thousand
        values = read_numbers(table, "value", notation)
        refuse(table, "value", values.is_null(), "is not a number.")
        refuse(table, "value", values.abs() > _WILDEST, "is too large for any scale.")
        if "decimals" in table:
            values = feedback.apply_decimals(table, values)
        standing, times = values.filter(~table["revoked"]), table["time"].filter(~table["revoked"])
        if selection:
            scale = scale_of(selection.tag, selection.tag2, given, standing)
        elif given or standing.is_empty():
            scale = given or PERCENT
        else:
            scale = infer_scale(standing.to_numpy(), 0 if hindsight else before_mark(times.to_list()))
    grades = pl.Series("value", scale.grade(values.to_numpy()))
    if (beyond := (~grades.is_between(0, 1) & ~table["revoked"]).arg_true()).len():
        first = f"{values[beyond[0]]:g} on line {table['line'][beyond[0]]}"
        _log.warning(f"values off the scale of {scale}: {len(beyond):,}, such as {first}.")
    return table.with_columns(grades), scale


def _warn_of_twins(ids: pl.Series) -> None:
    """Warns of ids that differ only in case.

    They may be one trader or two, and other chains' addresses do differ by case alone.
    """
    if len(odd := ids.filter(is_blank(ids))):
        _log.warning(f"{quoted(odd.sort()[0])} counts as an id. If it stands for a missing cell, remove its rows.")
    loose = (
        ids.str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace_all(_UNSEEN, "")
        .str.replace(r"^0*([0-9]+)(\.0)?$", "$1")
    )
    if (twins := loose.is_duplicated()).any():
        first, second = ids.filter(loose == loose.filter(twins).min()).sort()[:2]
        _log.warning(
            f"ids such as {quoted(first)} and {quoted(second)} count as two. Respell one if they are the same."
        )


def _ratings(table: pl.DataFrame) -> list[Rating]:
    table = table.rename({"rated": "agent"})
    fields = [
        _listed(table[name]) if name in table else repeat(Rating._field_defaults[name]) for name in Rating._fields
    ]
    return list(map(tuple.__new__, repeat(Rating), zip(*fields, strict=False)))  # twice as fast as `_make`


def _listed(cells: pl.Series) -> list[Any]:
    """Makes one string for each id, rather than one for each row."""
    if cells.dtype != pl.String:
        return cells.to_list()
    names = cells.drop_nulls().unique().to_list()
    places = cells.cast(pl.Enum(names)).to_physical().cast(pl.Int64).fill_null(-1)
    return list(np.array([*names, None], dtype=object)[places.to_numpy()])


def _roots(table: pl.DataFrame, hindsight: bool) -> list[Hashable]:
    funding, roots = Funding(), []
    for funder, rater in table.select("funder", "rater").iter_rows():
        if funder not in (None, rater):
            funding.note(funder, rater)
        roots.append(funding.root(rater))
    return list(map(funding.root, roots)) if hindsight else roots
