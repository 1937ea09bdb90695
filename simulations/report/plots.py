"""Draws a market's charts as inline SVG."""

import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence, Sized
from io import StringIO
from itertools import cycle
from math import ceil
from typing import Any, TypeAlias

import matplotlib
import numpy as np
import polars as pl
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from marketplace import Chart
from marketplace.reporting.intervals import interval
from simulations.store.export import spelt_out

_Line: TypeAlias = tuple[tuple[Any, ...], ...]

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#7a7f87", "#e69f00", "#0072b2", "#cc79a7", "#009e73", "#d55e00", "#56b4e9", "#000000")
_INTERVAL = {"mean": pl.Float64, "low": pl.Float64, "high": pl.Float64, "n": pl.Int64}
INK = "#1c2330"
_MARKERS = "os^DvPX*"
_PANELS_A_ROW, _SMALL_PANELS_A_ROW = 4, 6
_MARK = "#3c4350"
_DASHES = ("--", ":", "-.", (0, (6, 2, 1, 2, 1, 2)), (0, (9, 3)))
_MOST_POINTS = 600  # of a scatter's panel, each of which is an element of the page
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


def arm_colours(arms: Sequence[str]) -> dict[str, str]:
    """Returns each arm's colour.

    Many arms share one colour and are told apart by place, since colours that repeat would mislead.
    """
    return dict.fromkeys(arms, PALETTE[2]) if are_many(arms) else colours(arms)


def are_many(arms: Sized) -> bool:
    return len(arms) > len(PALETTE)


def percents(sign: str = "%") -> FuncFormatter:
    """Returns a formatter of percentages that does not pad with zeros, as Matplotlib's does."""
    return FuncFormatter(lambda share, _: f"{round(100 * share, 6):zg}{sign}".replace("-", "\N{MINUS SIGN}"))


def plotted(chart: Chart, data: pl.DataFrame, arms: Sequence[str]) -> pl.DataFrame:
    """Returns what to plot: every episode's points, or the mean and interval over seeds at each x."""
    keys = ["arm", *["series"] * ("series" in data.columns)]
    in_order = pl.col("arm").cast(pl.Enum(arms))
    if chart.kind in ("paths", "scatter"):
        return data.select(*keys, "seed", "x", "y").sort(in_order, maintain_order=True)
    keys = keys if chart.kind == "panels" else ["arm"]
    groups = data.group_by(*keys, "x").agg("y").sort(in_order, *keys[1:], "x")
    bands = [interval(values, share=chart.unit == "share") for values in groups["y"].to_list()]
    return groups.drop("y").hstack(pl.DataFrame(list(map(dict, bands)), _INTERVAL))


def draw(chart: Chart, data: pl.DataFrame, marks: pl.DataFrame | None, arms: Mapping[str, str]) -> Markup:
    """Draws a market's chart.

    `data` is what `plotted` gives, `marks` holds every episode's rows, and `arms` gives each arm's colour.
    """
    by_arm = {arm: points for arm in arms if len(points := data.filter(arm=arm))}
    lines = {arm: {} if marks is None else _mark_lines(marks.filter(arm=arm)) for arm in by_arm}
    many = are_many(arms)
    dashes = dict(zip(dict.fromkeys(label for own in lines.values() for label in own), cycle(_DASHES)))

    def together(figure: Figure) -> None:
        axes = figure.subplots()
        if chart.kind == "bars":
            _bars(axes, by_arm, arms)
        else:
            _curves(axes, chart, by_arm, arms)
        for label in dashes:
            own = {lines[arm][label]: arm for arm in by_arm if label in lines[arm]}
            for line, arm in own.items():
                _mark(axes, label, line, dashes[label], _MARK if len(own) == 1 else arms[arm])
        axes.set(xlabel=chart.x_label, ylabel=chart.y_label)

    def apart(figure: Figure) -> None:
        across, height = (_SMALL_PANELS_A_ROW, 1.7) if many else (_PANELS_A_ROW, 2.8)
        rows = ceil(len(by_arm) / across)
        figure.set_size_inches(10.6, 0.7 + height * rows)
        panels = figure.subplots(rows, ceil(len(by_arm) / rows), sharex=True, sharey=True, squeeze=False).ravel()
        series = colours(sorted(set(data["series"]))) if chart.kind in ("panels", "scatter") else {}
        for axes, (arm, points) in zip(panels, by_arm.items(), strict=False):
            palette = series if len(series) > 1 else dict.fromkeys(series, arms[arm])
            if chart.kind == "paths":
                _paths(axes, chart, points, arms[arm])
            elif chart.kind == "curve":
                _curves(axes, chart, {"": points}, {"": arms[arm]})
            elif chart.kind == "panels":
                _curves(axes, chart, {name: points.filter(series=name) for name in series}, palette)
            else:
                _scatter(axes, points, palette)
            for label, line in lines[arm].items():
                _mark(axes, label, line, dashes[label], _MARK)
            if many:
                axes.locator_params(axis="x", nbins=3)
            axes.set_title(textwrap.fill(arm, 20) if many else arm)
        for place in range(len(by_arm), len(panels)):
            panels[place].remove()
            panels[place - len(panels) // rows].tick_params(labelbottom=True)  # it now ends its column
        figure.supxlabel(chart.x_label, fontsize=10)
        figure.supylabel(chart.y_label, fontsize=10)

    def fill(figure: Figure) -> None:
        if many and chart.kind == "bars":
            _dots(figure, chart, by_arm, arms)
            return
        (together if chart.kind in ("curve", "bars") and not many else apart)(figure)
        if chart.unit == "share":
            figure.axes[0].yaxis.set_major_formatter(percents())
        keys = {name: key for axes in figure.axes for key, name in zip(*axes.get_legend_handles_labels(), strict=True)}
        if chart.kind in ("panels", "scatter") and data["series"].n_unique() == 1:
            del keys[data["series"][0]]  # it has each arm's colour, and needs no key
        if keys:
            most = 6 if chart.kind != "curve" else 4 if sum(map(len, keys)) < 36 else 3
            columns = ceil(len(keys) / ceil(len(keys) / most))  # even rows, so that no key is left alone in one
            figure.legend(keys.values(), keys.keys(), loc="outside upper center", ncols=columns)

    return as_svg(chart.title, (5.2 if chart.kind == "curve" else 10.6, 3.3), fill)


def as_svg(name: str, inches: tuple[float, float], fill: Callable[[Figure], None]) -> Markup:
    """Draws a figure as SVG. `name` keeps its ids apart from those of the page's other charts."""
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": name}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # text stays text, which the reader's fonts draw
        figure = Figure(figsize=inches, layout="constrained")
        fill(figure)
        text = StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = spelt_out(text.getvalue())
    return Markup(svg[svg.index("<svg") :])  # Matplotlib has escaped the text in it


def _bands(points: pl.DataFrame) -> tuple[list[Any], Any]:
    """Returns each x, and rows of mean, low and high."""
    return points["x"].to_list(), points.select("mean", "low", "high").to_numpy().T


def _curves(axes: Axes, chart: Chart, named: Mapping[str, pl.DataFrame], palette: Mapping[str, str]) -> None:
    for name, points in named.items():
        if len(points):
            x, (mean, low, high) = _bands(points)
            axes.plot(x, mean, color=palette[name], label=name, linewidth=1.8, marker="o" * (len(x) < 12), markersize=4)
            axes.fill_between(x, low, high, color=palette[name], alpha=0.18, linewidth=0)
            if len(x) == 1:  # a band of no width cannot be seen
                axes.vlines(x, low, high, color=palette[name], linewidth=1.2)
    _frame(axes, chart)


def _paths(axes: Axes, chart: Chart, points: pl.DataFrame, colour: str) -> None:
    for path in points.sort("seed", "x").partition_by("seed"):
        axes.plot(path["x"], path["y"], color=colour, linewidth=1, alpha=0.6)
    _frame(axes, chart)


def _frame(axes: Axes, chart: Chart) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], nbins="auto", min_n_ticks=1))
    if chart.from_zero:
        axes.update_datalim([(axes.dataLim.x0, 0)])
        axes.autoscale_view()


def _bars(axes: Axes, by_arm: Mapping[str, pl.DataFrame], arms: Mapping[str, str]) -> None:
    names = sorted({name for points in by_arm.values() for name in points["x"]})
    width = min(0.8 / len(by_arm), 0.25)
    for position, (arm, points) in enumerate(by_arm.items()):
        x, (mean, low, high) = _bands(points)
        places = np.array([names.index(name) for name in x]) + (position - (len(by_arm) - 1) / 2) * width
        axes.bar(places, mean, width * 0.92, color=arms[arm], label=arm)
        axes.vlines(places, low, high, color=INK, linewidth=1)
    axes.set_xticks(range(len(names)), names)
    axes.set_xlim(-0.5, len(names) - 0.5)
    axes.axhline(0, color="#9aa0a8", linewidth=0.8)


def _dots(figure: Figure, chart: Chart, by_arm: Mapping[str, pl.DataFrame], arms: Mapping[str, str]) -> None:
    """Stands for bars where arms are many: a panel for each x, with the arms down its side."""
    names = sorted({name for points in by_arm.values() for name in points["x"]})
    rows = ceil(len(names) / _SMALL_PANELS_A_ROW)
    figure.set_size_inches(10.6, rows * (0.8 + 0.22 * len(by_arm)))
    panels = figure.subplots(rows, ceil(len(names) / rows), sharex=True, sharey=True, squeeze=False).ravel()
    for axes, name in zip(panels, names, strict=False):
        for place, (arm, points) in enumerate(by_arm.items()):
            _, (mean, low, high) = _bands(points.filter(x=name))
            axes.plot(mean, [place] * len(mean), "o", color=arms[arm], markersize=4)
            axes.hlines([place] * len(mean), low, high, color=arms[arm], linewidth=1.5)
        axes.axvline(0, color="#9aa0a8", linewidth=0.8)
        axes.set(title=name, ylim=(len(by_arm) - 0.5, -0.5))
    panels[0].set_yticks(range(len(by_arm)), list(by_arm))
    for axes in panels[len(names) :]:
        axes.remove()
    if chart.unit == "share":
        panels[0].xaxis.set_major_formatter(percents())
    figure.supxlabel(chart.y_label, fontsize=10)


def _scatter(axes: Axes, points: pl.DataFrame, series: Mapping[str, str]) -> None:
    shown = points.sample(_MOST_POINTS, seed=0) if len(points) > _MOST_POINTS else points
    alpha = 0.3 if len(shown) > _MOST_POINTS / 2 else 0.7  # a solid cloud would hide the line through it
    for (name, colour), marker in zip(series.items(), cycle(_MARKERS), strict=False):
        if len(own := shown.filter(series=name)):
            axes.scatter(own["x"], own["y"], s=22, color=colour, marker=marker, alpha=alpha, linewidths=0, label=name)


def _mark_lines(marks: pl.DataFrame) -> dict[str, _Line]:
    """Returns the reference lines.

    Each point is the mean over seeds. They keep their order, so a line can have steps.
    """
    x = pl.col("x").cast(pl.Float64) if "x" in marks.columns else pl.lit(None, pl.Float64)
    placed = marks.with_columns(x=x, place=pl.int_range(pl.len()).over("seed", "label")).drop_nulls("y")
    means = placed.group_by("label", "place", maintain_order=True).agg(pl.col("x", "y").mean().round(9))
    return {label: tuple(rows) for label, rows in means.drop("place").rows_by_key("label").items()}


def _mark(axes: Axes, label: str, line: _Line, dashes: Any, colour: str) -> None:
    style: Any = {"color": colour, "linewidth": 1, "linestyle": dashes, "label": label}
    if line[0][0] is None:
        axes.axhline(line[0][1], **style)
    else:
        axes.plot(*zip(*line, strict=True), **style)
