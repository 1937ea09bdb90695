import socket
import sqlite3
import threading
import time
from contextlib import closing

import pytest
import requests
import rlp
from playwright.sync_api import sync_playwright

from tests.support import Fixture, chromium, eventually, node_process, rpc
from trustlayer import Registration, TrustLayer, TrustLayerError
from trustlayer.chain.accounts import mnemonic_account
from trustlayer.chain.remote.dev import DevChain
from trustlayer.node import Node

FIRST = "0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266"


def result(node, method, *params):
    return rpc(node.url, method, *params)["result"]


def signed(signer=0, **changes):
    fields = {"to": FIRST, "nonce": 0, "gas": 21_000, "gasPrice": 10**10, "chainId": 31337} | changes
    return f"0x{mnemonic_account(signer).sign_transaction(fields).raw_transaction.hex()}"


def test_the_test_accounts_start_unused_with_ether_and_approved_dollars(node, remote):
    assert result(node, "eth_accounts")[0] == FIRST
    assert (remote.chain.balance(FIRST), remote.chain.nonce(FIRST)) == (10**22, 0)
    assert remote.dollar.balance(remote.accounts[9]) == 1_000_000
    assert remote.dollar.allowance(FIRST, remote.warrants.address) > 10**60
    assert remote.warrants.identity.address == remote.identity.address


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"{", -32700),
        (b"[" * 100_000, -32700),
        (b"[]", -32600),
        (b'"hello"', -32600),
        (b'{"id": 1}', -32600),
        (b'{"id": 1, "method": "_number", "params": [1]}', -32601),
        (b'{"id": 1, "method": "eth_getBalance", "params": ["0x12"]}', -32602),
        (b'{"id": 1, "method": "eth_getBalance", "params": []}', -32602),
        (b'{"id": 1, "method": "eth_sendRawTransaction", "params": ["0x"]}', -32602),
        (b'{"id": 1, "method": "eth_getLogs", "params": [{"fromBlock": "0x5", "toBlock": "0x1"}]}', -32602),
        (b'{"id": 1, "method": "evm_increaseTime", "params": [-1]}', -32602),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_bad_request_gets_the_standard_code(node, body, code):
    assert requests.post(node.url, body, timeout=10).json()["error"]["code"] == code


@pytest.mark.parametrize(
    ("method", "params", "message"),
    [
        ("eth_sendRawTransaction", [f"0x{rlp.encode([[[[[]]]]]).hex()}"], "nested more deeply"),
        ("eth_sendRawTransaction", [f"0x{rlp.encode([1] * 50_001).hex()}"], "more parts"),
        ("eth_getLogs", [{"address": [FIRST] * 1001}], "invalid argument 0.address"),
        ("eth_feeHistory", [1, "latest", [50] * 101], "at most 100"),
        ("anvil_mine", [10_001], "10000"),
    ],
    ids=["deep", "wide", "addresses", "percentiles", "blocks"],
)
def test_a_request_beyond_a_limit_is_refused(node, method, params, message):
    assert message in rpc(node.url, method, *params)["error"]["message"]


def test_a_batch_is_answered_in_order_and_a_notification_not_at_all(node):
    batch = [{"id": "a", "method": "eth_chainId"}, {"method": "evm_mine"}, 5, {"id": 0, "method": "eth_blockNumber"}]
    replies = requests.post(node.url, json=batch, timeout=10).json()
    assert [(one["id"], one.get("result") or one["error"]["code"]) for one in replies] == [
        ("a", "0x7a69"),
        (None, -32600),
        (0, "0x1"),
    ]


@pytest.mark.parametrize("method", ["eth_call", "eth_estimateGas", "eth_sendTransaction"])
def test_a_revert_has_code_3_and_its_data(node, remote, method):
    call = {"from": FIRST, "to": remote.identity.address, "data": f"0x6352211e{7:064x}"}
    error = rpc(node.url, method, call)["error"]
    assert (error["code"], error["data"]) == (3, f"0x7e273289{7:064x}")


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        (signed(chainId=1), "invalid chain id"),
        (signed(nonce=3), "nonce too high"),
        (signed(gas=20_000), "intrinsic gas too low"),
        (signed(gas=10**9), "exceeds block gas limit"),
        (signed(gasPrice=1), "less than block base fee"),
        (signed(10), "insufficient funds"),
    ],
    ids=lambda value: value[:20],
)
def test_a_transaction_that_no_block_could_hold_is_refused_in_geths_words(node, raw, message):
    assert message in rpc(node.url, "eth_sendRawTransaction", raw)["error"]["message"]
    assert result(node, "eth_blockNumber") == "0x0"


def test_a_transaction_is_mined_once_and_a_failed_one_has_a_receipt(node, remote):
    failing = signed(to=remote.identity.address, data="0x1234", gas=100_000)
    assert result(node, "eth_getTransactionReceipt", result(node, "eth_sendRawTransaction", failing))["status"] == "0x0"
    assert rpc(node.url, "eth_sendRawTransaction", failing)["error"]["message"] == "already known"
    assert "nonce too low" in rpc(node.url, "eth_sendRawTransaction", signed())["error"]["message"]


def test_blocks_receipts_and_logs_have_all_of_anvils_fields_and_its_gas(node, anvil):
    def exercise(url):
        probe = Fixture(DevChain(url), "Probe")
        sent = f"0x{probe.send('spawn', False, sender=FIRST).transaction.hex()}"
        receipt, transaction = (rpc(url, f"eth_getTransaction{what}", sent)["result"] for what in ("Receipt", "ByHash"))
        return rpc(url, "eth_getBlockByNumber", "latest", False)["result"], transaction, receipt, receipt["logs"][0]

    ours, theirs = exercise(node.url), exercise(anvil("--hardfork", "cancun"))
    for our, their in zip(ours, theirs, strict=True):
        assert their.keys() - our.keys() <= {"blobGasPrice", "blockTimestamp"}
    for field in ("gasUsed", "logsBloom", "status", "to", "contractAddress"):
        assert ours[2][field] == theirs[2][field]


def test_logs_are_filtered_by_range_address_and_alternative_topics(node, remote):
    for owner in remote.accounts[:3]:
        remote.identity.register(sender=owner)
    registered = f"0x{remote.identity.artifact.events['Registered'].topic.hex()}"

    def blocks(**query):
        return [int(log["blockNumber"], 16) for log in result(node, "eth_getLogs", {"fromBlock": "earliest"} | query)]

    assert blocks(topics=[registered]) == [1, 2, 3]
    assert blocks(topics=[registered, [f"0x{0:064x}", f"0x{2:064x}"]], address=[remote.identity.address]) == [1, 3]
    assert blocks(topics=[registered], fromBlock="0x2", toBlock="0x2") == [2]
    assert blocks(address=remote.reputation.address) == []


def test_a_revert_takes_back_state_logs_receipts_and_time_and_spends_the_snapshot(node, remote):
    def ahead():
        return remote.chain.now() - time.time()

    for _ in range(2):  # from the first block, and from a later one
        before = (remote.chain.block_hash(remote.chain.height()), remote.events(), remote.identity.agents())
        snapshot = result(node, "evm_snapshot")
        result(node, "evm_increaseTime", 10**6)
        assert ahead() > 10**6 - 100
        gone = remote.identity.send("register()", sender=FIRST).transaction
        assert (result(node, "evm_revert", snapshot), result(node, "evm_revert", snapshot)) == (True, False)
        assert (remote.chain.block_hash(remote.chain.height()), remote.events(), remote.identity.agents()) == before
        assert result(node, "eth_getTransactionReceipt", f"0x{gone.hex()}") is None
        assert ahead() < 100
        assert remote.identity.register("kept", sender=FIRST) == len(before[2])


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://evil.example"},
        {"Origin": "null"},
        {"Origin": "http://localhost:3000"},
        {"Host": "evil.example"},
    ],
)
def test_a_web_page_is_refused_and_changes_nothing(node, headers):
    reply = requests.post(node.url, json={"id": 1, "method": "evm_mine"}, headers=headers, timeout=10)
    assert (reply.status_code, result(node, "eth_blockNumber")) == (403, "0x0")
    assert "Access-Control-Allow-Origin" not in reply.headers


@pytest.mark.slow
def test_in_a_real_browser_only_an_allowed_origin_reaches_the_chain(website):
    friend, stranger = website({"/": b"<p>friend"}), website({"/": b"<p>stranger"})
    post = """([url, mode]) => fetch(url, {method: "POST", mode, headers: {"Content-Type": "application/json"},
        body: '{"id": 1, "method": "evm_mine"}'}).then(reply => reply.status, () => "blocked")"""
    with Node(0, origins=[friend.url]) as node, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium(), args=["--disable-background-networking"])
        page = browser.new_page()
        page.goto(stranger.url)
        assert [page.evaluate(post, [node.url, mode]) for mode in ("cors", "no-cors")] == ["blocked", 0]
        assert result(node, "eth_blockNumber") == "0x0"
        page.goto(friend.url)
        assert (page.evaluate(post, [node.url, "cors"]), result(node, "eth_blockNumber")) == (200, "0x1")


def test_it_warns_only_when_bound_beyond_loopback(caplog, monkeypatch):
    with Node(0):
        assert caplog.text == ""
    monkeypatch.setattr("socketserver.TCPServer.server_activate", lambda self: None)  # bound, but never listening
    with Node(0, host="0.0.0.0"):
        assert "beyond loopback" in caplog.text


def test_a_port_in_use_is_named(node):
    with pytest.raises(TrustLayerError, match=f"cannot listen on 127.0.0.1, port {node.port}"):
        Node(node.port)


def test_an_oversized_request_is_refused_unread(node):
    with socket.create_connection(("127.0.0.1", node.port)) as connection:
        connection.sendall(b"POST / HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n")
        assert b" 413 " in connection.recv(100)


@pytest.mark.slow
def test_a_kill_in_mid_flow_loses_nothing_that_was_answered(tmp_path):
    given = []

    def rate_until_it_dies(layer):
        with pytest.raises(TrustLayerError):
            while True:
                given.append(layer.reputation.give(0, len(given), sender=layer.accounts[1]))

    with node_process("--state", tmp_path) as (process, url):
        layer = TrustLayer.connect(url, timeout=2)
        layer.identity.register(Registration(name="Survivor"), sender=FIRST)
        rpc(url, "evm_increaseTime", 10**6)
        events = layer.events()
        with pytest.raises(TrustLayerError, match="another process is using it"):
            Node(0, state=tmp_path)
        rater = threading.Thread(target=rate_until_it_dies, args=[layer])
        rater.start()
        eventually(lambda: len(given) >= 10)
        process.kill()
        rater.join()

    with Node(0, state=tmp_path) as node:
        layer = TrustLayer.connect(node.url)
        stored = layer.reputation.last_index(0, layer.accounts[1])
        assert stored - len(given) in (0, 1)  # the last may have been mined and not answered
        assert layer.events()[: len(events)] == events
        assert len(layer.reputation.events()) == stored
        assert layer.chain.now() > time.time() + 10**6 - 100
        assert layer.reputation.give(0, 1, sender=layer.accounts[1]) == stored + 1


def test_a_write_that_fails_leaves_no_half_block(node, remote, monkeypatch):
    def full_disk(*arguments):
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr("trustlayer.node.store.Store.add_block", full_disk)
        assert "disk is full" in rpc(node.url, "eth_sendRawTransaction", signed())["error"]["message"]
    assert (remote.identity.register(sender=FIRST), remote.chain.height()) == (0, 1)


def test_state_of_a_later_format_or_of_no_node_is_refused_and_kept(tmp_path):
    with Node(0, state=tmp_path):
        pass
    with closing(sqlite3.connect(tmp_path / "node.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(TrustLayerError, match="has format 2, and this release reads format 1"):
        Node(0, state=tmp_path)
    (tmp_path / "node.sqlite").write_text("my notes, " * 50)
    with pytest.raises(TrustLayerError, match="not a database"):
        Node(0, state=tmp_path)
    assert (tmp_path / "node.sqlite").read_text() == "my notes, " * 50


def test_a_client_of_a_node_that_has_stopped_reaches_the_next_on_its_port(tmp_path):
    with Node(0, state=tmp_path) as first:
        layer = TrustLayer.connect(first.url)
        layer.identity.register(sender=FIRST)
    Node(first.port, state=tmp_path).close()  # never started
    with Node(first.port, state=tmp_path):
        assert layer.identity.owner(0) == FIRST


def test_a_file_in_place_of_the_states_folder_is_named(tmp_path):
    (tmp_path / "state").touch()
    with pytest.raises(TrustLayerError, match="state is a file"):
        Node(0, state=tmp_path / "state")
