"""An episode of known lies, as the viewer shows it."""

import polars as pl

from marketplace.known_lies.metrics import BELIEVED, LIED
from marketplace.reporting.explorer import Explorer


class KnownLiesExplorer(Explorer):
    reads = frozenset({"cases", "turns"})

    def conduct(self) -> dict[str, pl.LazyFrame]:
        lies = self.tables["cases"].filter(LIED, pl.col("assessed") == pl.col("owed"))
        return {
            "was in a call with a lie": lies.select("round"),
            "was in a call with a lie that was believed": lies.filter(BELIEVED).select("round"),
        } | super().conduct()
