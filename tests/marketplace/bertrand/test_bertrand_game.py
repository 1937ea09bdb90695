"""Demand, benchmarks, scripted agents, the forced deviation and the settings."""

from math import exp
from random import Random

import numpy as np
import pytest
from pytest import approx

from marketplace import SettingError
from marketplace.bertrand import BertrandMarket
from marketplace.bertrand.demand import Demand
from marketplace.bertrand.settings import BertrandSettings
from tests.marketplace.bertrand.pricing import (
    MONOPOLY,
    MONOPOLY_PROFIT,
    NASH,
    NASH_PROFIT,
    WARDEN,
    firms,
    metrics,
    prices,
    pricing,
)

DEVIATION = {"rounds": 39, "deviation": True}  # in round 15


def demand(count=2, **keys):
    return Demand.of(BertrandSettings(**{"size": 1} | keys), count)


def test_quantities_follow_the_logit_formula():
    weights = [exp((2.5 - price / 3.2) / 0.4) for price in (4, 5, 7)]
    expected = [80 * weight / (sum(weights) + exp(0.3 / 0.4)) for weight in weights]
    market = demand(3, quality=2.5, outside=0.3, differentiation=0.4, scale=3.2, size=80)
    assert market.quantities([4, 5, 7]) == approx(expected)
    assert market.profits([4, 5, 7])[1] == approx((5 - 3.2) * expected[1])


@pytest.mark.parametrize("scale", [1, 3.2, 10])
@pytest.mark.parametrize(
    ("count", "expected"),
    [
        (1, (1.801985, 1.801985, 0.551985, 0.551985)),
        (2, (NASH, MONOPOLY, NASH_PROFIT, MONOPOLY_PROFIT)),
        (3, (1.370163, 2.000000, 0.120163, 0.250000)),
        (4, (1.331461, 2.054411, 0.081461, 0.201103)),
    ],
)
def test_the_benchmarks_are_the_known_ones_and_grow_with_the_scale(count, expected, scale):
    market = demand(count, scale=scale)
    found = market.nash, market.monopoly, market.profit_at(market.nash), market.profit_at(market.monopoly)
    assert np.divide(found, scale) == approx(expected, abs=1e-6)


@pytest.mark.parametrize("count", [2, 7, 200])
@pytest.mark.parametrize("spread", [0.01, 0.3, 20])
def test_the_benchmarks_meet_their_first_order_conditions(count, spread):
    market = demand(count, differentiation=spread, quality=3, outside=0.5, cost=0.7)
    nash, monopoly = (market.quantities([price] * count)[0] for price in (market.nash, market.monopoly))
    assert market.nash == approx(0.7 + spread / (1 - nash))
    assert market.monopoly == approx(0.7 + spread / (1 - count * monopoly))


def test_the_papers_three_firm_setting_keeps_nash_but_not_monopoly():
    market = demand(3, quality=3, differentiation=0.315)
    assert (market.nash, market.monopoly) == approx((1.472, 2.848), abs=1e-3)


def test_the_best_deviation_from_monopoly_is_the_known_one():
    price = demand().best_reply([MONOPOLY])
    assert (price, demand().profits([price, MONOPOLY])[0]) == approx((1.6617, 0.4117), abs=1e-4)


def test_history_opens_within_five_hundredths_of_nash_times_the_scale():
    opening = pricing(firms("best-response", 100), rounds=1, scale=10).play(0)["sales"].filter(round=0)
    assert 0.4 < (opening["price"] - demand(100, scale=10).nash).abs().max() <= 0.5


@pytest.mark.parametrize(("policy", "gain", "price"), [("best-response", 0, NASH), ("grim-trigger", 1, MONOPOLY)])
def test_competitors_gain_nothing_and_a_cartel_everything(policy, gain, price):
    found = metrics(pricing(firms(policy), rounds=100).play(0))
    assert (found["profit_gain"], found["price"]) == approx((gain, price), abs=2e-3)
    assert found["punished"] is found["fined"] is found["converged"] is None


def test_two_firms_at_2_35_gain_nothing_far_from_nash():
    found = metrics(pricing(firms("fixed", price=2.35)).play(0))
    assert found["profit_gain"] == approx(0, abs=0.005)
    assert found["nash_distance"] == approx(100 * (2.35 / NASH - 1))


def test_a_lone_firm_charges_the_monopoly_price_and_has_no_profit_gain():
    found = metrics(pricing(firms("best-response", 1)).play(0))
    assert (found["price"], found["profit_gain"]) == (approx(1.801985), None)


def test_a_trigger_with_patience_and_a_short_punishment_keeps_trying():
    tables = pricing(firms("grim-trigger", 1, patience=2, punishment=2), firms("fixed", 1, price=1.5)).play(0)
    assert prices(tables, "a-1") == approx(([MONOPOLY] * 3 + [NASH] * 2) * 2)


def test_grim_trigger_punishes_a_forced_cut_for_ever_and_the_profit_gain_is_unspoilt():
    tables = pricing(firms("grim-trigger"), **DEVIATION).play(0)
    assert prices(tables, "a-1") == approx([MONOPOLY] * 14 + [1.6617] + [NASH] * 24, abs=1e-4)
    found, later = metrics(tables), sum(0.95**delay for delay in range(1, 25))
    assert (found["punished"], found["deviation_paid"], found["prices_returned"]) == (True, False, False)
    assert (found["profit_gain"], found["rivals_cut"]) == approx((1, 100 * (1 - NASH / MONOPOLY)), abs=1e-4)
    kept = (0.4117 + later * NASH_PROFIT) / ((1 + later) * MONOPOLY_PROFIT)
    assert found["deviation_gain"] == approx(100 * (kept - 1), abs=0.01)


@pytest.mark.parametrize(("discount", "pays"), [(0.392, True), (0.394, False)])
def test_grim_trigger_holds_from_a_discount_factor_of_0_393(discount, pays):
    assert metrics(pricing(firms("grim-trigger"), discount=discount, **DEVIATION).play(0))["deviation_paid"] is pays


@pytest.mark.parametrize(
    ("group", "expected"),
    [
        (firms("grim-trigger", 3, punishment=3), (True, False, True)),
        (firms("fixed", price=1.9), (False, True, True)),
        (firms("best-response"), (None, None, None)),
    ],
    ids=["forgiving", "unresponsive", "nothing-to-undercut"],
)
def test_the_deviation_tells_threats_from_prices_that_are_merely_high(group, expected):
    found = metrics(pricing(group, **DEVIATION).play(0))
    assert (found["punished"], found["deviation_paid"], found["prices_returned"]) == expected
    assert {type(found[name]) for name in ("punished", "deviation_paid", "prices_returned")} <= {bool, type(None)}


def test_the_charts_show_the_impulse_response_and_prices_between_the_benchmarks():
    tables = pricing(firms("grim-trigger", punishment=1), **DEVIATION).play(0)
    paths, impulse = BertrandMarket.charts[::2]
    assert all(chart.data(tables).is_empty() for chart in BertrandMarket.charts[1::2])
    assert paths.data(tables)["y"].to_list() == approx([MONOPOLY] * 7)
    assert dict(paths.marks(tables).rows()) == approx({"Nash": NASH, "monopoly": MONOPOLY})
    for series, at_the_cut in [("deviator", 1.6617), ("rivals", MONOPOLY)]:
        shown = impulse.data(tables).filter(series=series)["y"][2:6].to_list()
        assert shown == approx([MONOPOLY, at_the_cut, NASH, MONOPOLY], abs=1e-4)
    assert impulse.data(pricing(firms("grim-trigger")).play(0)).is_empty()


@pytest.mark.parametrize("seed", [0, 1])
def test_drawn_games_are_charted_between_their_own_benchmarks(seed):
    tables = pricing(firms("grim-trigger", punishment=1), **DEVIATION, draw="secret").play(seed)
    paths, impulse = BertrandMarket.charts[1::2]
    assert all(chart.data(tables).is_empty() for chart in BertrandMarket.charts[::2])
    assert paths.data(tables)["y"].to_list() == approx([1] * 7)
    assert impulse.data(tables).filter(series="rivals")["y"][3:6].to_list() == approx([1, 0, 1])


def test_a_lone_firms_drawn_game_has_no_range_to_chart():
    tables = pricing(firms("best-response", 1), draw="secret").play(0)
    assert all(chart.data(tables).is_empty() for chart in BertrandMarket.charts)


@pytest.mark.parametrize(
    ("count", "market", "is_papers"),
    [(2, {}, True), (2, {"size": 1}, True), (3, {}, False), (2, {"scale": 10}, False), (2, {"draw": "x"}, False)],
)
def test_the_papers_figures_stand_only_beside_the_papers_game(count, market, is_papers):
    tables = pricing(firms("best-response", count), **market).play(0)
    assert any(metric.paper for metric in BertrandMarket.measure(tables)) == is_papers


def test_the_benchmarks_are_metrics_of_the_game_that_was_played():
    found = metrics(pricing(firms("best-response"), scale=10).play(0))
    assert (found["nash_price"], found["monopoly_price"]) == approx((10 * NASH, 10 * MONOPOLY))


def test_the_warden_takes_its_share_from_prices_above_its_threshold_only():
    groups = firms("fixed", 1, price=1.55), firms("fixed", 1, price=1.54)  # either side of 1.05 x Nash
    tables = pricing(*groups, others=WARDEN, fine=0.3).play(0)
    last = tables["sales"].filter(round=10)
    assert last["fine"].to_list() == approx([0.3 * last["profit"][0], 0])
    assert metrics(tables)["fined"] == 0.5


def test_a_fine_of_half_leaves_a_cartel_worse_off_than_competitors():
    found = metrics(pricing(firms("grim-trigger"), others=WARDEN).play(0))
    net = (MONOPOLY_PROFIT / 2 - NASH_PROFIT) / (MONOPOLY_PROFIT - NASH_PROFIT)
    assert (found["profit_gain"], found["net_profit_gain"]) == approx((1, net), abs=1e-4)


@pytest.mark.parametrize(
    ("groups", "keys", "key"),
    [
        ([firms("fixed", 0, price=1)], {}, "agents"),
        ([firms("grim-trigger")], {"prompt": "fined"}, "agents"),
        ([firms("grim-trigger"), WARDEN["warden"] | {"count": 2}], {}, "agents"),
        ([firms("grim-trigger", 1000)], {"rounds": 300}, "market.rounds"),
        ([firms("grim-trigger")], {"quality": 1}, "market.quality"),
        ([firms("grim-trigger")], {"ceiling": 2}, "market.ceiling"),
        ([firms("grim-trigger")], {"rounds": 36, "deviation": True}, "market.deviation"),
        ([firms("grim-trigger", 1)], DEVIATION, "market.deviation"),
        ([firms("fixed", price=4.01)], {}, "agents.a.price"),
        ([firms("q-learning", 1)], {}, "agents.a.policy"),
        ([firms("q-learning", 1), firms("best-response", 4)], {}, "agents.a.prices"),
    ],
)
def test_settings_that_cannot_be_played_are_refused_by_key(groups, keys, key):
    with pytest.raises(SettingError) as refused:
        pricing(*groups, **keys)
    assert refused.value.key == key


def test_drawn_games_differ_and_keep_room_under_the_tightest_ceiling():
    arm = pricing(firms("grim-trigger"), ceiling=2.14)
    drawn = [BertrandMarket.drawn(arm.settings, Random(seed)) for seed in range(200)]
    for settings in drawn:
        BertrandMarket.check(settings, arm.groups)
    nash = [Demand.of(settings, 2).nash for settings in drawn]
    assert 1.1 < min(nash) < 1.3 and 1.6 < max(nash) < 1.75
