"""The list of results, and two runs side by side."""

import json
import time
from dataclasses import replace
from typing import Any

import numpy as np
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

_STATUS = {"state": pl.String, "finding": pl.String, "models": pl.String, "_done": pl.Float64}


def results(root: Root, at: Address) -> Page:
    found = []
    for name in root.names():
        kind = kind_of(root.path / name) or "run"
        begun = (root.path / name / KINDS[kind].request_name).lstat().st_mtime
        found.append(
            (
                name.encode(errors="replace").decode(),
                kind,
                time.strftime("%Y-%m-%d %H:%M", time.localtime(begun)),
                begun,
            )
        )
    listed = pl.DataFrame(found, ["folder", "kind", "begun", "_time"], orient="row").cast(
        {"folder": pl.String, "kind": pl.String}
    )
    listed = listed.sort("_time", descending=True)

    def with_status(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.hstack(pl.DataFrame([_status(root, name) for name in rows["folder"]], _STATUS, orient="row"))

    page = Page(f"Results in {root.path.name or root.path}", is_live=True)
    page.add(Form(at, [Field("q", "Name or kind")], "Search"))
    if len(names := listed.filter(kind="run")["folder"]) > 1:
        choices = dict(zip(names, names, strict=True))
        fields = [Field("first", "Set", choices), Field("second", "beside", choices)]
        page.add(Form(Address("compare", {"first": names[1], "second": names[0]}), fields, "Compare"))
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
    columns = []
    for side, run in sides.items():
        own, findings = at.top(in_=at[side], chart=at["chart"]), Findings(run.manifest.scenario, run.summary())
        figure = runs.chart_of_arms(run, own) if run.market is sides["first"].market else None
        blocks: list[Block] = [
            Links("Open", [Link(at[side], own)], title=f"The {side} run", caption=findings.sentence()),
            runs.table_of_arms(findings, findings.headline, own, f"Arms of the {side}"),
        ]
        columns.append(
            blocks + ([replace(figure, title=f"{figure.title}, in the {side}", menu=None)] if figure else [])
        )
    figures = [block for blocks in columns for block in blocks if isinstance(block, Figure)]
    ends = [one.points.select(pl.col("^(y|low|high)$")).to_numpy() for one in figures if len(one.points)]
    for figure in figures:  # so that both have one scale
        figure.spans = [*figure.spans, *(value for one in ends for value in (np.nanmin(one), np.nanmax(one)))]
    page.add(*(replace(block, half=True) for pair in zip(*columns, strict=False) for block in pair))
    page.add((drawn := runs.chart_of_arms(sides["first"], at)) and drawn.menu if figures else None)
    try:
        return page.add(*_changes(compare_runs(*sides.values())))  # type: ignore[arg-type]
    except TrustLayerError as error:
        return page.add(cautions([f"No change is tested: {error}"]))


def _changes(found: RunComparison) -> list[Block]:
    settings = [[key, *(json.dumps(one, ensure_ascii=False) for one in both)] for key, both in found.settings.items()]
    return [
        Table.of_cells([["setting", "first", "second"], *settings], title="Settings that differ", if_empty="None."),
        *(
            Table.of_cells(table, title=f"Change in {table[0][0]}", caption=comparison_method(found))
            for table in comparison_tables(found, "first", "second")
        ),
    ]


def _status(root: Root, name: str) -> tuple[Any, ...]:
    try:
        folder = root.open(name)
        stands = status(root, folder)
        return str(stands), finding(folder), str(stands.usage), stands.done
    except TrustLayerError as error:
        return "unreadable", str(error), "", None
    except DAMAGE as error:
        return "unreadable", f"It is damaged: {error!r:.200}", "", None
