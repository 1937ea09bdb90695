"""A node's answers: whatever one holds, the client gives a sound result or an error of ours. No socket is opened."""

import io
import json
from contextlib import contextmanager

import pytest
import requests
from hypothesis import example, given
from hypothesis import strategies as st

from tests.faults import skip_pauses
from tests.fuzz.mutation import altered, examples, json_values, mangled
from trustlayer import TrustLayerError
from trustlayer.chain.accounts import mnemonic_account
from trustlayer.chain.remote.chain import Web3Chain

FIRST, HASH = "0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266", f"0x{1:064x}"
LOG = {
    "address": FIRST,
    "topics": [HASH],
    "data": "0x07",
    "blockNumber": "0x2",
    "logIndex": "0x0",
    "transactionHash": HASH,
}
BLOCK = {"number": "0x2", "gasLimit": "0x1c9c380", "hash": HASH, "timestamp": "0x64", "baseFeePerGas": "0x7"}
RESULTS = {
    "eth_chainId": "0x7a69",
    "eth_blockNumber": "0x2",
    "eth_getBalance": "0x10",
    "eth_getTransactionCount": "0x0",
    "eth_estimateGas": "0x5208",
    "eth_maxPriorityFeePerGas": "0x1",
    "eth_gasPrice": "0x8",
    "eth_call": "0x07",
    "eth_sendRawTransaction": HASH,
    "eth_getLogs": [LOG, LOG | {"blockNumber": "0x1", "blockTimestamp": "0x63", "removed": False}],
    "eth_getBlockByNumber": BLOCK | {"transactions": [{"from": FIRST, "nonce": "0x0", "hash": HASH}]},
    "eth_getTransactionReceipt": {
        "status": "0x1",
        "gasUsed": "0x5208",
        "blockNumber": "0x2",
        "transactionHash": HASH,
        "contractAddress": FIRST,
        "logs": [LOG],
    },
}
REFUSALS = [
    {"code": 3, "message": "execution reverted", "data": {"data": "0x07"}},
    {"code": -32000, "message": "nonce too low"},
    {"code": -32000, "message": "insufficient funds"},
    {"code": -32000, "message": "header not found"},
    {"code": -32005, "message": "rate exceeded", "data": {"rate": {"backoff_seconds": 30}}},
]
ODD = st.sampled_from(
    [
        None,
        True,
        0,
        -1,
        1.5,
        2**300,
        "",
        "0x",
        "0x1",
        "-0x1",
        "0x123",
        "12",
        "é",
        f"0x{'f' * 4000}",
        FIRST,
        HASH,
        [],
        {},
    ]
)
VALUES = ODD | json_values(ODD, st.sampled_from([*LOG, *BLOCK, "message", "result", "error"]))
PIECES = [*(bytes([sign]) for sign in b'"\\{}[],:-x0\0\xff'), b"1e999", b"NaN", b"\\ud800", b"[" * 300, b"<html>"]
USES = {
    "eth_blockNumber": [lambda chain: chain.height()],
    "eth_getBalance": [lambda chain: chain.balance(FIRST)],
    "eth_call": [lambda chain: chain.call(FIRST, b"")],
    "eth_getLogs": [lambda chain: list(chain.log_pages(None, (), 1, 2))],
    "eth_getTransactionReceipt": [lambda chain: chain.receipt(bytes(32))],
    "eth_getBlockByNumber": [
        lambda chain: chain.now(),
        lambda chain: chain.block_hash(2),
        lambda chain: list(chain.log_pages(None, (), 1, 2)),
    ],
}


def reply(**outcome):
    return {"jsonrpc": "2.0", "id": 1, **outcome}


@contextmanager
def answering(bodies, status=200):
    """A node that gives these bodies for these methods, and sound answers to the others. Nothing waits."""

    def send(adapter, request, **options):
        asked = json.loads(request.body)
        method = asked["method"] if isinstance(asked, dict) else "batch"
        body = bodies.get(method, reply(result=RESULTS.get(method)))
        response = requests.Response()
        response.status_code = status if method in bodies else 200
        response.raw = io.BytesIO(body if isinstance(body, bytes) else json.dumps(body).encode())
        return response

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(requests.adapters.HTTPAdapter, "send", send)
        patch.setattr("trustlayer.chain.remote.rpc._PAUSES", ())
        skip_pauses(patch)
        for module in ("remote.chain", "remote.logs", "remote.nonces", "remote.head", "remote.rpc"):
            patch.setattr(f"trustlayer.chain.{module}.polls", lambda seconds: iter([False]))
        yield


def connect():
    return Web3Chain("http://127.0.0.1:1/secret-api-key", [mnemonic_account(0)])


def is_sound(value):
    if isinstance(value, list | tuple):
        return all(map(is_sound, value))
    return 0 <= value < 2**256 if isinstance(value, int) else isinstance(value, bytes | str | None)


def check(method, body, status=200, **others):
    with answering(others | {method: body}, status):
        for use in [*USES.get(method, ()), lambda chain: chain.send(FIRST, FIRST)]:
            try:
                assert is_sound(use(connect()))
            except TrustLayerError as error:
                assert "secret" not in str(error) and len(str(error)) < 1000


def test_the_samples_are_sound():
    with answering({}):
        chain = connect()
        assert [(log.block, log.time) for log in chain.logs()] == [(1, 99), (2, 100)]
        assert chain.send(FIRST, FIRST).gas == 21_000


@st.composite
def answers(draw, damage):
    method = draw(st.sampled_from([*RESULTS, *list(RESULTS)[-3:] * 4]))  # the last three have the most parts
    sound = draw(st.sampled_from([reply(result=RESULTS[method])] * 9 + [reply(error=error) for error in REFUSALS]))
    return method, draw(damage(sound))


@examples(250)
@given(answers(lambda sound: altered(sound, VALUES)))
@example(("eth_getBlockByNumber", reply(result={"timestamp": "0x64"})))
@example(("eth_getTransactionReceipt", reply(result=True)))
@example(("eth_getTransactionReceipt", reply(result=RESULTS["eth_getTransactionReceipt"] | {"contractAddress": [1]})))
@example(("eth_getBalance", reply(result="-0x1")))
@example(("eth_estimateGas", reply(result=f"0x{'f' * 4000}")))
def test_an_answer_with_one_part_altered(answer):
    check(*answer)


@examples(80)
@given(
    answers(lambda sound: mangled(st.just(json.dumps(sound).encode()), st.sampled_from(PIECES))),
    st.sampled_from([200, 200, 200, 302, 401, 429, 500]),
)
def test_a_mangled_answer_with_any_status(answer, status):
    check(*answer, status)


@examples(40)
@given(altered(reply(result=RESULTS["eth_getBlockByNumber"]), VALUES))
@example(reply(result=BLOCK | {"transactions": [HASH]}))
def test_an_altered_block_while_a_taken_nonce_is_looked_for(block):
    check("eth_getBlockByNumber", block, eth_sendRawTransaction=reply(error=REFUSALS[1]))
