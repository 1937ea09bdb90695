"""A market's own charts as figures whose points lead further."""

from collections.abc import Callable, Collection, Mapping, Sequence
from math import floor
from typing import Any, NamedTuple, get_args

import polars as pl

from marketplace import Chart
from marketplace.reporting.specs import ChartKind
from simulations.report import plots
from simulations.viewer.address import Address
from simulations.viewer.blocks import Block, Figure, Row, Table, chooser
from simulations.viewer.episode import Episode

_ROUNDS = ("round", "case")  # what a chart's axis of rounds is called
_SEEDS_DRAWN = 8


class Chosen(NamedTuple):
    """The chart that an address asks for, each episode's `points` in it, and a `menu` of the others."""

    chart: Chart
    points: pl.DataFrame
    menu: Block | None


def choose(at: Address, episodes: Sequence[Episode], kinds: Collection[str] = get_args(ChartKind)) -> Chosen | None:
    """By default it is the first chart that has points."""
    tables = {name for one in episodes for name in one.tables}
    offered = episodes[0].market.charts if episodes else ()
    charts = {one.title: one for one in offered if one.kind in kinds and (not one.needs or one.needs in tables)}
    for title in [at.choice("chart", charts)] if at["chart"] and charts else charts:
        if len(points := _points(charts[title], episodes)) or at["chart"]:
            menu = chooser(at.changed(x=None), "Chart", "chart", {name: name for name in charts}, title)
            return Chosen(charts[title], points, menu)
    return None


def by_arm(at: Address, episodes: Sequence[Episode], names: Mapping[str, str]) -> Figure | None:
    """Returns a chart of each arm's mean over seeds. `names` has what to call each arm."""
    if not (chosen := choose(at, episodes, ("curve", "bars"))):
        return None
    chart = chosen.chart
    means = plots.plotted(chart, chosen.points, list(names)).rename({"mean": "y"})
    means = means.with_columns(series=pl.col("arm").replace(names))
    return _figure(chosen, means, lambda point: at.top("arm", arm=point["arm"], chart=chart.title, x=point["x"]))


def by_seed(at: Address, chosen: Chosen) -> Figure:
    """Returns a chart of one arm's seeds. One that has lines of its own shows a single seed."""
    chart, points, _ = chosen
    seeds = points["seed"].unique(maintain_order=True).to_list()
    drawn = seeds[: {"scatter": None, "panels": 1}.get(chart.kind, _SEEDS_DRAWN)]
    points = points.filter(pl.col("seed").is_in(drawn)).sort("seed", "x").drop("arm")
    if chart.kind not in ("scatter", "panels") or "series" not in points.columns:
        points = points.with_columns(series=pl.format("seed {}", "seed"))
    figure = _figure(chosen, points, lambda point: _link(chart, point, at))
    if drawn != seeds:
        figure.caption += f" It shows {len(drawn)} of {len(seeds)} seeds."
    return figure


def behind_point(at: Address, chosen: Chosen) -> Table:
    """Returns each seed's value at the `x` of a mean."""
    chart, points, _ = chosen
    here = points.filter(pl.Series([str(x) == at["x"] for x in points["x"]], dtype=pl.Boolean))
    return Table(
        here.lazy().sort("y", descending=True).select("seed", pl.col("y").alias(chart.y_label), _x="x"),
        lambda column, row: _link(chart, {"seed": row["seed"], "x": row["_x"]}, at),
        title="Behind that point",
        caption=f"Each seed's {chart.y_label} around {chart.x_label} {at['x'].removesuffix('.0')}.",
        if_empty="No seed has a point there.",
        half=True,
    )


def _points(chart: Chart, episodes: Sequence[Episode]) -> pl.DataFrame:
    each = [
        chart.points(one.frames).with_columns(
            pl.col("y").cast(pl.Float64).fill_nan(None), arm=pl.lit(one.at["arm"]), seed=pl.lit(one.at.number("seed"))
        )
        for one in episodes
    ]
    return pl.concat(each, how="diagonal_relaxed").drop_nulls()


def _figure(chosen: Chosen, points: pl.DataFrame, link: Callable[[Row], Address | None]) -> Figure:
    chart = chosen.chart
    points = points.cast({"series": pl.String, **({"x": pl.String} if chart.kind == "bars" else {})})
    is_joined = chart.kind != "scatter"
    spans = [0] if chart.from_zero and is_joined else []
    words: dict[str, Any] = {"title": chart.title, "caption": chart.caption, "menu": chosen.menu}
    return Figure(points, chart.x_label, chart.y_label, link, chart.unit, is_joined, spans, half=True, **words)


def _link(chart: Chart, point: Row, at: Address) -> Address:
    """Returns the agent or the round that one episode's point stands for, or else the episode."""
    if "seat" in point:
        return at.to("agent", seed=point["seed"], seat=point["seat"])
    if chart.x_label in _ROUNDS:
        return at.to("round", seed=point["seed"], round=floor(point["x"]))
    return at.to("episode", seed=point["seed"])
