"""Draws a sweep: a curve for one setting, and heat maps for more, with the market's closed form on top."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import cycle
from math import ceil
from textwrap import shorten
from typing import Any, Literal, NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import FuncFormatter

from marketplace import SettingError
from simulations.config.arm import Arm
from simulations.config.scenario import Scenario
from simulations.config.sweep import SweepCell, Value, as_shown, short
from simulations.report.plots import INK, PALETTE, as_svg, percents
from simulations.schema import Interval

_DASHES: Any = ("solid", "dashed", "dotted")
_FINENESS = 10  # points between two swept values at which the closed form is worked out
_MOST_LABELLED = 120

Panel = dict[tuple[Value, ...], str]
"""Arms by their values of the keys that are drawn."""


class Measured(NamedTuple):
    """One metric's mean, low and high in each arm. With `are_gaps` they are its differences from another arm."""

    label: str
    unit: str
    bands: Mapping[str, Interval]
    are_gaps: bool = False

    def band(self, arm: str) -> list[float]:
        found = self.bands[arm]
        return [np.nan if value is None else value for value in (found.mean, found.low, found.high)]

    @property
    def formatter(self) -> FuncFormatter | None:
        return percents("" if self.are_gaps else "%") if self.unit == "share" else None


def draw_sweep(scenario: Scenario, name: str, measured: Measured) -> tuple[Literal["half", "wide"], Markup]:
    """Returns how wide the chart is, and the chart. `name` must be the only one of its kind on the page."""
    keys, cells = list(scenario.sweep)[:2], {arm: scenario.cells[arm] for arm in measured.bands}
    panels: defaultdict[str, Panel] = defaultdict(dict)
    several = len({cell.base for cell in cells.values()}) > 1
    for arm, cell in cells.items():
        rest = SweepCell(base=cell.base, point={key: value for key, value in cell.point.items() if key not in keys})
        panels[", ".join(filter(None, [cell.base * several, str(rest)]))][tuple(cell.point[key] for key in keys)] = arm

    def fill(figure: Figure) -> None:
        (_curves if len(keys) == 1 else _heat_maps)(figure, scenario, panels, measured)

    is_half = len(keys) == 1 or len(panels) == 1
    return "half" if is_half else "wide", as_svg(name, (5.2 if is_half else 10.6, 3.3), fill)


def _curves(figure: Figure, scenario: Scenario, panels: Mapping[str, Panel], measured: Measured) -> None:
    ((key, values),), axes = scenario.sweep.items(), figure.subplots()
    ordered = sorted(values, key=float) if _is_numeric(values) else values
    places = np.array(ordered if _is_numeric(values) else range(len(values)), dtype=float)
    if not _is_numeric(values):
        axes.set_xticks(places, _labels([as_shown(key, value) for value in values]))
    palette = [INK] if measured.are_gaps and len(panels) == 1 else PALETTE[1:]
    for rank, ((name, panel), colour) in enumerate(zip(panels.items(), cycle(palette), strict=False)):
        x = places + (rank - (len(panels) - 1) / 2) * 0.015 * np.ptp(places)  # or one interval would hide another
        mean, low, high = np.array([measured.band(panel[value,]) for value in ordered]).T
        axes.plot(
            x, mean, color=colour, label=name, marker="o", markersize=4, linestyle="-" if _is_numeric(values) else ""
        )
        axes.vlines(x, low, high, color=colour, linewidth=1.2)
    if measured.are_gaps:
        axes.axhline(0, color=INK, linewidth=0.8)
    elif _is_numeric(values) and len(panels) == 1:
        fine = _fine(ordered)[1]
        margins = _margins(scenario, next(iter(next(iter(panels.values())).values())), [{key: value} for value in fine])
        for (label, margin), dash in zip(margins.items(), cycle(_DASHES), strict=False):
            for place in np.flatnonzero(np.diff(margin >= 0)):
                axes.axvline(fine[place + 1], color=INK, linestyle=dash, linewidth=1, label=f"theory: {label}")
    axes.set(xlabel=short(key), ylabel=measured.label)
    if formatter := measured.formatter:
        axes.yaxis.set_major_formatter(formatter)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper center", ncols=2)


def _heat_maps(figure: Figure, scenario: Scenario, panels: Mapping[str, Panel], measured: Measured) -> None:
    (across, xs), (up, ys) = (
        (key, sorted(v, key=float) if _is_numeric(v) else v) for key, v in list(scenario.sweep.items())[:2]
    )
    grids = {
        name: np.array([[measured.band(panel[x, y])[0] for x in xs] for y in ys]) for name, panel in panels.items()
    }
    known = [value for grid in grids.values() for value in grid.ravel() if not np.isnan(value)] or [0]
    low, high, is_share = min(known), max(known), measured.unit == "share"
    if measured.are_gaps:  # white is no difference
        high = max(-low, high) or 1
        low = -high
    colours, share_form = ("RdBu", "{:+.0f}") if measured.are_gaps else ("Blues", "{:.0f}%")
    rows, lines = ceil(len(panels) / 2), dict[str, Line2D]()
    figure.set_figheight(0.6 + 3.6 * rows)
    every = figure.subplots(rows, min(len(panels), 2), squeeze=False).ravel()
    for axes, (name, grid) in zip(every, grids.items(), strict=False):
        mesh = axes.pcolormesh(range(len(xs)), range(len(ys)), grid, cmap=colours, vmin=low, vmax=high)
        axes.set(title=shorten(name, 60), xlabel=short(across), ylabel=short(up))
        axes.set_xticks(range(len(xs)), _labels(xs))
        axes.set_yticks(range(len(ys)), _labels(ys))
        axes.grid(visible=False)
        for (row, column), value in np.ndenumerate(grid) if grid.size <= _MOST_LABELLED else ():
            text = "n/a" if np.isnan(value) else share_form.format(100 * value) if is_share else f"{value:.3g}"
            is_dark = abs(value) > 0.6 * high if measured.are_gaps else value - low > 0.6 * (high - low)
            ink = "white" if is_dark else INK
            # The box hides a line that runs under the number.
            behind = {"facecolor": mesh.to_rgba(np.array(value)), "edgecolor": "none", "pad": 1}
            axes.text(column, row, text, ha="center", va="center", color=ink, fontsize=9, zorder=3, bbox=behind)
        if _is_numeric(xs) and _is_numeric(ys) and not measured.are_gaps:
            lines |= _contours(axes, scenario, panels[name][xs[0], ys[0]], {across: xs, up: ys})
    for axes in every[len(panels) :]:
        axes.remove()
    bar = figure.colorbar(
        every[0].collections[0], ax=every[: len(panels)], format=measured.formatter, label=measured.label
    )
    if bar.solids:
        bar.solids.set(rasterized=False, edgecolor="face")  # the page's policy would block a bitmap
    if lines:
        figure.legend(lines.values(), lines.keys(), loc="outside upper center")


def _contours(axes: Axes, scenario: Scenario, arm: str, swept: Mapping[str, Sequence[Any]]) -> dict[str, Line2D]:
    (across, (x_places, xs)), (up, (y_places, ys)) = ((key, _fine(values)) for key, values in swept.items())
    margins, lines = _margins(scenario, arm, [{across: x, up: y} for y in ys for x in xs]), {}
    for (label, margin), dash in zip(margins.items(), cycle(_DASHES), strict=False):
        if margin.min() < 0 < margin.max():
            grid = margin.reshape(len(ys), len(xs))
            line = axes.contour(x_places, y_places, grid, [0], colors="black", linestyles=dash, linewidths=1.4)
            line.set_path_effects([withStroke(linewidth=3, foreground="white")])
            lines[f"theory: {label}"] = Line2D([], [], color="black", linestyle=dash, linewidth=1.4)
    return lines


def _margins(scenario: Scenario, arm: str, points: Sequence[dict[str, Value]]) -> dict[str, Any]:
    """Returns the closed forms at each point, or none unless they hold at all the points."""
    if scenario.unrun(policies=True):
        return {}
    table, found = scenario.arms[arm], []
    for point in points:
        try:
            there = Arm(table.changed(SweepCell(base=arm, point=point).changes()))
            found.append(there.market.boundaries(there.settings, there.groups))
        except SettingError:
            return {}
        if not found[-1]:
            return {}
    return {label: np.array([margins[label] for margins in found]) for label in found[0]}


def _fine(values: Sequence[Any]) -> tuple[Any, list[float]]:
    """Places on an axis that spaces `values` evenly, and the value at each."""
    places = np.linspace(0, len(values) - 1, (len(values) - 1) * _FINENESS + 1)
    return places, [round(float(value), 4) for value in np.interp(places, range(len(values)), values)]


def _labels(values: Sequence[Value]) -> list[str]:
    """Returns an axis's labels. Long texts are numbered and cut. The table below the charts has them whole."""
    texts = list(map(str, values))
    return texts if max(map(len, texts)) <= 14 else [f"{n}. {text[:9]}…" for n, text in enumerate(texts, 1)]


def _is_numeric(values: Sequence[Value]) -> bool:
    return len(values) > 1 and all(type(value) in (int, float) for value in values)
