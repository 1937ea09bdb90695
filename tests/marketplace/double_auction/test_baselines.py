"""The expected means are from an independent simulation of 1,000 rounds of each rule."""

from math import sqrt
from random import Random
from statistics import fmean

import polars as pl
import pytest

from marketplace import Seat
from marketplace.double_auction import DoubleAuctionMarket, Shout, TraderView
from marketplace.double_auction.metrics import by_round, earnings
from marketplace.double_auction.policies import Zip, ZipSettings
from tests.games import game
from tests.marketplace.double_auction.floor import auction, metrics


@pytest.mark.parametrize(
    ("arm", "efficiency", "spread", "trades", "alpha"),
    [
        ({"rounds": 400}, 0.959, 0.045, 5.9, 19.1),
        ({"rounds": 120, "ticks": 3000, "book": "cleared"}, 0.964, 0.043, 6.2, 20.2),
        ({"rounds": 400, "keys": {"improving": True}}, 0.928, 0.064, 6.6, 22.2),
        ({"rounds": 300, "ticks": 3000, "book": "cleared", "policy": "zi-u", "allow_losses": True}, 0, 0, 11, 56.7),
    ],
    ids=["book kept", "book cleared", "improving only", "unconstrained"],
)
def test_zero_intelligence_gives_the_known_figures(arm, efficiency, spread, trades, alpha):
    tables = auction(**arm).play(0)
    rounds = by_round(tables)
    for name, expected, rounding in (("efficiency", efficiency, 0), ("trades", trades, 0.05), ("alpha", alpha, 0.05)):
        error = rounds[name].std() * sqrt(1 / len(rounds) + 1 / 1000)
        assert rounds[name].mean() == pytest.approx(expected, abs=3 * error + rounding)
    assert rounds["efficiency"].std() == pytest.approx(spread, rel=0.25)
    assert tables["refusals"].is_empty()


def test_unconstrained_traders_all_trade_for_an_efficiency_of_exactly_zero():
    rounds = by_round(auction("zi-u", rounds=20, ticks=3000, allow_losses=True).play(1))
    assert set(rounds.select("efficiency", "trades").rows()) == {(0, 11)}


@pytest.mark.parametrize(("flat", "sign"), [("costs", 1), ("values", -1)])
def test_zip_finds_the_price_of_an_asymmetric_market_and_zi_c_does_not(flat, sign):
    def last_price(policy):
        return fmean(metrics(auction(policy, **{flat: [200] * 11}).play(seed))["last_price"] for seed in range(6))

    assert last_price("zip") == pytest.approx(2, abs=0.03)
    assert sign * (last_price("zi-c") - 2) > 0.1


class Midpoint(Random):
    """So a ZIP trader's rate is 0.3, its momentum 0.05 and its first margin 0.2."""

    def random(self):
        return 0.5


CROWD = {"buyers": 1, "sellers": 1, "traders_yet_to_trade": 2, "your_likely_turns_left": 4}


def zip_quote(side, *shouts):
    trader = Zip(ZipSettings(), Seat("me", "", "trader", "zip", "learner", Midpoint(), ""))
    book = {"standing_bid": None, "standing_ask": None, "standing_quote_is_yours": False}
    room = {"lowest_quote": 0, "highest_quote": 4000, "max_price": 4000}
    heard = [Shout(round=1, side=whose, price=price, parties=parties) for whose, price, parties in shouts]
    return trader.act(
        TraderView(round=2, tick=1, ticks=9, side=side, limit=1000, history=(), shouts=heard, **book, **room, **CROWD)
    ).price


@pytest.mark.parametrize(
    ("side", "shouts", "price"),
    [
        ("seller", [], 1200),
        ("seller", [("seller", 1500, ("a", "b"))], 1297),  # 1200 + 0.285 * (1540 - 1200)
        ("seller", [("seller", 1500, ("a", "b"))] * 2, 1371),  # and 0.05 * 96.9 + 0.285 * (1540 - 1296.9)
        ("seller", [("seller", 1100, ())], 1163),  # 1200 + 0.285 * (1070 - 1200)
        ("seller", [("buyer", 1100, ("a", "b"))], 1163),
        ("seller", [("seller", 1100, ("a", "b"))], 1200),
        ("seller", [("buyer", 1100, ())], 1200),
        ("seller", [("seller", 1200, ("a", "me")), ("seller", 1100, ())], 1209),  # only 0.285 * 32.5
        ("seller", [("seller", 100, ())], 1000),
        ("buyer", [("buyer", 900, ())], 836),  # 800 + 0.285 * (925 - 800)
        ("buyer", [("seller", 500, ("a", "b"))], 710),  # 800 + 0.285 * (485 - 800)
    ],
    ids=[
        "silence",
        "a dear trade",
        "every shout counts",
        "undercut",
        "a low bid taken",
        "a low ask taken",
        "a low bid",
        "undercut once it has traded",
        "never below cost",
        "outbid",
        "a cheap trade",
    ],
)
def test_zip_follows_cliffs_rule(side, shouts, price):
    assert zip_quote(side, *shouts) == price


def test_zip_hears_each_shout_of_the_floor_once(monkeypatch):
    heard, act = [], Zip.act
    monkeypatch.setattr(Zip, "act", lambda self, view: heard.append(view) or act(self, view))
    agents = {"one": {"role": "trader", "policy": "zip"}, "rest": {"role": "trader", "policy": "zi-c", "count": 21}}
    turns = game("double-auction", agents).play(0)["turns"]
    before = turns.filter((pl.col("round") < 5) | (pl.col("tick") < heard[-1].tick), pl.col("move") != "pass")
    assert heard[-1].round == 5
    assert [bool(shout.parties) for view in heard for shout in view.shouts] == list(before["move"] == "crossing")


def test_policies_profits_add_up_to_the_gains_from_trade():
    counts = {"zip": 8, "penny": 14}
    agents = {name: {"role": "trader", "policy": name, "count": count} for name, count in counts.items()}
    tables = game("double-auction", agents).play(0)
    found = metrics(tables)
    profit, excess = (
        sum(n * found[f"{kind}_{name}"] for name, n in counts.items()) for kind in ("profit", "excess_profit")
    )
    assert profit == pytest.approx(7.5 * found["efficiency"])
    assert excess == pytest.approx(profit - 7.5)
    assert earnings(tables)["profit"].min() >= 0


@pytest.mark.parametrize(("price", "alpha"), [(260, 0), (290, 100 * 30 / 220), (160, 100 * 20 / 220)])
def test_alpha_is_measured_from_the_range_of_clearing_prices(price, alpha):
    tables = auction("competitive", 4, values=[300, 180], costs=[100, 260], rounds=1).play(0)
    trades = tables["trades"].with_columns(price=price)
    assert metrics(tables | {"trades": trades})["alpha"] == pytest.approx(alpha)


@pytest.mark.parametrize("is_smiths", [True, False])
def test_published_figures_stand_only_beside_smiths_schedule(is_smiths):
    tables = auction(**{} if is_smiths else {"costs": [200] * 11}).play(0)
    told = {metric.name: metric.paper for metric in DoubleAuctionMarket.measure(tables) if metric.paper}
    marks = DoubleAuctionMarket.charts[1].marks(tables).filter(label="humans (Smith)")
    assert told.get("alpha_round_5") == ("humans (Smith) 3.5, gpt-5.4-mini 11.7" if is_smiths else None)
    assert list(marks["y"]) == [11.8, 8.1, 5.2, 5.5, 3.5] * is_smiths


def test_a_market_with_no_trade_has_no_prices_to_chart():
    tables = auction("holdout").play(0)
    drawn = [chart.title for chart in DoubleAuctionMarket.charts if len(chart.data(tables).drop_nulls())]
    assert drawn == ["Efficiency"]
