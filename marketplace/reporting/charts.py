"""What markets' charts share."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from marketplace.reporting.specs import Chart, Tables


def levels(heights: Mapping[str, float]) -> pl.DataFrame:
    """Returns a chart's `marks`: a level line for each label."""
    return pl.DataFrame({"label": list(heights), "y": list(heights.values())}, {"label": pl.String, "y": pl.Float64})


def fixed_or_drawn(fixed: Chart, drawn: Chart) -> tuple[Chart, Chart]:
    """Returns two charts: one for fixed settings, and one for seeds that draw their own and so share no benchmark.

    An episode gives points to only one of the two, by the column `is_drawn` of its table `benchmarks`.
    """

    def only(chart: Chart, *, is_drawn: bool) -> Chart:
        def data(tables: Tables) -> pl.DataFrame:
            return chart.data(tables).filter(tables["benchmarks"]["is_drawn"].item() == is_drawn)

        return replace(chart, data=data)

    return only(fixed, is_drawn=False), only(drawn, is_drawn=True)
