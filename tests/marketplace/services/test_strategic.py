"""The strategic seller, the wary buyer, and groups whose seats draw from a mix."""

import polars as pl
import pytest

from simulations.config.arm import ArmTable
from tests.support import arm, metrics
from trustlayer import TrustLayerError

LIAR = {"policy": "strategic", "lie": 1.0}
MIX = {"policy": "mixed", "mix": {"good": {"share": 3, "policy": "honest"}, "bad": {"share": 1, "policy": "cheat"}}}


@pytest.mark.parametrize(
    ("seller", "buyer", "market", "trades"),
    [
        (LIAR, {}, {}, 8),
        (LIAR, {"grudge": 3}, {}, 2),
        (LIAR | {"reenter_after_lie": True}, {"grudge": 8}, {}, 8),
        (LIAR, {"min_score": 0.5}, {}, 1),
        (LIAR | {"praise": 5}, {"min_score": 0.5}, {}, 8),
        (LIAR | {"reenter_below": 0.5}, {"min_score": 0.5}, {}, 8),
        (LIAR | {"stake": "truthful"}, {"believes": "warranted"}, {"warrants": "optional"}, 0),
        (LIAR, {"believes": "warranted"}, {"warrants": "optional"}, 8),
        ({"policy": "strategic"}, {"believes": "none"}, {}, 0),
        ({"policy": "strategic", "claim": "low"}, {"believes": "none"}, {}, 8),
    ],
)
def test_each_move_wins_or_loses_the_sales_that_it_should(seller, buyer, market, trades):
    assert metrics(arm([seller], [{"policy": "wary"} | buyer], rounds=8, **market))["trades"] == trades


def test_a_loyal_buyer_stays_with_its_first_seller():
    def sellers(loyal):
        played = arm([{"policy": "honest", "count": 5}], [{"policy": "wary", "loyal": loyal}], trust_rule="none")
        return played.play(0)["trades"]["seller"].n_unique()

    assert sellers(True) == 1 < sellers(False)


def test_a_seller_lies_only_in_its_final_rounds_or_above_its_score():
    def lies(**keys):
        return arm([{"policy": "strategic"} | keys], rounds=4).play(0)["trades"]["counterfeit"].to_list()

    assert lies(final_rounds=1) == [False, False, False, True]
    assert lies(lie=1.0, lie_above=0.6) == [False, True, False, False]  # beta scores of 1/2, 2/3, and just under 1/2


def test_each_seat_of_a_mixed_group_draws_by_the_shares_and_alike_in_every_arm():
    def cheats(seed, **market):
        seats = arm([MIX | {"count": 200}], **market).start(seed).seats
        return {seat.name for seat in seats if seat.policy == "bad"}

    assert 30 < len(cheats(0)) < 70 and cheats(0) == cheats(0, warrants="optional") != cheats(1)


def test_a_mixed_groups_members_play_their_own_policies_and_have_their_own_profits():
    played = arm([MIX | {"count": 8}], [{"policy": "naive", "count": 16}], rounds=1)
    tables = played.play(0)
    sales = tables["trades"].join(tables["wallets"], left_on="seller", right_on="owner")
    assert dict(sales.group_by("policy").agg(pl.mean("counterfeit")).rows()) == {"good": 0, "bad": 1}
    assert {"profit_good", "profit_bad"} <= metrics(played).keys()


def test_a_users_class_in_a_mix_counts_as_code():
    table = ArmTable(agents={"s": {"policy": "mixed", "mix": {"a": {"policy": "mine.py:Mine"}}}})
    assert table.code() == ["mine.py:Mine"] and table.files() == {"mine.py"} and not table.without_code().agents


@pytest.mark.parametrize(
    ("mix", "message"),
    [
        ({}, "at least 1"),
        ({"a": {"policy": "honest"}}, "required"),
        ({"a": {"share": 0, "policy": "honest"}}, "more than 0"),
        ({"a": {"share": 1, "policy": "llm"}}, "a group of its own"),
        ({"a": {"share": 1, "policy": "sybil", "wallet": 1}}, "Did you mean 'wallets'"),
    ],
)
def test_a_mix_that_cannot_be_played_is_refused(mix, message):
    with pytest.raises(TrustLayerError, match=message):
        arm([{"policy": "mixed", "mix": mix}])
