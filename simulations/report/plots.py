"""Draws a market's charts as inline SVG."""

from collections.abc import Callable, Mapping, Sequence
from io import StringIO
from itertools import cycle
from math import ceil
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from marketplace import Chart
from simulations.statistics import interval

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#7a7f87", "#e69f00", "#0072b2", "#cc79a7", "#009e73", "#d55e00", "#56b4e9", "#000000")
_MARKERS = "os^DvPX*"
_PANELS_A_ROW = 4
_STYLE: Any = {
    "svg.fonttype": "none",
    "font.family": "sans-serif",
    "font.size": 10,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa0a8",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "grid.color": "#e6e8eb",
    "legend.frameon": False,
}


def colours(names: Sequence[str]) -> dict[str, str]:
    return dict(zip(names, cycle(PALETTE), strict=False))


def draw(chart: Chart, data: pl.DataFrame, arms: Mapping[str, str]) -> Markup:
    """`data` holds every episode's points, with their `arm`. `arms` gives each arm's colour."""
    by_arm = {arm: points for arm in arms if len(points := data.filter(arm=arm))}

    def fill(figure: Figure) -> None:
        if chart.kind == "scatter":
            _scatter(figure, chart, by_arm)
            return
        axes = figure.subplots()
        (_curves if chart.kind == "curve" else _bars)(axes, chart, by_arm, arms)
        axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
        if chart.unit == "share":
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(
            loc="outside upper center", ncols=min(len(by_arm), 4 if len(by_arm) <= 4 or chart.kind == "bars" else 3)
        )

    return as_svg(chart.title, (5.2 if chart.kind == "curve" else 10.6, 3.3), fill)


def as_svg(name: str, inches: tuple[float, float], fill: Callable[[Figure], None]) -> Markup:
    """`name` keeps its ids apart from those of the page's other charts."""
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": name}):
        figure = Figure(figsize=inches, layout="constrained")
        fill(figure)
        text = StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    return Markup(svg[svg.index("<svg") :])  # Matplotlib has escaped the text in it


def _bands(chart: Chart, points: pl.DataFrame) -> tuple[list[Any], Any]:
    """Each x, and rows of mean, low and high over seeds."""
    groups = points.group_by("x").agg("y").sort("x")
    bands = [interval(values, share=chart.unit == "share")[:3] for values in groups["y"].to_list()]
    return groups["x"].to_list(), np.array(bands, dtype=float).T


def _curves(axes: Axes, chart: Chart, by_arm: Mapping[str, pl.DataFrame], arms: Mapping[str, str]) -> None:
    for arm, points in by_arm.items():
        x, (mean, low, high) = _bands(chart, points)
        axes.plot(x, mean, color=arms[arm], label=arm, linewidth=1.8, marker="o" if len(x) < 12 else "", markersize=4)
        axes.fill_between(x, low, high, color=arms[arm], alpha=0.18, linewidth=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], nbins=7))
    axes.update_datalim([(axes.dataLim.x0, 0)])
    axes.autoscale_view()


def _bars(axes: Axes, chart: Chart, by_arm: Mapping[str, pl.DataFrame], arms: Mapping[str, str]) -> None:
    names = sorted({name for points in by_arm.values() for name in points["x"]})
    width = min(0.8 / len(by_arm), 0.25)
    for position, (arm, points) in enumerate(by_arm.items()):
        x, (mean, low, high) = _bands(chart, points)
        places = np.array([names.index(name) for name in x]) + (position - (len(by_arm) - 1) / 2) * width
        axes.bar(places, mean, width * 0.92, color=arms[arm], label=arm)
        axes.vlines(places, low, high, color="#1c2330", linewidth=1)
    axes.set_xticks(range(len(names)), names)
    axes.set_xlim(-0.5, len(names) - 0.5)
    axes.axhline(0, color="#9aa0a8", linewidth=0.8)


def _scatter(figure: Figure, chart: Chart, by_arm: Mapping[str, pl.DataFrame]) -> None:
    """A panel for each arm, and a colour and shape for each series."""
    rows = ceil(len(by_arm) / _PANELS_A_ROW)
    figure.set_size_inches(10.6, 3.5 * rows)
    panels = figure.subplots(rows, ceil(len(by_arm) / rows), sharex=True, sharey=True, squeeze=False).ravel()
    series = colours(sorted({name for points in by_arm.values() for name in points["series"]}))
    shown = {}
    for axes, (arm, points) in zip(panels, by_arm.items(), strict=False):
        for (name, colour), marker in zip(series.items(), cycle(_MARKERS), strict=False):
            own = points.filter(series=name)
            shown[name] = axes.scatter(own["x"], own["y"], s=22, color=colour, marker=marker, alpha=0.7, linewidths=0)
        axes.set_title(arm)
        if chart.unit == "share":
            axes.plot([0, 1], [0, 1], color="#9aa0a8", linewidth=0.8, linestyle="--")
    for axes in panels[len(by_arm) :]:
        axes.remove()
    figure.supxlabel(chart.x_label, fontsize=10)
    figure.supylabel(chart.y_label, fontsize=10)
    figure.legend(shown.values(), shown.keys(), loc="outside upper center", ncols=min(len(shown), 6), markerscale=1.5)
