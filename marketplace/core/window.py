"""An episode's tables as if only some of its rounds had been played, for a burn-in or a test of drift."""

from collections.abc import Iterator, Mapping

import polars as pl

from marketplace.core.episode import EPISODE_TABLES
from marketplace.reporting.specs import Tables


class RoundWindow(Mapping[str, pl.DataFrame]):
    """Keeps the set-up and the rounds from `after` + 1 to `until`, and numbers those from 1.

    A table with no column `round` stays whole. So do those that every episode has, or a burn-in would hide refusals.
    In a table of one row, a column `rounds` is taken for the episode's length. `has_cut` says whether any table that
    was read had rounds to cut.
    """

    def __init__(self, tables: Tables, after: int, until: int) -> None:
        self.has_cut = False
        self._tables = tables
        self._after, self._until = after, until

    def __getitem__(self, name: str) -> pl.DataFrame:
        table, number = self._tables[name], pl.col("round")
        if name in EPISODE_TABLES:
            return table
        if "round" not in table.columns:
            is_length = len(table) == 1 and "rounds" in table.columns
            return table.with_columns(rounds=self._until - self._after) if is_length else table
        self.has_cut = True
        if table.is_empty():
            return table
        kept = table.filter((number <= 0) | number.is_between(self._after + 1, self._until))
        return kept.with_columns(round=pl.when(number > 0).then(number - self._after).otherwise(number))

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)


def after_burn_in(tables: Tables, left_out: int, rounds: int) -> Tables:
    """Returns an episode's tables without its first `left_out` rounds."""
    return RoundWindow(tables, left_out, rounds) if left_out else tables
