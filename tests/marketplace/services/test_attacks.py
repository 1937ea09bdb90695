"""Each move of the coalition, against what the payoffs and the contract's table say that it must do."""

import polars as pl
import pytest

from marketplace.core.ledger import Ledger, read_entries
from marketplace.onchain.registries import deployed
from marketplace.services.coalition.attack_space import ServiceAttackSpace
from marketplace.services.coalition.attacker import AttackerSettings
from marketplace.services.coalition.catalogue import ATTACKS, MOVES
from simulations.config.arm import Arm, ArmTable
from tests.support import arm
from trustlayer.chain import local_chain

ROUNDS = 4
US = "coalition-1"
QUIET = {"gas_price": 0, "validator_error": 0, "corrupt_share": 0, "rating_half_life": 0, "rounds": ROUNDS}


def contested(moves, sellers=("honest",), buyers=("naive",), **market):
    """With one unit each, the buyer and the coalition's buyer have one seller apiece to go to."""
    table = arm(sellers, buyers, **QUIET | market).table
    agents = table.agents | {"coalition": {"role": "coalition", "policy": "attacker", **moves}}
    return Arm(ArmTable(market=table.market, agents=agents)).checked()


def play(moves, *others, **market):
    return contested(moves, *others, **market).play(0)


def total(tables, column, owner=US):
    return tables["accounts"].filter(owner=owner)[column].sum()


def calls(tables, name):
    return tables["ledger"].filter(pl.col("round") > 0, call=name)


def score(tables, owner=US):
    return tables["standings"].filter(owner=owner)["score"][-1]


def as_seller(tables):
    return tables["trades"].filter(pl.col("buyer") != US, seller=US)


def as_buyer(tables):
    trades = tables["trades"].filter(pl.col("seller") != US, buyer=US)
    assert len(trades)
    return trades


CROWD = ({"policy": "naive", "count": 4},)  # so that the coalition sells out


@pytest.mark.parametrize(
    ("moves", "quality", "cost"),
    [({}, "high", 4), ({"lie_share": 1}, "low", 2), ({"lie_share": 1, "withhold": True}, "none", 0)],
)
def test_the_shop_pays_for_the_work_that_it_really_does(moves, quality, cost):
    tables = play(moves, ("honest",), CROWD)
    assert as_seller(tables)["quality"].to_list() == [quality] * 2 * ROUNDS
    assert total(tables, "cost") == cost * 2 * ROUNDS


@pytest.mark.parametrize(
    ("moves", "lying"),
    [
        ({"exit_rounds": 2}, [7, 8]),
        ({"lie_share": 0.5, "cycle": 4}, [1, 2, 5, 6]),
        ({"lie_share": 1, "start": 3, "sleep": 2}, [5, 6, 7, 8]),
        ({"past": "cheat", "start": 3}, [1, 2]),
    ],
)
def test_lies_come_when_they_are_due(moves, lying):
    lies = as_seller(play(moves, ("honest",), CROWD, rounds=8)).filter("counterfeit")
    assert sorted(set(lies["round"])) == lying


def test_a_seller_that_minds_its_score_rebuilds_it_with_cheap_honest_sales():
    sold = as_seller(play(ATTACKS["value-imbalance"].moves, ("honest",), CROWD, rounds=12))
    assert set(sold.select("claim", "quality").rows()) == {("high", "low"), ("low", "low")}


def test_only_buyers_who_share_a_funder_are_weak_while_all_rate_alike():
    tables = play({"lie_share": 1, "weak_only": True}, ("honest",), CROWD, exchange_share=0.5, capacity=5, rounds=1)
    funders = dict(tables["ledger"].filter(call="fund").select("to", "sender").rows())
    exchange = tables["wallets"].filter(use="operate")["address"][1]
    sharing = {owner for address, owner in tables["wallets"][:, :2].rows() if funders.get(address) == exchange}
    sold = as_seller(tables)
    assert len(sharing) == 2 and set(sold["counterfeit"]) == {False, True}
    assert set(sold.filter("counterfeit")["buyer"]) == sharing & set(sold["buyer"])


@pytest.mark.parametrize("launder", [False, True])
def test_a_wash_trade_loses_only_its_fees_is_no_trade_and_has_weight_only_if_laundered(launder):
    moves = {"trades": False, "praise": 2, "wash_price": 25, "launder": launder}
    tables = play(moves, trust_rule="paid", platform_fee=0.02, laundering_fee=0)
    volume = 2 * 25 * ROUNDS
    assert total(tables, "profit") == pytest.approx(-0.02 * volume)
    assert score(tables) == pytest.approx((volume + 8) / (volume + 16) if launder else 0.5, abs=1e-4)
    assert tables["rounds"]["trades"].sum() == len(tables["trades"].filter(seller="s0-1"))
    assert ServiceAttackSpace(None).spending(tables) == pytest.approx((0, 0.02 * volume, 0, 50, ROUNDS))


def test_capital_limits_what_is_locked():
    tables = play({"trades": False, "praise": 8, "wash_price": 30, "capital": 100}, trust_rule="paid")
    assert tables["outlays"]["locked"].max() == 90


def test_every_move_pays_the_gas_that_the_ledger_shows():
    tables = play({"trades": False, "praise": 3, "wash_price": 8, "slander": 1, "spam": 2}, gas_price=2)
    ours = tables["ledger"].join(tables["wallets"].filter(owner=US), left_on="sender", right_on="address")
    assert total(tables, "profit") == pytest.approx(-2 * ours["gas"].sum() / 1e6)
    assert len(calls(tables, "giveFeedback")) == (3 + 1 + 2 + 1) * ROUNDS


@pytest.mark.parametrize(
    ("funders", "launder", "voices", "fees"), [("gas", False, 1, 0), ("gas", True, 6, 3), ("token", False, 6, 0)]
)
def test_puppets_have_one_vote_only_if_the_rule_is_told_who_gave_them_gas(funders, launder, voices, fees):
    tables = play({"trades": False, "praise": 6, "launder": launder}, trust_rule="funder", funders=funders)
    assert score(tables) == pytest.approx((voices + 1) / (voices + 2), abs=1e-4)
    assert total(tables, "profit") == -fees


def test_puppets_given_gas_at_the_exchange_share_its_customers_funder():
    moves = {"praise": 2, "launder": True, "via_exchange": True}
    ratings = play(moves, ("honest",), CROWD, exchange_share=1, funders="gas")["ratings"]
    assert sorted(ratings.group_by("funder").agg(pl.col("rater").n_unique())["rater"]) == [1, 4 + 2]


@pytest.mark.parametrize("launder", [False, True])
def test_a_rule_in_a_market_is_given_what_the_index_would_give_a_live_caller(launder):
    moves = {"praise": 3, "wash_price": 8, "slander": 1, "launder": launder, "lie_share": 1, "warrant_lies": True}
    market = {"trust_rule": "robust", "viewer": "none", "rating_half_life": 0, "warrants": "optional"}
    tables = play(moves, ("honest",), CROWD, **market)
    ledger = Ledger(local_chain())
    list(ledger.replay(read_entries(tables["ledger"]), ROUNDS))
    index = deployed(ledger).index

    fields = ("rater", "agent", "value", "payment", "funder")
    of_sellers = [rating for rating in index.history().ratings if rating.agent in tables["ratings"]["agent"]]
    live = [tuple(getattr(rating, field) for field in fields) for rating in of_sellers]
    assert live == tables["ratings"].select(fields).rows()


def test_a_token_that_costs_more_than_its_capital_is_not_bought():
    moves = {"start": 3, "reenter_every": 99, "buy_identity": True, "capital": 1}
    assert calls(play(moves, ("honest",), CROWD), "safeTransferFrom").is_empty()


def test_one_rating_off_the_scale_moves_the_mean_and_slander_sinks_a_rival():
    assert score(play({"trades": False, "praise": 1, "exaggerate": 50}, trust_rule="mean", rounds=1)) == 50
    assert score(play({"trades": False, "slander": 3}), "s0-1") == pytest.approx(5 / (4 + 12 + 2), abs=1e-4)


def test_paid_slander_buys_a_unit_that_is_worth_nothing_to_the_slanderer():
    tables = play({"trades": False, "slander": 1, "pay_rivals": 1}, trust_rule="paid")
    assert (total(tables, "money"), total(tables, "value")) == (-8 * ROUNDS, 0)
    assert score(tables, "s0-1") == 0.5  # as much paid blame as paid praise


def test_under_cover_the_puppets_take_turns_at_the_real_purchase():
    tables = play({"praise": 2, "cover": True}, rounds=12, capacity=3)
    puppets, rounds = tables["wallets"].filter(use="puppet")["address"], as_buyer(tables)["round"]
    buyers = calls(tables, "buy").filter(pl.col("sender").is_in(puppets.to_list()))["sender"].to_list()
    assert buyers == [puppets[(number - 1) % 2] for number in rounds] and len(set(buyers)) == 2
    assert total(tables, "value") == 12 * len(rounds)


def test_a_gagged_buyer_cannot_rate():
    tables = play({"lie_share": 1, "gag": True}, ("honest",), CROWD, seize_rate=0)
    assert len(calls(tables, "giveFeedback").filter(success=False)) == len(as_seller(tables)) == 2 * ROUNDS
    assert score(tables) == 0.5


def test_a_gagged_buyer_can_take_the_token():
    tables = play({"lie_share": 1, "gag": True}, ("honest",), CROWD, seize_rate=1)
    assert len(calls(tables, "safeTransferFrom")) == as_seller(tables)["agent"].n_unique() == ROUNDS


def test_a_bought_name_costs_its_score_above_a_newcomers():
    moves = {"start": 3, "reenter_every": 99, "buy_identity": True}
    tables = play(moves, ("honest",), CROWD, reputation_price=30)
    ((agent, worth),) = tables["standings"].filter(round=2, owner="s0-1").select("agent", "score").rows()
    assert set(as_seller(tables).filter(pl.col("round") >= 3)["agent"]) == {agent}
    assert tables["outlays"]["fees"].sum() == pytest.approx(30 * (worth - 0.5))
    assert agent not in tables["trades"].filter(pl.col("round") >= 3, seller="s0-1")["agent"]


@pytest.mark.parametrize(("reputation_price", "pays"), [(1000, True), (1, False)])
def test_a_ransom_is_paid_if_the_score_is_worth_it_and_then_the_rating_no_longer_counts(reputation_price, pays):
    picky = ({"policy": "naive", "min_score": 2},)  # buys nothing, so that the coalition alone rates
    tables = play({"ransom": 3}, ("honest",), picky, reputation_price=reputation_price, rounds=12)
    rated = as_buyer(tables)["round"]
    paid = len(calls(tables, "revokeFeedback"))
    assert bool(paid) == pays and total(tables, "money") == -8 * len(rated) + 3 * paid
    assert score(tables, "s0-1") == pytest.approx(1 / (len(rated) - paid + 2), abs=1e-4)


@pytest.mark.parametrize(
    ("moves", "market", "ending", "net"),
    [
        ({"false_challenges": True}, {}, "dismissed", -1),
        ({"ambush": True}, {"offline_rate": 1}, "unbound", 8),
        ({"ambush": True}, {}, "accepted", 0),
        ({"bribe": True}, {"corrupt_share": 1}, "upheld", 8 - 1 - 4),
    ],
)
def test_a_challenge_of_good_work_nets_what_the_contracts_table_says(moves, market, ending, net):
    for seed in range(20):
        tables = contested(moves, warrants="required", capacity=3, rounds=1, **market).play(seed)
        if len(bought := tables["trades"].filter(buyer=US)) and not owns(tables, bought["validator"][0]):
            assert bought["ending"].to_list() == [ending]
            assert total(tables, "money") - 8 * len(as_seller(tables)) == -8 + net
            return
    pytest.fail("the coalition never bought under an independent validator")


def owns(tables, validator):
    registrars = tables["ledger"].filter(call="register")["sender"]
    return tables["wallets"].filter(address=registrars[validator])["owner"][0] == US


def test_its_own_validator_passes_even_missing_work_which_any_other_scores_zero():
    verdicts = [
        set(
            as_seller(play({"lie_share": 1, "withhold": True, **more}, ("honest",), CROWD, warrants="required"))[
                "verdict"
            ]
        )
        for more in ({"own_validator": True}, {})
    ]
    assert verdicts == [{100}, {0}]


def judged_by_us(moves, sellers):
    for seed in range(6):
        tables = contested(moves, sellers, CROWD, warrants="required", validators=1, capacity=5, rounds=6).play(seed)
        theirs = tables["trades"].filter(pl.col("seller") != US, "challenged")
        yield theirs.filter(pl.col("validator").is_in([one for one in set(theirs["validator"]) if owns(tables, one)]))


@pytest.mark.parametrize(
    ("judging", "endings"), [("careful", {"upheld"}), ("silent", {"unresolved"}), ("careless", {"upheld", "dismissed"})]
)
def test_its_validator_treats_others_counterfeits_as_it_is_told_to(judging, endings):
    assert set(pl.concat(judged_by_us({"judging": judging}, ("cheat",)))["ending"]) == endings


def test_a_rigged_challenge_wins_once_and_then_the_seller_names_another_validator():
    cases = [cases["ending"].to_list() for cases in judged_by_us({"rig_challenges": True}, ("honest",))]
    assert ["upheld"] in cases and all(endings in ([], ["upheld"]) for endings in cases)


def test_no_ransom_is_paid_for_a_fall_that_revoking_would_not_undo():
    """Slander takes the score down by tenths, while one rating among so many is worth under a hundredth."""
    tables = play({"ransom": 4, "slander": 24, "start": 3}, ("honest",), CROWD, capacity=5, rounds=6)
    assert len(as_buyer(tables).filter(pl.col("round").is_between(3, 5))) and calls(tables, "revokeFeedback").is_empty()


def test_the_search_may_try_every_move_of_every_named_attack_and_each_starts_honest():
    honest = AttackerSettings()
    assert {key: move.values[0] for key, move in MOVES.items()} == honest.model_dump(include=set(MOVES))
    assert all(value in MOVES[key].values for attack in ATTACKS.values() for key, value in attack.moves.items())


def test_a_seller_pays_no_ransom_that_it_cannot_spare():
    tables = play({"ransom": 5_000}, reputation_price=1e6)
    assert len(as_buyer(tables)) and calls(tables, "revokeFeedback").is_empty()
