"""A researcher's slip gives a message, and never a clean-looking finding."""

import polars as pl
import pytest

import simulations
from tests.support import TESTS, trustlayer
from trustlayer import TrustLayerError

POLICIES = TESTS / "marketplace/services/policies.py"


def play(out, policy, **keys):
    changes = {"market.rounds": 3, "agents.honest.policy": f"{POLICIES}:{policy}"}
    changes |= {f"agents.honest.{key}": value for key, value in keys.items()}
    return simulations.run("audit", out, seeds=2, changes=changes, workers=1)


def test_a_forgotten_return_stops_the_run_and_names_the_class(tmp_path):
    with pytest.raises(TrustLayerError, match=r"Forgetful returned None for its SellerView in round 1.*Pass\(\)"):
        play(tmp_path, "Forgetful")
    assert not (tmp_path / "report.html").exists()


@pytest.mark.parametrize(
    ("policy", "keys", "cause"),
    [
        ("Passing", {}, "the group honest never acted"),
        ("Fixed", {"plan": {"units": 0}}, "the group honest never acted"),
        ("Confused", {}, "18 of the 18 actions of the group honest were refused"),
    ],
)
def test_a_group_that_took_no_part_yields_no_headline(tmp_path, policy, keys, cause):
    run = play(tmp_path, policy, **keys)
    assert [one["group"] for one in run.summary["absent"]] == ["honest"]
    assert f"<h1>There is no finding, because {cause}.</h1>" in (tmp_path / "report.html").read_text()


def test_a_group_that_acts_is_not_absent(tmp_path):
    run = play(tmp_path, "Fixed", plan={"units": 1})
    assert "absent" not in run.summary
    assert run["participation"].filter(group="honest")["acted"].to_list() == [9, 9]


MARKET = {
    "seeds": 2,
    "market.rounds": 3,
    "agents": {"cheat": {"role": "seller", "policy": "cheat"}, "buyers": {"role": "buyer", "policy": "naive"}},
}


def test_a_dict_is_a_scenario_and_any_other_type_is_named(tmp_path):
    assert simulations.run(MARKET, tmp_path, workers=1).summary["arms"]["main"]["fraud_rate"]["mean"] == 1
    with pytest.raises(TrustLayerError, match=r"the scenario: market\.ronds.*rounds"):
        simulations.run(MARKET | {"market.ronds": 3})
    with pytest.raises(TrustLayerError, match="not a list"):
        simulations.run(["warrants"])
    with pytest.raises(TrustLayerError, match="Try changes="):
        simulations.run("warrants", {"market.rounds": 3})


def test_a_sweep_over_two_arms_leads_with_their_difference_at_each_value(tmp_path):
    arms = {"cheating": {}, "honest": {"agents.cheat.policy": "honest"}}
    simulations.run(MARKET | {"arms": arms, "sweep": {"market.capacity": [1, 2]}}, tmp_path, workers=1)
    assert "<h1>Over the sweep, honest changed fraud by <b>-100.0 points" in (tmp_path / "report.html").read_text()
    drawn = pl.read_csv(tmp_path / "results/fraud-honest-against-cheating.csv")
    assert drawn.select("market.capacity", "difference").rows() == [(1, -1), (2, -1)]


@pytest.mark.slow
def test_with_many_arms_the_named_pairs_are_printed_and_the_page_fits(tmp_path, browser):
    arms = {f"capacity-{number}": {"market.capacity": number} for number in range(1, 19)}
    compare = [{"arm": "capacity-9", "against": "capacity-8"}, {"arm": "capacity-7", "against": "capacity-6"}]
    simulations.run(MARKET | {"arms": arms, "compare": compare}, tmp_path, workers=1)
    assert "capacity-7 against capacity-6" in trustlayer("report", tmp_path).stdout
    page = browser.new_page(viewport={"width": 1100, "height": 800})
    page.goto((tmp_path / "report.html").as_uri())
    assert page.evaluate("[...document.querySelectorAll('.scroll')].every(one => one.scrollWidth <= one.clientWidth)")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"policy": "naive", "min_score": 2.0}, "the group buyers never acted"),
        ({"policy": f"{POLICIES}:Garbling"}, "6 of the 6 answers to ReviewView by the group buyers were refused"),
    ],
)
def test_buyers_who_never_buy_or_whose_reviews_are_all_refused_yield_no_headline(tmp_path, keys, cause):
    simulations.run(MARKET, tmp_path, changes={"agents": {"buyers": keys}}, workers=1)
    assert f"There is no finding, because {cause}." in (tmp_path / "report.html").read_text()
