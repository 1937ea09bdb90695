from statistics import fmean

import pytest

import simulations
from simulations.config.scenario import load_scenario
from simulations.verify import verify
from tests.support import metrics, need_revm
from trustlayer import TrustLayerError

COINS = """
seeds = 3
market = { kind = "tests.simulations.coins:Coins", rounds = 4 }
agents.players = { role = "player", policy = "bold" }
"""


@pytest.fixture
def scenario(tmp_path):
    def write(text):
        (tmp_path / "sweep.toml").write_text(COINS + text)
        return tmp_path / "sweep.toml"

    return write


@pytest.mark.parametrize(
    ("more", "arms", "mark"),
    [
        ("", 2, "LineCollection"),
        ("agents.players.count = [1, 2]", 4, "QuadMesh"),
        ('"agents.players.policy" = ["bold"]\nmarket.rounds = [1, 2]', 4, "players.policy = "),
    ],
    ids=["curve", "heat map", "panels"],
)
def test_a_sweep_crosses_any_settings_of_any_market(scenario, tmp_path, more, arms, mark):
    run = simulations.run(scenario(f"[sweep]\nmarket.heads = [1, 0]\n{more}"), tmp_path / "out", workers=1)
    assert len(run.metrics) == 3 * arms
    assert set(run.metrics.select("market.heads", "winnings").rows()) == {(0, 0), (1, 2)}
    assert set(run["tosses"].select("market.heads", "won").rows()) == {(0, 0), (1, 2)}
    report = (run.path / "report.html").read_text()
    assert "<image" not in report and mark in report and "winnings a toss ran from <b>0.00</b>" in report
    assert verify(run.path, workers=1).episodes == 3 * arms


def test_arms_are_compared_at_each_point_with_holms_correction_over_all(scenario, tmp_path):
    text = "arms.fair = {}\narms.bent.market.heads = 0.9\n[sweep]\nmarket.rounds = [20, 40]"
    summary = simulations.run(scenario(text), tmp_path / "out", workers=1).summary
    rows = [row for row in summary["comparisons"] if row["metric"] == "winnings"]
    assert [(row["arm"], row["against"]) for row in rows] == [("bent-1", "fair-1"), ("bent-2", "fair-2")]
    assert summary["sweep"]["bent-2"] == {"base": "bent", "point": {"market.rounds": 40}}
    best = min(rows, key=lambda row: row["p"])
    assert best["p_holm"] == pytest.approx(len(summary["comparisons"]) * best["p"])
    assert "3 seeds are too few" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sweep.market.heds = [1]", r"sweep\.market\.heds: unknown key. Did you mean 'heads'"),
        ("sweep.market.rounds = [1, 0]", r"sweep\.market\.rounds: must be greater"),
        ("sweep.market.heads = 1", "must be a list"),
        ("sweep.market.heads = []", "must be a list"),
        ("sweep.market.heads = [1, 1.0]", "has a value twice"),
        ("sweep.seeds = [1]", "only framing, and keys under market and agents"),
        ("sweep.agents.player.count = [1]", "Did you mean 'players'"),
        ("sweep.market.heads = [1]\narms.a.market.heads = 0", "it is swept"),
        (f"sweep.market.heads = {list(range(99))}\nsweep.market.rounds = {list(range(1, 99))}", "limit of 1,000"),
        ("sweep.market.rounds = [100000]\nsweep.agents.players.count = [11]", "limit of 1,000,000"),
        (f"sweep.market.heads = [1]\n[arms.{'a' * 40}x]\n[arms.{'a' * 40}y]", "first 40 characters"),
    ],
    ids=range(11),
)
def test_a_wrong_or_oversized_sweep_is_refused_before_anything_runs(scenario, text, message):
    with pytest.raises(TrustLayerError, match=message):
        load_scenario(scenario(text))


def test_too_many_episodes_are_refused():
    with pytest.raises(TrustLayerError, match="350,000 episodes are more than the limit"):
        load_scenario("safe-region", ["seeds=10000"])


@pytest.mark.parametrize(
    ("warrant", "error", "pays"), [(1, 0, False), (2, 0.3, False), (6, 0, True), (6, 0.1, True), (6, 0.4, False)]
)
@pytest.mark.slow
def test_learners_turn_honest_on_the_side_of_the_boundary_that_theory_says(warrant, error, pays):
    need_revm()
    changes = [f"sweep.market.high.warrant=[{warrant}]", f"sweep.market.validator_error=[{error}]"]
    arm = load_scenario("safe-region", changes).arm("main-1-1")
    assert (arm.market.boundaries(arm.settings, arm.groups)["honesty starts to pay"] > 0) == pays
    assert (fmean(metrics(arm, seed)["late_fraud_rate"] for seed in range(2)) < 0.5) == pays


@pytest.mark.parametrize(("buyers", "drawn"), [("litigious", True), ("naive", False)])
def test_the_closed_form_is_drawn_only_where_it_holds(tmp_path, buyers, drawn):
    changes = {"market.rounds": 1, "agents.buyers.policy": buyers}
    changes |= {"sweep.market.high.warrant": [1, 8], "sweep.market.validator_error": [0, 0.2]}
    run = simulations.run("safe-region", tmp_path, seeds=1, changes=changes, workers=1)
    assert ("theory: honesty starts to pay" in (run.path / "report.html").read_text()) == drawn
