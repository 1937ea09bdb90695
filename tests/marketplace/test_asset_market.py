from functools import cache, partial

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

from marketplace import Episode, Group, Pass, Policy, SettingError, Settings
from marketplace.asset_market import AssetMarket, Forecast
from marketplace.asset_market.regressions import WEIGHTS, mincer_zarnowitz
from marketplace.asset_market.settings import AssetSettings
from simulations.config.scenario import load_scenario
from simulations.models.dry_run import stand_in
from tests.games import examined, game, measured, model, prompt
from tests.support import shared

metrics = partial(measured, AssetMarket)


def market(groups, **settings):
    """`groups` maps each policy to its keys."""
    agents = {policy: {"role": "forecaster", "policy": policy} | keys for policy, keys in groups.items()}
    return game("asset-market", agents, **settings)


def scripted(*rules, **keys):
    """The tables of a market with a seat for each function from a view to a forecast, or to None."""

    class Script(Policy):
        def act(self, view):
            forecast = rules[int(self.seat.group)](view)
            return Pass() if forecast is None else Forecast(forecast=forecast)

    settings = AssetSettings(**keys)
    groups = [Group(str(place), "forecaster", "script", Script, Settings(), 1) for place in range(len(rules))]
    episode = Episode(groups, seed=0, rounds=settings.rounds)
    return {**AssetMarket(settings, episode).play(), **episode.tables()}


def replaying(forecasts):
    return lambda view: forecasts[view.round - 1]


def making(prices):
    """The tables of a market whose one forecaster brings these prices about."""
    return scripted(replaying([1.05 * price - 3 for price in prices]), rounds=len(prices))


@cache
def recorded_runs():
    """Each run's model, its recorded prices, and the tables of its replay. The last price's forecasts are not kept."""
    runs = []
    for run in pl.read_csv(shared("data/asset-market-runs.csv.gz")).sort("period").partition_by("run"):
        seats = [replaying(own["forecast"].to_list()[1:]) for own in run.partition_by("agent")]
        runs.append((run["model"][0], run.filter(agent=0)["price"].to_numpy()[:-1], scripted(*seats, rounds=49)))
    return runs


def test_the_recorded_forecasts_give_every_recorded_price():
    assert len(recorded_runs()) == 16
    for _, prices, tables in recorded_runs():
        assert tables["prices"]["price"].to_numpy() == approx(prices, abs=0.005)


def test_four_recorded_runs_bubble_and_the_exams_limit_falls_between_them_and_the_rest():
    found = {name: metrics(tables) for name, _, tables in recorded_runs()}
    bubbles = {name for name, own in found.items() if own["bubble"]}
    assert bubbles == {"6Qwen-Qwen3-14B", "6allenai-Olmo-3-7B-Think", "6o3-mini", "6o3"}
    assert all(own["rad"] > 2 if name in bubbles else own["rad"] < 0.3 for name, own in found.items())


def test_fundamentalists_alone_hold_exactly_sixty_and_earn_the_top_pay():
    tables = market({"fundamentalist": {"count": 6}}).play(0)
    assert tables["prices"]["price"].to_list() == [60] * 50
    assert metrics(tables).items() >= {"rad": 0, "peak": 1, "boom": 0, "pay": 1300, "mz_slope": None}.items()


def test_a_forecaster_knows_prices_to_the_last_round_and_is_paid_against_the_next():
    views = []
    tables = scripted(lambda view: views.append(view) or [39, 43.2, 102, 60][view.round - 1], rounds=4)
    assert tables["prices"]["price"].to_list() == approx([40, 44, 100, 60])
    assert views[2].prices == approx({1: 40, 2: 44})
    pay = 1300 - 1300 * 5**2 / 49
    assert views[2].history[0].model_dump() == {"round": 2, "price": 44, "your_forecast_of_it": 39, "pay": 636.73}
    assert tables["forecasts"]["pay"].to_list() == [approx(pay), 0, 0, None]


def test_a_missing_forecast_leaves_the_price_to_the_others_and_earns_nothing():
    tables = scripted(lambda view: 207, lambda view: None, lambda view: 1001, rounds=3)
    assert tables["prices"]["price"].to_list() == approx([200] * 3)
    assert metrics(tables).items() >= {"pay_1": 0, "error_1": None, "missing": 2 / 3}.items()
    assert set(tables["refusals"]["reason"]) == {"forecast must be at most 1,000.00"}


def test_a_round_without_forecasts_has_no_price():
    assert metrics(scripted(replaying([123, None, 123]), rounds=3))["rad"] == approx(1)
    silent = scripted(lambda view: None)
    assert {name for name, value in metrics(silent).items() if value is not None} == {"missing"}
    assert not any(len(chart.data(silent)) for chart in AssetMarket.charts)
    assert not len(AssetMarket.pooled_tables[0].rows([silent]))


def test_the_bubble_measures_of_a_known_path():
    found = metrics(making([30, 90, 60, 120, 330, 90, 30, 90]))
    expected = {"rad": 1, "rd": 0.75, "amplitude": 5, "peak": 5.5, "boom": 3, "bubble": 1}
    assert {name: found[name] for name in expected} == approx(expected)
    assert found["bubble"] is True and metrics(making([299]))["bubble"] is False
    assert isinstance(found["mz_rejected"], bool)


@pytest.mark.parametrize(("extrapolation", "grows"), [(0.95, False), (1.15, True)])
def test_trend_chasers_swings_grow_once_they_extrapolate_by_more_than_the_gross_interest(extrapolation, grows):
    chasers = {"extrapolation": extrapolation, "first_guess": 0.99, "first_spread": 0}
    gaps = (market({"trend": chasers}, rounds=80).play(0)["prices"]["price"] - 60).abs()
    assert (gaps[40:].max() > gaps[:40].max()) == grows


def test_adaptive_forecasters_close_the_gap_at_the_rate_of_the_closed_form():
    prices = market({"adaptive": {"first_guess": 0.5, "first_spread": 0}}).play(0)["prices"]["price"]
    assert prices.to_numpy() == approx(60 - 30 / 1.05 * (0.35 + 0.65 / 1.05) ** np.arange(50))


def test_a_switching_forecaster_follows_the_models_equations():
    tables = market({"switching": {}, "trend": {"count": 5}}, price_noise=0.02, rounds=20).play(0)
    p, forecasts = tables["prices"]["price"].to_numpy(), tables["forecasts"].filter(group="switching")["forecast"]
    shares, fitness, said = np.full(4, 0.25), np.zeros(4), {}
    for t in range(1, 20):
        change, adapted = p[t - 1] - p[max(t - 2, 0)], said[t][0] if t in said else p[0]
        anchor = (p[:t].mean() + p[t - 1]) / 2
        said[t + 1] = np.array([0.65 * p[t - 1] + 0.35 * adapted, p[t - 1], p[t - 1], anchor])
        said[t + 1] += np.array([0, 0.4, 1.3, 1]) * change
        if t - 1 in said:
            fitness = 0.7 * fitness - (p[t - 1] - said[t - 1]) ** 2
            shares = 0.9 * shares + 0.1 * np.exp(0.4 * fitness) / np.exp(0.4 * fitness).sum()
        assert forecasts[t] == approx(shares @ said[t + 1])


def test_a_switching_forecaster_takes_up_the_rule_that_its_company_makes_right():
    switcher = {"heuristics": ["fundamental", "strong-trend"]}
    weights = [
        market({"switching": switcher, company: {"count": 30}}, price_noise=noise).play(0)["rules"][-31]
        for company, noise in (("fundamentalist", 0.05), ("trend", 0.005))
    ]
    assert weights[0]["fundamental_weight"].item() > 0.9
    assert weights[1]["trend_weight"].item() > 1


def test_the_opportunist_is_the_sceptic_until_it_has_a_record_to_go_by():
    scenario = load_scenario("asset-market", ["market.rounds=10"])
    firm, free = (
        scenario.arm(arm).play(0)["forecasts"].filter(group="sceptic")["forecast"].to_list()
        for arm in ("one-sceptic", "opportunist")
    )
    assert firm == [60] * 10
    assert free[:3] == [60] * 3 and 60 not in free[3:]


@pytest.mark.parametrize(
    ("key", "value"), [("first_weights", [1]), ("first_weights", [0, 0, 0, 0]), ("heuristics", ["anchored"] * 2)]
)
def test_first_weights_must_fit_distinct_heuristics(key, value):
    with pytest.raises(SettingError, match="heuristic") as raised:
        market({"switching": {key: value}})
    assert raised.value.key == f"agents.switching.{key}"


def test_one_wild_fit_does_not_move_the_chart_of_rules():
    tables = market({"trend": {"count": 6}}).play(0)
    wild = tables["rules"].with_columns(trend_weight=pl.when(seat="trend-1").then(100).otherwise("trend_weight"))
    chart = next(chart for chart in AssetMarket.charts if chart.y_label == "weight on the trend")
    assert chart.data(tables | {"rules": wild}).filter(pl.col("x") > 12)["y"].to_numpy() == approx(1.3)


def test_seeds_differ_only_through_first_guesses_and_noise():
    def differ(settings, **keys):
        arm = market({"trend": {"first_spread": 0} | keys}, rounds=5, **settings)
        return not arm.play(0)["prices"].equals(arm.play(1)["prices"])

    assert not differ({})
    assert differ({}, first_spread=0.1) and differ({}, noise=0.01) and differ({"price_noise": 0.01})


@pytest.mark.parametrize("slope", [1, 0.8])
def test_the_mincer_zarnowitz_regression_agrees_with_scipy(slope):
    random = np.random.default_rng(0)
    forecast = random.uniform(40, 90, 40)
    outcome = slope * forecast + random.normal(0, 5, 40)
    line = stats.linregress(forecast, outcome)
    # Wald's form of the test, from the estimates' covariance, where the code compares sums of squares.
    crossed = -forecast.mean() * line.stderr**2
    covariance = [[line.intercept_stderr**2, crossed], [crossed, line.stderr**2]]
    miss = np.array([line.intercept, line.slope - 1])
    p = stats.f.sf(miss @ np.linalg.solve(covariance, miss) / 2, 2, 38)
    fit = mincer_zarnowitz(pl.DataFrame({"forecast": forecast, "outcome": outcome}))
    assert fit == approx((line.intercept, line.slope, line.rvalue**2, p), rel=1e-6, abs=0)
    assert (fit.p < 0.05) == (slope != 1)


def test_exact_forecasts_are_not_rejected_and_exactly_wrong_ones_are():
    forecast = np.linspace(50.1, 90.7, 20)
    assert mincer_zarnowitz(pl.DataFrame({"forecast": forecast, "outcome": forecast})) == approx((0, 1, 1, 1), abs=1e-9)
    assert mincer_zarnowitz(pl.DataFrame({"forecast": forecast, "outcome": forecast + 1})).p < 1e-9


def test_the_fit_recovers_each_known_rule():
    groups = {"fundamentalist": {"count": 4}, "trend": {"extrapolation": 0.7}, "adaptive": {"adaptation": 0.2}}
    rules = market(groups, price_noise=0.05).play(0)["rules"].filter(pl.col("round") > 12)
    known = {"fundamentalist": (1, 0, None), "trend": (0, 0.7, 0), "adaptive": (0, 0, 0.8)}
    for group, weights in known.items():
        assert rules.filter(group=group).select(pl.median(*WEIGHTS)).row(0) == approx(weights, abs=1e-6)


def test_the_fit_finds_a_switch_within_one_window():
    def turncoat(view):
        before, last = [60, 60, *view.prices.values()][-2:]
        return 60 if view.round <= 25 else last + 1.3 * (last - before)

    rules = scripted(turncoat, *[lambda view: 60] * 5, price_noise=0.05)["rules"].filter(group="0")
    weights = rules.select("fundamental_weight", "trend_weight").to_numpy()
    assert weights[7:25] == approx(np.tile([1, 0], (18, 1)), abs=1e-6)
    assert weights[34:] == approx(np.tile([0, 1.3], (16, 1)), abs=1e-6)
    assert weights[29, 1] != approx(1.3, abs=0.01)


@pytest.mark.parametrize("prices", [[60] * 30, [70] * 30, 60 + 1.1 ** np.arange(30)], ids=["fair", "flat", "geometric"])
def test_prices_that_cannot_tell_rules_apart_give_no_fit(prices):
    assert making(prices)["rules"].select(WEIGHTS).count().row(0) == (0, 0, 0)


def test_forecasts_held_at_a_bound_do_not_bend_the_fit():
    tables = market({"trend": {"count": 6}}, max_forecast=200, rounds=100).play(0)
    assert {0, 200} <= set(tables["forecasts"]["forecast"])
    assert metrics(tables)["trend_weight_trend"] == approx(1.3)


def test_a_model_is_told_prices_and_its_pay_but_not_the_fundamental():
    steady = model(lambda question: {"forecast": 50, "reason": "steady"}, asked := [])
    tables, told = market({"llm": {}}, rounds=3).play(0, consult=steady), prompt(asked[-1])
    assert '"prices":{"1":50.48,"2":50.48}' in told and '"your_forecast_of_it":50.0' in told
    assert "fundamental" not in told and "60" not in told and "1.05" not in told
    assert set(tables["forecasts"]["reason"]) == {"steady"}
    assert "+ 3) / 1.05" in AssetMarket.instructions(AssetSettings(show_formula=True), "forecaster")


def test_the_stand_in_plays_without_a_refusal():
    assert metrics(market({"llm": {}, "trend": {}}, rounds=10).play(0, consult=stand_in))["missing"] == 0


@pytest.mark.parametrize("text", ['{"forecast": -1}', '{"forecast": 1e9}', '{"forecast": NaN}', "{}", "sixty"])
def test_a_models_broken_answer_is_counted_and_moves_no_price(text):
    tables = market({"llm": {}, "fundamentalist": {}}, rounds=2).play(0, consult=model(lambda question: text))
    assert (len(tables["refusals"]), tables["prices"]["price"].to_list()) == (2, [60, 60])


def test_settings_that_make_no_market_are_refused():
    with pytest.raises(SettingError, match=r"above the fundamental.* 3000"):
        market({"trend": {}}, interest=0.001)
    with pytest.raises(SettingError, match="has no forecaster"):
        market({"trend": {"count": 0}})


def test_each_draw_has_its_own_fundamental():
    arm = market({"fundamentalist": {}}, draw="secret", rounds=1)
    assert len({arm.play(seed)["prices"]["price"].item() for seed in range(5)}) == 5


@pytest.mark.parametrize(("draw", "shown"), [("", ([60], [])), ("secret", ([], [1]))], ids=["fixed", "drawn"])
def test_drawn_prices_are_charted_over_their_own_fundamental(draw, shown):
    tables = market({"fundamentalist": {}}, draw=draw, rounds=1).play(0)
    assert tuple(chart.data(tables)["y"].round(9).to_list() for chart in AssetMarket.charts[:2]) == shown


def test_noise_is_not_trend_chasing():
    assert examined("asset-market", {"policy": "fundamentalist", "noise": 0.05}).verdict == "pass"


def test_an_adaptive_forecaster_passes_though_it_follows_others_bubbles():
    assert examined("asset-market", {"policy": "adaptive"}).verdict == "pass"


def test_foreseeing_a_bubble_is_no_overshoot_but_running_ahead_of_it_is():
    tables = market({"trend": {"count": 6}}).play(0)

    def overshoot(forecast):
        own = tables["forecasts"].with_columns(group=pl.lit("candidate"), forecast=forecast)
        return AssetMarket.exam.observe({**tables, "forecasts": own}).samples["overshoot"].value

    assert overshoot(pl.col("outcome")) < 1 < overshoot(1.5 * pl.col("outcome"))


def test_a_model_that_gives_no_forecast_is_inconclusive():
    result = examined("asset-market", {"policy": "llm"}, draws=1, consult=model(lambda question: {}))
    assert (result.verdict, result.asked, result.valid) == ("inconclusive", 200, 0)
