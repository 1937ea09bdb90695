"""Sensitivity analysis of a difference that is 2a + b."""

import json

import polars as pl
import pytest
import tomli_w

from simulations.sensitivity import sensitivity
from simulations.sensitivity.design import Design
from simulations.studies.ranges import read_assignments
from tests.simulations.toy_games import formula
from tests.support import trustlayer
from trustlayer import TrustLayerError

UNIT = {"from": -1, "to": 1}


def analyse(out, scenario=None, **options):
    return sensitivity(scenario or formula(rounds=1), out, workers=1, **options)


def test_the_drivers_and_the_share_that_keeps_its_sign_are_those_of_the_closed_form(tmp_path):
    """With a from -0.5 to 1.5, 2a + b < 0 on a quarter of the square. The terms' variances are 4/3 and 1/3."""
    found = analyse(tmp_path, ranges={"market": {"idle": UNIT, "b": UNIT, "a": {"from": -0.5, "to": 1.5}}}, samples=200)
    assert (found.sign_holds, found.sign_reversed) == pytest.approx((0.75, 0.25), abs=0.04)
    effects = {driver.key: driver.effect for driver in found.drivers}
    assert list(effects) == ["market.a", "market.b", "market.idle"]
    assert list(effects.values()) == pytest.approx([0.8, 0.2, 0], abs=0.07)
    low, _, high = found.drivers[0].levels
    assert (low.values, high.sign_holds) == ("-0.5 to 0.167", 1) and low.sign_holds == pytest.approx(1 / 3, abs=0.1)
    samples = pl.read_csv(tmp_path / "results/where-it-flips.csv")
    assert samples["difference"].to_list() == pytest.approx((2 * samples["market.a"] + samples["market.b"]).to_list())
    assert samples["market.b"].n_unique() > 100  # its ends are written as whole numbers, but the key is not one
    assert "flips" in (tmp_path / "results/where-it-flips.svg").read_text()


def test_settings_that_do_nothing_are_not_named_as_drivers_of_noise(tmp_path):
    ranges = {"market.idle": UNIT, "market.fails_above": "5..9", "market.transient": UNIT, "market.rounds": [1, 2]}
    found = analyse(tmp_path, formula(rounds=1, noise=0.5), ranges=ranges, samples=32)
    assert found.drivers[0].effect > 0.05 and "No setting stands out" in (tmp_path / "report.html").read_text()


def test_the_command_takes_choices_and_prints_the_designs_json(tmp_path):
    (tmp_path / "f.toml").write_text(tomli_w.dumps(formula(rounds=1)))
    flags = ["--vary", "market.a=1,2,3,-1", "--vary", "market.rounds=1..9", "--samples", 32, "--workers", 1]
    result = trustlayer("sensitivity", tmp_path / "f.toml", *flags, "--json", "--out", tmp_path / "out")
    found = json.loads(result.stdout)
    assert found["sign_holds"] == 0.75 and [one["key"] for one in found["drivers"]] == ["market.a", "market.rounds"]


def test_with_no_ranges_it_varies_the_horizon_the_mix_and_what_the_market_names():
    plain = {
        "agents": {"s": {"role": "seller", "policy": "cheat", "count": 4}, "b": {"role": "buyer", "policy": "naive"}}
    }
    arms = {"a": {}, "b": {"market": {"warrants": "required", "rating_rate": 0.5}}}
    ranges = Design(plain | {"arms": arms}, ["market.quality_noise=0.2"], None).ranges
    assert ranges["market.rounds"] == (75, 300) and ranges["agents.s.count"] == [2, 3, 5, 7, 8]
    assert ranges["agents.b.count"] == [1, 2]  # a market needs a buyer
    assert "market.validator_error" in ranges and not {"market.rating_rate", "market.quality_noise"} & ranges.keys()


def test_every_sample_of_the_default_scenario_can_be_played():
    _, samples = Design("warrants", [], None).draw(16)
    assert {one.scenario.arms["warrants"].agents["stakers"]["count"] for one in samples} == set(range(6))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ranges": {"market.aa": UNIT}}, "Did you mean 'a'"),
        ({"ranges": {"market.rounds": {"from": 0, "to": 5}}}, "with 0, market.rounds"),
        ({"ranges": {"seeds": [1, 2]}}, "only keys under market"),
        ({"ranges": {"market.a": {"from": 1}}}, "from a number to a larger one"),
        ({"ranges": {"market.a": UNIT}, "samples": 3}, "from 16"),
        ({"ranges": {"market.a": UNIT}, "metric": "levl"}, "Did you mean 'level'"),
        ({"ranges": {"market.a": UNIT}, "metric": "last"}, "the same in both arms"),
        ({"ranges": {"market.a": "1..3", "market.fails_above": 2}}, r"seed \d+, market.a = 2\.\d+: AssertionError"),
    ],
)
def test_a_mistake_is_named(tmp_path, options, message):
    with pytest.raises(TrustLayerError, match=message):
        analyse(tmp_path, **{"samples": 16} | options)


@pytest.mark.parametrize("assignment", ["market.a=1", "market.a=0,2..1", "market.a"])
def test_a_vary_that_is_no_range_is_refused(assignment):
    with pytest.raises(TrustLayerError, match="--vary"):
        read_assignments([assignment])
