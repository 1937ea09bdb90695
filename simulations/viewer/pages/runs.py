"""A run and one of its arms. Each number leads to the episodes behind it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from simulations.analysis import frames
from simulations.config.scenario import Scenario
from simulations.config.sweep import as_shown, short
from simulations.config.validation import leaves
from simulations.report import models, plots, warnings
from simulations.report.formatting import Cell, as_cell
from simulations.report.text import Findings
from simulations.schema import Interval
from simulations.viewer.address import Address, NotFound
from simulations.viewer.blocks import Block, Figure, Link, Links, Page, Table, Text, cautions, chooser, intervals
from simulations.viewer.episode import arm_name, folder_link, of_run
from simulations.viewer.pages import market_charts
from simulations.viewer.root import Root, ViewedRun
from trustlayer import TrustLayerError

_METRICS_SHOWN = 6


def overview(run: ViewedRun, at: Address) -> Iterator[Block | None]:
    scenario, chart = run.manifest.scenario, chart_of_arms(run, at)
    yield Text([scenario.description], "soft")
    if (run.path / "answers").is_dir():
        yield Links("Models", [Link("Every prompt and answer", at.top("decisions"))])
    if not run.finished:
        played = Counter(arm for arm, _ in run.episodes())
        rows = pl.LazyFrame({"arm": list(scenario.arms), "played": [played[arm] for arm in scenario.arms]})
        yield Table(
            rows.with_columns(of=scenario.seeds),
            lambda column, row: at.top("arm", arm=row["arm"]) if column == "arm" else None,
            title="Episodes so far",
            half=True,
        )
    if not run.summary_file.is_file():
        yield chart
        return
    summary = run.summary()
    findings = Findings(scenario, summary)
    metric = at.choice("metric", [*findings.highlights, *summary.metrics])
    yield _metric_by_arm(findings, metric, at)
    yield chart
    yield table_of_arms(findings, findings.highlights[:_METRICS_SHOWN], at)
    yield cautions(warnings.cautions(findings))
    comparisons = frames.comparisons(scenario, summary)
    yield Table.of_cells(findings.differences(), title="Differences", caption="Paired by seed.", numbers=comparisons)
    if summary.understanding:
        yield Table.of_cells(models.understanding_table(summary.understanding), title="What the models understood")


def chart_of_arms(run: ViewedRun, at: Address) -> Block | None:
    """Returns one of the market's charts, unless the arms are too many to tell apart in it."""
    scenario = run.manifest.scenario
    played = [] if plots.are_many(scenario.arms) else [of_run(run, at, *one) for one in run.episodes()]
    try:
        return market_charts.by_arm(at, played, {arm: arm_name(scenario, arm) for arm in scenario.arms})
    except NotFound:
        raise
    except TrustLayerError as error:  # the summary can be shown without the tables
        return cautions([f"The market's chart cannot be drawn: {error}"])


def arm(root: Root, at: Address) -> Page:
    run = root.open_run(at["in"])
    scenario = run.manifest.scenario
    at = at.changed(arm=(name := at.choice("arm", scenario.arms)))
    table, seeds = scenario.arms[name], [seed for arm, seed in run.episodes() if arm == name]
    page = Page(f"Arm {arm_name(scenario, name)}", [folder_link(at)]).add(Text([table.description], "soft"))
    chosen = market_charts.choose(at, [of_run(run, at, name, seed) for seed in seeds])
    figure, listed = _seeds(run, name, seeds, at)
    if chosen and at["x"]:
        figure = market_charts.behind_point(at, chosen)
    page.add(figure, chosen and market_charts.by_seed(at, chosen), listed)
    settings = [(key, str(value)) for key, value in leaves(table.model_dump(exclude={"description"}))]
    return page.add(Table(pl.LazyFrame(settings, ["key", "value"], orient="row"), title="Settings", page_size=10))


def table_of_arms(findings: Findings, shown: Sequence[str], at: Address, title: str = "Arms") -> Table:
    arms = {findings.name(arm): arm for arm in findings.summary.arms}
    metrics = {findings.label(name): name for name in shown}
    rows: list[list[str | Cell]] = [
        [name, *(findings.cell(arm, metric) for metric in metrics.values())] for name, arm in arms.items()
    ]
    return Table.of_cells(
        [["arm", *metrics], *rows],
        link=lambda column, row: at.top("arm", arm=arms[row["arm"]], metric=metrics.get(column)),
        numbers=frames.arms(findings.scenario, findings.summary),
        title=title,
        caption=findings.method(),
    )


def _metric_by_arm(findings: Findings, metric: str, at: Address) -> Figure:
    arms, label = {findings.name(arm): arm for arm in findings.summary.arms}, findings.label(metric)
    figure = intervals(
        {name: findings.summary.arms[arm][metric] for name, arm in arms.items()},
        label,
        findings.unit(metric),
        lambda point: at.top("arm", arm=point["arm"], metric=metric),
        title=f"{label} by arm",
        caption="Means over seeds"
        + ", with 95% intervals" * (findings.scenario.seeds > 1)
        + ". A point leads to its seeds.",
        menu=chooser(at, "Metric", "metric", {one: findings.label(one) for one in [metric, *findings.metrics]}, metric),
    )
    figure.points = figure.points.with_columns(arm=pl.col("x").replace(arms))
    return _along_sweep(figure, findings.scenario)


def _along_sweep(figure: Figure, scenario: Scenario) -> Figure:
    """Redraws a sweep's arms as curves along its longest numeric key, if those are few enough to tell apart."""
    numeric = [key for key, values in scenario.sweep.items() if all(type(one) in (int, float) for one in values)]
    if not numeric or figure.points.is_empty():
        return figure
    along = max(numeric, key=lambda key: len(scenario.sweep[key]))
    cells = [scenario.cells[arm] for arm in figure.points["arm"]]
    others = [
        [f"{short(key)} = {as_shown(key, value)}" for key, value in cell.point.items() if key != along]
        for cell in cells
    ]
    series = [
        ", ".join([cell.base, *own] if scenario.compare else own) for cell, own in zip(cells, others, strict=True)
    ]
    if plots.are_many(set(series)):
        return figure
    points = figure.points.with_columns(
        series=pl.Series(series), x=pl.Series([cell.point[along] for cell in cells], strict=False)
    )
    return replace(figure, points=points.sort("x", maintain_order=True), x_label=short(along))


def _seeds(run: ViewedRun, arm: str, seeds: Sequence[int], at: Address) -> tuple[Block | None, Table]:
    """Returns a metric by seed, and the seeds."""
    measured = {
        seed: {one.name: one for one in run.known_metrics(arm, seed)} if run.knows_metrics else {} for seed in seeds
    }
    about = {name: one for metrics in measured.values() for name, one in metrics.items()}
    defined = {name: one.label for metrics in measured.values() for name, one in metrics.items() if one.is_defined}
    own = run.summary().own_market if run.finished else None
    highlights = own.highlights if own else (*run.market.headline, *run.market.highlights)
    usual = (at["metric"], *run.manifest.scenario.primary, *highlights)
    shown = [about[name] for name in dict.fromkeys(usual) if name in defined][:_METRICS_SHOWN]

    def value(seed: int, name: str) -> Interval:
        found = measured[seed].get(name)
        return Interval(mean=found.value if found and found.is_defined else None)

    listed = Table.of_cells(
        [
            ["seed", *(one.label for one in shown)],
            *([str(seed), *(as_cell(value(seed, one.name), one.unit).value for one in shown)] for seed in seeds),
        ],
        link=lambda column, row: at.to("episode", seed=row["seed"]) if column == "seed" else None,
        numbers=pl.DataFrame(
            [{"seed": seed} | {name: value(seed, name).mean for name in defined} for seed in seeds],
            infer_schema_length=None,
        ),
        title="Seeds",
        if_empty="It has played none yet.",
    )
    if not shown:
        return None, listed
    name, _, label, unit, _ = shown[0]
    points = pl.DataFrame({"series": "", "x": seeds, "y": [value(seed, name).mean for seed in seeds]}).drop_nulls()
    figure = Figure(
        points,
        "seed",
        label,
        lambda point: at.to("episode", seed=point["x"]),
        unit,
        is_joined=False,
        title=f"{label} by seed",
        caption="After any burn-in. A point leads to its episode.",
        half=True,
        menu=chooser(at, "Metric", "metric", defined, name),
    )
    return figure, listed
