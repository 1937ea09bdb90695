import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.faults import log_range_limit, refusal
from tests.support import rpc
from trustlayer import Fetcher, NodeError, Registration, Service, TrustLayer, TrustLayerError
from trustlayer.chain.remote.chain import Web3Chain
from trustlayer.chain.remote.dev import DevChain
from trustlayer.index import Index

EVENTS = ("Transfer", "MetadataUpdate", "Registered", "MetadataSet")


def register(layer, *names):
    for name in names:
        layer.identity.register(Registration(name=name), sender=layer.accounts[0])


def names(index, **filters):
    return [agent.registration.name for agent in index.agents(**filters)]


def test_search_is_by_name_service_tag_and_owner_as_they_stand_now(layer):
    alice, bob = layer.accounts[:2]
    mcp = Service(name="MCP", endpoint="https://tools.example/mcp", skills=["french"])
    layer.identity.register(Registration(name="Straße 100%", services=[mcp]), sender=alice)
    layer.identity.register(Registration(name="Old", tags=["defi"]), sender=alice)
    register(layer, "Rated")
    assert names(layer.index, tag="defi") == ["Old"]
    layer.identity.update(1, Registration(name="New"), sender=alice)
    layer.identity.transfer(1, bob, sender=alice)
    layer.reputation.give(2, 1, tag="uptime", sender=bob)
    layer.reputation.revoke(0, layer.reputation.give(0, 1, tag="uptime", sender=bob), sender=bob)
    for filters, found in [
        ({"name": "STRASSE"}, ["Straße 100%"]),
        ({"name": "%"}, ["Straße 100%"]),
        ({"name": "Old"}, []),
        ({"service": "mcp"}, ["Straße 100%"]),
        ({"service": "tools.example", "tag": "french"}, ["Straße 100%"]),
        ({"tag": "uptime"}, ["Rated"]),
        ({"owner": bob.lower()}, ["New"]),
        ({"owner": alice, "name": "new"}, []),
    ]:
        assert names(layer.index, **filters) == found, filters


def test_files_elsewhere_are_fetched_only_when_asked_and_outlive_their_server(layer, website, tmp_path):
    site = website({"/a": b'{"name": "Hosted"}', "/b": b"<html>"})
    for path in "ab":
        layer.identity.register(f"{site.url}/{path}", sender=layer.accounts[0])
    index = Index(layer.chain, layer.deployment, tmp_path / "index")
    assert (names(index), index.unfetched(), site.asked) == (["", ""], 2, [])
    index.fetch_files(Fetcher(allow_private=True))
    site.pages.clear()
    index = Index(layer.chain, layer.deployment, tmp_path / "index")
    assert "HTML" in index.agents()[1].registration.problems[0]
    index.fetch_files(Fetcher(allow_private=True))
    assert (names(index), index.unfetched()) == (["Hosted", ""], 0)


def test_a_ranking_shows_its_evidence_and_counts_one_tag(layer):
    alice, bob, carol = layer.accounts[:3]
    register(layer, "Praised", "Bought", "Unrated")
    for value in (100, 100, 5000):
        layer.reputation.give(0, value, sender=bob)
    layer.reputation.give(0, "0.0", sender=carol)
    layer.reputation.give(0, 250, tag="responseTime", sender=carol)
    order = layer.warrants.buy(layer.warrants.list(1, claim=1, price=24, sender=alice), sender=bob)
    layer.warrants.deliver(order, bytes(32), sender=alice)
    layer.reputation.give(1, 100, endpoint=layer.warrants.reference(order), sender=bob)
    assert layer.score(1, "paid") == 0.5
    layer.warrants.accept(order, sender=bob)

    now = layer.chain.now()
    assert layer.index.rank("paid") == [
        (1, 32 / 40, 1, 1, 1.0, 1, 24, 0, now, "money", 0, 0, 0),
        (0, 0.5, 4, 2, 0.75, 0, 0, 1, now, "gas only", 0, 0, 0),
        (2, 0.5, 0, 0, 0, 0, 0, 0, None, "nothing", 0, 0, 0),
    ]
    assert [one[:2] for one in layer.index.rank("mean")] == [(0, 13), (1, 1), (2, None)]
    assert layer.index.rank("mean", tag="responseTime", top=1)[0][:3] == (0, 250, 1)
    assert layer.index.tags() == {"starred": 5, "responseTime": 1}


def test_a_days_yield_is_not_averaged_with_a_years(layer):
    register(layer, "Trader")
    for value, period in [(1, "day"), (40, "year")]:
        layer.reputation.give(0, value, tag="tradingYield", tag2=period, sender=layer.accounts[1])
    with pytest.raises(TrustLayerError, match="Choose one with --tag2"):
        layer.index.rank("mean", tag="tradingYield")
    with pytest.raises(TrustLayerError, match="tradingYield/day"):
        layer.reputation.summary(0, tag="tradingYield")
    assert layer.index.rank("mean", tag="tradingYield", tag2="year")[0].score == pytest.approx(0.5 + 0.5 * 40 / 50)


@pytest.mark.parametrize(
    ("tag", "worse", "better", "best_score"),
    [
        ("reachable", 0, 1, 1),
        ("ownerVerified", 0, 1, 1),
        ("uptime", "90.5", "99.5", 0.995),
        ("successRate", 10, 90, 0.9),
        ("responseTime", 4000, 250, 0.8),
        ("blocktimeFreshness", 40, 10, 0.5),
        ("revenues", 5, 3000, 0.75),
        ("tradingYield", "-3.2", 10, 0.75),
    ],
)
def test_each_of_the_standards_tags_has_its_own_scale_and_direction(layer, tag, worse, better, best_score):
    register(layer, "Worse", "Better")
    for agent, value in enumerate((worse, better)):
        layer.reputation.give(agent, value, tag=tag, sender=layer.accounts[1])
    assert layer.score(1, "mean", tag=tag) == pytest.approx(best_score)
    assert layer.score(1, tag=tag) > layer.score(0, tag=tag)


def test_another_tag_is_shown_but_not_scored_until_its_scale_is_given(layer):
    register(layer, "Agent")
    for rater, value in [(1, 3), (1, 4), (2, 5)]:
        layer.reputation.give(0, value, tag="stars", sender=layer.accounts[rater])
    layer.reputation.give(0, 1, tag="reachable", sender=layer.accounts[1])
    assert layer.index.feedback(0) == {0: [("stars", "", 3, 2, 4, None), ("reachable", "", 1, 1, 1, "0 to 1")]}
    with pytest.raises(TrustLayerError, match="gives the tag 'stars' no scale, and its values run from 3 to 5"):
        layer.score(0, "mean", tag="stars")
    assert [layer.score(0, "mean", tag="stars", scale=scale) for scale in [(1, 5), "5:1"]] == [0.75, 0.25]


def test_paid_is_refused_where_no_market_or_token_shows_payments(layer):
    with pytest.raises(TrustLayerError, match=r"needs each rating's payment.*--token"):
        Index(layer.chain, layer.deployment._replace(warrants=None)).rank("paid")


def test_it_keeps_what_it_had_when_the_node_drops_out_and_resumes_there(node, remote, proxy, tmp_path):
    register(remote, *"abcdefghijkl")
    through, limited = proxy(node.url), log_range_limit(3)
    through.faults["eth_getLogs"] = lambda ask, forward: (
        None if int(ask["params"][0]["fromBlock"], 16) > 5 else limited(ask, forward)
    )
    with pytest.raises(NodeError, match="cannot be reached"):
        TrustLayer.connect(through.url, index=tmp_path / "index").index.sync()
    through.faults.clear()
    through.seen.clear()
    index = TrustLayer.connect(through.url, index=tmp_path / "index").index
    assert index.events(*EVENTS) == remote.events()
    recheck, rest = (ask["params"][0] for ask in through.seen if ask["method"] == "eth_getLogs")
    assert (recheck["toBlock"], rest["fromBlock"]) == ("0x5", "0x6")


@pytest.mark.parametrize("limit", ["results", "status", "bytes"])
def test_it_narrows_its_queries_however_a_node_refuses(node, remote, proxy, monkeypatch, limit):
    register(remote, *"abcdefgh")
    through = proxy(node.url)

    def fault(request, forward):
        reply = forward(request)
        return reply if len(reply["result"]) <= 8 else 413 if limit == "status" else refusal("more than 8 results")

    expected, index = remote.events(), TrustLayer.connect(through.url).index
    if limit == "bytes":
        monkeypatch.setattr("trustlayer.chain.remote.rpc.MAX_REPLY_BYTES", 8000)
    else:
        through.faults["eth_getLogs"] = fault
    assert index.events(*EVENTS) == expected
    assert through.count("eth_getLogs") > 4


def test_a_node_that_gives_no_logs_at_all_is_named(node, proxy):
    through = proxy(node.url)
    through.faults["eth_getLogs"] = lambda ask, forward: refusal("logs are disabled")
    with pytest.raises(NodeError, match=r"even the one block 0: .*logs are disabled"):
        TrustLayer.connect(through.url).index.sync()


@pytest.mark.parametrize("batches", [True, False])
def test_logs_that_carry_no_time_get_their_blocks(node, remote, proxy, batches):
    for name in "abc":
        register(remote, name)
        rpc(node.url, "evm_increaseTime", 1000)
    through = proxy(node.url)
    through.faults["eth_getLogs"] = lambda ask, forward: json.loads(
        json.dumps(forward(ask)).replace("blockTimest", "x")
    )
    through.faults |= {} if batches else {"batch": lambda ask, forward: refusal("no batches")}
    assert TrustLayer.connect(through.url).index.events(*EVENTS) == remote.events()


@pytest.mark.parametrize("engine", ["local", "node", "anvil"])
@pytest.mark.parametrize("replacement", ["", "x", "xyz", "vwxyz"], ids=["none", "shorter", "as long", "longer"])
def test_it_follows_a_reorganisation(request, engine, replacement):
    if engine == "local":
        layer = TrustLayer.local()
    else:
        chain = DevChain(
            request.getfixturevalue("node").url if engine == "node" else request.getfixturevalue("anvil")()
        )
        layer = TrustLayer.deploy(chain, sender=chain.accounts[0])
    register(layer, "kept")
    layer.reputation.give(0, 100, sender=layer.chain.accounts[1])
    fork = layer.chain.snapshot()
    for name in "ab":
        register(layer, name)
        layer.index.sync()
    layer.reputation.revoke(0, 1, sender=layer.chain.accounts[1])
    assert (names(layer.index), layer.score(0, "mean")) == (["kept", "a", "b"], None)
    layer.chain.restore(fork)
    register(layer, *replacement)
    assert (names(layer.index), layer.score(0, "mean")) == (["kept", *replacement], 1)


def test_a_reorganisation_in_the_middle_of_a_query_leaves_nothing_of_the_old_branch(node, remote, proxy):
    snapshot = rpc(node.url, "evm_snapshot")["result"]
    register(remote, "old")
    through = proxy(node.url)

    def reorganise(request, forward):
        stale = forward(request)
        through.faults.clear()
        rpc(node.url, "evm_revert", snapshot)
        register(remote, "new")
        return stale

    through.faults["eth_getLogs"] = reorganise
    assert names(TrustLayer.connect(through.url).index) == ["new"]


def test_logs_that_a_lagging_node_left_out_are_missed_and_then_found(node, remote, proxy):
    through = proxy(node.url)
    index = TrustLayer.connect(through.url).index
    register(remote, *"abcdefghij")
    index.sync()
    register(remote, "k")
    through.faults["eth_getLogs"] = lambda ask, forward: {"result": []}
    with pytest.raises(NodeError, match="do not show the registration of agent 10"):
        index.sync()
    through.faults.clear()
    register(remote, "l")
    assert index.events(*EVENTS) == remote.events()


def test_indexes_that_share_a_file_store_each_event_once(node, remote, proxy, tmp_path):
    register(remote, *"abcdefgh")
    through = proxy(node.url)
    through.faults["eth_getLogs"] = log_range_limit(1)
    with ThreadPoolExecutor(3) as pool:
        indexes = pool.map(lambda _: Index(Web3Chain(through.url), remote.deployment, tmp_path / "index"), range(3))
        assert list(pool.map(lambda index: index.events(*EVENTS), indexes)) == [remote.events()] * 3


def test_a_file_of_other_contracts_is_refused(layer, remote, tmp_path):
    Index(layer.chain, layer.deployment, tmp_path / "index").close()
    with pytest.raises(TrustLayerError, match=f"is the index of {layer.identity.address}"):
        Index(remote.chain, remote.deployment, tmp_path / "index")


def test_a_damaged_file_is_named_with_the_way_out(layer, tmp_path):
    register(layer, "a")
    index = Index(layer.chain, layer.deployment, tmp_path / "index")
    index.sync()
    index.close()
    with closing(sqlite3.connect(tmp_path / "index")) as database:
        query = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = 'events'"
        (start,) = database.execute(query).fetchone()
    with (tmp_path / "index").open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 100)
    with pytest.raises(TrustLayerError, match=r"cannot read the index .* Delete it"):
        Index(layer.chain, layer.deployment, tmp_path / "index").agents()
