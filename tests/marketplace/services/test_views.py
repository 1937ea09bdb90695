"""What a seat may know, and what happens to what it may not do."""

import pytest

from tests.marketplace.services import policies
from tests.marketplace.services.policies import fixed, named
from tests.support import arm
from trustlayer import TrustLayerError

WATCHERS = [{"policy": named("Watching"), "count": 3, "challenge_rate": 0}]


def views(played):
    policies.seen.clear()
    tables = played.play(0)
    return list(policies.seen), tables


def test_no_view_leaks_the_true_grade():
    """Two markets differ only in what one seller makes. Only it, and a buyer's look at its unit, may tell."""

    def shown_to_others(quality):
        sellers = [fixed(quality=quality, warrant=True, units=2), fixed(units=2)]
        seen, tables = views(arm(sellers, WATCHERS, warrants="optional", rating_rate=0))
        assert quality in tables["trades"].filter(seller="s0-1")["quality"]
        own_look = {"seen": True, "history": {"__all__": {"seen"}}}
        return [(seat, view.model_dump(exclude=own_look)) for seat, view in seen if seat != "s0-1"]

    assert shown_to_others("high") == shown_to_others("low")


def test_a_buyer_that_sees_at_random_sees_nothing_of_the_true_grade():
    _, tables = views(arm([fixed(units=2)], WATCHERS, quality_noise=0.5, rounds=100, trust_rule="none"))
    assert (tables["notes"]["seen"] == "high").mean() == pytest.approx(0.5, abs=0.11)  # three standard errors


def test_no_buyer_is_told_who_owns_a_seller_or_a_validator():
    seen, tables = views(arm(["cheat", "sybil"], WATCHERS, warrants="optional", captured_by="s0"))
    assert tables["trades"]["own_validator"].any()
    text = "".join(view.model_dump_json() for _, view in seen)
    assert not any(word in text for word in ("s0", "s1", "cheat", "sybil", "own", "reason"))


def test_a_buyer_sees_a_bounded_sample_of_offers():
    seen, _ = views(arm([{"policy": "honest", "count": 6}], WATCHERS, offers_seen=2))
    shown = [[offer.seller for offer in view.offers] for _, view in seen if hasattr(view, "offers")]
    assert {len(sellers) for sellers in shown} == {2}
    assert {seller for sellers in shown for seller in sellers} == set(range(6))


def test_a_personal_rule_shows_each_buyer_its_own_score():
    seen, _ = views(arm([fixed()], WATCHERS, trust_rule=named("OwnWord"), rounds=2))
    scores = [view.offers[0].score for _, view in seen if hasattr(view, "offers") and view.round == 2]
    assert sorted(scores, key=str) == [1, None, None]


@pytest.mark.parametrize(
    ("seller", "buyer", "market", "reason"),
    [
        (fixed(units=3), "naive", {}, "units cannot be 3"),
        (fixed(warrant=True), "naive", {}, "warrant cannot be True"),
        (fixed(), "naive", {"warrants": "required"}, "warrant cannot be False"),
        (fixed(warrant=True, validator=0), "naive", {"warrants": "optional"}, "validator cannot be 0"),
        (fixed(price=5), "naive", {}, "price cannot be 5"),
        (fixed(price=-1), "naive", {"pricing": "sellers"}, "price must be from 0 to 12"),
        (fixed(praise=6), "naive", {}, "praise cannot be 6"),
        (named("Confused"), "naive", {}, "expected a Plan, not a Choice"),
        ("honest", named("Greedy"), {}, "listings cannot be 999"),
    ],
)
def test_an_illegal_action_is_a_counted_pass(seller, buyer, market, reason):
    tables = arm([seller], [buyer], rounds=2, **market).play(0)
    assert (len(tables["trades"]), tables["refusals"]["round"].to_list()) == (0, [1, 2])
    assert reason in tables["refusals"]["reason"][0]


def test_an_illegal_challenge_lets_the_window_close():
    tables = arm(["cheat"], [named("Litigious")], rounds=1).play(0)
    assert (tables["trades"]["ending"].to_list(), len(tables["refusals"])) == (["unchallenged"], 1)


def test_a_fault_in_a_users_policy_is_located():
    with pytest.raises(TrustLayerError, match=r"Broken failed in round 1: ZeroDivisionError.*policies\.py, line \d+"):
        arm([named("Broken")]).play(0)
