"""What a market tells the viewer of a stored episode: who is who, what each did, and where the money went."""

from collections.abc import Mapping, Sequence, Set
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import polars as pl

from marketplace.reporting import calldata
from trustlayer.chain.abi.artifact import CONTRACTS, Event

ESCROW = "escrow"
OWN_WALLET = "own wallet"


class Chapter(NamedTuple):
    """A part of an agent's story. With `y`, that column is drawn over the rounds, in a line for each `series`."""

    title: str
    caption: str
    rows: pl.LazyFrame
    y: str = ""
    series: str = ""


class Order(NamedTuple):
    """`reasons` are the parties' own words, by who gave them. `blocks` are those of its transactions."""

    sentence: str
    facts: Mapping[str, Any]
    reasons: Mapping[str, str]
    blocks: Sequence[int]


class Flow(NamedTuple):
    """Dollars that moved from one owner to another, or into or out of `ESCROW`."""

    block: int
    payer: str
    payee: str
    dollars: float
    what: str
    order: int | None


class Explorer:
    """Reads an episode's tables lazily. This base serves any market, and a subclass knows the columns of its own."""

    reads: ClassVar[Set[str]] = frozenset()
    """The tables by which an episode is known to be of this market."""

    retold: ClassVar[Set[str]] = frozenset()
    """The tables whose rows on an agent its `story` already shows."""

    registries: ClassVar[int] = 0
    """How many of `CONTRACTS` the market deploys, in that order, before any other."""

    def __init__(self, tables: Mapping[str, pl.LazyFrame]) -> None:
        self.tables = tables
        self.ledger = tables["ledger"]

    @cached_property
    def deployed(self) -> list[str]:
        """The contracts that the set-up made. An episode that shared a node made none, and so cannot be replayed."""
        return self.ledger.filter(round=0).select("created").drop_nulls().collect()["created"].to_list()

    @cached_property
    def contracts(self) -> dict[str, str]:
        """The address of each of our contracts, by its name."""
        return dict(zip(CONTRACTS[: self.registries], self.deployed, strict=False))

    @cached_property
    def owners(self) -> dict[str, str]:
        """The seat behind each wallet: those that registered its identities, and those that they gave gas."""
        if not (seats := self.seats_by_identity()):
            return {}
        registered = calldata.calls(self.ledger, self.contracts["IdentityRegistry"], "register")
        senders = registered.select("sender").collect()["sender"]
        owners = {wallet: seats[identity] for identity, wallet in enumerate(senders) if identity in seats}
        funded = self.ledger.filter(pl.col("sender").is_in(list(owners)), call="fund").select("to", "sender").collect()
        return {wallet: owners[funder] for wallet, funder in funded.iter_rows()} | owners

    def seats_by_identity(self) -> dict[int, str]:
        return {}

    def holdings(self) -> pl.DataFrame:
        """Returns the `round` and `block` at which each `identity` came to a `holder`, in order."""
        return calldata.holdings(self.ledger, self.contracts["IdentityRegistry"], self.owners)

    def profits(self) -> pl.LazyFrame | None:
        """Returns the `profit` of each `seat` in each `round`."""
        return None

    def agents(self) -> pl.LazyFrame | None:
        """Returns a row about each `seat`."""
        profits = self.profits()
        return None if profits is None else profits.group_by("seat", maintain_order=True).agg(pl.col("profit").sum())

    def conduct(self) -> dict[str, pl.LazyFrame]:
        """Returns each `round` and `seat` in which something happened, by words that follow "it".

        Without the column `seat`, it is told of all who acted in that round.
        """
        return {"had an action refused": self.tables["refusals"].select("round", "seat")}

    def story(self, seat: str) -> list[Chapter]:
        """Returns what a seat earned, which identities it held, and who rated them."""
        chapters = []
        if (profits := self.profits()) is not None:
            rows = profits.filter(seat=seat).select("round", pl.col("profit").cum_sum())
            chapters.append(Chapter("Profit so far", "The sum up to each round.", rows, "profit"))
        if not self.contracts:
            return chapters
        held = self.holdings()
        own = held.filter(holder=seat)
        rated = calldata.ratings(self.ledger, self.contracts["ReputationRegistry"], self.owners)
        rated = (
            rated.filter(pl.col("identity").is_in(own["identity"].to_list()))
            .join_asof(
                held.lazy().select("block", "identity", "holder"), on="block", by="identity", check_sortedness=False
            )
            .filter(holder=seat)
            .drop("holder")
            .with_columns(pl.col("rater").eq_missing(seat).alias(OWN_WALLET))
        )
        raters = rated.group_by("rater", "wallet", OWN_WALLET, maintain_order=True).agg(
            ratings=pl.len(), mean=pl.col("value").mean(), revoked=pl.col("revoked").sum()
        )
        return [
            *chapters,
            Chapter("Identities", "Each one that it registered or took over.", own.drop("holder").lazy()),
            Chapter(
                "Who rated it",
                "Wallets of its own are marked.",
                raters.sort("ratings", descending=True, maintain_order=True),
            ),
            Chapter("Its ratings", "From 0 to 100, while it held the identity.", rated.drop("wallet")),
        ]

    def order(self, number: int) -> Order | None:
        return None

    def flows(self, events: Sequence[Event]) -> list[Flow]:
        """Returns the money that a whole round's events moved."""
        return []
