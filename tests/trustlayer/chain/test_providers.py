"""What real providers do to reads and sends: they lag, throttle, refuse, and leave a transaction pending."""

import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from email.utils import formatdate

import pytest
from eth_account.typed_transactions import TypedTransaction
from hexbytes import HexBytes

from tests.faults import THROTTLES, Lag, Pool, Status, refusal, result, skip_pauses
from tests.support import eventually, rpc
from trustlayer import NodeError, Registration, Unconfirmed
from trustlayer.chain import Web3Chain
from trustlayer.chain.accounts import mnemonic_account
from trustlayer.duties import SellerWatcher, ValidatorLoop

ALICE, BOB = (mnemonic_account(index).address for index in range(2))
SEND, GWEI = "eth_sendRawTransaction", 10**9


def first(times, answer):
    """Gives this answer to the first few requests."""
    answers = [answer] * times
    return lambda request, forward: answers.pop() if answers else forward(request)


def plain(through, **options):
    return Web3Chain(through.url, [mnemonic_account(0)], **options)


def mined(through, receipt):
    return rpc(through.target, "eth_getTransactionByHash", f"0x{receipt.transaction.hex()}")["result"]


@pytest.fixture
def bare(anvil, proxy):
    """A proxy before a chain with no contracts."""
    return proxy(anvil())


@pytest.fixture
def pauses(monkeypatch):
    return skip_pauses(monkeypatch)


@pytest.mark.parametrize("lags", [[0.6], [0, 0.3, 2]], ids=["preconfirmations", "a balancer"])
def test_each_call_sees_the_one_before_though_receipts_come_before_their_blocks(shop_behind, lags):
    shop, through, connect = shop_behind
    shop.layer.dollar.approve(shop.market.address, 0, sender=shop.buyer)
    layer = connect()
    through.add(Lag(*lags))
    agent = layer.identity.register(Registration(name="New"), sender=shop.seller)
    assert layer.identity.registration(agent).name == "New"
    order = layer.warrants.buy(shop.listing, approve=True, sender=shop.buyer)
    assert layer.warrants.payment(order).payer == shop.buyer
    layer.warrants.deliver(order, result="good", sender=shop.seller)
    layer.warrants.challenge(order, approve=True, sender=shop.buyer)
    assert [layer.warrants.bind(order, result="good", sender=shop.seller)] == shop.layer.validation.requests_of(0)
    assert shop.status(order).name == "BOUND"


@pytest.mark.parametrize("silent", [False, True], ids=["refuses", "gives what it has"])
def test_the_loops_clear_good_work_behind_replicas_whose_logs_lag(shop_behind, silent):
    shop, through, connect = shop_behind
    order = shop.challenged(publish=True)
    through.add(Lag(0, 0.6, silent=silent))
    watcher, loop = SellerWatcher(connect(), shop.seller), ValidatorLoop(connect(), shop.judge, lambda case: 100)
    assert len(watcher.step()) == 1
    eventually(lambda: loop.step() or not shop.status(order).is_open)
    assert (shop.status(order).name, len(shop.layer.validation.requests_of(0))) == ("DISMISSED", 1)


def test_a_score_counts_a_new_rating_though_a_replica_leaves_its_log_out(shop_behind):
    shop, through, connect = shop_behind
    layer = connect()
    assert layer.score(0, "mean") is None
    shop.layer.reputation.give(0, 20, sender=shop.buyer)
    through.faults["eth_getLogs"] = first(4, result([]))
    assert layer.score(0, "mean") == 0.2


def test_a_purchase_is_found_though_a_replica_leaves_its_log_out(shop_behind):
    shop, through, connect = shop_behind
    order = shop.market.buy(shop.listing, sender=shop.buyer)
    through.faults["eth_getLogs"] = first(2, result([]))
    assert connect().warrants.payment(order) == shop.market.payment(order)


@pytest.mark.parametrize(
    "words",
    ["block range extends beyond current head block", "header not found", "unknown block", "internal error"],
)
def test_logs_are_asked_for_again_and_in_full_when_a_replica_is_behind(bare, words):
    bare.faults["eth_getLogs"] = first(2, refusal(words))
    rpc(bare.target, "anvil_mine", 9)
    assert plain(bare).logs() == []
    assert [ask["params"][0]["toBlock"] for ask in bare.seen if ask["method"] == "eth_getLogs"] == ["0x9"] * 3


def test_a_node_that_never_reaches_our_receipt_is_not_read_from(bare):
    chain = plain(bare, timeout=0.5)
    bare.faults |= {
        "eth_blockNumber": lambda ask, forward: result("0x0"),
        "web3_clientVersion": lambda ask, forward: result("Geth/v1.16"),
    }
    assert chain.send(ALICE, BOB, value=1).block == 1
    with pytest.raises(NodeError, match="is at block 0, though it gave a receipt in block 1"):
        chain.balance(BOB)


def test_a_development_node_that_was_rewound_is_not_waited_for(bare):
    chain, snapshot = plain(bare, timeout=1), rpc(bare.target, "evm_snapshot")["result"]
    before = chain.balance(BOB)
    chain.send(ALICE, BOB, value=1)
    rpc(bare.target, "evm_revert", snapshot)
    assert (chain.balance(BOB), chain.send(ALICE, BOB, value=1).block) == (before, 1)


def test_a_bind_that_broke_off_goes_on_from_its_request_even_in_another_program(shop_behind):
    shop, through, connect = shop_behind
    order = shop.challenged(publish=True)
    through.faults[SEND] = lambda ask, forward: forward(ask) if through.count(SEND) == 1 else refusal("txpool is full")
    with pytest.raises(NodeError, match="txpool is full"):
        connect().warrants.bind(order, sender=shop.seller)
    through.faults.clear()
    assert [connect().warrants.bind(order, sender=shop.seller)] == shop.layer.validation.requests_of(0)


@pytest.mark.parametrize("method", ["*", "eth_call", "eth_getLogs", SEND])
def test_every_way_to_say_slow_down_is_waited_out(shop_behind, pauses, method):
    shop, through, connect = shop_behind
    for count, answer in enumerate(THROTTLES.values(), 1):
        through.faults[method] = first(7, answer)
        layer = connect()
        assert layer.reputation.give(0, 50, sender=shop.buyer) == count, answer
        assert len(list(layer.reputation.find("NewFeedback"))) == count, answer


@pytest.mark.parametrize(
    "answer",
    [
        lambda: Status(429, {"Retry_After": 30}),
        lambda: Status(429, {"Retry_After": formatdate(time.time() + 31, usegmt=True)}),
        lambda: Status(503, {"Retry_After": 30}),
        lambda: refusal("project ID request rate exceeded", -32005, {"rate": {"backoff_seconds": 30}}),
        lambda: refusal("Too many requests, try again in 30s"),
    ],
    ids=["seconds", "a date", "unavailable", "Infura", "words"],
)
def test_it_waits_as_long_as_it_is_asked_to(bare, pauses, answer):
    bare.faults["*"] = first(1, answer())
    assert (plain(bare).chain_id, len(bare.seen)) == (31337, 2)
    assert 28 <= sum(pauses) <= 35


@pytest.mark.parametrize(
    ("answer", "message"), [(429, "limiting requests"), (Status(429, {"Retry_After": 86_400}), "wait of 86,400")]
)
def test_a_throttle_that_does_not_end_is_named_and_no_contract_is_blamed(shop_behind, pauses, answer, message):
    _, through, connect = shop_behind
    through.faults["eth_call"] = lambda ask, forward: answer
    with pytest.raises(NodeError, match=message):
        connect()
    assert sum(pauses) < 140


def test_a_reverts_reason_is_not_taken_for_a_throttle(bare):
    bare.faults["eth_call"] = lambda ask, forward: refusal("execution reverted: rate limit, try again in 50s", 3)
    assert (plain(bare).call(BOB, b"").success, bare.count("eth_call")) == (False, 1)


def test_an_old_receipt_is_unknown_and_one_that_is_being_indexed_is_waited_for(bare):
    chain = plain(bare)
    sent = chain.send(ALICE, BOB).transaction
    bare.faults["eth_getTransactionReceipt"] = first(1, result(None))
    assert chain.receipt(sent) is None
    bare.faults["eth_getTransactionReceipt"] = first(3, refusal("transaction indexing is in progress"))
    assert chain.receipt(sent).success
    bare.faults["eth_getTransactionReceipt"] = first(3, refusal("transaction indexing is in progress"))
    assert chain.send(ALICE, BOB).block == 2


def test_a_certain_refusal_is_reported_at_once_and_leaves_its_nonce_free(bare):
    chain = plain(bare)
    for words in [
        "transaction gas price below minimum: gas tip cap 1, minimum needed 1000000",
        "tx fee (1.20 ether) exceeds the configured cap (1.00 ether)",
        "in-flight transaction limit reached for delegated accounts",
        "gapped-nonce tx from delegated accounts",
        "transaction underpriced",
        "txpool is full",
        "account limit exceeded",
        "address already reserved",
        "authority already reserved",
        "exceeds block gas limit",
        "transaction gas limit too high (cap: 16777216, tx: 18250000)",
        "oversized data",
        "invalid sender",
        "the method eth_sendRawTransaction does not exist/is not available",
        "max fee per gas less than block base fee",
        "only replay-protected (EIP-155) transactions allowed over RPC",
    ]:
        bare.seen.clear()
        bare.faults[SEND] = first(1, refusal(words))
        with pytest.raises(NodeError, match="Nothing was sent") as caught:
            chain.send(ALICE, BOB)
        assert words in str(caught.value)
        assert (bare.count(SEND), bare.count("eth_getTransactionReceipt")) == (1, 0)
    assert mined(bare, chain.send(ALICE, BOB))["nonce"] == "0x0"


def test_threads_take_turns_where_an_account_may_have_one_transaction_in_flight(anvil, proxy):
    through, refused = proxy(anvil("--block-time", 0.3)), []

    def delegated(request, forward):
        count = int(rpc(through.target, "eth_getTransactionCount", ALICE, "latest")["result"], 16)
        if TypedTransaction.from_bytes(HexBytes(request["params"][0])).as_dict()["nonce"] <= count:
            return forward(request)
        refused.append(request)
        return refusal("in-flight transaction limit reached for delegated accounts")

    through.faults[SEND], chain = delegated, plain(through)
    before = chain.balance(BOB)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda value: chain.send(ALICE, BOB, value=value), [1, 10, 100, 1000]))
    assert refused and chain.balance(BOB) - before == 1111


def test_the_margin_on_gas_does_not_take_a_large_registration_over_the_cap(shop_behind):
    _, through, connect = shop_behind
    through.add(pool := Pool())
    uri = "data:," + "x" * 20_000
    layer = connect()
    assert layer.identity.uri(layer.identity.register(uri, sender=ALICE)) == uri
    used = int(rpc(through.target, "eth_getBlockByNumber", "latest", False)["result"]["gasUsed"], 16)
    assert pool.offers[0]["gas"] == 2**24 < 1.25 * used


def rising(pool, tip):
    """Raises the tip as a transaction arrives, which is after it was priced."""

    def fault(request, forward):
        if request["method"] == SEND:
            pool.tip = tip
        return forward(request)

    return fault


@pytest.mark.parametrize("suggested", [None, GWEI], ids=["as the node says", "though the node does not say so"])
def test_a_transaction_is_replaced_at_its_nonce_when_tips_rise(bare, monkeypatch, suggested):
    monkeypatch.setattr("trustlayer.chain.remote.nonces._REVIEW_SECONDS", 0)
    monkeypatch.setattr("trustlayer.chain.remote.nonces._PASSED_OVER_SECONDS", 0)
    pool = Pool(GWEI, suggested)
    chain = plain(bare.add(rising(pool, 3 * GWEI // 2), pool))
    before, sent = chain.balance(BOB), mined(bare, chain.send(ALICE, BOB, value=7))
    assert int(sent["maxPriorityFeePerGas"], 16) >= 3 * GWEI // 2 > pool.offers[0]["maxPriorityFeePerGas"]
    assert ({offer["nonce"] for offer in pool.offers}, chain.balance(BOB) - before) == ({0}, 7)


def test_a_transaction_is_replaced_when_the_base_fee_outgrows_it(bare):
    chain = plain(bare, timeout=12)
    rpc(bare.target, "evm_setAutomine", False)

    def spike(request, forward):
        reply = forward(request)
        if bare.count(SEND) == 1:
            rpc(bare.target, "anvil_setNextBlockBaseFeePerGas", hex(50 * GWEI))
        rpc(bare.target, "evm_mine")
        return reply

    bare.faults[SEND] = spike
    sent = mined(bare, chain.send(ALICE, BOB))
    assert (sent["nonce"], bare.count(SEND)) == ("0x0", 2) and int(sent["maxFeePerGas"], 16) > 50 * GWEI


def test_an_earlier_version_that_is_mined_after_all_is_the_result(bare):
    pool = Pool(GWEI)
    chain, offered = plain(bare.add(rising(pool, 2 * GWEI), pool), timeout=6), []

    def overtake(request, forward):
        offered.append(request["params"][0])
        if len(offered) == 2:
            rpc(bare.target, SEND, offered[0])
        return forward(request)

    bare.faults[SEND] = overtake
    assert (int(mined(bare, chain.send(ALICE, BOB))["maxPriorityFeePerGas"], 16), chain.nonce(ALICE)) == (GWEI, 1)


@pytest.mark.parametrize(("max_fee", "cap"), [("0.001", "0.001"), (None, "0.05")])
def test_no_version_offers_more_than_the_cap_and_the_wait_can_go_on(bare, max_fee, cap):
    pool = Pool(GWEI)
    chain = plain(bare.add(rising(pool, 10**6 * GWEI), pool), timeout=3, max_fee=max_fee)
    with pytest.raises(Unconfirmed, match="reached the cap") as caught:
        chain.send(ALICE, BOB)
    most = max(offer["gas"] * offer["maxFeePerGas"] for offer in pool.offers)
    assert Decimal("0.999") < most / (Decimal(cap) * 10**18) <= 1
    rpc(bare.target, SEND, *next(ask for ask in bare.seen if ask["method"] == SEND)["params"])
    assert chain.wait(f"0x{caught.value.transaction.hex()}").success


def test_nothing_is_sent_at_a_price_above_the_cap(bare):
    with pytest.raises(NodeError, match=r"more than max_fee.*Nothing was sent"):
        plain(bare, max_fee="0.000001").send(ALICE, BOB)
    assert bare.count(SEND) == 0


def test_a_transaction_that_never_arrived_is_offered_again_as_it_was(bare):
    bare.faults[SEND] = first(1, None)
    assert plain(bare).send(ALICE, BOB).success
    lost, again = (ask["params"] for ask in bare.seen if ask["method"] == SEND)
    assert lost == again


def test_a_restarted_watcher_outbids_what_it_left_pending_to_meet_a_deadline(shop_behind):
    shop, through, connect = shop_behind
    order, pool = shop.challenged(publish=True), Pool(2 * GWEI, suggested=GWEI)
    through.add(pool)
    assert SellerWatcher(connect(timeout=1), shop.seller).step() == []
    assert len(pool.held) == 1
    pool.suggested = None
    SellerWatcher(connect(timeout=2), shop.seller).step()
    assert (shop.status(order).name, len(shop.layer.validation.requests_of(0))) == ("BOUND", 1)


def test_a_watcher_outbids_a_pending_transaction_that_the_nodes_count_leaves_out(shop_behind):
    def uncounted(request, forward):
        if request["method"] == "eth_getTransactionCount" and request["params"][1] == "pending":
            request = request | {"params": [request["params"][0], "latest"]}
        return forward(request)

    shop, through, connect = shop_behind
    order, pool = shop.challenged(publish=True), Pool(4 * GWEI, suggested=2 * GWEI)
    through.add(uncounted, pool)
    with pytest.raises(Unconfirmed):
        connect(timeout=0.1).chain.send(shop.seller, shop.seller)
    pool.tip, pool.suggested = 0, GWEI
    watcher = SellerWatcher(connect(timeout=2), shop.seller)
    assert watcher.step() == []
    watcher.step()
    assert (shop.status(order).name, len(shop.layer.validation.requests_of(0))) == ("BOUND", 1)


def test_a_call_that_times_out_is_tried_again_and_says_nothing_of_the_contract(shop_behind):
    shop, through, connect = shop_behind
    timeout = refusal("request timed out", -32002)
    through.faults["eth_call"] = first(2, timeout)
    assert connect().identity.owner(0) == shop.seller
    through.faults["eth_call"] = first(100, timeout)
    with pytest.raises(NodeError, match="timed out"):
        connect()
