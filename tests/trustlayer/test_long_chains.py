"""Chains with a long history, behind nodes that cap a query's range or have pruned old logs."""

import sqlite3
from contextlib import closing

import pytest

from tests.faults import log_range_limit, no_old_state, open_shop, pruned, quiet_before, refusal
from trustlayer import NodeError, Registration, TrustLayer
from trustlayer.duties import SellerWatcher, ValidatorLoop

FAR = 8_000_000
EVENTS = ("Registered", "NewFeedback", "FeedbackRevoked", "Listed", "Bought", "Settled")


@pytest.fixture
def far(anvil, proxy):
    """A shop 8 million blocks after the first block to search, a proxy that caps ranges, and a layer behind that."""
    shop = open_shop(url := anvil("--number", FAR))
    through = proxy(url).add(log_range_limit(10_000), quiet_before(FAR))
    layer = TrustLayer.connect(through.url, warrants=shop.market.address, first_block=0)
    return shop, through, layer


def count_calls(through, action):
    through.seen.clear()
    action()
    print(f"{len(through.seen)} calls, {through.count('eth_getLogs')} of them for logs")
    return len(through.seen)


def test_the_loops_first_steps_do_not_read_the_whole_chain(far):
    shop, through, layer = far
    order = shop.challenged(publish=True)
    assert count_calls(through, SellerWatcher(layer, shop.seller).step) < 100
    assert (shop.status(order).name, through.count("eth_getLogs")) == ("BOUND", 0)
    assert count_calls(through, ValidatorLoop(layer, shop.judge, lambda case: 100).step) < 150
    assert shop.status(order).name == "DISMISSED"


@pytest.mark.parametrize("hidden", [range(0), range(2 * FAR)], ids=["recent", "in no recent log"])
def test_an_owners_agent_is_found_without_reading_the_whole_chain(far, hidden):
    shop, through, layer = far
    agent = shop.layer.identity.register(file := Registration(name="Mine"), sender=shop.buyer)
    through.add(pruned(hidden))
    found = []
    assert count_calls(through, lambda: found.append(layer.identity.ensure_registered(file, sender=shop.buyer))) < 50
    assert found == [agent]


def test_a_search_of_the_market_starts_at_its_own_block(far):
    shop, through, layer = far
    shop.challenged()
    assert count_calls(through, layer.warrants.events) < 80
    assert layer.warrants.events() == shop.market.events()
    assert layer.warrants.on_sale() == shop.market.on_sale() != {}


def test_a_validator_meets_deadlines_first_and_keeps_its_place_among_old_blocks(anvil, proxy, monkeypatch):
    monkeypatch.setattr("trustlayer.chain.history._FIRST_WINDOW", 150)
    shop = open_shop(url := anvil())
    old = shop.layer.validation.request(0, shop.judge, work=b"old", sender=shop.seller)
    shop.layer.chain.mine(200)
    shop.market.bind(order := shop.challenged(publish=True), sender=shop.seller)
    through = proxy(url)
    loop = ValidatorLoop(TrustLayer.connect(through.url, warrants=shop.market.address), shop.judge, lambda case: 90)
    through.faults["eth_getLogs"] = lambda ask, forward: (
        None if ask["params"][0]["fromBlock"] == "0x0" else forward(ask)
    )
    with pytest.raises(NodeError):
        loop.step()
    assert shop.status(order).name == "DISMISSED"
    through.faults.clear()
    through.seen.clear()
    assert loop.step() == [f"request 0x{old.hex()}: scored 90"]
    asked = [ask["params"][0] for ask in through.seen if ask["method"] == "eth_getLogs"]
    assert not any(int(one["fromBlock"], 16) <= 120 <= int(one["toBlock"], 16) for one in asked)


@pytest.fixture
def cheat(shop_behind):
    """Agent 0 has two bad ratings and a revoked good one. Gives the blocks of those, beside the shop."""
    shop = shop_behind[0]
    first, reputation = shop.layer.chain.height() + 1, shop.layer.reputation
    reputation.give(0, 0, sender=shop.buyer)
    reputation.give(0, 0, sender=shop.judge)
    reputation.revoke(0, reputation.give(0, 100, sender=shop.judge), sender=shop.judge)
    shop.market.accept(deliver(shop), sender=shop.buyer)
    reputation.give(0, 90, sender=shop.layer.accounts[3])
    shop.layer.chain.mine(100)
    return *shop_behind, first


def deliver(shop):
    order = shop.market.buy(shop.listing, sender=shop.buyer)
    shop.market.deliver(order, result="work", sender=shop.seller)
    return order


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr("trustlayer.index.sync._LAG_PAUSES", (0, 0.001))


@pytest.mark.parametrize(
    ("lost", "message"),
    [
        ((None, 2), "registration of agent 0"),
        ((0, 2), "feedback on agent 0"),
        ((3, 4), "feedback on agent 0"),
        ((4, 7), "order 1"),
        ((6, 7), "the ending of order 1"),
    ],
    ids=["all old logs", "ratings", "a revocation", "an order", "its ending"],
)
def test_an_index_that_lacks_what_the_contracts_hold_is_refused_and_not_kept(cheat, tmp_path, lost, message):
    shop, through, connect, first = cheat
    gone = pruned(range(0 if lost[0] is None else first + lost[0], first + lost[1]))
    through.add(no_old_state).faults["eth_getLogs"] = gone
    with pytest.raises(NodeError, match=f"do not show .*{message}.* pruned"):
        connect(index=tmp_path / "index").score(0, "mean")
    through.faults.clear()
    layer = connect(index=tmp_path / "index")
    assert (layer.score(0, "mean"), layer.index.events(*EVENTS)) == (
        pytest.approx(0.3),
        shop.layer.index.events(*EVENTS),
    )


def test_an_index_file_that_is_short_already_is_mended_by_a_whole_node(cheat, tmp_path):
    *_, connect, first = cheat
    index = connect(index=tmp_path / "index").index
    index.sync()
    index.close()
    with closing(sqlite3.connect(tmp_path / "index")) as database, database:
        assert database.execute("DELETE FROM events WHERE block IN (?, ?)", (first, first + 1)).rowcount == 2
    assert connect(index=tmp_path / "index").score(0, "mean") == pytest.approx(0.3)


def test_the_agent_that_is_scored_is_checked_whatever_the_sample(cheat, monkeypatch):
    _, through, connect, first = cheat
    monkeypatch.setattr("trustlayer.index.sync._FULL_SAMPLE", 0)
    through.add(pruned(range(first, first + 1)))
    with pytest.raises(NodeError, match="feedback on agent 0"):
        connect().score(0, "mean")


@pytest.mark.parametrize("silent", [True, False], ids=["gives none", "says so"])
def test_a_search_of_all_logs_is_refused_where_some_are_pruned_but_the_watcher_works(cheat, silent):
    shop, through, connect, first = cheat
    through.add(pruned(range(first + 2), silent=silent))
    layer = connect()
    for search in (layer.events, layer.index.sync, lambda: list(layer.reputation.find("NewFeedback"))):
        with pytest.raises(NodeError, match="pruned"):
            search()
    order = shop.challenged(publish=True)
    SellerWatcher(layer, shop.seller).step()
    assert ValidatorLoop(layer, shop.judge, lambda case: 90).step() == [
        f"order {order}: scored 90, and settled as dismissed"
    ]
    assert list(layer.identity.owned_by(shop.seller)) == [0]


def test_a_late_first_block_is_not_taken_for_pruning(cheat):
    shop, through, connect, _ = cheat
    through.add(no_old_state)
    first = shop.layer.chain.height() + 1
    agent = shop.layer.identity.register(sender=shop.buyer)
    assert [found.agent_id for found in connect(first_block=first).index.agents()] == [agent]


def test_too_many_results_narrows_a_query_though_it_has_the_code_of_a_throttle(cheat):
    shop, through, connect, _ = cheat

    def capped(request, forward):
        reply = forward(request)
        return reply if len(reply["result"]) <= 6 else refusal("query returned more than 10000 results", -32005)

    through.faults["eth_getLogs"] = capped
    assert connect().events() == shop.layer.events()
