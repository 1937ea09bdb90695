"""Requests to the node: each gets a well-formed answer, never an internal error, and a refusal changes nothing."""

import json

import pytest
import rlp
from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.mutation import altered, examples, json_values, mangled
from trustlayer.chain.accounts import mnemonic_account
from trustlayer.clients.deployments import NODE
from trustlayer.node.chain import NodeChain
from trustlayer.node.dispatch import Dispatcher
from trustlayer.node.methods import Methods

FIRST, HASH = "0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266", f"0x{1:064x}"
REGISTER = {"from": FIRST, "to": NODE.identity, "data": "0x1aa3a008", "value": "0x0", "gas": "0x40000"}
QUERY = {"fromBlock": "0x0", "toBlock": "latest", "address": [NODE.identity], "topics": [[HASH, None]]}
TYPED = {
    "types": {"EIP712Domain": [{"name": "name", "type": "string"}], "Note": [{"name": "sums", "type": "uint8[]"}]},
    "primaryType": "Note",
    "domain": {"name": "a"},
    "message": {"sums": [1]},
}
SOUND = {
    "eth_call": [REGISTER, {"blockNumber": "0x0"}],
    "eth_estimateGas": [REGISTER, "latest"],
    "eth_sendTransaction": [REGISTER | {"nonce": "0x0", "chainId": "0x7a69", "maxFeePerGas": "0xffffffffff"}],
    "eth_getStorageAt": [NODE.identity, "0x0", "earliest"],
    "eth_getBlockByNumber": ["pending", True],
    "eth_getBlockReceipts": ["0x0"],
    "eth_feeHistory": ["0x5", "latest", [10, 90.5]],
    "eth_getLogs": [QUERY],
    "eth_newFilter": [QUERY],
    "eth_signTypedData_v4": [FIRST, TYPED],
    "personal_sign": ["0x12", FIRST],
    "evm_mine": [2**38],
    "evm_increaseTime": [60],
    "anvil_mine": ["0x2", "0x10"],
}
ODD = st.sampled_from(
    [None, True, 0, 1, 3, -1, 1.5, 2**38, 2**62 - 1, 2**256 - 1, 2**256, "", "0x", "0x1", "0x-1", "latest", "pending",
     "é", FIRST, HASH, "0x6001600055", "0x5f5ffd"]
)  # fmt: skip
PRECOMPILES = st.integers(0, 11).map("0x{:040x}".format)
KEYS = st.sampled_from([*REGISTER, *QUERY, "gasPrice", "nonce", "blockHash", "blockNumber", "id", "method"])
VALUES = ODD | json_values(ODD | PRECOMPILES | st.binary(max_size=40).map(lambda raw: f"0x{raw.hex()}"), KEYS)
PIECES = [*(bytes([sign]) for sign in b'"\\{}[],:-.e09\0\xff'), b"1e999", b"NaN", b"\\ud800", b"[" * 300, b"9" * 5000]


def request(method, *params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": list(params)}


def signed(**fields):
    fields = {"to": FIRST, "nonce": 0, "gas": 60_000, "chainId": 31337} | fields
    return bytes(mnemonic_account(0).sign_transaction(fields).raw_transaction)


REQUESTS = st.sampled_from([request(method, *params) for method, params in SOUND.items()])
ACCESS = [{"address": FIRST, "storageKeys": [HASH]}]
SIGNED = [
    signed(gasPrice=10**10),
    signed(gasPrice=10**10, accessList=ACCESS),
    signed(maxFeePerGas=10**10, maxPriorityFeePerGas=1, accessList=ACCESS, data=b"1"),
]


@pytest.fixture(scope="module")
def node():
    chain = NodeChain(None)
    dispatcher = Dispatcher(chain)
    yield chain, dispatcher
    dispatcher.close()


def state(chain):
    """As stored, and as held in memory for the next block, less what moves with the wall's clock."""
    return chain.store.height(), chain.store.clock_ahead, chain.pending_block() | {"timestamp": None, "hash": None}


def check(node, body):
    """Returns the replies, and puts the node back as it was."""
    chain, dispatcher = node
    before = state(chain)
    try:
        answer = dispatcher.answer(body if isinstance(body, bytes) else json.dumps(body).encode())
        after = state(chain)
    finally:
        with chain.store.atomically():
            chain.store.clock_ahead = 0
            chain.rewind(0)
    replies = json.loads(answer or "[]", parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))
    for reply in replies if isinstance(replies, list) else [replies]:
        assert reply.keys() in ({"jsonrpc", "id", "result"}, {"jsonrpc", "id", "error"})
        assert reply["jsonrpc"] == "2.0" and type(reply["id"]) in (str, int, float, type(None))
        if error := reply.get("error"):
            assert error["code"] in (3, -32000, -32600, -32601, -32602, -32700), error
            assert isinstance(error["message"], str)
    if "error" in replies:
        assert after == before
    return replies


def test_the_samples_are_sound(node):
    sent = [request("eth_sendRawTransaction", f"0x{raw.hex()}") for raw in SIGNED]
    for one in [*sent, *(request(method, *params) for method, params in SOUND.items())]:
        assert "result" in check(node, one)


@examples(200)
@given(st.sampled_from([name for name in vars(Methods) if name[0] != "_"]), st.lists(VALUES, max_size=3))
@example("anvil_mine", [3, 2**38])  # refused at its second block
@example("eth_signTypedData_v4", [FIRST, "[" * 200_000])
def test_any_method_with_any_parameters(node, method, params):
    assert check(node, request(method, *params))["id"] == 1


@examples(250)
@given(REQUESTS.flatmap(lambda sound: altered(sound, VALUES)))
@example(request("eth_chainId") | {"id": True})
def test_a_sound_request_with_one_part_altered(node, body):
    check(node, body)


@examples(150)
@given(mangled((REQUESTS | st.lists(REQUESTS, max_size=2)).map(json.dumps).map(str.encode), st.sampled_from(PIECES)))
@example(b'{"id": 1e999, "method": "eth_chainId"}')
def test_a_mangled_request_or_batch(node, body):
    check(node, body)


@st.composite
def altered_transactions(draw):
    raw = draw(st.sampled_from(SIGNED))
    kind, fields = (b"", raw) if raw[0] >= 0xC0 else (raw[:1], raw[1:])
    values = st.sampled_from([b"", b"\1", b"\xff" * 8, b"\xff" * 20, b"\xff" * 32, b"\xff" * 33, [], [[]], [b"", []]])
    return draw(st.sampled_from([kind, kind, b"\3", b"\4"])) + rlp.encode(draw(altered(rlp.decode(fields), values)))


@examples(100)
@given(altered_transactions() | mangled(st.sampled_from(SIGNED), st.binary(max_size=3)))
@example(SIGNED[1].replace(bytes.fromhex(f"{FIRST[2:]}80"), bytes.fromhex(f"{FIRST[2:]}c0")))  # a list as its value
def test_a_damaged_transaction(node, raw):
    check(node, request("eth_sendRawTransaction", f"0x{raw.hex()}"))


@pytest.mark.filterwarnings("ignore:SELFDESTRUCT")
@examples(60)
@given(
    st.sampled_from(["eth_call", "eth_estimateGas", "eth_sendTransaction"]),
    st.none() | PRECOMPILES,
    st.binary(max_size=40) | st.sampled_from([96, 128, 192, 213]).map(bytes),
)
def test_any_code_and_any_input_to_a_precompile(node, method, to, data):
    check(node, request(method, {"from": FIRST, "to": to, "data": f"0x{data.hex()}", "gas": 200_000}))
