"""A comparison of two runs in words and tables, the same for the terminal and the viewer."""

from collections.abc import Iterator

from simulations.report.formatting import UNDEFINED, Cell, as_cell, p_value
from simulations.schema import Difference, Interval
from simulations.schema.run import RunComparison


def comparison_tables(found: RunComparison, first: str, second: str) -> Iterator[list[list[str | Cell]]]:
    """Yields a header and rows for each metric."""
    for name, about in found.metrics.items():
        table: list[list[str | Cell]] = [[about.label, first, second, "change", "corrected p"]]
        for row in (row for row in found.changes if row.metric == name):
            kind, label = (Difference, f"{row.arm} against {row.against}") if row.against else (Interval, row.arm)
            means = (as_cell(kind(mean=mean), about.unit) for mean in (row.first, row.second))
            table.append(
                [label, *means, as_cell(row, about.unit), UNDEFINED if row.p_holm is None else p_value(row.p_holm)]
            )
        yield table


def comparison_method(found: RunComparison) -> str:
    if paired := [row.n for row in found.changes if row.paired]:
        return f"Paired on the {max(paired)} seeds that both runs have, with 95% intervals."
    return "The runs share fewer than two seeds, so each test is Welch's. The intervals are 95%."
