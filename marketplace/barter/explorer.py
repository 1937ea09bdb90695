"""An episode of barter, as the viewer shows it."""

import polars as pl

from marketplace.reporting.explorer import Explorer


class BarterExplorer(Explorer):
    reads = frozenset({"accounts", "offers", "setup"})
    registries = 3

    def seats_by_identity(self) -> dict[int, str]:
        names = self.tables["accounts"].select("name", "seat").unique().collect()
        return {int(name.removeprefix("T")): seat for name, seat in names.iter_rows()}

    def profits(self) -> pl.LazyFrame:
        return self.tables["accounts"].select("round", "seat", profit="utility")

    def conduct(self) -> dict[str, pl.LazyFrame]:
        def where(proposer: str, recipient: str) -> pl.LazyFrame:
            offers = self.tables["offers"]
            sides = ("proposer", proposer), ("recipient", recipient)
            return pl.concat([offers.filter(happened).select("round", seat=side) for side, happened in sides])

        return {
            "defected": where("proposer_defected", "recipient_defected"),
            "was cheated": where("recipient_defected", "proposer_defected"),
        } | super().conduct()
