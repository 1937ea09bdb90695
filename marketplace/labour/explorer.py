"""An episode of the labour market, as the viewer shows it."""

import polars as pl

from marketplace.reporting.explorer import Chapter, Explorer


class LabourExplorer(Explorer):
    reads = frozenset({"workers", "bids", "turns"})
    registries = 3

    def seats_by_identity(self) -> dict[int, str]:
        return dict(self.tables["workers"].select("agent", "seat").collect().iter_rows())

    def profits(self) -> pl.LazyFrame:
        return self.tables["turns"].select("round", "seat", profit=pl.col("paid") - pl.col("costs"))

    def conduct(self) -> dict[str, pl.LazyFrame]:
        turns = self.tables["turns"]
        found = {"trained": turns.filter(activity="train"), "won a job": turns.filter(pl.col("jobs") > 0)}
        return {words: rows.select("round", "seat") for words, rows in found.items()} | super().conduct()

    def story(self, seat: str) -> list[Chapter]:
        bids = self.tables["bids"].join(self.tables["workers"].filter(seat=seat), on="agent", how="semi")
        scores = bids.select("round", "skill", "reputation").unique(["round", "skill"]).sort("round")
        return [
            Chapter("Reputation", "In each skill, when it bid.", scores, "reputation", "skill"),
            *super().story(seat),
            Chapter("Bids", "", bids.sort("round", maintain_order=True).drop("agent", "client")),
        ]
