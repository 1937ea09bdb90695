"""An explorer reads calldata. What it says is checked against the events of a replay, and against the books."""

from collections import Counter
from functools import cache
from typing import NamedTuple

import polars as pl
import pytest

from marketplace.core.ledger import Ledger, read_entries
from marketplace.onchain.registries import deployed
from marketplace.reporting.explorer import ESCROW, OWN_WALLET
from simulations.config.scenario import load_scenario
from tests.support import arm
from trustlayer.chain import local_chain

ATTACKS = {
    "washes and extorts": {"lie_share": 1, "praise": 2, "wash_price": 20, "ransom": 1, "launder": True},
    "buys names": {"lie_share": 1, "reenter_every": 2, "buy_identity": True, "slander": 1, "new_owner_every": 3},
    "disputes": {"lie_share": 1, "warrant_lies": True, "false_challenges": True, "bribe": True},
}


class Played(NamedTuple):
    explorer: object
    tables: dict
    events: list
    """Those of each round."""


def explore(played_arm):
    tables = dict(played_arm.play(0))
    return played_arm.market.explorer({name: rows.lazy() for name, rows in tables.items()}), tables


@cache
def attacked(name):
    coalition = {"coalition": [{"policy": "attacker", **ATTACKS[name]}]}
    market = {"warrants": "optional", "rounds": 7, "platform_fee": 0.02, "rating_lag": 1}
    explorer, tables = explore(arm(["honest", "cheat", "sybil"], ["naive", "litigious"] * 2, coalition, **market))
    ledger, events, start = Ledger(local_chain()), [], 0
    for _ in ledger.replay(read_entries(tables["ledger"]), 7):
        layer = deployed(ledger)
        both = [*layer.events(start), *layer.dollar.events(start)]
        events.append(sorted(both, key=lambda event: event.block))
        start = ledger.height() + 1
    return Played(explorer, tables, events)


def chapter(explorer, seat, title):
    return next(one.rows for one in explorer.story(seat) if one.title == title).collect()


@pytest.mark.parametrize("name", ATTACKS)
def test_the_flows_of_a_round_add_up_to_each_owners_money_in_the_books(name):
    explorer, tables, events = attacked(name)
    for number in range(1, len(events)):
        net = Counter()
        for flow in explorer.flows(events[number]):
            net.update({flow.payee: flow.dollars})
            net.subtract({flow.payer: flow.dollars})
        booked = dict(tables["accounts"].filter(round=number).select("owner", "money").rows())
        assert net[ESCROW] == pytest.approx(0, abs=1e-9) and any(booked.values())
        assert {owner: net[owner] for owner in booked} == pytest.approx(booked, abs=1e-9)


@pytest.mark.parametrize("name", ATTACKS)
def test_an_orders_blocks_are_those_whose_events_concern_it(name):
    explorer, tables, by_round = attacked(name)
    events = [event for own in by_round for event in own]
    for order in tables["trades"]["order"]:
        own = [event for event in events if event.args.get("orderId") == order]
        listing, requests = own[0].args["listingId"], {event.args.get("requestHash") for event in own} - {None}
        expected = {
            event.block
            for event in events
            if event in own
            or (event.name == "Listed" and event.args["listingId"] == listing)
            or event.args.get("requestHash") in requests
            or event.args.get("endpoint", "").endswith(f"/orders/{order}")
        }
        assert explorer.order(order).blocks == sorted(expected)
    assert len(tables["trades"]) > 10 and explorer.order(10**6) is None


def test_identities_are_followed_from_owner_to_owner():
    explorer, tables, events = attacked("buys names")
    owners = dict(tables["wallets"].select("address", "owner").rows())
    moves = [event for own in events for event in own if "tokenId" in event.args and event.name == "Transfer"]
    expected = [(event.block, event.args["tokenId"], owners[event.args["to"]]) for event in moves]
    assert explorer.holdings().select("block", "identity", "holder").rows() == expected
    assert "taken over" in chapter(explorer, "c0-1", "Identities")["how"]


@pytest.mark.parametrize("name", ATTACKS)
def test_sellers_ratings_are_those_that_the_rule_saw_and_own_ones_are_marked(name):
    explorer, tables, _ = attacked(name)
    sellers = ["s0-1", "s1-1", "s2-1", "c0-1"]
    shown = pl.concat([chapter(explorer, seat, "Its ratings") for seat in sellers])
    standing = shown.filter(~pl.col("revoked"), pl.col("identity").is_in(tables["ratings"]["agent"].implode()))
    assert Counter(standing.select("identity", pl.col("value") / 100).rows()) == Counter(
        tables["ratings"].select("agent", "value").rows()
    )
    assert shown["revoked"].any() == (name == "washes and extorts")
    assert shown[OWN_WALLET].sum() == tables["rounds"]["fake_ratings"].sum() > 0


def test_a_sellers_score_as_a_round_closes_is_the_one_that_it_sells_at_in_the_next():
    explorer, tables = explore(arm(["honest", "whitewash"], ["naive"] * 4, rounds=12))
    sold = tables["trades"].filter(seller="s0-1").select(pl.col("round") - 1, "score")
    both = sold.join(chapter(explorer, "s0-1", "Score"), on="round")
    assert both["score"].n_unique() > 1 and both["score"].equals(both["score_right"])
    whitewashed = chapter(explorer, "s1-1", "Score")
    assert len(whitewashed) == 13 and whitewashed["identity"].n_unique() == 1 + tables["rounds"]["reentries"].sum() > 1


def test_a_false_listing_that_nobody_bought_is_a_lie_too():
    explorer, tables = explore(arm(["cheat"] * 3, warrants="required", listings={}, rounds=2))
    lies = explorer.conduct()["lied under a warrant"].unique().collect()
    assert len(lies) == 6 and len(tables["trades"]) == 2
    assert explore(arm(["cheat"] * 3, listings={}, rounds=2))[0].conduct()["lied under a warrant"].collect().is_empty()


def test_in_the_labour_market_a_rings_wallets_are_those_of_the_worker_who_gave_them_gas():
    explorer, tables = explore(load_scenario("labour-verification", ["market.rounds=3"]).arm("dear-ring"))
    fakes = set(tables["ratings"]["rater"]) - set(tables["bids"]["client"]) - set(tables["terms"]["validator"])
    raters = pl.concat([chapter(explorer, seat, "Who rated it") for seat in tables["workers"]["seat"]])
    assert fakes and set(raters.drop_nulls("rater")["wallet"]) == fakes
    assert raters["ratings"].sum() == len(tables["ratings"]) and raters[OWN_WALLET].any()
