"""A page as HTML, and its tables and figures as files to take away."""

import json
import re
from collections.abc import Iterator
from math import ceil
from typing import Any, NamedTuple

import polars as pl

from simulations.report import template
from simulations.store.export import as_csv
from simulations.viewer import charts
from simulations.viewer.address import Address, NotFound
from simulations.viewer.blocks import Facts, Figure, Page, Quotes, Table, Text

_UNREADABLE = re.compile(r"0x[0-9a-fA-F]{20,}|data:[^ ]{40,}[^ ,]")
_SHORT, _LONG = 26, 44  # characters


class Sheet(NamedTuple):
    """The rows of a table that an address shows. `start` counts from 0."""

    rows: pl.DataFrame
    start: int
    total: int
    page: int
    pages: int
    sortable: list[str]

    @property
    def columns(self) -> list[str]:
        return [name for name in self.rows.columns if not name.startswith("_")]


def html(page: Page, at: Address) -> str:
    return template("page.html", "simulations.viewer").render(
        page=page, at=at, sheet=sheet, charts=charts, shown=shown, abridged=abridged, cell_style=cell_style
    )


def sheet(table: Table, at: Address, *, whole: bool = False) -> Sheet:
    rows, columns = table.rows, table.rows.collect_schema().names() if table.is_sortable else []
    if (column := (order := at[f"{table.name}.sort"]).removeprefix("-")) in columns and order:
        rows = rows.sort(column, descending=order != column, nulls_last=True, maintain_order=True)
    total = table.rows.select(pl.len()).collect().item()
    size = max(total, 1) if whole else table.page_size
    pages = max(ceil(total / size), 1)
    page = min(max(at.number(f"{table.name}.page", 1), 1), pages)
    found = rows.slice((page - 1) * size, size).collect()
    return Sheet(table.finish(found) if table.finish else found, (page - 1) * size, total, page, pages, columns)


def shown(value: Any) -> str:
    """Returns a cell's value as text."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        if value.is_integer() or abs(value) >= 1:
            return f"{value:z,.{0 if value.is_integer() else 2}f}"
        return f"{round(value, 12):z.4g}"  # what is smaller is a sum's rounding error
    if isinstance(value, bytes):
        return f"0x{value.hex()}"
    return "" if value is None else str(value)


def abridged(text: str) -> str:
    """Returns a text with each address, hash and `data:` URI cut to its two ends."""
    return _UNREADABLE.sub(lambda found: f"{found[0][:6]}…{found[0][-4:]}", text)


def cell_style(text: str) -> str:
    """Returns the class that keeps a short cell on one line, and gives a long one room."""
    return "short" if len(text) <= _SHORT else "long" if len(text) > _LONG else ""


def export(page: Page, at: Address) -> tuple[str, str]:
    """Returns the media type and content of the file that the parameter `export` names.

    `page.json` is all that is shown. A table's CSV has every row that the view's filter lets through.
    """
    name, _, suffix = at["export"].rpartition(".")
    if at["export"] == "page.json":
        content = {"title": page.title, "blocks": list(_as_data(page, at))}
        return "application/json", json.dumps(content, indent=2, default=shown)
    for block in (block for block in page.parts() if block.name == name):
        if isinstance(block, Figure) and suffix == "svg":
            return "image/svg+xml", str(charts.draw(block, for_export=True))
        if isinstance(block, Figure) and suffix == "csv":
            return "text/csv", as_csv(block.points)
        if isinstance(block, Table) and suffix == "csv":
            found = sheet(block, at, whole=True)
            return "text/csv", as_csv(found.rows[found.columns] if block.numbers is None else block.numbers)
    raise NotFound(f"this view has no {at['export']!r} to export.")


def _as_data(page: Page, at: Address) -> Iterator[dict[str, Any]]:
    for block in page.parts():
        if isinstance(block, Table):
            found = sheet(block, at)
            yield {"title": block.title, "rows": found.rows[found.columns].fill_nan(None).to_dicts(), "of": found.total}
        elif isinstance(block, Figure):
            yield {"title": block.title, "points": block.points.fill_nan(None).to_dicts()}
        elif isinstance(block, Quotes):
            yield {"title": block.title, "quotes": [one._asdict() for one in block.quotes]}
        elif isinstance(block, Facts):
            yield {"title": block.title, "facts": dict(block.facts)}
        elif isinstance(block, Text):
            yield {"title": block.title, "text": list(block.lines)}
