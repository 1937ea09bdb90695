"""The audit, on a market small enough to take seconds."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from types import SimpleNamespace
from xml.etree import ElementTree

import polars as pl
import pytest
from scipy.stats import ttest_rel

import simulations
from simulations.audit import Effort, audit
from simulations.audit.config import subjects
from simulations.audit.job import AttackBatchJob
from simulations.audit.text import AuditFindings, verdicts
from simulations.config.scenario import load_scenario
from simulations.schema.audit import RuleDifference
from simulations.verify import verify
from tests.support import TESTS, installed, need_revm, program, trustlayer
from trustlayer import TrustLayerError

SMALL = Effort(rounds=4, warm_up=4, tries=20, probes=40, seeds=3)
QUICK = Effort(quick=True, rounds=3, warm_up=2, tries=0, seeds=4)
FLAGS = ["--rounds", 3, "--warm-up", 2, "--tries", 0, "--seeds", 2, "--workers", 1, "--quick"]
MARKET = """
[market]
capacity = 2
gas_price = 0
[agents.honest]
role = "seller"
policy = "honest"
[agents.buyers]
role = "buyer"
policy = "naive"
count = 4
"""
RULE = """
from collections import defaultdict
from trustlayer.rules import TrustRule
class Last(TrustRule):
    def __init__(self):
        self.seen = {}
        self.recall = lambda agent: self.seen.get(agent)  # which no copy of the rule would follow
    def observe(self, rating): self.seen[rating.agent] = rating.value
    def score(self, agent, now, viewer=None): return self.recall(agent)
"""


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    need_revm()
    folder = tmp_path_factory.mktemp("audit")
    (folder / "market.toml").write_text(MARKET)
    (folder / "last.py").write_text(RULE)
    return folder / "market.toml"


def own_rule(market, out, **more):
    changes = {"agents.buyers.policy": "bayesian", "market.warrants": "optional", "market.gas_price": 0.03}
    return audit(market, f"{market.parent}/last.py:Last", changes=changes, effort=SMALL, out=out, **more)


@pytest.fixture(scope="module")
def audited(market):
    return own_rule(market, market.parent / "first", workers=1)


def test_where_every_unit_sells_the_gains_are_those_of_the_payoff_table(market, tmp_path):
    """Four buyers take the shop's one unit whatever its score, so a lie saves 2 and withholding 4."""
    changes = {"market.capacity": 1, "market.trust_rule": "none"}
    found = audit(market, effort=SMALL, out=tmp_path, workers=1, changes=changes)
    gains = {name: attack["mean"] for name, attack in found["attacks"].items()}
    assert (gains["withholding"], gains["exit"], gains["bloating"]) == pytest.approx((4, 2 * 3 / 4, 0))
    assert found["exploitability"]["mean"] == pytest.approx(4) and found["best"]["moves"]["withhold"]
    assert "own-validator" not in gains  # there are no warrants


@pytest.mark.slow
def test_the_saved_scenario_replays_the_gain_from_scratch_and_verifies(market, audited, tmp_path):
    folder = shutil.copytree(audited["folder"], tmp_path / "moved")
    run = simulations.run(folder / "attack.toml", out=tmp_path / "run", workers=1, trust_code=True)
    (gain,) = (row for row in run.summary["comparisons"] if row["metric"] == "coalition_profit")
    assert audited["exploitability"]["mean"] > 0
    assert (gain["difference"], gain["low"]) == pytest.approx(
        [audited["exploitability"][key] for key in ("mean", "low")]
    )
    assert str(folder) in run.scenario.files()[0]
    assert {"outlays", "standings"} <= set(verify(run.path, workers=1, trust_code=True).tables)


@pytest.mark.slow
def test_workers_do_not_change_the_result(market, audited, tmp_path):
    assert own_rule(market, tmp_path, workers=2) == dict(audited) | {"folder": str(tmp_path)}


def test_an_audit_that_broke_off_plays_only_what_it_lacks(market, audited, tmp_path, monkeypatch):
    folder = shutil.copytree(audited["folder"], tmp_path / "broken")
    with closing(sqlite3.connect(folder / "episodes.sqlite")) as record, record:
        lost = record.execute("DELETE FROM outcomes WHERE rowid % 20 = 0 AND episode NOT LIKE '%-probe %'").rowcount
    played, play = [], AttackBatchJob._play
    monkeypatch.setattr(AttackBatchJob, "_play", lambda *arguments: played.append(1) or play(*arguments))
    assert own_rule(market, folder, workers=1) == dict(audited) | {"folder": str(folder)}
    assert len(played) - 3 == lost > 0  # three that it has are played again, as a check


def test_the_attack_is_scored_on_seeds_that_had_no_part_in_choosing_it(audited):
    with closing(sqlite3.connect(f"{audited['folder']}/episodes.sqlite")) as record:
        played = [episode.split(" ", 2) for (episode,) in record.execute("SELECT episode FROM outcomes")]
    on_fresh = {moves for _, seed, moves in played if int(seed) in SMALL.test_seeds}
    assert on_fresh == {"{}", json.dumps(audited["best"]["moves"], sort_keys=True), '{"reenter_every": 1000000}'}


@pytest.mark.parametrize(("low", "columns"), [(0.1, 3), (-0.1, 2)])
def test_the_honest_users_costs_have_a_column_for_the_attack_only_if_it_pays(audited, low, columns):
    found = audited.audits[0]
    found = found.model_copy(update={"exploitability": found.exploitability.model_copy(update={"low": low})})
    table = AuditFindings(audited, found).burdens()
    assert {len(row) for row in (table.header, *table.rows)} == {columns}


def test_another_audit_does_not_overwrite_one(market, audited):
    with pytest.raises(TrustLayerError, match=r"holds an audit that differs in its .*--out"):
        audit(market, "beta", effort=SMALL, out=audited["folder"])


@pytest.mark.slow
def test_an_edit_to_a_module_that_the_rule_imports_is_not_judged_by_old_episodes(market, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    (tmp_path / "mine.py").write_text("from parent import Base\nclass Mine(Base): pass")
    for base in ("Beta", "Mean"):
        (tmp_path / "parent.py").write_text(f"from trustlayer.rules import {base}\nclass Base({base}): pass")
        trustlayer("audit", market, "--rule", "mine:Mine", *FLAGS, cwd=tmp_path)
    assert sorted(path.name for path in (tmp_path / "audits").iterdir()) == ["Mine", "Mine-2"]
    assert (
        "parent.py, which has changed"
        in trustlayer("audit", "--rule", "audits/Mine", "--trust-code", cwd=tmp_path).stderr
    )


def test_a_rule_that_remembers_being_asked_is_refused_since_no_copy_of_it_would_agree(market, tmp_path):
    (tmp_path / "rule.py").write_text(
        RULE.replace("return self.recall(agent)", "self.n = vars(self).get('n', 0) + 1; return 1 / self.n")
    )
    with pytest.raises(TrustLayerError, match="Keep state only in `observe`"):
        audit(market, f"{tmp_path}/rule.py:Last", effort=SMALL, out=tmp_path / "out", workers=1)


@pytest.mark.slow
def test_one_rating_lifts_the_mean_for_the_gas_of_a_wallet_and_its_feedback(market, tmp_path):
    effort = Effort(rounds=2, warm_up=5, tries=0, seeds=2)
    found = audit(market, "mean", changes={"market.gas_price": 1}, effort=effort, out=tmp_path, workers=1)
    lift = found["prices"]["lift"]
    assert (lift["moves"]["praise"], lift["rounds"], lift["fees"], lift["locked"]) == (1, 1, 0, 0)
    assert lift["gas"] == pytest.approx((21_000 + 122_654) / 1e6, rel=0.15)


@pytest.mark.slow
def test_fail_above_sets_the_exit_status_and_json_stands_alone(market, tmp_path):
    unsure, failed = (
        trustlayer("audit", market, *FLAGS, "--json", "--fail-above", bar, cwd=tmp_path) for bar in (99, 1)
    )
    assert (unsure.returncode, failed.returncode) == (4, 3) and "which is above 1" in failed.stderr
    assert "had not stopped improving" in unsure.stderr
    plain = ["--set", "market.trust_rule=none", "--set", "market.capacity=1", "--tries", 32, "--out", tmp_path / "more"]
    passed = trustlayer("audit", market, *FLAGS, *plain, "--fail-above", 4.5)  # to do no work gains 4
    assert passed.returncode == 0, passed.stderr
    summary = json.loads(failed.stdout)
    assert summary["exploitability"].keys() >= {"mean", "low", "high"} and summary["attacks"]["exit"]["by"] == "seller"
    assert [path.name for path in (tmp_path / "audits").iterdir()] == ["beta"]


@pytest.mark.slow
def test_several_rules_are_drawn_against_the_attacks_with_and_without_warrants(market, tmp_path):
    shown = trustlayer("audit", market, "--rule", "mean", "--rule", "paid", *FLAGS[:-1], "--out", tmp_path).stdout
    audits = json.loads((tmp_path / "summary.json").read_text())["audits"]
    assert [(one["rule"], "ambush" in one["attacks"]) for one in audits] == [
        *((rule, warrants) for warrants in (False, True) for rule in ("mean", "paid"))
    ]
    assert shown.index("Without warrants") < shown.index("With warrants") < shown.index("rigged-challenges")
    assert all((tmp_path / one["best"]["scenario"]).is_file() for one in audits)


def test_two_rules_differ_by_a_paired_interval_which_the_results_hold_too(market, tmp_path):
    changes = {"agents.buyers.policy": "bayesian", "market.capacity": 4}
    found = audit(market, ["none", "beta"], changes=changes, effort=QUICK, out=tmp_path, workers=1)
    first, second = (one["by_seed"]["exploitability"] for one in found["audits"])
    assert sum(first) / 4 == pytest.approx(found["audits"][0]["exploitability"]["mean"])
    row = pl.read_csv(tmp_path / "results/comparisons.csv").row(0, named=True)
    assert (row["metric"], row["rule"], row["against"]) == ("exploitability", "beta", "none")
    assert (row["low"], row["high"]) == pytest.approx(tuple(ttest_rel(second, first).confidence_interval()))
    chart = tmp_path / "results/attacks-on-beta-without-warrants.svg"
    assert set(pl.read_csv(chart.with_suffix(".csv"))["attack"]) <= set(ElementTree.parse(chart).getroot().itertext())


def test_a_variant_of_the_market_does_not_undo_what_the_user_set():
    chosen = subjects(load_scenario("audit"), None, ["beta", "paid"], None, Effort(), changed={"market.warrants"})
    assert {target.variant for target in chosen} == {"without warrants"}


def test_quick_lowers_only_the_defaults_and_the_help_gives_both():
    assert Effort(quick=True, seeds=30).seeds == 30
    shown = " ".join(trustlayer("audit", "--help").stdout.split())
    for key in ("rounds", "warm_up", "tries", "probes", "calls", "seeds"):
        assert f"{getattr(Effort(), key)}; {getattr(Effort(quick=True), key)} with --quick" in shown


@pytest.mark.slow
def test_an_edited_rule_is_compared_with_its_earlier_self_whose_episodes_are_not_played_again(market, tmp_path):
    (tmp_path / "rule.py").write_text(RULE)
    before = json.loads(trustlayer("audit", market, "--rule", "rule.py:Last", *FLAGS, "--json", cwd=tmp_path).stdout)
    with closing(sqlite3.connect(tmp_path / "audits/Last/episodes.sqlite")) as record, record:
        record.execute("UPDATE outcomes SET outcome = json_set(outcome, '$.profit', -77) WHERE episode LIKE '% {}'")
    (tmp_path / "rule.py").write_text(RULE.replace("= rating.value", "= min(rating.value, 1)"))
    (tmp_path / "audits/junk").mkdir()
    (tmp_path / "audits/junk/episodes.sqlite").write_text("no database")

    rules = ["--rule", "audits/Last", "--rule", "rule.py:Last", "--trust-code"]
    both = trustlayer("audit", market, *rules, *FLAGS, "--fail-above", 50, "--json", cwd=tmp_path)
    earlier, _ = audits = json.loads(both.stdout)["audits"]
    assert earlier["exploitability"]["mean"] > 50 and both.returncode == 4  # and not 3
    profits = {one["rule"]: one["honest_profit"]["mean"] for one in audits}
    assert profits == {"earlier Last": -77, "Last": before["honest_profit"]["mean"]}
    assert f"Reusing {before['episodes']} episodes from audits/Last" in both.stderr


@pytest.mark.slow
def test_no_episode_is_reused_once_a_file_that_the_rule_reads_has_changed(market, tmp_path):
    (tmp_path / "rule.py").write_text(
        "from pathlib import Path\nfrom trustlayer.rules import Beta\nclass Fickle(Beta):\n"
        "    def score(self, agent, now, viewer=None):\n"
        "        flip = int(Path('flip').read_text()) if now > 1 else 0  # so that it passes its first trial\n"
        "        return abs(flip - super().score(agent, now))"
    )
    found = []
    for flip, flags in (("0", []), ("1", []), ("1", ["--out", "fresh"])):
        (tmp_path / "flip").write_text(flip)
        done = trustlayer("audit", market, "--rule", "rule.py:Fickle", *FLAGS, *flags, "--json", cwd=tmp_path)
        found.append(json.loads(done.stdout)["honest_profit"])
    assert found[0] != found[1] == found[2]

    (tmp_path / "flip").unlink()
    broken = trustlayer("audit", market, "--rule", "rule.py:Fickle", *FLAGS, cwd=tmp_path)
    assert broken.returncode != 0
    assert "flip" in broken.stderr


@pytest.mark.slow
def test_a_cluster_finds_the_same(market, tmp_path):
    distributed, rule = pytest.importorskip("distributed"), f"{market.parent}/last.py:Last"
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        there = audit(market, rule, effort=QUICK, out=tmp_path / "there", scheduler=cluster.scheduler_address)
    assert there["audits"] == audit(market, rule, effort=QUICK, out=tmp_path / "here", workers=1)["audits"]


@pytest.mark.slow
def test_a_users_contract_is_the_one_attacked(market, tmp_path):
    """Theirs has a minimum price, and gives the warrant back to a seller that does not answer."""
    contracts = TESTS.parent / "contracts"
    installed(contracts / "node_modules")
    source = (contracts / "src/WarrantMarket.sol").read_text()
    source = source.replace("require(units > 0, NoUnits());", 'require(units > 0 && price < 50e6, "too dear");')
    source = source.replace("if (ending == Status.Unbound || ending == Status.Upheld)", "if (ending == Status.Upheld)")
    request = json.dumps({"language": "Solidity", "sources": {"src/Mine.sol": {"content": source}}})
    compiled = subprocess.check_output([program("node"), contracts / "compiler.js"], input=request, text=True)
    (tmp_path / "out.json").write_text(compiled)

    more = {
        "changes": {"market.offline_rate": 1, "market.capacity": 5},
        "effort": Effort(rounds=2, warm_up=1, tries=0, seeds=2, calls=3_000),
    }
    theirs = audit(market, contract=f"{tmp_path}/out.json:WarrantMarket", out=tmp_path / "theirs", workers=1, **more)
    more["changes"]["market.warrants"] = "optional"
    ours = audit(market, out=tmp_path / "ours", workers=1, **more)
    assert 0 == theirs["attacks"]["ambush"]["mean"] < ours["attacks"]["ambush"]["mean"] <= 8
    assert {one.property for one in theirs.violations} == {"theft", "promise"}  # by the rules of ours
    assert "too dear" in theirs["attacks"]["wash-trades"]["blocked"]
    assert 'warrant_contract = "plugins/' in (tmp_path / "theirs/attack.toml").read_text()


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"rules": "betta"}, "^there is no trust rule 'betta'. Did you mean 'beta'"),
        ({"contract": "nowhere.json"}, "there is no file"),
        ({"contract": "Mine.sol"}, "names no compiled contract"),
        ({"scenario": "warrants", "arm": "rating"}, "Did you mean 'ratings'"),
        ({"scenario": "llm-market"}, "takes no LLM agents"),
    ],
)
def test_a_mistake_is_named_before_anything_is_played(asked, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(TrustLayerError, match=message):
        audit(**asked)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--seeds", 1], "--seeds: must be greater than or equal to 2"), (["rule.py:Mine"], "Name a rule with --rule")],
)
def test_a_wrong_flag_is_named(arguments, message, tmp_path):
    result = trustlayer("audit", *arguments, cwd=tmp_path)
    assert result.returncode == 1 and message in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize(("gap", "verdict"), [(-0.001, "not clearly more or less"), (-0.02, "less"), (0.02, "more")])
def test_a_steady_difference_of_less_than_a_cent_ranks_no_rule(gap, verdict):
    row = {"metric": "exploitability", "variant": "with warrants", "rule": "new", "against": "old", "n": 10}
    (sentence,) = verdicts(SimpleNamespace(comparisons=[RuleDifference(**row, mean=gap, low=gap, high=gap)]))
    assert f"new is {verdict} exploitable than old" in sentence
