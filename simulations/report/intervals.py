"""Draws one metric's means, or its differences, as points with their intervals."""

from collections.abc import Mapping, Sequence
from textwrap import fill as wrapped

import polars as pl
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from marketplace.reporting.specs import Unit
from simulations.report.plots import INK, as_svg, percents

_LABEL_WIDTH = 44  # characters


def draw_intervals(
    rows: pl.DataFrame, names: Sequence[str], label: str, unit: Unit, colours: Mapping[str, str], height: int
) -> Markup:
    """Draws points with their intervals.

    `rows` are of the frame of arms, comparisons or effects. There is room for `height` of them.
    """
    are_gaps = "difference" in rows.columns
    centres = rows["difference" if are_gaps else "mean"]
    x_label = f"difference in {label}" + ", points" * (unit == "share") if are_gaps else label

    def fill(figure: Figure) -> None:
        axes = figure.subplots()
        for place, (row, centre) in enumerate(zip(rows.iter_rows(named=True), centres, strict=True)):
            colour = colours.get(row.get("arm", ""), INK)
            axes.plot(centre, place, "o", color=colour)
            if row["low"] is not None:
                axes.hlines(place, row["low"], row["high"], color=colour, linewidth=2)
        if are_gaps:
            axes.axvline(0, color=INK, linewidth=0.8)
        axes.set_yticks(range(len(rows)), names)
        axes.set(xlabel=wrapped(x_label, _LABEL_WIDTH), ylim=(len(rows) - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        if unit == "share":
            axes.xaxis.set_major_formatter(percents("" if are_gaps else "%"))
        axes.grid(axis="x")
        axes.grid(axis="y", visible=False)

    return as_svg(x_label, (5.2, 0.8 + 0.42 * height), fill)
