"""Draws a figure as SVG in which each point is a link."""

import re
import textwrap
import threading
from math import ceil

import numpy as np
import polars as pl
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from simulations.report import plots
from simulations.report.formatting import as_cell
from simulations.schema import Interval
from simulations.viewer.blocks import Figure, Row

_WIDTH, _HEIGHT = 5.2, 2.9  # inches, at which the text can still be read on a phone
_MOST_LINKS = 600
_DENSE = 40  # points in a line, beyond which they are drawn small
_LABEL = 24  # characters in a line
_POINT = re.compile(r'<a xlink:href="point:(\d+)"[^>]*>')

_drawing = threading.Lock()  # Matplotlib's settings are global


def colours(figure: Figure) -> dict[str, str]:
    """Returns the colour of each series. Grey comes last, so that a lone series is not drawn in it."""
    names = figure.points["series"].unique(maintain_order=True).to_list()
    return (
        plots.colours(names) if len(names) > 2 else dict(zip(names, (plots.PALETTE[2], plots.PALETTE[5]), strict=False))
    )


def draw(figure: Figure, *, for_export: bool = False) -> Markup:
    """Returns the SVG. For export it has a legend, which the page writes itself, and no links."""
    points = figure.points.with_row_index("_place")
    rows = points["x"].unique(maintain_order=True).to_list() if points["x"].dtype == pl.String else []
    palette = colours(figure)

    def fill(canvas: Canvas) -> None:
        axes = canvas.subplots()
        for number, (name, colour) in enumerate(palette.items()):
            own = points.filter(series=name)
            if rows:
                shift = 0.6 * ((number + 0.5) / len(palette) - 0.5)
                x, y = own["y"].to_numpy(), np.array([rows.index(one) + shift for one in own["x"]])
                if "low" in own.columns:
                    axes.hlines(y, own["low"].to_numpy(), own["high"].to_numpy(), color=colour, linewidth=1.5)
            else:
                x, y = own["x"].to_numpy(), own["y"].to_numpy()
                _join(axes, figure, own, colour)
            every = slice(None, None, ceil(len(points) / _MOST_LINKS))
            size = 8 if figure.is_joined and not rows and len(own) > _DENSE else 26
            dots = axes.scatter(x[every], y[every], s=size, color=colour, linewidths=0, label=name, zorder=3)
            dots.set_urls([None if for_export else f"point:{place}" for place in own["_place"][every]])
        _frame(axes, figure, rows)
        if for_export and len(palette) > 1:
            canvas.legend(loc="outside upper center", ncols=3)

    lines = min(ceil(max(map(len, rows), default=0) / _LABEL), 3)
    height = 0.7 + len(rows) * max(0.08 + 0.16 * lines, 0.09 * len(palette)) if rows else _HEIGHT
    with _drawing:
        svg = plots.as_svg(figure.title, (_WIDTH, height), fill)
    return Markup(_POINT.sub(lambda found: _anchor(figure, points.row(int(found[1]), named=True)), str(svg)))


def _join(axes: Axes, figure: Figure, points: pl.DataFrame, colour: str) -> None:
    if figure.is_joined:
        axes.plot(points["x"], points["y"], color=colour, linewidth=1.4)
    if "low" in points.columns:
        axes.fill_between(*points.select("x", "low", "high").to_numpy().T, color=colour, alpha=0.15, linewidth=0)


def _frame(axes: Axes, figure: Figure, rows: list[str]) -> None:
    spans = [(value, 0) if rows else (0, value) for value in figure.spans]
    axes.update_datalim(spans, updatex=bool(rows), updatey=not rows)
    axes.autoscale_view()
    if rows:
        axes.set_yticks(range(len(rows)), [textwrap.fill(name, _LABEL, max_lines=3) for name in rows])
        axes.set(xlabel=figure.y_label, ylim=(len(rows) - 0.5, -0.5))
        axes.grid(axis="x")
        axes.grid(axis="y", visible=False)
    else:
        axes.set(xlabel=figure.x_label, ylabel=figure.y_label)
        if figure.x_label == "round" or figure.points["x"].dtype.is_integer():
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], nbins="auto", min_n_ticks=1))
    if figure.unit == "share":
        (axes.xaxis if rows else axes.yaxis).set_major_formatter(plots.percents())
    if figure.cursor is not None:
        axes.axvline(figure.cursor, color=plots.INK, linewidth=1, linestyle=":")


def _anchor(figure: Figure, point: Row) -> str:
    """Returns the start of a point's link. The arrow keys reach each point, so that Tab need not stop at all."""
    where = point["x"] if isinstance(point["x"], str) else f"{figure.x_label} {point['x']:g}"
    value = as_cell(Interval(mean=point["y"], low=point.get("low"), high=point.get("high")), figure.unit)
    words = f"{', '.join(filter(None, [point['series'], point.get('seat'), where]))}: {value}"
    if (to := figure.link(point)) is None:
        return Markup("<a><title>{}</title>").format(words)
    return Markup('<a href="{}" tabindex="-1"><title>{}</title>').format(str(to), words)
