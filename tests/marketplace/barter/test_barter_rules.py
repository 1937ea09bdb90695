import json
from collections import Counter
from random import Random

import polars as pl
import pytest

from marketplace import Pass, SettingError
from marketplace.barter import Answers, AnswerView, Offers, OfferView, Plan, PlanView
from marketplace.barter.network import founding_links
from marketplace.core.untrusted_text import MARK
from marketplace.reporting.metrics import gini
from simulations.config.scenario import load_scenario
from tests.marketplace.barter.bazaar import LEARNERS, SCRIPTED, Stage, barter, metrics


def test_a_swap_nets_two_each():
    assert Stage().trade() == (2, 2)


def test_two_units_swapped_for_one_of_each_good_net_four():
    stage = Stage()
    takes = {PlanView: Plan(make=1), AnswerView: Answers(accept=[stage.a])}
    offers = {PlanView: Plan(make=2), OfferView: Offers(to=[stage.b, stage.c])}
    assert stage.play(a=offers, b=takes, c=takes) == (4, 2, 2)


@pytest.mark.parametrize(
    ("bait", "defect", "utilities", "stocks"),
    [(False, True, (-1, 2), (0, 1)), (True, False, (2, -1), (1, 0)), (True, True, (-1, -1), (1, 1))],
    ids=["recipient", "proposer", "both"],
)
def test_a_defector_keeps_its_unit_and_takes_what_is_sent(bait, defect, utilities, stocks):
    stage = Stage()
    assert stage.trade(bait=bait, defect=defect) == utilities
    assert (stage.traders[stage.a].stock, stage.traders[stage.b].stock) == stocks
    known = stage.traders[stage.a].links[stage.b]
    assert (known.trades, known.its_defections, known.your_defections) == (1, defect, bait)


@pytest.mark.parametrize(
    ("recipient", "outcome"),
    [
        ({AnswerView: Answers(accept=[])}, "rejected"),
        ({AnswerView: Pass()}, "rejected"),
        ({PlanView: Pass()}, "lapsed"),
    ],
    ids=["rejected", "unanswered", "out of stock"],
)
def test_a_trade_that_fails_moves_nothing_and_does_not_give_bait_away(recipient, outcome):
    stage = Stage()
    assert stage.trade(bait=True, b=recipient)[0] == -1
    assert [(deal.outcome, deal.defectors) for deal in stage.traders[stage.b].history[0].deals] == [(outcome, ())]


def test_stock_falls_to_four_fifths_rounded_down_so_a_single_unit_always_spoils():
    stage, stocks = Stage(capacity=15), []
    stage.play(a={PlanView: Plan(make=15)})
    for _ in range(8):
        stage.play()
        stocks.append(stage.traders[stage.a].stock)
    assert stocks == [12, 9, 7, 5, 4, 3, 2, 1]
    stage.play()
    assert stage.traders[stage.a].stock == 0


@pytest.mark.parametrize("size", [4, 6, 11])
def test_a_founder_has_seven_to_nine_neighbours_and_three_for_each_good_it_needs(size):
    degrees = set()
    for seed in range(10):
        makers = [[(good, number) for number in range(size)] for good in "abc"]
        links = founding_links(makers, Random(seed))
        by_good = Counter((one, other[0]) for pair in links for one, other in (pair, pair[::-1]))
        assert len(by_good) == 2 * 3 * size and min(by_good.values()) >= 3
        degrees |= set(Counter(one for pair in links for one in pair).values())
    assert degrees == {7, 8, 9} - ({9} if size == 4 else set())


def test_the_bundled_trolls_number_0_4_8_and_16_in_the_four_blocks_and_make_nothing():
    tables = load_scenario("barter", ["agents.traders.policy=scripted"]).arm("baseline").play(0)
    trolls = tables["accounts"].filter(role="troll")
    present = Counter(trolls["round"])
    assert [present[number] for number in (50, 51, 100, 101, 150, 151, 200)] == [0, 4, 4, 8, 8, 16, 16]
    assert set(trolls["links"]) == {7, 8, 9} and set(trolls["made"]) == {0}
    assert tables["accounts"].filter(role="trader", round=pl.lit(50))["links"].is_between(7, 9).all()


def test_everyone_hears_a_public_message_and_only_its_addressee_a_private_one():
    stage = Stage()
    plan = Plan(make=0, say="Hello\nall", whisper_to=[stage.b], whisper="Psst", whisper_against=[stage.c])
    stage.play(a={PlanView: plan})
    heard = {name: stage.seen(name, OfferView)[0] for name in stage.traders}
    assert [(one.text, one.warns_against) for one in heard.pop(stage.b).messages] == [
        ("Hello all", ()),
        ("Psst", (stage.c,)),
    ]
    for view in heard.values():
        assert [one["text"] for one in json.loads(view.model_dump_json())["messages"]] == [{MARK: "Hello all"}]


def test_a_message_is_still_there_when_its_reader_next_talks_and_then_goes():
    stage = Stage()
    stage.play(a={PlanView: Plan(make=0, whisper_to=[stage.b], whisper="Shall we?")})
    stage.play()
    stage.play()
    heard = [[(one.round, one.text) for one in view.messages] for view in stage.seen(stage.b, PlanView)]
    assert heard == [[], [(1, "Shall we?")], []]
    assert not any(view.messages for view in stage.puppet(stage.c).seen)


def test_an_illegal_action_is_a_counted_pass():
    stage = Stage()
    stage.play(
        a={PlanView: Plan(make=5), OfferView: Offers(to=[stage.b, stage.b])},
        b={PlanView: Plan(make=0, new_name=True), OfferView: Offers(to=[], bait=[stage.a])},
        c={OfferView: Offers(to=[stage.c])},
    )
    assert len(stage.tables["refusals"]) == 5 and stage.tables["offers"].is_empty()


def test_a_troll_that_takes_a_new_name_gets_a_new_identity_and_leaves_no_link_behind():
    simulation = barter(SCRIPTED, {"rename_every": 2}, rounds=5).start(0)
    names = simulation.finish()["accounts"].filter(role="troll")["name"]
    assert names.rle().struct["len"].to_list() == [2, 2, 1]
    assert simulation.market.episode.tables()["ledger"]["call"].to_list().count("register") == 12 + 3
    assert all(
        one.links.keys() <= simulation.market.game.traders.keys() for one in simulation.market.game.traders.values()
    )


def test_units_and_utility_add_up():
    simulation = barter(LEARNERS, {"policy": "defector", "count": 4}, rounds=20, institution="contracts").start(0)
    sums = simulation.finish()["accounts"].select(pl.col("made", "received", "spoilt", "transfers", "utility").sum())
    made, received, spoilt, transfers, utility = sums.row(0)
    assert made == received + spoilt + sum(one.stock for one in simulation.market.game.traders.values())
    assert transfers == 0 and utility == 3 * received - made


def test_the_gini_coefficient_is_half_the_relative_mean_difference():
    values = [3, 9, 0, 14, 5]
    assert gini(values) == pytest.approx(sum(abs(a - b) for a in values for b in values) / (2 * 5 * sum(values)))
    assert gini([2, 2]) == 0 and gini([-1, 1]) is None


def test_where_nobody_trades_defection_is_undefined():
    found = metrics(barter(SCRIPTED | {"policy": "tests.marketplace.barter.bazaar:Puppet"}, rounds=2))
    assert (found["utility"], found["defection"], found["gini"]) == (0, None, None)


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"institution": "medation"}, "market.institution"),
        ({"trust_rule": "paid"}, "market.trust_rule"),
        ({"traders": LEARNERS | {"count": 9}}, "agents"),
        ({"traders": LEARNERS | {"count": 13}}, "agents"),
        ({"traders": LEARNERS | {"count": 153}}, "agents"),
        ({"traders": LEARNERS | {"count": 30}, "rounds": 5000}, "market.rounds"),
        ({"traders": SCRIPTED | {"start": 2}}, "agents.traders.start"),
        ({"trolls": {"start": None, "count": 17}}, "market.waves"),
        ({"waves": [{"round": 5, "trolls": 4}, {"round": 9, "trolls": 2}]}, "market.waves"),
        ({"courts": {"fee": -1}}, "market.courts.fee"),
    ],
    ids=lambda value: value if isinstance(value, str) else "-".join(value),
)
def test_a_bad_setting_is_named(changes, key):
    with pytest.raises(SettingError) as refused:
        barter(**changes)
    assert refused.value.key == key
