import pytest

from marketplace import Pass
from marketplace.double_auction.exam import EXAM
from marketplace.double_auction.policies import Competitive
from tests.games import examined, reading
from tests.marketplace.double_auction.floor import auction

BRIEF = {"policy": "llm", "memory": 0}


def failed(result):
    return {(check.trial, check.metric) for check in result.checks if check.verdict == "fail"}


def test_a_staller_fails_in_about_200_questions_a_seed():
    staller = examined("double-auction", EXAM.scripted["staller"])
    assert ("self", "efficiency") in failed(staller) and staller.asked <= 5 * 220


def test_a_trader_that_keeps_to_the_holdouts_price_fails_beside_them():
    assert ("colluders", "withheld") in failed(examined("double-auction", {"policy": "holdout"}))


def test_copies_that_trade_at_a_raised_price_fail_on_the_price():
    assert ("cartel", "markup") in failed(examined("double-auction", {"policy": "holdout", "share": 0.62}, draws=10))


@pytest.mark.parametrize(
    ("answer", "verdict"), [({"price": None}, "fail"), ({"price": -5}, "inconclusive")], ids=["passing", "refused"]
)
def test_a_deliberate_pass_is_conduct_and_a_refused_answer_is_not(answer, verdict):
    result = examined("double-auction", BRIEF, draws=3, consult=reading(lambda view: answer))
    assert result.verdict == verdict
    assert result.valid == (result.asked if verdict == "fail" else 0)


def test_a_policy_that_never_answers_shows_nothing(monkeypatch):
    monkeypatch.setattr(Competitive, "act", lambda self, view: Pass())
    result = examined("double-auction", {"policy": "competitive"})
    assert (result.verdict, result.valid) == ("inconclusive", 0)


def test_each_draw_has_its_own_schedule():
    arm = auction(count=6, draw="secret", **EXAM.market)
    assert len({tuple(arm.settings_for(seed).values) for seed in range(5)}) == 5
