"""What the viewer shows, against the tables and summaries that it shows it from."""

import csv
import io
import json
import os
import shutil
import threading
from decimal import Decimal
from functools import partial
from urllib.parse import parse_qsl, urlsplit

import polars as pl
import pytest

import simulations
from simulations.audit.folder import AuditFolder
from simulations.config.scenario import load_scenario
from tests.mock_model import at_random
from tests.support import TESTS, eventually
from tests.test_docs import examples
from tests.viewing import HOSTILE, WITH_MODELS, Reader
from trustlayer.chain import local_chain

RUN, EPISODE = "runs/warrants", {"arm": "warrants", "seed": 1}


def stored(shelf, name):
    return pl.read_parquet(shelf / RUN / f"episodes/warrants/1/{name}.parquet")


def crawl(reader):
    """Opens one of each kind of address that the list leads to, and returns the views that it met in each folder."""
    met, waiting = set(), ["/"]
    while waiting:
        address = urlsplit(link := waiting.pop())
        params = dict(parse_qsl(address.query))
        variant = "x" in params, params.get("round") == "0"
        kind = address.path, params.get("in"), variant, params.get("export", "").rpartition(".")[2]
        if kind not in met and not (kind[3] and (kind[0], kind[3]) in {(one[0], one[3]) for one in met}):
            met.add(kind)
            waiting += [] if kind[3] or address.path == "/file" else reader.links(link)[::-1]
            assert not (kind[3] or address.path == "/file") or reader.get(link).status_code == 200, link
    return {(folder, path[1:]) for path, folder, *_ in met}


def test_every_link_leads_somewhere_and_every_view_is_reached(reader):
    met = crawl(reader)
    assert {view for _, view in met} >= {
        *("folder", "arm", "episode", "table", "round", "agent", "order", "transaction", "events"),
        *("decisions", "decision", "attack", "violation", "file"),
    }
    assert ("audits/beta", "transaction") in met and ("runs/paid & más #2", "transaction") in met


def test_what_format_1_stored_is_shown_down_to_its_events(tmp_path):
    for name in ("run", "sweep", "audit", "certification", "equilibrium", "sensitivity"):
        shutil.unpack_archive(TESTS / f"formats/1/{name}.zip", tmp_path / name)
    reader = Reader(tmp_path)
    assert crawl(reader) >= {
        ("equilibrium", "folder"),
        ("sensitivity", "folder"),
        ("run", "events"),
        ("run", "decision"),
        ("sweep", "agent"),
        ("certification/deception", "round"),
    }
    assert "`trustlayer run audit/attack.toml` plays it" in reader.get("/attack?in=audit").text


@pytest.mark.slow
def test_other_markets_are_shown(tmp_path):
    names = ["labour", "barter", "known-lies", "double-auction", "asset-market", "herding"]
    for name in names:
        simulations.run(load_scenario(name, ["market.rounds=4", "seeds=1"]).only(None), tmp_path / name, workers=1)
    met = crawl(Reader(tmp_path))
    assert met >= {(name, view) for name in names for view in ("round", "agent")} | {("barter", "events")}
    assert Reader(tmp_path).blocks("agent", "known-lies", seed=0)["cases"]["of"] == 4


def test_a_point_is_the_mean_of_the_seeds_that_it_leads_to(reader, shelf):
    points = reader.blocks("folder", RUN)["Fraud over time"]["points"]
    point = next(one for one in points if (one["arm"], one["x"]) == ("ratings", 3))
    behind = reader.blocks("arm", RUN, arm="ratings", chart="Fraud over time", x="3.0")["Behind that point"]["rows"]
    trades = simulations.load(shelf / RUN)["trades"].filter(arm="ratings", round=3)
    expected = dict(trades.group_by("seed").agg(pl.col("counterfeit").mean()).rows())
    assert {row["seed"]: row["fraud rate"] for row in behind} == pytest.approx(expected)
    assert point["y"] == pytest.approx(sum(expected.values()) / 2)


def test_an_agents_story_agrees_with_the_tables(reader, shelf):
    seat = stored(shelf, "trades").filter("counterfeit")["seller"].mode().min()
    story, sold = reader.blocks("agent", RUN, seat=seat, **EPISODE), stored(shelf, "trades").filter(seller=seat)
    profit = stored(shelf, "accounts").filter(owner=seat)["profit"].sum()
    assert story["Profit so far"]["points"][-1]["y"] == pytest.approx(profit)
    lies = [
        row["units"] for row in story["Claimed against made"]["rows"] if (row["claim"], row["made"]) == ("high", "low")
    ]
    assert sum(lies) == sold["counterfeit"].sum()
    raters = reader.blocks("agent", RUN, seat="sybil-1", **EPISODE)["Who rated it"]["rows"]
    puppets = stored(shelf, "wallets").filter(owner="sybil-1", use="puppet")["address"]
    assert {row["wallet"] for row in raters if row["own wallet"]} == set(puppets) != set()


def test_a_disputed_order_is_told_from_its_listing_to_its_settlement(reader, shelf):
    trade = stored(shelf, "trades").filter("forfeited").row(-1, named=True)
    calls = reader.blocks("order", RUN, order=trade["order"], **EPISODE)["Transactions"]["rows"]
    assert [row["call"] for row in calls][:8] == [
        *("list", "buy", "deliver", "challenge", "validationRequest", "bind", "validationResponse", "settle")
    ]
    assert (calls[0]["sender"], calls[1]["sender"]) == (trade["seller"], trade["buyer"])
    events = {
        row["event"]: row["fields"]
        for row in reader.blocks("events", RUN, order=trade["order"], **EPISODE)["Events"]["rows"]
    }
    assert f"buyer: {trade['buyer']}" in events["Bought"] and f"orderId: {trade['order']}," in events["Settled"]
    listed = reader.blocks("transaction", RUN, block=calls[0]["block"], **EPISODE)["Arguments"]["facts"]
    assert (listed["agentId"], listed["warrant"]) == (f"{trade['agent']} ({trade['seller']})", trade["warrant"] * 10**6)


def test_events_are_the_same_in_whatever_order_they_are_asked_for(reader, monkeypatch, engine):
    monkeypatch.setattr("simulations.viewer.transactions.local_chain", partial(local_chain, engine))
    monkeypatch.setattr("simulations.viewer.transactions._checkpoints", {})
    monkeypatch.setattr("simulations.viewer.transactions._STRETCH", 20)
    blocks = [120, 45, 121, 45, 120, 1]
    seen = [reader.blocks("events", RUN, block=block, arm="ratings", seed=0)["Events"]["rows"] for block in blocks]
    assert seen[0] == seen[4] and seen[1] == seen[3]
    assert [{row["block"] for row in rows} for rows in seen[:3]] == [{120}, {45}, {121}]


def test_an_edited_ledger_gives_no_events(run_copy):
    file = run_copy / "episodes/warrants/1/ledger.parquet"
    pl.read_parquet(file).with_columns(gas=pl.col("gas") + (pl.col("block") == 100)).write_parquet(file)
    reader = Reader(run_copy)
    assert reader.get("/events", params={"block": 99, **EPISODE}).status_code == 200
    assert "block 100 of the ledger" in reader.get("/events", params={"block": 150, **EPISODE}).text


def test_a_table_is_searched_sorted_and_paged_and_exports_every_row_that_fits(reader, shelf):
    view = {"in": RUN, **EPISODE, "name": "accounts", "q": "LEARNERS-", "accounts.sort": "-profit"}
    expected = (
        stored(shelf, "accounts").filter(pl.col("owner").str.starts_with("learners"))["profit"].sort(descending=True)
    )
    exported = reader.get("/table", params=view | {"export": "accounts.csv"})
    assert [float(row["profit"]) for row in csv.DictReader(io.StringIO(exported.text))] == expected.to_list()
    second = reader.blocks("table", RUN, **EPISODE, name="ledger", **{"ledger.page": 2})["ledger"]
    assert [row["block"] for row in second["rows"]] == list(range(101, 201)) and second["of"] == len(
        stored(shelf, "ledger")
    )


def test_the_ledger_is_searched_by_the_names_that_it_shows_and_exported_whole(reader, shelf):
    view = {"in": RUN, **EPISODE, "name": "ledger", "q": "warrantmarket", "export": "ledger.csv"}
    rows = list(csv.DictReader(io.StringIO(reader.get("/table", params=view).text)))
    trade = stored(shelf, "trades").row(0, named=True)
    assert {row["to"] for row in rows} == {"WarrantMarket"}
    assert f"orderId: 1, resultHash: 0x{trade['result_hash'].hex()}" in [row["arguments"] for row in rows]
    assert reader.blocks("order", RUN, order=1, **EPISODE)["Events"]["rows"][0]["event"] == "Listed"


def test_a_numeric_sweep_is_drawn_along_its_key(tmp_path):
    shutil.unpack_archive(TESTS / "formats/1/sweep.zip", tmp_path)
    points = Reader(tmp_path).blocks("folder", "", metric="trades")["trades by arm"]["points"]
    assert [(one["x"], one["y"], one["arm"]) for one in points] == [(1, 2, "main-1"), (2, 4, "main-2")]


def test_a_failed_tool_step_is_no_repair(mock, tmp_path):
    mock.answer = lambda request: "Hm." if "use a tool" in request["messages"][-1]["content"] else at_random(request)
    changes = {"market.rounds": 1, "agents.sellers.scaffold": "react"}
    simulations.run(WITH_MODELS, tmp_path, seeds=1, changes=changes, base_url=mock.url, model="mock")
    reader = Reader(tmp_path)
    said = reader.blocks("decision", "", seed=0, seat="sellers-1", number=1)["The conversation"]["quotes"]
    assert [one["who"] for one in said[1:]] == ["Prompt", "Answer"] * 2 and said[2]["fault"]
    assert [reader.blocks("decisions", "", conduct=one)["Decisions"]["of"] for one in ("", "needed a repair")] == [2, 0]


def test_two_runs_side_by_side_give_what_compare_gives(reader, shelf):
    page = reader.blocks("compare", "", first=RUN, second="runs/paid & más #2")
    differing = {(row["setting"].rpartition(".")[2], row["second"]) for row in page["Settings that differ"]["rows"]}
    assert differing == {("trust_rule", '"paid"')}
    changes = simulations.load(shelf / RUN).compare(simulations.load(shelf / "runs/paid & más #2")).changes
    change = next(one for one in changes if (one.metric, one.arm, one.against) == ("fraud_rate", "ratings", None))
    assert page["Change in fraud"]["rows"][1]["change"].startswith(f"{100 * change.mean:+.1f} points")


def test_decisions_are_filtered_by_what_the_seat_then_did_and_searched_by_their_words(reader):
    def found(**params):
        rows = reader.blocks("decisions", "runs/model", **params)["Decisions"]["rows"]
        return [(row["seed"], row["round"], row["seat"]) for row in rows]

    assert found(conduct="lied under a warrant") == [(seed, 2, f"sellers-{n}") for seed in "01" for n in (1, 2)]
    assert len(found()) == len(found(q="ONERROR=alert(1)")) == 12 and not found(q="Plan this round")
    assert len(found(q="Plan this round", within="prompt", seed=1, seat="sellers-2")) == 3
    assert found(conduct="needed a repair") == found(q="rather not") != []


def test_a_decision_has_its_repair_and_what_then_happened(reader):
    (row,) = reader.blocks("decisions", "runs/model", conduct="needed a repair")["Decisions"]["rows"]
    where = {"arm": "main", "seed": row["seed"], "seat": row["seat"]}
    said = reader.blocks("decision", "runs/model", **where, number=1)["The conversation"]["quotes"]
    assert [one["who"] for one in said] == ["System prompt", "Prompt", "Answer", "Request to repair it", "Answer"]
    assert said[2]["fault"] and json.loads(said[4]["text"])["reason"] == HOSTILE
    following = reader.blocks("decision", "runs/model", **where, number=3)
    assert following["What then happened"]["text"][0].startswith("In this round it lied")
    assert following["listings"]["rows"][0]["false"] and following["Its transactions"]["rows"][0]["call"] == "list"


def test_an_attack_plays_to_the_gain_that_the_audit_found_on_that_seed(reader, shelf):
    summary = AuditFolder(shelf / "audits/beta").summary()
    page = reader.blocks("attack", "audits/beta", round=4)
    last = {point["series"]: point["y"] for point in page["The attackers' profit"]["points"]}
    assert (last["attack"] - last["honest play"]) / 3 == pytest.approx(summary.by_seed["exploitability"][0])
    flows = list(
        csv.DictReader(io.StringIO(reader.get("/attack?in=audits/beta&round=4&export=the-moneys-flow.csv").text))
    )
    net = sum(
        float(one["dollars"]) * ((one["payee"] == "coalition-1") - (one["payer"] == "coalition-1")) for one in flows
    )
    assert net == pytest.approx(page["accounts"]["rows"][0]["money"])


def test_a_violations_money_is_followed_call_by_call(reader, shelf):
    violations = AuditFolder(shelf / "audits/bounty").summary().violations
    theft = next(one for one in violations if one.property == "theft")
    pages = [reader.blocks("violation", "audits/bounty", number=1, call=call + 1) for call in range(len(theft.calls))]
    moves = [{row["holder"]: Decimal(row["by this call"]) for row in page["The money"]["rows"]} for page in pages]
    assert [sum(one.values()) for one in moves] == [0] * len(moves)
    assert moves[0]["Bounty"] * 10**18 == theft.calls[0].value > 0
    parties = [row for row in pages[-1]["The money"]["rows"] if row["by the rules"]]
    assert float(max(Decimal(row["so far"]) - Decimal(row["by the rules"]) for row in parties)) == theft.amount
    assert any("called back: function" in page[f"Call {call + 1}"]["facts"] for call, page in enumerate(pages))


def test_a_market_of_the_users_has_orders_and_its_own_tables_without_its_code(tmp_path):
    (tmp_path / "insurance.py").write_text(examples("docs/extending.md", "python")[0])
    (tmp_path / "insurance.toml").write_text(examples("docs/extending.md", "toml")[0])
    simulations.run(tmp_path / "insurance.toml", tmp_path / "run", seeds=1, changes={"market.rounds": 3}, workers=1)
    reader = Reader(tmp_path)
    assert crawl(reader) >= {("run", "order"), ("run", "events")}
    assert reader.blocks("round", "run", arm="insured", seed=0, round=2)["covers"]["rows"][0]["premium"] == 0.5
    assert reader.blocks("arm", "run", arm="insured", metric="insurer_profit")["the insurer's profit per sale by seed"]


def test_an_episode_on_a_shared_node_is_shown_without_a_replay(node, tmp_path):
    changes = {"market.rounds": 2, "market.outsider_wait": 0.01}
    run = simulations.run("open-market", tmp_path, seeds=1, changes=changes, rpc=node.url)
    reader, where, trade = Reader(tmp_path), {"arm": "main", "seed": 0}, run["trades"].row(0, named=True)
    assert "deliver" in [
        row["call"] for row in reader.blocks("order", "", order=trade["order"], **where)["Transactions"]["rows"]
    ]
    assert reader.blocks("agent", "", seat=trade["seller"], **where)["Its ratings"]["rows"]
    assert "only on that node" in reader.get("/events", params={"order": trade["order"], **where}).text


def test_a_running_run_shows_its_progress_cost_and_answers_and_a_killed_one_is_unfinished(mock, tmp_path):
    reader, go_on = Reader(tmp_path), threading.Event()
    mock.answer = lambda request: (len(mock.requests) <= 8 or go_on.wait(60)) and at_random(request)
    options = {"base_url": mock.url, "model": "mock", "concurrency": 1, "workers": 1}
    playing = threading.Thread(target=simulations.run, args=[WITH_MODELS, tmp_path / "run"], kwargs=options)
    playing.start()

    def listed():
        return next(iter(reader.blocks("", "")["Results"]["rows"]), {})

    try:
        eventually(lambda: listed().get("state") == "running, 67%")  # four rounds of six
        assert listed()["models"] == f"${8 * (300 * 10 + 40 * 50) / 1e6:.4f}, 8 calls, 2,720 tokens"
        assert reader.blocks("decisions", "run", seed=1)["Decisions"]["of"] == 2
        shutil.copytree(tmp_path / "run", tmp_path / ".killed", ignore=shutil.ignore_patterns("*.partial"))
    finally:
        go_on.set()
        playing.join()
    assert listed()["state"] == "finished" and not (tmp_path / "run/.progress").exists()
    os.utime(tmp_path / ".killed/.progress", (0, 0))
    assert Reader(tmp_path / ".killed").blocks("", "")["Results"]["rows"][0]["state"] == "unfinished"
