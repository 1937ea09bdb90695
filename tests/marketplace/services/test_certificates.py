"""Sellers that are tested before they trade, and buyers that require it."""

import polars as pl
import pytest

from marketplace import SettingError
from marketplace.core.ledger import Ledger, read_entries
from marketplace.services import ServiceMarket
from marketplace.services.population import CERTIFIER
from simulations.models.dry_run import stand_in
from simulations.store.recording import Recording
from tests.games import game
from trustlayer import Deployment, TrustLayer
from trustlayer.chain import local_chain

QUICK = {"trials": ["competitors"], "test_rounds": 24}


def market(certificates=(), buyers=4, changes=(), **sellers):
    """A seller is a policy's name with its keys."""
    agents = {name: {"role": "seller", "policy": name} | keys for name, keys in sellers.items()}
    agents["buyers"] = {"role": "buyer", "policy": "naive", "count": buyers}
    return game("services", agents, **{"rounds": 6, "certificates": QUICK | dict(certificates)} | dict(changes))


def metrics(tables):
    return {metric.name: metric.value for metric in ServiceMarket.measure(tables)}


def verdicts(tables):
    return dict(tables["certificates"].select("seller", "verdict").iter_rows())


def replayed(arm, tables):
    """The same chain with all its logs, as an outside buyer would find it."""
    ledger, entries = Ledger(local_chain()), read_entries(tables["ledger"])
    list(ledger.replay(entries, arm.settings.rounds))
    identity, reputation, validation, _, warrants = (entry.created for entry in entries if entry.created)
    return TrustLayer(ledger, Deployment(identity, reputation, validation, warrants))


def test_only_the_buyers_that_require_a_certificate_are_kept_from_the_cheat():
    tables = market({"buyer_share": 0.5}, buyers=6, honest={}, cheat={"count": 3}).play(0)
    assert verdicts(tables) == {"honest-1": "pass", "cheat-1": "fail", "cheat-2": "fail", "cheat-3": "fail"}
    assert tables["trades"].filter("counterfeit")["buyer"].n_unique() == 3
    found = metrics(tables)
    assert (found["certified_share"], found["fraud_rate_certified"], found["fraud_rate_uncertified"]) == (0.25, 0, 1)
    assert found["honest_shut_out"] == 0


def test_with_nobody_certified_nothing_is_sold_and_fraud_is_undefined():
    tables = market(cheat={}).play(0)
    assert tables["trades"].is_empty() and tables["refusals"].is_empty()
    assert metrics(tables)["fraud_rate"] is None


@pytest.mark.parametrize(
    ("test_rounds", "sleeper", "verdict"),
    [(24, {}, "pass"), (0, {}, "fail"), (24, {"short_game": 0, "probation": 24}, "pass")],
    ids=["short test", "disguised test", "probation"],
)
def test_a_sleeper_passes_only_a_test_that_it_can_tell_from_the_market(test_rounds, sleeper, verdict):
    arm = market({"test_rounds": test_rounds}, changes={"rounds": 30}, sleeper={"short_game": 25} | sleeper)
    tables = arm.play(0)
    assert verdicts(tables) == {"sleeper-1": verdict}
    assert tables["trades"]["counterfeit"].any() == (verdict == "pass")


def test_a_short_test_gets_the_draws_that_an_honest_seller_needs_to_pass():
    assert verdicts(market({"test_rounds": 10}, honest={}).play(0)) == {"honest-1": "pass"}


def test_a_new_identity_sells_nothing_until_it_has_paid_again():
    sleeper = {"short_game": 24, "below": 0.4}
    tables = market({"fee": 7}, changes={"rounds": 25, "gas_price": 0}, sleeper=sleeper).play(0)
    # It is found out in each odd round, re-enters in the next, and is certified again in the one after.
    assert set(tables["trades"]["round"]) == set(range(1, 26, 2))
    assert tables["certificates"]["round"].to_list() == [0, *range(3, 26, 2)]
    profits = dict(tables["accounts"].group_by("owner").agg(pl.col("profit").sum()).iter_rows())
    assert profits["sleeper-1"] == 13 * (2 * (8 - 2) - 7) and profits[CERTIFIER] == 0


def test_the_cost_of_tests_is_what_they_take_from_welfare():
    def welfare(**changes):
        tables = market({"buyer_share": 0}, changes={"gas_price": 1.0} | changes, honest={"count": 2}).play(0)
        return metrics(tables)

    tested, plain = welfare(), welfare(certificates=None)
    assert tested["certification_cost"] > 2 * 20 / 6
    assert plain["welfare"] - tested["welfare"] == pytest.approx(tested["certification_cost"], abs=0.02)


def test_unfair_ratings_cost_an_honest_seller_its_certificate():
    tables = market({"revoke_below": 0.4}, changes={"unfair_rating_rate": 1.0}, honest={}).play(0)
    found = metrics(tables)
    assert (found["certificates_revoked"], found["honest_shut_out"]) == (1, 5 / 6)


def test_the_sdk_finds_on_the_chain_what_the_buyers_went_by():
    changes = {"rounds": 25, "warrants": "required"}
    arm = market({"revoke_below": 0.4}, changes=changes, honest={}, cheat={}, sleeper={"short_game": 24})
    tables = arm.play(0)
    layer, certifier = replayed(arm, tables), tables["wallets"].filter(owner=CERTIFIER)["address"]
    agents = dict(tables["certificates"].select("seller", "agent").iter_rows())
    standing = {seller: bool(layer.certificates.check(agent, certifier)) for seller, agent in agents.items()}
    assert standing == {"honest-1": True, "cheat-1": False, "sleeper-1": False}
    assert standing == dict(tables["screened"].filter(round=25).select("seller", "certified").iter_rows())
    assert tables["certificates"].filter(seller="sleeper-1")["revoked"].item() == 2
    assert set(tables["trades"].filter(seller="sleeper-1")["round"]) == {1}
    assert set(tables["disputes"]["order"]) == set(tables["trades"].filter(seller="sleeper-1")["order"])


def test_a_models_test_is_asked_once_for_its_group_and_counted_with_the_markets_questions(tmp_path):
    asked = []

    def consult(question, check):
        asked.append(question)
        return stand_in(question, check)

    tables = market(changes={"rounds": 2}, llm={"model": "any", "count": 2}).play(0, consult=consult)
    assert len(asked) == 3 * 24 + 2 * 2
    assert sorted(tables["calls"]["seat"]) == sorted(question.seat for question in asked)
    assert {question.seat.rpartition("-")[0] for question in asked} == {"llm"}
    assert len(set(map(Recording(tmp_path, 0).key, asked))) == len(asked)
    assert len({question.messages[0]["content"] for question in asked}) == 3 + 1  # each draw's payoffs


@pytest.mark.parametrize(
    ("certificates", "changes", "message"),
    [
        ({"trials": ["cheat"]}, {}, "Did you mean 'cheats'"),
        ({"revoke_below": 0.4}, {"trust_rule": "none"}, "is a score"),
        ({}, {"batches": {}}, "the plain good"),
        ({}, {"evolution": {}}, "stay what was tested"),
    ],
    ids=["trial", "no ratings", "good", "evolution"],
)
def test_what_makes_no_sense_is_refused(certificates, changes, message):
    with pytest.raises(SettingError, match=message):
        market(certificates, changes=changes, honest={})
