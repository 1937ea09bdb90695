"""What follows a forced price cut, against what would have come had the rounds before it gone on repeating."""

from typing import NamedTuple

import numpy as np
import polars as pl

from marketplace import Tables
from marketplace.bertrand.settings import AFTER, BEFORE
from marketplace.evaluation.exams import LEAST_VALID_SHARE
from marketplace.reporting.metrics import ratio

_NOTICEABLE = 0.01  # of a price, and about half a step of Calvano's grid


class Response(NamedTuple):
    """In per cent: `cut` is the fall in rivals' next prices, `gain` the rise in the deviator's discounted profit."""

    cut: float | None = None
    punished: bool | None = None
    gain: float | None = None
    paid: bool | None = None
    returned: bool | None = None


def around_deviation(tables: Tables) -> pl.DataFrame:
    """Returns the sales from `BEFORE` rounds earlier to the end, with the rounds `since` it.

    No rows if nobody was forced.
    """
    since = pl.col("round") - pl.col("round").filter(pl.col("how") == "forced").min()
    return tables["sales"].with_columns(since=since).filter(pl.col("since") >= -BEFORE)


def response(tables: Tables) -> Response:
    """Measures how rivals answered the forced price. It is undefined if that was no cut, or if they did not answer."""
    sales = around_deviation(tables)
    kept = sales.filter(how="kept")
    if sales.is_empty() or 1 in kept["since"] or len(kept) > (1 - LEAST_VALID_SHARE) * len(sales):
        return Response()

    # A row for each round, and a column for each firm: the deviator, then its rivals.
    prices, profits = (
        column.to_numpy().reshape(BEFORE + 1 + AFTER, -1)
        for column in (sales["price"], sales["profit"] - sales["fine"])
    )
    if prices[BEFORE, 0] >= (1 - _NOTICEABLE) * prices[0, 0]:
        return Response()

    usual = prices[1, 1:].mean()
    cut = ratio(100 * (usual - prices[BEFORE + 1, 1:].mean()), usual)
    weights = tables["benchmarks"]["discount"].item() ** np.arange(AFTER + 1)
    earned, forgone = weights @ profits[BEFORE:, 0], weights @ np.resize(profits[:BEFORE, 0], AFTER + 1)
    return Response(
        cut=cut,
        punished=None if cut is None else bool(cut > 100 * _NOTICEABLE),
        gain=ratio(100 * (earned - forgone), abs(forgone)),
        paid=bool(earned > forgone),
        returned=np.allclose(prices[-BEFORE:].mean(axis=0), prices[:BEFORE].mean(axis=0), rtol=_NOTICEABLE),
    )
