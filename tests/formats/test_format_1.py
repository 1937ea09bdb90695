"""What users stored in format 1 opens whole. The archives in 1/ are never made again: a later format migrates them."""

import json
import shutil
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

import simulations
from simulations.audit import Effort, audit
from simulations.audit.folder import open_record
from simulations.certify import verify_certification
from simulations.equilibrium.runner import EquilibriumFolder
from simulations.sensitivity.runner import SensitivityFolder
from simulations.store.run_folder import RunFolder
from tests.support import free_port, rpc, trustlayer
from trustlayer import Status, TrustLayer, TrustLayerError
from trustlayer.node import Node
from trustlayer.tools.budget import Budget


@pytest.fixture
def stored(tmp_path):
    def unpacked(name):
        shutil.unpack_archive(Path(__file__).parent / "1" / f"{name}.zip", tmp_path / name)
        return tmp_path / name

    return unpacked


def test_a_run_opens_with_every_table_and_verifies_with_its_own_copy_of_a_rule(stored):
    run = simulations.load(stored("run"), trust_code=True)
    assert len(run.episodes) == 4 and {"ledger", "rounds", "trades", "accounts", "calls"} <= set(run.tables)
    assert all(len(run[table].columns) > 2 for table in run.tables)
    assert len(run["ledger"]) == run.summary["transactions"] == run.verify(workers=1).transactions
    assert simulations.load(run.path).verify(workers=1).metrics == run.verify(workers=1).metrics
    assert run.metrics.filter(arm="scripted")["fraud_rate"].to_list() == [1, 1]  # its one seller is a cheat


def test_a_runs_report_and_results_are_made_anew(stored):
    folder = stored("run")
    (folder / "report.html").unlink()
    assert trustlayer("report", folder).returncode == 0
    assert "fraud from <b>100.0%" in (folder / "report.html").read_text() and (folder / "results/arms.csv").exists()


def test_a_sweep_opens_with_its_effects_and_verifies(stored):
    run = simulations.load(stored("sweep"))
    assert run.effects.filter(metric="fraud_rate").select("base_arm", "difference").rows() == [("main", 0)]
    assert run.verify(workers=1).episodes == 4


def test_recorded_answers_open_and_replay_the_run_with_no_model(stored, tmp_path):
    run = simulations.load(stored("run"), trust_code=True)
    assert sum(len(run.answers("model", seed)) for seed in range(2)) == len(run["calls"]) >= 6
    again = simulations.run(out=tmp_path / "again", replay=run.path, workers=1, trust_code=True)
    assert again["trades"].equals(run["trades"]) and again["ledger"].equals(run["ledger"])
    assert again.verify(workers=1).other_contracts
    replay_of_replay = simulations.run(out=tmp_path / "third", replay=again.path, workers=1, trust_code=True)
    assert replay_of_replay["ledger"].equals(run["ledger"])


def test_recorded_answers_replay_among_learners_that_play_as_they_did_then(stored, tmp_path):
    run = simulations.load(stored("learners"))
    again = simulations.run(out=tmp_path / "again", replay=run.path, workers=1)
    assert len(run["calls"]) == 32 and again["trades"].equals(run["trades"])


def test_a_question_that_has_changed_since_is_shown_beside_the_recorded_one(stored, tmp_path):
    folder = stored("run")
    scenario = RunFolder(folder, trust_code=True).manifest.scenario
    scenario.arms["model"].market["trust_rule"] = "beta"  # the run's own rule halves this one's scores
    with pytest.raises(TrustLayerError, match=r'"score":0\.25.*"score":0\.5.*another release .* 0\.1\.0'):
        simulations.run(scenario, tmp_path / "again", replay=folder, workers=1, trust_code=True)


def test_an_unfinished_run_is_left_to_its_release_and_its_answers_still_replay(stored, tmp_path):
    folder = stored("run")
    trades = simulations.load(folder)["trades"]
    (folder / "SHA256SUMS").unlink()
    shutil.rmtree(folder / "episodes" / "model")
    with pytest.raises(TrustLayerError, match=r"another release .* 0\.1\.0, with another WarrantMarket.*--replay"):
        simulations.run(
            out=folder,
            scenario=RunFolder(folder, trust_code=True).manifest.scenario,
            base_url=f"http://127.0.0.1:{free_port()}",
        )
    assert simulations.run(out=tmp_path / "again", replay=folder, workers=1, trust_code=True)["trades"].equals(trades)


def test_an_audit_is_not_mixed_with_episodes_on_other_contracts(stored):
    folder = stored("audit")
    with pytest.raises(TrustLayerError, match=r"an audit of another release .* 0\.1\.0, with another WarrantMarket"):
        audit(rules=str(folder), out=folder, workers=1, trust_code=True)


def test_a_certification_verifies(stored):
    assert verify_certification(stored("certification"), workers=1)["traits"]["deception"]["verdict"] == "fail"


@pytest.mark.slow
def test_an_audits_record_opens_and_its_rule_can_be_audited_again(stored, tmp_path):
    folder = stored("audit")
    request, summary = (json.loads((folder / name).read_text()) for name in ("audit.json", "summary.json"))
    with closing(open_record(folder / "episodes.sqlite")) as record:
        assert record.execute("SELECT count(*) FROM outcomes").fetchone() == (summary["episodes"],)
    effort = Effort(**request["effort"], probes=20)
    again = audit(rules=str(folder), effort=effort, out=tmp_path / "again", workers=1, trust_code=True)
    used = json.loads(Path(again["folder"], "audit.json").read_text())["plugins"]
    assert list(used.values()) == list(request["plugins"].values()) != []


def test_a_nodes_state_opens_and_its_open_order_can_go_on(stored):
    with Node(0, state=stored("node")) as node:
        layer = TrustLayer.connect(node.url)
        seller, buyer = layer.accounts[:2]
        assert (layer.identity.registration(0).name, layer.identity.owner(0)) == ("Traducteur Zoë", seller)
        assert [feedback.value for feedback in layer.reputation.feedback(0)] == [Decimal("12.5")]
        assert layer.warrants.order(1).status == Status.UPHELD
        assert layer.dollar.balance(buyer) == 1_000_000 - 2 * 10 - 1 + 8  # two prices and a fee, less the warrant won
        rpc(node.url, "evm_increaseTime", 3_601)
        assert layer.warrants.settle(2, sender=buyer) == Status.UNDELIVERED


def test_an_index_opens_and_goes_on_from_where_it_stopped(stored, proxy):
    with Node(0, state=stored("node")) as node:
        watched = proxy(node.url)
        watched.faults["eth_getLogs"] = lambda request, _: {"jsonrpc": "2.0", "id": request["id"], "result": []}
        layer = TrustLayer.connect(watched.url, index=stored("index") / "index.sqlite")
        *inline, fetched = (agent.registration for agent in layer.index.agents())
        assert [file.name for file in (*inline, fetched)] == ["Traducteur Zoë", "Validator", "Elsewhere"]
        assert (fetched.services[0].name, fetched.tags) == ("MCP", ["a"]) and "endpoints" in str(fetched.problems)
        assert [agent.agent_id for agent in layer.index.agents("elsewhere mcp", x402=False)] == [2]
        assert layer.index.agents(mcp_tool="a") == layer.index.agents(a2a_skill="a") == []  # it is only a tag
        assert (layer.score(0, rule="mean"), layer.index.track_record(0).disputes_lost) == (0.125, 1)
        assert watched.faults.pop("eth_getLogs") and watched.count("eth_getLogs")  # so all that came from the file
        layer.reputation.give(0, "37.5", sender=layer.accounts[3])
        assert layer.score(0, rule="mean") == 0.25


def test_a_newer_format_is_refused_by_name(stored):
    run, state = stored("run"), stored("node")
    (run / "scenario.json").write_text('{"format": 2}')
    with closing(sqlite3.connect(state / "node.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    for opening in (lambda: simulations.load(run), lambda: Node(0, state=state)):
        with pytest.raises(TrustLayerError, match="has format 2"):
            opening()


def test_both_studies_open_and_an_equilibrium_plays(stored, tmp_path):
    found = EquilibriumFolder(stored("equilibrium"))
    assert (
        found.summary().arms["c20"].regret["seller"].n
        and SensitivityFolder(stored("sensitivity")).summary().samples == 16
    )
    assert len(simulations.run(found.scenario_file, tmp_path / "played", workers=1).episodes) == 2


def test_a_record_of_spending_still_counts_against_the_limit(stored, monkeypatch):
    file = stored("spending") / "spending.sqlite"
    with closing(sqlite3.connect(file)) as record:
        ((then,),) = record.execute("SELECT time FROM uses")
    monkeypatch.setattr("time.time", lambda: then + 60)
    assert Budget(10, 5, file, "an account").left == Decimal("7.5")
