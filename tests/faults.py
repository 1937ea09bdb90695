"""The proxy that stands before a real node, and what real providers do wrong, as faults for it.

A fault takes a request and the way on to the node. It gives a reply, an HTTP status, or None to hang up.
"""

import json
import threading
import time
from contextlib import ExitStack
from functools import partial, reduce
from random import Random
from typing import NamedTuple

import pytest
import urllib3
from eth_account import Account
from eth_account.typed_transactions import TypedTransaction
from eth_utils import keccak
from hexbytes import HexBytes

from tests.mock_model import Quiet, Server
from tests.servers import serving
from tests.support import Shop
from trustlayer import TrustLayer
from trustlayer.chain.remote.dev import DevChain


class Status(NamedTuple):
    code: int
    headers: dict


class Proxy(Server):
    """`faults` holds one for a method, for "batch", or for any ("*"). Behind it come those given to `add`.

    `seen` has every call, and `posts` counts HTTP requests, of which a batch is one.
    """

    request_queue_size = 64

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target, self.faults, self.seen, self.posts = target, {}, [], 0
        self.url = f"http://127.0.0.1:{self.server_port}/secret-api-key"
        self.connections = urllib3.PoolManager(maxsize=32, retries=False, timeout=60)
        self.forward = self._post

    def add(self, *faults):
        """The first is nearest the client, and all are nearer than those added before."""
        self.forward = reduce(lambda forward, fault: partial(fault, forward=forward), reversed(faults), self.forward)
        return self

    def count(self, method):
        return sum(request["method"] == method for request in self.seen)

    def answer(self, request):
        if not isinstance(request, list):
            fault = self.faults.get(request.get("method"), self.faults.get("*"))
            return fault(request, self.forward) if fault else self.forward(request)
        if "batch" in self.faults:
            return self.faults["batch"](request, self._post)
        replies = []
        for one in request:
            if not isinstance(reply := self.answer(one), dict):
                return reply
            replies.append(reply | {"id": one["id"]})
        return replies

    def server_close(self):
        super().server_close()
        self.connections.clear()

    def _post(self, request):
        return self.connections.request("POST", self.target, json=request).json()


class _Relay(Quiet):
    protocol_version = "HTTP/1.1"

    def do_POST(self):  # noqa: N802
        request, proxy = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        proxy.seen += request if isinstance(request, list) else [request]
        proxy.posts += 1
        if (reply := proxy.answer(request)) is None:
            self.close_connection = True
        elif isinstance(reply, int):
            self.reply(reply)
        elif isinstance(reply, Status):
            self.reply(reply.code, **reply.headers)
        else:
            self.reply(200, json.dumps(reply).encode(), Content_Type="application/json")


@pytest.fixture
def proxy():
    """Starts one before the node at a URL."""
    with ExitStack() as stack:
        yield lambda target: stack.enter_context(serving(Proxy(target)))


@pytest.fixture
def shop_behind(anvil, proxy):
    """A shop on anvil, a proxy before it, and a function that connects through the proxy."""
    shop = open_shop(url := anvil())
    through = proxy(url)
    named = {"warrants": shop.market.address, "reputation": shop.layer.deployment.reputation}
    return shop, through, partial(TrustLayer.connect, through.url, **named)


def open_shop(url):
    chain = DevChain(url)
    layer = TrustLayer.deploy(chain, sender=chain.accounts[0])
    layer.accounts = chain.accounts
    for party in chain.accounts[:2]:
        layer.dollar.mint(party, 10_000, sender=party)
        layer.dollar.approve(layer.warrants.address, sender=party)
    return Shop(layer)


def skip_pauses(monkeypatch):
    """Makes the client's pauses between requests pass at once. Returns the list that gathers their seconds."""
    slept = []

    class Clock:
        sleep = staticmethod(slept.append)
        monotonic = staticmethod(lambda: time.monotonic() + sum(slept))

    monkeypatch.setattr("trustlayer.chain.remote.rpc.time", Clock)
    return slept


def refusal(message, code=-32000, data=None):
    return {"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": message} | ({"data": data} if data else {})}


_BLOCK_PLACE = {
    "eth_call": 1,
    "eth_estimateGas": 1,
    "eth_getBalance": 1,
    "eth_getCode": 1,
    "eth_getTransactionCount": 1,
    "eth_getStorageAt": 2,
    "eth_getBlockByNumber": 0,
}
THROTTLES = {
    "a header": Status(429, {"Retry_After": 1}),
    "a bare status": 429,
    "Alchemy": refusal("Your app has exceeded its compute units per second capacity.", 429),
    "Infura": refusal("daily request count exceeded", -32005, {"rate": {"backoff_seconds": 0.2}}),
    "a bare code": refusal("limit exceeded", -32005),
    "a code alone": refusal("please upgrade your plan", -32005),
    "a firewall": Status(403, {"Retry_After": 1}),
    "QuickNode": refusal("20/second request limit reached - reduce calls per second", -32007),
    "credits": refusal("credits limited to 6000/sec", -32012),
}


def result(value):
    return {"jsonrpc": "2.0", "id": 1, "result": value}


def _ask(forward, method, *params):
    return forward({"jsonrpc": "2.0", "id": 1, "method": method, "params": list(params)})["result"]


def _range(request):
    return [int(request["params"][0][end], 16) for end in ("fromBlock", "toBlock")]


def log_range_limit(blocks):
    def fault(request, forward):
        if request["method"] == "eth_getLogs" and (ends := _range(request))[1] - ends[0] >= blocks:
            return refusal("upgrade your plan", -32005)
        return forward(request)

    return fault


class Lag:
    """Each request goes to one of some replicas, which are these many seconds behind. Receipts do not lag.

    A `silent` one gives what logs it has for a range beyond its head, as Infura does, where geth refuses.
    """

    def __init__(self, *seconds, seed=0, silent=False):
        self.seconds, self.silent, self.random = seconds, silent, Random(seed)
        self.heads, self.lock = [], threading.Lock()

    def head(self, forward):
        with self.lock:
            now = time.monotonic()
            if not self.heads or now - self.heads[-1][0] > 0.05:
                self.heads.append((now, int(_ask(forward, "eth_blockNumber"), 16)))
            then = now - self.random.choice(self.seconds)
            return next((head for seen, head in reversed(self.heads) if seen <= then), self.heads[0][1])

    def __call__(self, request, forward):
        method, params, head = request["method"], list(request["params"]), self.head(forward)
        if method == "eth_blockNumber":
            return result(hex(head))
        if method == "eth_getLogs" and (ends := _range(request))[1] > head:
            if not self.silent:
                return refusal("block range extends beyond current head block", -32602)
            if ends[0] > head:
                return result([])
            params[0] = params[0] | {"toBlock": hex(head)}
        if (place := _BLOCK_PLACE.get(method)) is not None:
            block = params[place] if place < len(params) else "latest"
            if block in ("latest", "pending"):
                params[place : place + 1] = [hex(head)]
            elif int(block, 16) > head:
                return result(None) if method == "eth_getBlockByNumber" else refusal("header not found")
        return forward(request | {"params": params})


class Sometimes:
    """Gives one of these answers to a share of the requests, without passing them on."""

    def __init__(self, share, answers, seed=0):
        self.share, self.answers, self.random, self.times = share, list(answers), Random(seed), 0

    def __call__(self, request, forward):
        if self.random.random() >= self.share:
            return forward(request)
        self.times += 1
        return self.random.choice(self.answers)


class LostAnswers:
    """Passes every request on, and hangs up on a share of them. `of_sends` is the share for transactions."""

    def __init__(self, share, of_sends, seed=0):
        self.share, self.of_sends, self.random, self.times = share, of_sends, Random(seed), 0

    def __call__(self, request, forward):
        reply = forward(request)
        if self.random.random() >= (self.of_sends if request["method"] == "eth_sendRawTransaction" else self.share):
            return reply
        self.times += 1
        return None


class Pool:
    """Leaves a transaction pending if it tips less than `tip`, and replaces one for a tenth more, as geth does.

    It suggests that tip, unless `suggested` is set. `offers` has the fields of every transaction that it was given.
    """

    def __init__(self, tip=0, suggested=None):
        self.tip, self.suggested, self.held, self.offers = tip, suggested, {}, []

    def __call__(self, request, forward):
        method, params = request["method"], request["params"]
        if method == "eth_maxPriorityFeePerGas":
            return result(hex(self.tip if self.suggested is None else self.suggested))
        if method == "eth_getTransactionCount" and params[1] == "pending":
            count = int(_ask(forward, method, *params), 16)
            while (params[0], count) in self.held:
                count += 1
            return result(hex(count))
        if method != "eth_sendRawTransaction":
            return forward(request)
        raw = HexBytes(params[0])
        new = TypedTransaction.from_bytes(raw).as_dict() | {"from": Account.recover_transaction(raw)}
        self.offers.append(new)
        if old := self.held.get(key := (new["from"], new["nonce"])):
            if old == new:
                return refusal("already known")
            if any(10 * new[fee] < 11 * old[fee] for fee in ("maxFeePerGas", "maxPriorityFeePerGas")):
                return refusal("replacement transaction underpriced")
        if new["maxPriorityFeePerGas"] < self.tip and new["nonce"] >= self._mined(forward, new["from"]):
            self.held[key] = new
            return result(f"0x{keccak(raw).hex()}")
        self.held.pop(key, None)
        return forward(request)

    @staticmethod
    def _mined(forward, sender):
        return int(_ask(forward, "eth_getTransactionCount", sender, "latest"), 16)


def pruned(blocks, *, silent=True):
    """Has no logs for this range of blocks. geth says so, and older reth does not."""

    def fault(request, forward):
        if request["method"] != "eth_getLogs":
            return forward(request)
        if not silent and _range(request)[0] < blocks.stop:
            return refusal("pruned history unavailable", 4444)
        if (logs := (reply := forward(request)).get("result")) is None:
            return reply
        return result([log for log in logs if int(log["blockNumber"], 16) not in blocks])

    return fault


def no_old_state(request, forward):
    """Any node that is no archive."""
    block = request["params"][-1] if request["method"] in ("eth_call", "eth_getCode") else "latest"
    if block != "latest" and int(block, 16) < int(_ask(forward, "eth_blockNumber"), 16):
        return refusal("missing trie node 1a2b (path ) state 0x1a2b is not available")
    return forward(request)


def quiet_before(block):
    """For an anvil whose first block has this number: those before it are there, and empty."""

    def fault(request, forward):
        if request["method"] != "eth_getLogs":
            reply = forward(request)
            is_missing = request["method"] == "eth_getBlockByNumber" and not reply.get("result")
            if is_missing and int(number := request["params"][0], 16) < block:
                return result({"number": number, "hash": f"0x{int(number, 16):064x}", "timestamp": "0x1"})
            return reply
        first, last = _range(request)
        if last < block:
            return result([])
        return forward(request | {"params": [request["params"][0] | {"fromBlock": hex(max(first, block))}]})

    return fault
