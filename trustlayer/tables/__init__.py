"""The one reader of tables, for ratings, funders and tasks. Every cell comes out as text, beside its line."""

from trustlayer.tables.formats import Row
from trustlayer.tables.reader import SHEET_ERROR, Layout, Table, plain_name, read_table

__all__ = ["SHEET_ERROR", "Layout", "Row", "Table", "plain_name", "read_table"]
