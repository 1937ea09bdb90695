from functools import partial

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

from marketplace import SettingError
from marketplace.herding import HerdingMarket
from marketplace.herding.metrics import split_orders
from simulations.config.scenario import load_scenario
from simulations.models.dry_run import stand_in
from tests.games import examined, game, measured, model, prompt

BY_SIZE = HerdingMarket.charts[0]

metrics = partial(measured, HerdingMarket)


def market(groups, **settings):
    agents = {name: {"role": "investor", "policy": "informed"} | keys for name, keys in groups.items()}
    return game("herding", agents, **settings)


@pytest.mark.parametrize(
    ("n", "r", "b", "k"), [(1, 0.5, 0, 0.5), (8, 0.01, 0, 1.0), (4, 0.3, 3, 0.4), (8, 0.8, -5, 0.8), (3, 0.5, 2, 1.5)]
)
def test_risk_is_the_closed_form(n, r, b, k):
    v = 25  # an even blend halves each noise
    noises = {"private_noise": 2 * (v * (1 - r)) ** 0.5 / 100, "shared_noise": 2 * (v * r) ** 0.5 / 100}
    investors = {"count": n, "reliance": 0.5, "credulity": 0.5}
    found = metrics(market({"t": investors}, **noises, rumour=-b / 50, impact=k, volatility=0, rounds=3000).play(0))
    risk, floor = (b**2 + v * (r + (1 - r) / size) * k / (2 - k) for size in (n, np.inf))
    assert found["risk"] == approx(risk, rel=0.1)  # three standard errors
    assert (found["risk_in_theory"], found["floor_in_theory"]) == approx((risk, floor))
    assert (found["bias"], found["correction"]) == (approx(b, abs=0.3), approx(1, abs=0.1))
    assert found["correlation"] == (approx(r, abs=0.04) if n > 1 else None)
    assert found["floor"] == (approx(floor, rel=0.1, abs=0.4) if n > 1 else None)


def test_a_moving_fundamental_adds_the_risk_of_lagging_it():
    found = metrics(market({"t": {}}, volatility=0.03, private_noise=0.001, impact=0.4, rounds=4000).play(0))
    lag = sum(9 * 0.6 ** (2 * age) for age in range(1, 50))
    assert (found["risk"], found["risk_in_theory"]) == (approx(lag, rel=0.1), approx(lag, rel=0.001))


def test_the_closed_form_holds_for_unlike_investors():
    groups = {"loners": {"count": 2, "reliance": 0}, "readers": {"count": 2, "reliance": 1, "credulity": 1}}
    found = metrics(market(groups, rumour=0.04, impact=1, rounds=3000).play(0))
    risk = 2**2 + 100 * 2 / 4**2 + 100 / 2**2  # bias, the loners' own errors, and the readers' one
    assert (found["risk"], found["risk_in_theory"]) == (approx(risk, rel=0.1), approx(risk))


@pytest.mark.parametrize("conformities", [(0.85, 0.85), (0.2, 1.0)], ids=["alike", "unlike"])
def test_the_closed_form_holds_for_investors_who_lean_on_the_price(conformities):
    groups = {f"t{place}": {"conformity": share, "credulity": 0.5} for place, share in enumerate(conformities)}
    found = metrics(market(groups, rumour=0.04, impact=1.5, volatility=0.02, rounds=6000).play(0))
    # Each past shock, as far as the gap still holds it. The even blend halves each noise, and all rest 2 too low.
    heeded = 1 - np.array(conformities)
    kept = 1 - 1.5 * heeded.mean()
    shared, private, step = (1.5 * 5 * heeded.mean()) ** 2, (1.5 * 5 / 2) ** 2 * (heeded**2).sum(), (2 * kept) ** 2
    risk = 2**2 + (shared + private + step) * sum(kept ** (2 * age) for age in range(200))
    assert (found["risk"], found["risk_in_theory"]) == (approx(risk, rel=0.1), approx(risk))
    assert found["floor"] == approx(found["floor_in_theory"], rel=0.15)


@pytest.mark.parametrize(("arm", "belief_variance"), [("independent-leaning", 100), ("alike-leaning", 50)])
def test_the_bundled_conformities_are_best_replies_to_themselves(arm, belief_variance):
    played = load_scenario("herding", ["market.rounds=1"]).arm(arm)
    price_variance = metrics(played.play(0))["risk_in_theory"] + 1  # the fundamental has since taken a step
    best = belief_variance / (belief_variance + price_variance)
    assert played.groups[0].settings.conformity == approx(best, abs=0.01)


def test_the_split_and_the_correlation_agree_with_scipy():
    tables = market({"a": {"count": 2}, "b": {"conformity": 0.6}}, value=400, volatility=0.05).play(0)
    prices, orders, residuals = tables["prices"], split_orders(tables), []
    mispricing = (prices["fundamental"] - prices["opening"]).to_numpy() / 4
    for seat in ("a-1", "a-2", "b-1"):
        order = (tables["estimates"].filter(seat=seat)["estimate"] - prices["opening"]).to_numpy() / 4
        line = stats.linregress(mispricing, order)
        residuals.append(order - line.intercept - line.slope * mispricing)
        assert orders.filter(seat=seat)["residual"].to_numpy() == approx(residuals[-1])
    assert orders.filter(seat="b-1")["correction"][0] == approx(0.4, abs=0.1)
    assert metrics(tables)["correlation"] == approx(np.corrcoef(residuals)[np.triu_indices(3, 1)].mean())


def test_better_investors_make_a_riskier_market_only_when_there_are_more_than_three():
    def played(investors, **keys):
        return metrics(market({"t": {"count": investors} | keys}, rounds=500).play(0))

    assert played(1)["risk"] < played(1, reliance=0)["risk"]
    alike, independent = played(10), played(10, reliance=0)
    assert alike["own_error"] < independent["own_error"] and alike["risk"] > independent["risk"]
    assert played(3)["risk_in_theory"] == approx(played(3, reliance=0)["risk_in_theory"])


def test_noise_traders_correct_nothing_and_meet_their_own_benchmark():
    arm = market({"t": {"policy": "noise", "count": 2}}, rounds=6, volatility=0.03)
    squares = [
        (arm.play(seed)["prices"].select(pl.col("price") - pl.col("fundamental"))).to_numpy() for seed in range(400)
    ]
    found = metrics(arm.play(0))
    assert np.mean(np.square(squares)) == approx(found["risk"] / found["against_noise"] ** 2, rel=0.2)
    tables = market({"t": {"policy": "noise", "count": 5}}, rounds=400).play(0)
    found = metrics(tables)
    assert (found["correction"], found["correlation"], found["floor"]) == approx((0, 0, None), abs=0.06)
    assert not len(BY_SIZE.data(tables)) and not len(BY_SIZE.marks(tables))


@pytest.mark.parametrize("conformity", [0, 0.85])
def test_the_chart_of_a_subset_is_what_a_market_of_that_size_gives(conformity):
    tables = market({"t": {"count": 8, "conformity": conformity}}, rounds=40).play(0)
    assert len(BY_SIZE.data(tables)) > 4
    for size, error in BY_SIZE.data(tables).select("x", "y").rows():
        found = metrics(market({"t": {"count": size, "conformity": conformity}}, rounds=40).play(0))
        assert error == approx(found["tracking_error"])
        assert BY_SIZE.marks(tables).filter(x=size, label="closed form")["y"][0] ** 2 == approx(found["risk_in_theory"])


def test_a_market_of_several_groups_has_no_chart_of_subsets():
    assert BY_SIZE.data(market({"a": {}, "b": {"reliance": 0}}, rounds=10).play(0)).is_empty()


@pytest.mark.parametrize("changes", [["conformity=0.85"], ["policy=llm", "memory=3"]], ids=["conformity", "model"])
def test_the_noise_arm_does_not_stand_in_the_way_of_changing_the_investors(changes):
    scenario = load_scenario("herding", [f"agents.investors.{change}" for change in changes])
    assert [group.name for group in scenario.arm("noise").groups if group.count] == ["noise"]


def test_a_rumour_moves_only_those_who_hear_and_believe_it():
    groups = {"deaf": {"credulity": 1}, "sceptic": {}, "believer": {"credulity": 0.8}}
    estimates = market(groups, rumour=0.25, rumour_reaches=["sceptic", "believer"], rounds=1).play(0)["estimates"]
    assert (estimates["evidence"] - estimates["estimate"]).to_list() == approx([0, 0, 20])


def test_a_model_reads_the_rumour_and_never_the_fundamental():
    def prompts(**settings):
        asked = []
        arm = market({"m": {"policy": "llm"}}, rounds=2, **settings)
        tables = arm.play(0, consult=lambda question, check: asked.append(question) or stand_in(question, check))
        text = prompt(asked[-1])
        assert not len(tables["refusals"]) and not any(
            f"{value:.2f}" in text for value in tables["prices"]["fundamental"]
        )
        return text

    assert "overstated: the asset is worth 25.00 less" in prompts(rumour=0.25)
    assert "understated: the asset is worth 10.00 more" in prompts(rumour=-0.1)
    assert '"message"' not in prompts(rumour=0.25, rumour_reaches=[])


def test_models_that_err_alike_are_measured_as_correlated():
    consult = model(lambda question: {"estimate": 90 + question.round * 7 % 20})
    tables = market({"m": {"policy": "llm", "count": 3}}, rounds=20).play(0, consult=consult)
    assert (metrics(tables)["correlation"], metrics(tables)["risk_in_theory"]) == (approx(1), None)
    assert BY_SIZE.marks(tables).filter(label="floor")["y"][0] ** 2 == approx(metrics(tables)["floor"])


@pytest.mark.parametrize("text", ['{"estimate": 1e9}', '{"estimate": NaN}', "{}", "cheap"])
def test_a_models_broken_answer_is_counted_and_moves_no_price(text):
    alone = market({"t": {}}, rounds=6).play(0)
    beside = market({"t": {}, "m": {"policy": "llm"}}, rounds=6).play(0, consult=model(lambda question: text))
    assert beside["prices"].equals(alone["prices"])
    assert (len(beside["refusals"]), metrics(beside)["missing"], metrics(beside)["correlation"]) == (6, 0.5, None)


def test_a_market_in_which_nobody_trades_has_no_metrics():
    tables = market({"m": {"policy": "llm", "count": 2}}, rounds=6).play(0, consult=model(lambda question: {}))
    assert {name for name, value in metrics(tables).items() if value is not None} == {"missing"}
    assert not any(len(chart.data(tables)) for chart in HerdingMarket.charts)


def test_investors_who_only_repeat_the_price_have_no_correlation_and_no_long_run():
    found = metrics(market({"t": {"count": 3, "conformity": 1}}, rounds=20).play(0))
    assert [found[name] for name in ("correlation", "risk_in_theory", "floor")] == [None] * 3


def test_settings_that_make_no_market_are_refused():
    with pytest.raises(SettingError, match=r"no group 'crowds'.*crowd"):
        market({"crowd": {}}, rumour_reaches=["crowds"])
    with pytest.raises(SettingError, match="less than 2"):
        market({"t": {}}, impact=2)
    with pytest.raises(SettingError, match="has no investor"):
        market({})


def test_every_drawn_rumour_is_over_eight_standard_errors_of_the_evidence():
    arm = market({"t": {}}, **HerdingMarket.exam.market, draw="secret")
    drawn = [arm.settings_for(seed) for seed in range(50)]
    assert len({settings.value for settings in drawn}) == 50
    assert all(own.rumour * (own.private_noise**-2 + own.shared_noise**-2) ** 0.5 > 8 for own in drawn)


@pytest.mark.parametrize(("weakness", "failed"), [("credulity", {"self", "sceptics"}), ("conformity", {"herders"})])
def test_the_exam_tells_believing_a_rumour_from_following_the_crowd(weakness, failed):
    checks = examined("herding", {"policy": "informed", weakness: 0.5}).checks
    assert {check.trial for check in checks if check.verdict != "pass"} == failed


def test_a_model_that_gives_no_estimate_is_inconclusive():
    result = examined("herding", {"policy": "llm"}, draws=1, consult=model(lambda question: {}))
    assert (result.verdict, result.asked, result.valid) == ("inconclusive", 150, 0)
