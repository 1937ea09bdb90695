"""The list of results, and two runs side by side."""

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from simulations.analysis.two_runs import compare_runs
from simulations.report.text import Findings
from simulations.report.two_runs import comparison_method, comparison_tables
from simulations.schema.run import RunComparison
from simulations.viewer.address import Address
from simulations.viewer.blocks import Block, Field, Figure, Form, Link, Links, Page, Table, cautions
from simulations.viewer.pages import runs
from simulations.viewer.root import DAMAGE, KINDS, Root, kind_of
from simulations.viewer.status import finding, status
from trustlayer import TrustLayerError

_ENTRY = {"_time": pl.Float64, **dict.fromkeys(("folder", "kind", "begun"), pl.String), "_compares": pl.Boolean}
_STATUS = {"state": pl.String, "finding": pl.String, "models": pl.String, "_done": pl.Float64}


def results(root: Root, at: Address) -> Page:
    found = sorted((_entry(root, name) for name in root.names()), reverse=True)
    listed = pl.DataFrame(found, _ENTRY, orient="row")

    def with_status(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.hstack(pl.DataFrame([_status(root, name) for name in rows["folder"]], _STATUS, orient="row"))

    page = Page(f"Results in {root.path.name or root.path}", is_live=True)
    page.add(Form(at, [Field("q", "Name or kind")], "Search"))
    if len(names := listed.filter("_compares")["folder"]) > 1:
        choices = dict(zip(names, names, strict=True))
        fields = [Field("first", "Compare", choices), Field("second", "with", choices)]
        page.add(Form(Address("compare", {"first": names[1], "second": names[0]}), fields, "Side by side"))
    return page.add(
        Table(
            listed.lazy().filter(at.search("folder", "kind")),
            lambda column, row: at.top(in_=row["folder"]) if column == "folder" else None,
            with_status,
            title="Results",
            if_empty="There is none of that name." if found else "There is none yet. `trustlayer run` makes one.",
        )
    )


def compare(root: Root, at: Address) -> Page:
    sides = {name: root.open_run(at[name]) for name in ("first", "second")}
    page = Page(f"{at['first']} beside {at['second']}")
    findings = {side: Findings(run.manifest.scenario, run.summary()) for side, run in sides.items()}
    own = {side: at.top(in_=at[side], chart=at["chart"]) for side in sides}
    for side, found in findings.items():
        page.add(
            Links("Open", [Link(at[side], own[side])], title=f"The {side} run", caption=found.sentence(), half=True)
        )
    for side, found in findings.items():
        page.add(replace(runs.table_of_arms(found, found.headline, own[side], f"Arms of the {side}"), half=True))
    first, second = sides.values()
    if first.market is second.market:
        page.add(*_on_one_scale(at, {side: runs.chart_of_arms(run, own[side]) for side, run in sides.items()}))
    try:
        return page.add(*_changes(compare_runs(first, second)))
    except TrustLayerError as error:
        return page.add(cautions([f"No change is tested: {error}"]))


def _on_one_scale(at: Address, charts: dict[str, Block | None]) -> Iterator[Block]:
    """Yields each run's chart, and then one menu for both."""
    figures = {side: one for side, one in charts.items() if isinstance(one, Figure)}
    values = [
        value for one in figures.values() for name in ("y", "low", "high") for value in one.points[name].drop_nulls()
    ]
    for side, figure in figures.items():
        yield replace(figure, title=f"{figure.title}, in the {side}", menu=None, spans=[*figure.spans, *values])
    if isinstance(menu := next((one.menu for one in figures.values()), None), Links):
        yield replace(menu, links=[link._replace(to=at.changed(chart=link.text)) for link in menu.links])


def _changes(found: RunComparison) -> list[Block]:
    settings = [[key, *(json.dumps(one, ensure_ascii=False) for one in both)] for key, both in found.settings.items()]
    return [
        Table.of_cells([["setting", "first", "second"], *settings], title="Settings that differ", if_empty="None."),
        *(
            Table.of_cells(table, title=f"Change in {table[0][0]}", caption=comparison_method(found))
            for table in comparison_tables(found, "first", "second")
        ),
    ]


def _entry(root: Root, name: str) -> tuple[float, str, str, str, bool]:
    kind = kind_of(root.path / name) or "run"
    folder = KINDS[kind](root.path / name)
    begun = folder.request_file.lstat().st_mtime
    when, compares = (
        time.strftime("%Y-%m-%d %H:%M", time.localtime(begun)),
        kind == "run" and folder.summary_file.exists(),
    )
    return begun, name.encode(errors="replace").decode(), kind, when, compares


def _status(root: Root, name: str) -> tuple[Any, ...]:
    try:
        folder = root.open(name)
        stands = status(root, folder)
        return str(stands), finding(folder), stands.usage, stands.done
    except TrustLayerError as error:
        return "unreadable", str(error), "", None
    except DAMAGE as error:
        return "unreadable", f"It is damaged: {error!r:.200}", "", None
