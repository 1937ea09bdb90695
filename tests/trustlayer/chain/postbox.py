"""A market of one transaction, which is all data."""

from typing import ClassVar

from marketplace import Market, Metric


class Postbox(Market):
    roles: ClassVar = {}
    headline = ("gas",)

    def play(self):
        chain = self.episode.chain
        for _ in self.episode.rounds():
            chain.send(*chain.accounts[:2], b"\1" * 1_000)
        return {}

    @classmethod
    def measure(cls, tables):
        return [Metric("gas", tables["ledger"]["gas"].sum(), "gas", "count")]
