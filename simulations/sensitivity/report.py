"""The report of a sensitivity analysis, with its charts of where the sign flips."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from marketplace import Span
from marketplace.evaluation.strategies import Range
from marketplace.learning.beliefs import Array
from simulations.config.sweep import short
from simulations.report import Report, template
from simulations.schema.sensitivity import SensitivitySummary
from simulations.sensitivity import text
from simulations.store.export import as_csv
from simulations.studies.ranges import describe_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_KINDS = {1: ("keeps its sign", "#0072b2", "o"), 0: ("no difference", "#7a7f87", "s"), -1: ("flips", "#d55e00", "X")}
_PANELS = 4
_JITTER = 0.5  # of the room that a choice has
_LONGEST_LABEL = 16


def render(summary: SensitivitySummary, ranges: Mapping[str, Range], quantiles: Array, samples: pl.DataFrame) -> Report:
    from simulations.report.charts import Drawn  # Matplotlib is slow to import
    from simulations.report.plots import INK, as_svg, percents

    differences, keys = samples["difference"].to_numpy(), [driver.key for driver in summary.drivers[:_PANELS]]
    kinds = np.sign(differences) * np.sign(summary.usual.mean or 0)
    places = {key: _places(ranges[key], at) for key, at in zip(ranges, quantiles.T, strict=True)}

    def scatter(axes: "Axes", x: Array, y: Array) -> None:
        for kind, (label, colour, marker) in _KINDS.items():
            if (chosen := kinds == kind).any():
                axes.scatter(x[chosen], y[chosen], 22, colour, marker=marker, linewidths=0, alpha=0.8, label=label)

    def legend(figure: "Figure") -> None:
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=len(_KINDS))

    def by_setting(figure: "Figure") -> None:
        for key, axes in zip(keys, figure.subplots(1, len(keys), sharey=True, squeeze=False)[0], strict=True):
            scatter(axes, places[key], differences)
            axes.axhline(0, color=INK, linewidth=0.8)
            _label(axes.xaxis, key, ranges[key])
        is_share = summary.about.unit == "share"
        figure.axes[0].set_ylabel(f"difference in {summary.about.label}" + (", points" if is_share else ""))
        if is_share:
            figure.axes[0].yaxis.set_major_formatter(percents(""))
        legend(figure)

    def by_pair(figure: "Figure") -> None:
        scatter(axes := figure.subplots(), places[keys[0]], places[keys[1]])
        for axis, key in zip((axes.xaxis, axes.yaxis), keys, strict=False):
            _label(axis, key, ranges[key])
        legend(figure)

    caption = f"{summary.arm} less {summary.against}, against the settings that explain most. A point is a sample."
    svg = as_svg("Where it flips", (10.6, 3.6), by_setting)
    charts = {"where-it-flips": Drawn("Where it flips", caption, "wide", svg, samples)}
    if len(keys) > 1:
        title, caption = "Two settings together", "The two that explain most. A point is a sample."
        charts["two-settings-together"] = Drawn(title, caption, "half", as_svg(title, (5.2, 4.0), by_pair), samples)
    page = template("sensitivity.html").render(summary=summary, text=text, charts=charts)
    pictures = {f"{stem}.svg": str(chart.svg) for stem, chart in charts.items()}
    return Report(page, pictures | {f"{stem}.csv": as_csv(samples) for stem in charts})


def _places(values: Range, quantiles: Array) -> Array:
    """Returns where samples lie on an axis. Those with the same choice or whole number are spread a little."""
    if isinstance(values, Span) and not values.is_whole:
        return values.low + quantiles * (values.high - values.low)
    first, count = (values.low, values.high - values.low + 1) if isinstance(values, Span) else (0, len(values))
    within, place = np.modf(quantiles * count)
    spread: Array = first + place + _JITTER * (within - 0.5)
    return spread


def _label(axis: Any, key: str, values: Range) -> None:
    axis.set_label_text(short(key))
    if not isinstance(values, Span):
        axis.set_ticks(range(len(values)), [describe_value(value)[-_LONGEST_LABEL:] for value in values])
    else:
        axis.get_major_locator().set_params(nbins=5, integer=values.is_whole)
