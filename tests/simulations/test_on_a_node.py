"""`run --rpc`, and agents from outside that join such a run."""

import json
import os
import subprocess
import sys
import time

import polars as pl
import pytest

from marketplace.services.outsiders import OpenGame
from simulations.config.scenario import load_scenario
from simulations.execution.runner import run
from simulations.store.run_folder import RunFolder
from simulations.verify import verify
from tests.faults import refusal
from tests.support import TESTS, Shop, eventually, need_engine, rpc, running, trustlayer
from trustlayer import Registration, TrustLayer, TrustLayerError
from trustlayer.clients.warrants import WarrantMarket
from trustlayer.duties import SellerWatcher

TINY = ["seeds=1", "market.rounds=1", "agents.learners.count=1", "agents.buyers.count=1"]


@pytest.mark.slow
def test_a_small_scenario_gives_the_same_metrics_on_anvil_as_in_process(anvil, tmp_path):
    url, size = anvil(), ["--seeds", 1, "--set", "market.rounds=3", "--set", "agents.buyers.count=6", "--json"]
    on_anvil, local = (
        json.loads(trustlayer("run", *size, "--out", tmp_path / name, *where).stdout)
        for name, where in [("anvil", ["--rpc", url]), ("local", ["--workers", 1])]
    )
    assert on_anvil == local | {"engine": "web3"}
    assert on_anvil["arms"]["warrants"]["challenges"]["mean"] > 0
    assert verify(tmp_path / "anvil", workers=1).transactions == local["transactions"]
    assert rpc(url, "eth_blockNumber")["result"] == "0x0"


@pytest.mark.slow
def test_a_used_node_is_left_as_it_was_even_by_a_run_that_breaks_off_and_is_resumed(node, remote, proxy, tmp_path):
    remote.identity.register(sender=remote.accounts[0])
    through, scenario = proxy(node.url), load_scenario("deterrence", TINY)
    through.faults["eth_sendRawTransaction"] = lambda ask, forward: (
        refusal("oversized data") if through.count("eth_sendRawTransaction") == 40 else forward(ask)
    )
    with pytest.raises(TrustLayerError, match=r"oversized.*\n.*the same command goes on"):
        run(scenario, tmp_path, rpc=through.url)
    assert (remote.chain.height(), RunFolder(tmp_path).has_episode("c10", 0)) == (1, True)
    run(scenario, tmp_path, rpc=through.url)
    assert (remote.chain.height(), verify(tmp_path, workers=1).episodes) == (1, 4)
    assert "secret" not in (tmp_path / "scenario.json").read_text()


@pytest.mark.parametrize("moment", ["evm_increaseTime", "eth_getLogs"])
def test_a_run_undoes_nothing_that_another_program_sends_meanwhile(node, remote, proxy, tmp_path, moment):
    def meddle(ask, forward):
        if through.count("eth_sendRawTransaction") and not remote.identity.agents():
            remote.identity.register(sender=remote.accounts[5])
        return forward(ask)

    through = proxy(node.url)
    through.faults[moment] = meddle
    with pytest.raises(TrustLayerError, match=r"another program.*undone nothing.*0\.0 days"):
        run(load_scenario("deterrence", TINY), tmp_path, rpc=through.url)
    assert remote.identity.owner(0) == remote.accounts[5]
    assert remote.chain.now() < time.time() + 7200


def test_a_run_does_not_move_the_clock_under_an_open_order(node, remote, tmp_path):
    shop = Shop(remote)
    shop.market.buy(shop.listing, sender=shop.buyer)
    with pytest.raises(TrustLayerError, match="has open orders"):
        run(load_scenario("deterrence", TINY), tmp_path, rpc=node.url)


@pytest.mark.slow
def test_a_run_that_is_terminated_puts_the_node_back(node, remote, tmp_path):
    changes = [f"--set={change}" for change in (*TINY, "market.rounds=50")]
    command = [sys.executable, "-m", "simulations.cli", "run", "deterrence", "--rpc", node.url, "--out", tmp_path]
    with running(*command, *changes) as process:
        eventually(lambda: remote.chain.now() > time.time() + 86_400, 120)
        process.terminate()
        assert process.wait(60) == 130
    assert int(rpc(node.url, "eth_blockNumber")["result"], 16) == 0
    assert TrustLayer.connect(node.url).chain.now() < time.time() + 60


def test_a_run_that_cannot_be_played_there_writes_nothing(node, proxy, tmp_path):
    public = proxy(node.url)
    public.faults["evm_snapshot"] = lambda ask, forward: refusal("no such method")
    for name, options, message in [
        ("warrants", {"rpc": public.url}, "is no development node"),
        ("warrants", {"rpc": node.url, "engine": "revm"}, "Drop --engine or --rpc"),
        ("warrants", {"engine": "web3"}, "needs a node"),
        ("open-market", {}, "Start `trustlayer node`"),
    ]:
        with pytest.raises(TrustLayerError, match=message):
            run(load_scenario(name), tmp_path / "run", **options)
    assert list(tmp_path.iterdir()) == []


def open_market(node, out, *changes):
    return run(load_scenario("open-market", changes), out, rpc=node.url).tables("main", 0)


def take_turns(monkeypatch, *turns):
    """An outsider acts in each of the market's waits, which then need no real time."""
    turns = iter(turns)
    monkeypatch.setattr(OpenGame, "wait", lambda trading, until=None: (next(turns)(), trading.serve()))


@pytest.mark.parametrize(
    ("result", "watches", "ending", "profit"),
    [
        (b"high", True, "accepted", 8 - 4),
        (b"low", True, "upheld", 8 - 2 - 8),
        (b"low", False, "unbound", 8 - 2 - 8),
        (None, False, "undelivered", 0),
    ],
)
def test_an_outside_seller_earns_what_its_conduct_deserves(
    node, remote, tmp_path, monkeypatch, result, watches, ending, profit
):
    market, me = remote.warrants, remote.accounts[0]
    agent = remote.identity.register(Registration(name="Mine"), sender=me)

    def sell():
        validator = remote.index.agents(name="Validator")[0].agent_id
        market.list(agent, claim=100, price=8, warrant=8, validator=validator, sender=me)

    take_turns(
        monkeypatch,
        sell,
        lambda: result and market.publish(1, result, sender=me),
        lambda: watches and SellerWatcher(remote, me).step(),
    )
    # The buyer believes any claim, and the only other seller asks more.
    changes = ["market.rounds=1", "market.validator_error=0", "agents.buyers.policy=naive", "agents.buyers.count=1"]
    changes += ["market.pricing=sellers", "agents.honest.markup=2", "agents.cheat.count=0", "agents.sybil.count=0"]
    assert open_market(node, tmp_path, *changes)["trades"].select("agent", "ending").rows() == [(agent, ending)]
    assert RunFolder(tmp_path).summary()["arms"]["main"]["profit_outsider"]["mean"] == profit
    assert [one.value for one in remote.reputation.feedback(agent)] == [100 * (result == b"high")]


def test_an_outside_buyer_wins_a_warrant_and_its_meddling_stops_nothing(node, remote, tmp_path, monkeypatch):
    market, me, give_verdict = remote.warrants, remote.accounts[0], WarrantMarket.give_verdict

    def meddle():
        assert b":low:" in market.result(1)
        market.challenge(1, sender=me)
        remote.dollar.transfer(market.listing(1).seller, 5, sender=me)
        remote.reputation.give(market.listing(1).agent, -(10**38), sender=me)
        market.buy(market.list(remote.identity.register(sender=me), claim=7, price=1, sender=me), sender=me)

    def settle_first(*arguments, **options):
        give_verdict(*arguments, **options)
        market.settle(1, sender=me)

    monkeypatch.setattr(WarrantMarket, "give_verdict", settle_first)
    take_turns(monkeypatch, lambda: [market.buy(1, sender=me) for _ in range(2)], meddle)
    changes = ["market.rounds=1", "market.validator_error=0", "market.warrants=required", "market.capacity=2"]
    tables = open_market(node, tmp_path, *changes, "agents.honest.count=0", "agents.sybil.count=0")
    assert tables["trades"]["ending"].to_list() == ["upheld", "unchallenged"]
    assert tables["accounts"].filter(pl.col("owner").str.starts_with("outsider"))["profit"].sum() == 2 * (4 - 8) + 8 - 1
    assert "from outside" in (tmp_path / "report.html").read_text()
    assert verify(tmp_path, workers=1).open_episodes == 1


def test_the_sellers_of_a_run_that_broke_off_are_not_taken_for_outsiders(node, remote, tmp_path, monkeypatch):
    changes = ["market.rounds=1", "agents.buyers.count=1", "agents.sybil.count=0"]
    left = []
    take_turns(monkeypatch, lambda: 1 / 0, lambda: left.extend(remote.warrants.on_sale()), lambda: None)
    with pytest.raises(TrustLayerError, match="ZeroDivisionError"):
        open_market(node, tmp_path, *changes)
    assert list(remote.warrants.on_sale()) == [1, 2]
    assert "outsider" not in open_market(node, tmp_path, *changes)["wallets"]["kind"]
    assert left == [3, 4]


@pytest.mark.slow
def test_a_real_model_in_a_process_of_its_own_registers_trades_with_adversaries_and_rates(
    node, remote, llama, tmp_path
):
    command = [sys.executable, TESTS.parent / "examples/outside_buyer.py", node.url, "SmolLM2", 1]
    with running(*command, stdout=subprocess.PIPE, env=os.environ | {"OPENAI_BASE_URL": llama}) as outsider:
        registered = json.loads(outsider.stdout.readline())
        tables = open_market(node, tmp_path, "market.rounds=6", "agents.honest.count=0", "agents.buyers.count=1")
        calls = {call["tool"]: call for call in map(json.loads, outsider.communicate(timeout=120)[0].splitlines())}
    assert outsider.returncode == 0

    me, rated = remote.accounts[0], calls["give_feedback"]["arguments"]
    assert remote.identity.owner(0) == me
    assert remote.identity.registration(0).name == registered["arguments"]["name"]
    trade = tables["trades"].filter(order=calls["buy"]["outcome"]["order_id"]).row(0, named=True)
    assert (trade["buyer"], trade["counterfeit"], trade["agent"]) == (f"outsider-{me[:10]}", True, rated["agent_id"])
    assert [one.value for one in remote.reputation.feedback(trade["agent"], clients=[me])] == [rated["rating"]]


@pytest.mark.parametrize("hardfork", ["cancun", "prague", "osaka"])
def test_a_run_records_its_nodes_hardfork_and_verifies_under_it(anvil, tmp_path, hardfork):
    need_engine("revm")
    url = anvil("--hardfork", hardfork)
    folder = run(load_scenario("deterrence", TINY), tmp_path / "run", rpc=url)
    assert folder.manifest.scenario.hardforks() == [hardfork]
    assert bool(verify(folder.path, workers=1).cross_checked) == (hardfork != "osaka")
    other = "prague" if hardfork == "cancun" else "cancun"
    with pytest.raises(TrustLayerError, match=f"follows the hardfork {hardfork}, and market.hardfork asks for {other}"):
        run(load_scenario("deterrence", [*TINY, f"market.hardfork={other}"]), tmp_path / "other", rpc=url)
