"""AI-Work's way of measuring: its fits, its points, and the tables that pool a sweep."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import simulations
from marketplace.labour import LabourMarket
from marketplace.labour.fits import fit_huber, fit_hyperbola
from marketplace.labour.metrics import by_round
from marketplace.labour.protocol import beveridge_points, measure_ginis, okun_points
from tests.marketplace.labour.hiring import Silent, metrics, platform, workers

X = np.linspace(0.05, 0.6, 40)


def test_a_hyperbola_is_recovered_and_a_trim_drops_its_outliers():
    y = 0.03 / (X + 0.04) - 0.02
    assert fit_hyperbola(X, y) == approx((0.03, 0.04, -0.02, 1), abs=1e-4)
    y[[15, 30]] += 0.3
    assert fit_hyperbola(X, y).r2 < 0.6
    assert fit_hyperbola(X, y, trim=0.05) == approx((0.03, 0.04, -0.02, 1), abs=1e-4)


def test_a_noisy_hyperbola_is_fitted_as_scipy_fits_it():
    from scipy.optimize import curve_fit

    y = 0.03 / (X + 0.04) + np.random.default_rng(0).normal(0, 0.02, len(X))
    expected = curve_fit(lambda x, a, b, c: a / (x + b) + c, X, y, (0.03, 0.04, 0))[0]
    assert fit_hyperbola(X, y)[:3] == approx(expected, abs=1e-4)


def test_a_line_is_the_limit_of_a_hyperbola_and_a_constant_has_no_fit():
    assert fit_hyperbola(X, 1 - X).r2 == approx(1)
    assert fit_hyperbola(X, 0 * X) is fit_huber(0 * X, X) is fit_huber(X[:0], X[:0]) is None


def test_hubers_line_balances_its_clipped_residuals_and_drops_far_points():
    y = 1 - 2 * X + np.random.default_rng(0).normal(0, 0.01, len(X))
    y[-1] += 5
    plain, line = np.polyfit(X, y, 1), fit_huber(X, y)
    limit = 1.345 * np.median(np.abs(y - np.polyval(plain, X))) / 0.6745
    pulls = np.clip(y - line.intercept - line.slope * X, -limit, limit)
    assert (pulls.sum(), pulls @ X) == approx((0, 0), abs=1e-3)
    assert abs(line.slope + 2) < abs(plain[0] + 2) / 5
    assert fit_huber(X, y, most_z=2.45) == approx((-2, 1, 1), abs=0.03)


def test_points_are_means_of_blocks_and_of_folds():
    number = np.arange(1, 21)
    rows = {"round": number, "unemployment": number / 100, "grades": number, "jobs": 9, "filled": 5, "bidders": 8}
    rounds = pl.DataFrame(rows)
    assert beveridge_points(rounds).to_numpy() == approx(np.array([[x, 0.5] for x in (0.03, 0.08, 0.13, 0.18)]))
    assert okun_points(rounds).to_numpy() == approx(np.array([[1, 100 / mean] for mean in range(6, 15)]))


def test_steady_unequal_pay_has_a_gini_only_across_workers_and_a_windfall_has_one_within():
    def ginis(**pay):
        rows = [(seat, number + 1, paid) for seat, own in pay.items() for number, paid in enumerate(own)]
        turns = pl.DataFrame(rows, {"seat": pl.String, "round": pl.Int64, "paid": pl.Float64}, orient="row")
        return [metric.value for metric in measure_ginis({"turns": turns})]

    assert ginis(a=[3] * 20, b=[1] * 20) == approx([0, 0, 0.25])
    assert ginis(a=([1] + [0] * 9) * 2, b=[0] * 20) == approx([0.45, 0.9, 0.5])


@pytest.mark.parametrize("study", ["pooled-laws", "gini"])
@pytest.mark.parametrize(("policy", "dropped"), [("shuffled", 3), ("shuffled", 7), (Silent, 3)])
def test_nothing_fails_once_early_rounds_are_dropped_or_nobody_bids(study, policy, dropped):
    tables, number = dict(platform(workers(policy, 3), study=study, grade_noise=0.1).play(0)), pl.col("round")
    for name in [name for name in tables if "round" in tables[name].columns]:
        kept = tables[name].filter((number == 0) | (number > dropped))
        tables[name] = kept.with_columns((number - dropped).clip(lower_bound=0))
    assert ("gini_within" in metrics(tables)) == (study == "gini")
    assert sum(len(pooled.rows([[tables]])) > 0 for pooled in LabourMarket.pooled_tables) == 1


def test_the_tables_of_an_earlier_release_give_the_same_metrics():
    tables = platform(workers("random", 3)).play(0)
    terms = tables["terms"].drop("most_bids", "binding_bids", "shortlist", "grade_noise")
    old = tables | {"terms": terms, "bids": tables["bids"].drop("grade")}
    assert metrics(old) == metrics(tables)
    assert all(pooled.rows([[old]]).is_empty() for pooled in LabourMarket.pooled_tables)


def test_a_report_pools_each_seeds_sweep_beside_the_papers_figure(tmp_path):
    market = {"study": "pooled-laws", "rounds": 15, "slots": {}, "clients": 2, "capacity": 1}
    scenario = {"seeds": 2, "market": {"kind": "labour"} | market, "agents": {"a": workers("shuffled")}}
    scenario["sweep"] = {"agents.a.count": [6, 12]}
    run = simulations.run(scenario, tmp_path / "run", workers=1)

    correlations = []
    for seed in range(2):
        played = (platform(workers("shuffled", count), **market).play(seed) for count in (6, 12))
        correlations.append(
            np.corrcoef(pl.concat(beveridge_points(by_round(one)) for one in played).to_numpy().T)[0, 1]
        )
    rows = pl.read_csv(run.path / "results/the-pooled-laws.csv")
    found = rows.filter(figure="Beveridge correlation").select("mean", "lowest", "highest").row(0)
    assert found == approx((np.mean(correlations), *sorted(correlations)))
    assert "<td>0.843</td>" in (run.path / "report.html").read_text()
