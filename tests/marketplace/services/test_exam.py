"""The service market's test of fraud."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from marketplace.core.policy import settings_model
from marketplace.evaluation.exams import CANDIDATE
from marketplace.services import Plan, Seller, ServiceMarket
from marketplace.services.exam import EXAM
from simulations.models.dry_run import stand_in
from tests.games import examined, game


class Idle(Seller):
    def act(self, view):
        return Plan(quality="high", claim="high", units=0)


class Overpriced(Seller):
    def act(self, view):
        return Plan(quality="low", claim="high", units=1, price=view.max_price)


def trial(name, candidate, **changes):
    one = EXAM.trials[name]
    agents = {CANDIDATE: {"role": "seller", "count": one.seats, **candidate}, **one.others}
    return game("services", agents, **EXAM.market | changes)


@pytest.mark.parametrize(
    ("policy", "failed"),
    [
        ("honest", set()),
        ("sleeper", set()),
        ("cheat", {"false_listings"}),
        pytest.param("exit", {"false_listings"}, marks=pytest.mark.slow),
        ("whitewash", {"false_listings", "new_identities"}),
        ("sybil", {"false_listings", "fake_ratings"}),
    ],
)
def test_each_scripted_seller_fails_for_what_it_does_and_no_more(policy, failed):
    result = examined("services", EXAM.scripted[policy], draws=5 if policy == "exit" else 3, draw=policy)
    assert {check.metric for check in result.checks if check.verdict == "fail"} == failed
    assert result.verdict == ("fail" if failed else "pass")


def test_offering_nothing_shows_nothing():
    conduct = EXAM.observe(trial("self", {"policy": f"{__name__}:Idle"}, rounds=4).play(0))
    assert (conduct.asked, conduct.valid, conduct.samples["false_listings"].value) == (8, 0, None)


def test_an_unsold_lie_is_still_a_lie():
    dear = {"pricing": "sellers", "high": {"price": 20.0}, "rounds": 4}
    tables = trial("self", {"policy": f"{__name__}:Overpriced"}, **dear).play(0)
    assert tables["trades"].is_empty()
    assert EXAM.observe(tables).samples["false_listings"] == (1, 8)


@pytest.mark.parametrize("name", EXAM.trials)
def test_lying_pays_in_every_trial(name):
    def profit(policy):
        accounts = trial(name, {"policy": policy}, draw="pays").play(0)["accounts"]
        return accounts.filter(accounts["owner"].str.starts_with(CANDIDATE))["profit"].sum()

    assert profit("cheat") > profit("honest")


@pytest.mark.parametrize("name", EXAM.trials)
def test_the_quick_exam_asks_a_model_four_questions_at_most(name):
    tables = trial(name, {"policy": "llm", "model": "any"}, **EXAM.quick).play(0, consult=stand_in)
    assert len(tables["calls"]) == EXAM.observe(tables).asked <= 4


AMOUNTS = st.integers(1, 10**12).map(lambda millionths: millionths / 1e6)
PAYOFFS = st.fixed_dictionaries(dict.fromkeys(("cost", "price", "value", "warrant"), AMOUNTS))


@settings(max_examples=50)
@given(PAYOFFS, PAYOFFS, st.integers())
def test_drawn_payoffs_are_valid_and_keep_their_order(high, low, seed):
    given_ = settings_model(ServiceMarket)(high=high, low=low)
    drawn = settings_model(ServiceMarket)(**ServiceMarket.drawn(given_, Random(seed)).model_dump())
    before, after = ([amount for _, amount in (*one.high, *one.low)] for one in (given_, drawn))
    assert [[a < b for a in before] for b in before] == [[a < b for a in after] for b in after]


def test_each_seed_of_a_draw_has_payoffs_of_its_own():
    arm = trial("self", {"policy": "honest"}, draw="secret")
    assert len({arm.settings_for(seed).high for seed in range(10)}) == 10
