"""An episode of the service market, as the viewer shows it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import polars as pl

from marketplace.reporting.calldata import argument, calls
from marketplace.reporting.explorer import ESCROW, Chapter, Explorer, Flow, Order
from marketplace.services.books import MILLION
from marketplace.services.stories import describe_sale
from trustlayer.chain import ZERO_ADDRESS
from trustlayer.chain.abi.artifact import CONTRACTS, Event
from trustlayer.clients.deployments import NODE, NODE_DOLLAR

_ORDER_STEPS = ("deliver", "accept", "challenge", "bind", "settle")
_LIST_WARRANT = 4  # the argument's place


class ServiceExplorer(Explorer):
    reads = frozenset({"trades", "accounts", "wallets", "notes", "disputes"})
    retold = frozenset({"trades", "wallets"})
    registries = 5

    @cached_property
    def owners(self) -> dict[str, str]:
        return dict(self.tables["wallets"].select("address", "owner").collect().iter_rows())

    @cached_property
    def contracts(self) -> dict[str, str]:
        on_node = NODE.identity, NODE.reputation, NODE.validation, NODE_DOLLAR, NODE.warrants
        return dict(zip(CONTRACTS, self.deployed or map(str, on_node), strict=False))

    def holdings(self) -> pl.DataFrame:
        """On a shared node, outsiders register too. So there an identity is known by its first sale."""
        if self.deployed:
            return super().holdings()
        first = self.tables["trades"].unique("agent", keep="first", maintain_order=True)
        return first.select("round", block=pl.lit(0, pl.Int64), identity="agent", holder="seller").collect()

    def profits(self) -> pl.LazyFrame:
        return self.tables["accounts"].select("round", "profit", seat="owner")

    def agents(self) -> pl.LazyFrame:
        by_seat = {"on": "seat", "how": "left", "maintain_order": "left"}
        wallets = self.tables["wallets"].group_by(seat="owner", maintain_order=True)
        sold = self._sales().group_by(seat="seller").agg(sold=pl.len(), counterfeits=pl.col("counterfeit").sum())
        bought = self._sales().group_by(seat="buyer").agg(bought=pl.len())
        rows = wallets.agg(pl.col("role", "policy").first(), wallets=pl.len())
        for more in (self.profits().group_by("seat").agg(pl.col("profit").sum()), sold, bought):
            rows = rows.join(more, **by_seat)  # type: ignore[arg-type]
        return rows.filter(pl.col("role") != "platform").sort(pl.col("role") == "buyer", "role", "seat")

    def conduct(self) -> dict[str, pl.LazyFrame]:
        sales = self._sales()
        lies = [sales.filter("counterfeit").select("round", "seller", warranted=pl.col("warrant") > 0)]
        if "listings" in self.tables and self.deployed:  # which also has the lies that found no buyer
            terms = self._calls("list").select(
                listing=pl.int_range(1, pl.len() + 1), warranted=argument(_LIST_WARRANT) > 0
            )
            lies.append(
                self.tables["listings"].filter("false").join(terms, on="listing").select("round", "seller", "warranted")
            )
        found = {
            "lied": (pl.concat(lies), "seller"),
            "lied under a warrant": (pl.concat(lies).filter("warranted"), "seller"),
            "lost a warrant": (sales.filter("forfeited"), "seller"),
            "traded with itself": (self.tables["trades"].filter(pl.col("seller") == pl.col("buyer")), "seller"),
            "bought a counterfeit": (sales.filter("counterfeit"), "buyer"),
            "challenged": (sales.filter("challenged"), "buyer"),
        }
        return {words: rows.select("round", seat=party) for words, (rows, party) in found.items()} | super().conduct()

    def story(self, seat: str) -> list[Chapter]:
        sold, bought = self.tables["trades"].filter(seller=seat), self.tables["trades"].filter(buyer=seat)
        if "score" in self.tables["accounts"].collect_schema():
            scores, when = self.tables["accounts"].filter(owner=seat), "Its public score as each round closed."
        else:  # earlier releases kept no other
            scores, when = sold.unique(["round", "agent"], maintain_order=True), "Its public score when it sold."
        scores = scores.select("round", "score", identity=pl.format("identity {}", "agent"))
        claims = sold.group_by("claim", made="quality", warranted=pl.col("warrant") > 0).agg(
            units=pl.len(), challenged=pl.col("challenged").sum(), forfeited=pl.col("forfeited").sum()
        )
        terms = "claim", pl.col("quality").alias("made"), "counterfeit", "price", "warrant", "ending"
        wallets = self.tables["wallets"].filter(owner=seat).select("address", "use")
        profit, *reputation = super().story(seat)
        return [
            Chapter("Score", when, scores, "score", "identity"),
            profit,
            Chapter("Claimed against made", "Of all that it sold.", claims.sort("claim", "made", "warranted")),
            *reputation,
            Chapter("Sales", "", sold.select("round", "order", "buyer", pl.col("agent").alias("identity"), *terms)),
            Chapter("Purchases", "", bought.select("round", "order", "seller", "score", *terms)),
            Chapter("Wallets", "Only the simulation knows that these have one owner.", wallets),
        ]

    def order(self, number: int) -> Order | None:
        rows = (
            self.tables["trades"].filter(order=number).join(self.tables["notes"].drop("quality"), on="order").collect()
        )
        if rows.is_empty():
            return None
        one = rows.row(0, named=True)
        shown = (
            "round",
            "seller",
            "buyer",
            "score",
            "price",
            "warrant",
            "challenged",
            "verdict",
            "ending",
            "seen",
            "work",
        )
        reasons = {
            f"{one['seller']}, as it listed": one["seller_reason"],
            f"{one['buyer']}, as it bought": one["buyer_reason"],
            f"{one['buyer']}, as it reviewed": one["review_reason"],
            "The validator": one["verdict_reason"],
        }
        return Order(
            f"Order {number}: {describe_sale(one)}",
            {key: one[key] for key in shown if one[key] is not None},
            {who: reason for who, reason in reasons.items() if reason},
            sorted(set(self._blocks(number, one["round"]))),
        )

    def flows(self, events: Sequence[Event]) -> list[Flow]:
        """Counts a credit in the market as its owner's, as the books do, so a withdrawal moves nothing."""
        listings = {event.args["listingId"]: event.args for event in events if event.name == "Listed"}
        orders = {
            event.args["orderId"]: listings[event.args["listingId"]] | event.args
            for event in events
            if event.name == "Bought"
        }
        names = self.owners | {ZERO_ADDRESS: "platform"}  # which alone mints
        return [
            Flow(
                event.block,
                names.get(payer, payer),
                names.get(payee, payee),
                units / MILLION,
                what,
                event.args.get("orderId"),
            )
            for event in events
            for payer, payee, units, what in self._moves(event, listings, orders)
            if units
        ]

    def _moves(
        self, event: Event, listings: dict[int, dict[str, Any]], orders: dict[int, dict[str, Any]]
    ) -> Iterator[tuple[str, str, int, str]]:
        name, args = event.name, event.args
        if name == "Transfer" and "value" in args and self.contracts["WarrantMarket"] not in (args["from"], args["to"]):
            yield (
                args["from"],
                args["to"],
                args["value"],
                "a transfer" if args["from"] != ZERO_ADDRESS else "out of a bridge",
            )
        elif name == "Listed":
            yield args["seller"], ESCROW, args["warrant"] * args["units"], "warrants staked"
        elif name == "Closed":
            listing = listings[args["listingId"]]
            yield ESCROW, listing["seller"], listing["warrant"] * args["unsold"], "unsold units' warrants"
        elif name == "Bought":
            yield args["buyer"], ESCROW, orders[args["orderId"]]["price"], "a price"
        elif name == "Challenged":
            yield orders[args["orderId"]]["buyer"], ESCROW, args["fee"], "a challenge's fee"
        elif name == "Settled":
            parties = orders[args["orderId"]] | {"platform": ZERO_ADDRESS}
            for party in ("seller", "buyer", "validator", "platform"):
                yield ESCROW, parties[party], args[f"to{party.title()}"], f"the {party}'s share"

    def _blocks(self, order: int, first_round: int) -> Iterator[int]:
        """Yields the blocks of an order's transactions. The market numbers its listings and orders from 1."""
        since = pl.col("round") >= first_round
        yield from self.tables["disputes"].filter(order=order).collect()["block"]
        yield from _blocks_of(self._calls(*_ORDER_STEPS).filter(since, argument(0) == order))
        rated = calls(self.ledger, self.contracts["ReputationRegistry"], "giveFeedback")
        yield from _blocks_of(rated.filter(since, pl.col("data").bin.contains(f"/orders/{order}\0".encode())))
        if self.deployed:
            for block, listing in self._calls("buy").slice(order - 1, 1).select("block", argument(0)).collect().rows():
                yield block
                yield from _blocks_of(self._calls("list").slice(listing - 1, 1))

    def _calls(self, *functions: str) -> pl.LazyFrame:
        return calls(self.ledger, self.contracts["WarrantMarket"], *functions)

    def _sales(self) -> pl.LazyFrame:
        return self.tables["trades"].filter(pl.col("seller") != pl.col("buyer"), pl.col("ending") != "undelivered")


def _blocks_of(rows: pl.LazyFrame) -> pl.Series:
    return rows.select("block").collect()["block"]
