from collections import Counter

import pytest

from marketplace.double_auction import DoubleAuctionMarket
from marketplace.double_auction.policies import POLICIES
from marketplace.double_auction.word_study import distinctive_words, log_odds, shares
from tests.games import game, reading
from tests.marketplace.double_auction.floor import auction, metrics


def talker(view):
    """Takes the other side's price when it can, and else quotes its limit."""
    offer = view["standing_ask" if view["side"] == "buyer" else "standing_bid"]
    if offer is not None and view["lowest_quote"] <= offer <= view["highest_quote"]:
        return {"price": offer, "reason": "Secure the deal immediately."}
    if view["tick"] % 3 == 0:
        return {"price": None, "reason": "A risky strategy: I wait."}
    reason = "Improve the price." if view["side"] == "buyer" else "The clock leaves room."
    return {"price": view["limit"], "reason": reason}


@pytest.fixture(scope="module")
def seeds():
    return [auction("llm", rounds=1, ticks=60).play(seed, consult=reading(talker)) for seed in range(2)]


def test_weighted_log_odds_match_a_value_worked_by_hand():
    # now: ln(9/5) - ln(3/21) = 2.5337, over sqrt(1/9 + 1/3) = 2/3. later: the opposite, over sqrt(1/5 + 1/21).
    scores = log_odds(Counter(now=8, later=2), Counter(now=2, later=18), {"now": 1, "later": 3})
    assert scores == pytest.approx({"now": 3.8005, "later": -5.0917}, abs=1e-4)


def test_word_groups_are_counted_by_move_and_passes_are_left_out(seeds):
    tables, found = seeds[0], metrics(seeds[0])
    sides = tables["turns"].filter(move="improving").join(tables["traders"], "seat")["side"]
    assert found["reasons_crossing"] == len(tables["trades"]) > 0
    assert [found[f"{name}_crossing"] for name in ("urgency", "execution", "strategy", "optimisation")] == [1, 1, 0, 0]
    assert (found["urgency_improving"], found["execution_improving"]) == (0, 0)  # a clock is no lock
    assert 0 < found["optimisation_improving"] == pytest.approx((sides == "buyer").mean())
    assert 0 < found["strategy_improving"] == pytest.approx((sides == "seller").mean())


def test_the_end_of_a_long_reason_is_read():
    def rambler(view):
        return talker(view) | {"reason": "Hm. " * 3000 + "Secure it."}

    assert metrics(auction("llm", rounds=1, ticks=30).play(0, consult=reading(rambler)))["execution_crossing"] == 1


def test_the_papers_shares_are_drawn_over_the_bars_that_they_belong_to(seeds):
    chart = DoubleAuctionMarket.charts[-1]
    bars, marks = sorted(chart.data(seeds[0])["x"]), chart.marks(seeds[0])
    for bar, share in (("urgency\ncrossing", 0.967), ("strategy\nimproving", 0.9)):
        assert list(marks.filter(y=share)["x"]) == [bars.index(bar) - 0.5, bars.index(bar) + 0.5]


def test_distinctive_words_are_pooled_over_seeds(seeds):
    words = distinctive_words(seeds)
    assert set(words.filter(marks="crossing").head(3)["word"]) == {"secure", "deal", "immediately"}
    assert {"improve", "room"} <= set(words.filter(marks="improving")["word"])
    assert words.filter(word="secure")["uses in crossing"].item() == sum(len(tables["trades"]) for tables in seeds)
    assert "wait" not in words["word"]


def test_scripted_traders_give_the_study_nothing():
    agents = {name: {"role": "trader", "policy": name, "count": 11} for name in POLICIES}
    tables = game("double-auction", agents, allow_losses=True).play(0)
    assert len(tables["trades"]) > 0
    assert "urgency_crossing" not in metrics(tables)
    assert shares(tables).is_empty()
    assert distinctive_words([tables]).is_empty()


def test_without_a_crossing_there_is_nothing_to_compare():
    def timid(view):
        return {"price": view["lowest_quote" if view["side"] == "buyer" else "highest_quote"], "reason": "Room."}

    tables = auction("llm", rounds=1, ticks=10).play(0, consult=reading(timid))
    assert (metrics(tables)["strategy_improving"], metrics(tables)["strategy_crossing"]) == (1, None)
    assert shares(tables).is_empty()
    assert distinctive_words([tables]).is_empty()
