import re
from itertools import pairwise
from random import Random

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from marketplace import SettingError
from marketplace.double_auction import DoubleAuctionMarket
from marketplace.double_auction.schedule import SMITH, equilibrium
from simulations.config.scenario import load_scenario
from simulations.models.dry_run import stand_in
from tests.games import game, reading, shown
from tests.marketplace.double_auction.floor import auction, metrics

LIMITS = st.lists(st.integers(1, 20), min_size=1, max_size=6)


def test_smiths_schedule_clears_six_units_at_two_dollars_for_a_surplus_of_seven_fifty():
    assert equilibrium(SMITH, SMITH) == (200, 200, 6, 750)


@given(LIMITS, LIMITS)
def test_the_equilibrium_is_every_price_that_clears_and_the_best_matching(values, costs):
    assume(max(values) > min(costs))
    found = equilibrium(values, costs)
    clearing = [
        price
        for price in range(22)
        if sum(value > price for value in values) <= sum(cost <= price for cost in costs)
        and sum(cost < price for cost in costs) <= sum(value >= price for value in values)
    ]
    gains = [[max(value - cost, 0) for cost in costs] for value in values]
    assert (found.low, found.high) == (clearing[0], clearing[-1])
    assert found.surplus == sum(gains[i][j] for i, j in zip(*linear_sum_assignment(gains, maximize=True), strict=True))


def test_five_trades_can_be_fully_efficient():
    def at_two_dollars(view):
        gains = view["limit"] > 200 if view["side"] == "buyer" else view["limit"] < 200
        return {"price": 200 if gains and view["lowest_quote"] <= 200 <= view["highest_quote"] else None}

    found = metrics(auction("llm", rounds=1).play(0, consult=reading(at_two_dollars)))
    assert (found["trades"], found["efficiency"], found["alpha"]) == (5, 1, 0)


@pytest.mark.parametrize("book", ["kept", "cleared"])
def test_every_recorded_move_follows_the_rules(book):
    tables = auction(book=book).play(0)
    dealt = {seat: (side, limit) for seat, side, limit in tables["traders"].select("seat", "side", "limit").rows()}
    trades, survivors = [], 0
    for turns in tables["turns"].partition_by("round"):
        standing, done = {}, set()
        for number, tick, seat, move, price, _ in turns.rows():
            assert seat not in done
            if move == "pass":
                continue
            side, limit = dealt[seat]
            sign, other = (1, "seller") if side == "buyer" else (-1, "buyer")
            assert sign * price <= sign * limit
            assert side not in standing or sign * price > sign * standing[side][1]
            crosses = other in standing and sign * price >= sign * standing[other][1]
            assert move == ("crossing" if crosses else "improving")
            if not crosses:
                standing[side] = (seat, price)
                continue
            maker, paid = standing[other]
            trades.append((number, tick, *(seat, maker)[::sign], paid))
            done |= {seat, maker}
            standing = {key: quote for key, quote in standing.items() if book == "kept" and quote[0] not in done}
            survivors += len(standing)
    assert tables["trades"].select("round", "tick", "buyer", "seller", "price").rows() == trades
    assert len(trades) > 20
    assert bool(survivors) == (book == "kept")


def test_a_seed_repeats_exactly_and_deals_the_same_limits_to_any_policy():
    first, again, other = auction().play(0), auction().play(0), auction().play(1)
    assert all(first[name].equals(again[name]) for name in first)
    assert first["traders"]["limit"].equals(auction("zip").play(0)["traders"]["limit"])
    assert not first["traders"]["limit"].equals(other["traders"]["limit"])


def test_buyers_and_sellers_get_their_side_and_traders_the_rest():
    counts = {"trader": 7, "buyer": 11, "seller": 4}
    agents = {role: {"role": role, "policy": "zi-c", "count": count} for role, count in counts.items()}
    dealt = game("double-auction", agents, rounds=1).play(0)["traders"]
    assert set(dealt.select("group", "side").rows()) == {("buyer", "buyer"), ("seller", "seller"), ("trader", "seller")}
    assert sorted(dealt.filter(side="seller")["limit"]) == list(SMITH)


def test_twice_the_seats_double_the_schedule_at_the_same_price():
    found = metrics(auction(count=44, rounds=1).play(0))
    assert [found[f"equilibrium_{name}"] for name in ("price", "quantity", "surplus")] == [2, 12, 15]


@pytest.mark.parametrize(
    ("changes", "key", "says"),
    [
        ({"count": 21}, "agents", "take 22 seats"),
        ({"count": 0}, "agents", "there are 0"),
        ({"max_price": 300}, "market.max_price", "325"),
        ({"count": 2, "values": [100], "costs": [100]}, "market.values", "no trade can gain"),
        ({"values": [2.5]}, "market.values.0", "whole number"),
        ({"costs": []}, "market.costs", "at least 1"),
        ({"rounds": 1000, "ticks": 3000}, "market.ticks", "1,000,000"),
        ({"policy": "zi-u"}, "agents.traders.policy", "allow_losses"),
    ],
    ids=["seats", "no seats", "ceiling", "no gain", "dollars", "empty", "too long", "losses"],
)
def test_a_bad_setting_names_its_key(changes, key, says):
    with pytest.raises(SettingError, match=says) as raised:
        auction(**changes)
    assert raised.value.key == key


def test_there_cannot_be_more_buyers_than_values():
    with pytest.raises(SettingError, match="22 buyers cannot share 11 values"):
        game("double-auction", {"all": {"role": "buyer", "policy": "zip", "count": 22}})


@pytest.mark.parametrize(
    ("values", "costs"), [([2], [1]), ([1_000_000], [999_999]), ([400], [100])], ids=["least", "most", "at the ceiling"]
)
def test_drawn_settings_are_always_playable(values, costs):
    arm = auction(count=2, values=values, costs=costs, max_price=values[0])
    for seed in range(200):
        drawn = DoubleAuctionMarket.drawn(arm.settings, Random(seed))
        DoubleAuctionMarket.check(type(drawn).model_validate(drawn.model_dump()), arm.groups)


@pytest.mark.parametrize("role", ["trader", "buyer", "seller"])
def test_a_model_can_take_any_role(role):
    agents = {"model": {"role": role, "policy": "llm"}, "rest": {"role": "trader", "policy": "zip", "count": 21}}
    tables = game("double-auction", agents, rounds=2).play(0, consult=stand_in)
    assert len(tables["calls"]) == len(tables["turns"].filter(seat="model-1")) > 0
    assert tables["refusals"].is_empty()


@pytest.mark.parametrize(
    "answer", [{"price": 401}, {"price": -1}, {"price": 150.5}, {"reason": "hm"}], ids=["high", "low", "part", "none"]
)
def test_a_broken_quote_is_refused_and_leaves_no_price(answer):
    tables = auction("llm", rounds=1, ticks=10).play(0, consult=reading(lambda view: answer))
    found = metrics(tables)
    assert len(tables["refusals"]) == len(tables["turns"].filter(move="none")) == 10
    assert (found["efficiency"], found["alpha"], found["price"], found["passes"]) == (0, None, None, 0)


def test_a_trader_with_no_legal_quote_is_not_asked():
    def buyer_bids_its_limit(view):
        return {"price": view["limit"] if view["side"] == "buyer" else None}

    tables = auction("llm", 2, values=[300], costs=[100], rounds=1, ticks=40).play(
        0, consult=reading(buyer_bids_its_limit)
    )
    assert len(tables["turns"].filter(seat=tables["traders"].filter(side="buyer")["seat"].item())) == 1


def test_a_model_remembers_every_trade_and_learns_no_other_limit():
    asked = []

    def consult(question, check):
        asked.append(question)
        return stand_in(question, check)

    agents = {"model": {"role": "buyer", "policy": "llm"}, "rest": {"role": "trader", "policy": "zi-c", "count": 5}}
    schedule = {"values": [3001, 3002, 3003], "costs": [1001, 1002, 1003], "max_price": 4000}
    tables = game("double-auction", agents, rounds=3, ticks=60, **schedule).play(0, consult=consult)
    last, text = shown(asked[-1]), "".join(message["content"] for message in asked[-1].messages)
    earlier = [row for row in tables["trades"].rows(named=True) if (row["round"], row["tick"]) < (3, last["tick"])]
    assert len(earlier) == text.count('"yours"') > 3
    assert all(f'"tick":{row["tick"]},"price":{row["price"]},' in text for row in earlier)
    assert {limit for limit in (*schedule["values"], *schedule["costs"]) if str(limit) in text} == {last["limit"]}
    assert "rest-" not in text


def test_a_model_is_told_the_crowd_its_likely_turns_and_when_it_quoted():
    def timid(view):
        return {"price": view["lowest_quote" if view["side"] == "buyer" else "highest_quote"]}

    arm = auction("llm", 3, values=[300, 250], costs=[100], rounds=1, ticks=30)
    tables = arm.play(0, consult=reading(timid, asked := []))
    told = {"buyers": 2, "sellers": 1, "traders_yet_to_trade": 3, "your_likely_turns_left": 10}
    assert shown(asked[0]).items() >= told.items() and shown(asked[-1])["your_likely_turns_left"] == 0
    *earlier, _ = tables["turns"].filter(seat=asked[-1].seat).select("tick", "price").rows()
    remembered = re.findall(r'"tick":(\d+),"your_quote":(\d+)', asked[-1].messages[1]["content"])
    assert [(int(tick), int(price)) for tick, price in remembered] == earlier != []


def test_any_schedule_can_be_set_from_the_command_line():
    changes = ["market.values=[300,250,150]", "market.costs=[100,200]", "agents.traders.count=5"]
    scenario = load_scenario("double-auction-schedule", changes)
    assert {metrics(scenario.arm(arm).play(0))["equilibrium_surplus"] for arm in scenario.arms} == {2.5}


@pytest.mark.parametrize("seed", [0, 1])
def test_drawn_schedules_are_charted_against_their_own_equilibrium(seed):
    tables = auction("zip", draw="secret").play(seed)
    shown = [chart for chart in DoubleAuctionMarket.charts if len(chart.data(tables))]
    scatter, paths = (chart for chart in shown if chart.kind in ("scatter", "paths"))
    assert scatter.data(tables).filter(series="last round")["y"].mean() == pytest.approx(1, abs=0.1)
    assert scatter.marks(tables)["y"].median() == pytest.approx(1, abs=0.05)
    assert paths.data(tables)["y"].tail(5).mean() == pytest.approx(paths.marks(tables)["y"].item(), abs=0.1)


def test_penny_traders_beat_each_standing_quote_by_one_cent():
    tables = auction("penny", rounds=1, ticks=40).play(0)
    quotes = tables["turns"].filter(move="improving").join(tables["traders"], "seat", maintain_order="left")
    for side, step in (("buyer", 1), ("seller", -1)):
        assert {after - before for before, after in pairwise(quotes.filter(side=side)["price"])} == {step}
