"""A seller's watcher and its validators, behind a provider that does everything wrong at once."""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random

import pytest
from eth_utils import keccak

from tests.faults import THROTTLES, Lag, LostAnswers, Pool, Sometimes, Status
from tests.support import rpc
from trustlayer import TrustLayer, TrustLayerError
from trustlayer.chain.accounts import mnemonic_account
from trustlayer.chain.remote.dev import DevChain
from trustlayer.duties import SellerWatcher, ValidatorLoop

SEED = int(os.environ.get("FAULT_SEED", "0"))
ORDERS, WAVES, VALIDATORS = 200, 4, 4
ROUND_SECONDS = 300  # of the chain's clock, so each loop has twelve steps to meet a deadline
GWEI = 10**9


def work(order):
    return f"{'junk' if order % 10 == 0 else 'good'} {order}".encode()


def judge(case):
    return 100 if case.work.startswith(b"good") else 0


def mined_since(url, block):
    height = int(rpc(url, "eth_blockNumber")["result"], 16)
    blocks = (rpc(url, "eth_getBlockByNumber", hex(one), True)["result"] for one in range(block + 1, height + 1))
    return [sent for one in blocks for sent in one["transactions"]]


@pytest.mark.slow
def test_200_challenged_orders_end_as_their_work_deserves_and_nothing_is_sent_twice(anvil, proxy):
    chain = DevChain(url := anvil())
    seller, buyer, *validators = chain.accounts[: 2 + VALIDATORS]
    layer = TrustLayer.deploy(chain, sender=seller)
    market, agent = layer.warrants, layer.identity.register(sender=seller)
    for party in (seller, buyer):
        layer.dollar.mint(party, 10_000, sender=party)
        layer.dollar.approve(market.address, sender=party)
    terms = {"claim": 80, "price": 10, "units": ORDERS, "warrant": 8}
    listings = [
        market.list(agent, **terms, validator=layer.identity.register(sender=one), sender=seller) for one in validators
    ]

    def send(sender, function, *arguments):
        """The node signs, which is quicker."""
        called = market.artifact.functions[function]
        data = f"0x{(called.selector + called.inputs.encode(arguments)).hex()}"
        sent = rpc(url, "eth_sendTransaction", {"from": sender, "to": market.address, "data": data, "gas": hex(10**6)})
        assert chain.wait(bytes.fromhex(sent["result"][2:])).success

    orders = range(1, ORDERS + 1)
    for order in orders:
        send(buyer, "buy", listings[order % VALIDATORS], bytes(32))
        send(seller, "deliver", order, keccak(work(order)))

    # The tip rises just after it was quoted, so what was priced by that quote is left pending.
    pool, rises = Pool(GWEI), Random(SEED)

    def raise_fees(request, forward):
        reply = forward(request)
        if request["method"] == "eth_maxPriorityFeePerGas" and rises.random() < 0.01:
            pool.tip += pool.tip // 3
        return reply

    refusals = [answer for answer in THROTTLES.values() if not isinstance(answer, Status)]
    throttles = Sometimes(0.01, [*refusals, Status(429, {"Retry_After": 0.3}), 503, None], SEED + 1)
    lost = LostAnswers(0.005, 0.05, SEED + 2)
    through = proxy(url).add(throttles, lost, Lag(0, 0, 0.2, 0.6, seed=SEED + 3), raise_fees, pool)

    def connect(account):
        signer = mnemonic_account(chain.accounts.index(account))
        return TrustLayer.connect(through.url, signers=[signer], warrants=market.address, timeout=10)

    def step(loop):
        with suppress(TrustLayerError):  # as `run` does
            loop.step()

    loops = [SellerWatcher(connect(seller), seller, work)]
    loops += [ValidatorLoop(connect(one), one, judge) for one in validators]
    start, still_open = chain.height(), orders
    with ThreadPoolExecutor(len(loops)) as threads:
        for turn in range(WAVES + 26):
            for order in orders[turn * ORDERS // WAVES : (turn + 1) * ORDERS // WAVES]:
                send(buyer, "challenge", order)
            list(threads.map(step, loops))
            chain.advance(ROUND_SECONDS)
            chain.mine()
            for order in [one for one in still_open if market.can_settle(one) and turn >= 12]:
                send(buyer, "settle", order)  # whatever the loops have let lapse
            if not (still_open := [one for one in still_open if market.order(one).status.is_open]):
                break

    endings = Counter((work(order)[:4].decode(), market.order(order).status.name) for order in orders)
    calls = Counter((sent["from"], sent["to"], sent["input"]) for sent in mined_since(url, start))
    repeats = sum(count - 1 for (sender, *_), count in calls.items() if sender != buyer.lower())
    requests = len(layer.validation.requests_of(agent))
    assert (endings, requests, repeats) == ({("good", "DISMISSED"): 180, ("junk", "UPHELD"): 20}, ORDERS, 0)

    versions = Counter((sent["from"], sent["nonce"], sent["maxFeePerGas"]) for sent in pool.offers)
    replaced = len(versions) - len({version[:2] for version in versions})
    print(f"{len(through.seen)} calls, {throttles.times} refused, {lost.times} answers lost, {replaced} replacements")
    assert throttles.times and lost.times and replaced
