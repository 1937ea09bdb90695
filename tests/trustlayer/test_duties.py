import threading
from contextlib import contextmanager

import pytest
from eth_utils import keccak

from tests.support import Shop, eventually
from trustlayer import Fetcher, Status, TrustLayer
from trustlayer.duties import Case, SellerWatcher, ValidatorLoop
from trustlayer.offchain.documents import read_inline


@pytest.fixture
def shop(layer):
    return Shop(layer)


def fair(case):
    return 100 if b"good" in case.work else 10


@contextmanager
def running(duty):
    stop = threading.Event()
    thread = threading.Thread(target=duty.run, kwargs={"poll": 0.05, "stop": stop})
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_an_absent_seller_forfeits_without_a_watcher(shop):
    order = shop.challenged()
    shop.layer.chain.advance(3601)
    assert shop.market.settle(order, sender=shop.buyer) == Status.UNBOUND


@pytest.mark.slow
def test_with_both_loops_running_good_work_is_cleared_and_bad_is_not_through_an_outage(node, remote, proxy, caplog):
    shop, through = Shop(remote), proxy(node.url)
    away = TrustLayer.connect(through.url, timeout=1)
    with running(SellerWatcher(away, shop.seller)), running(ValidatorLoop(away, shop.judge, fair)):
        good = shop.challenged(publish=True)
        eventually(lambda: shop.status(good) == Status.DISMISSED)
        through.faults["*"] = lambda ask, forward: None
        bad = shop.challenged(b"junk", publish=True)
        eventually(lambda: "Will try again" in caplog.text)
        through.faults.clear()
        eventually(lambda: shop.status(bad) == Status.UPHELD)
    assert (shop.market.credit(shop.judge), len(remote.validation.requests_of(0))) == (2, 2)


def test_the_judge_is_given_the_case_and_the_verdict_publishes_the_result(shop):
    order, cases = shop.challenged(), []
    SellerWatcher(shop.layer, shop.seller, {order: b"good work"}.get).step()
    done = ValidatorLoop(shop.layer, shop.judge, lambda case: cases.append(case) or 80).step()
    assert (cases, done) == (
        [Case(0, b"good work", order, 80, keccak(b"task"))],
        ["order 1: scored 80, and settled as dismissed"],
    )
    verdict = next(shop.layer.validation.find("ValidationResponse")).args
    assert read_inline(verdict["responseURI"]) == b"good work"


def test_the_watcher_settles_each_lapse_and_only_its_own_orders(shop):
    market, layer = shop.market, shop.layer
    others = market.buy(market.list(1, claim=1, price=1, sender=shop.judge), sender=shop.buyer)
    undelivered, delivered = (market.buy(shop.listing, sender=shop.buyer) for _ in range(2))
    market.deliver(delivered, bytes(32), sender=shop.seller)
    challenged = shop.challenged()
    assert len(SellerWatcher(layer, shop.seller).step()) == 1
    restarted, height = SellerWatcher(layer, shop.seller), layer.chain.height()
    assert (restarted.step(), layer.chain.height()) == ([], height)
    layer.chain.advance(3601)
    restarted.step()
    endings = [Status.BOUGHT, Status.UNDELIVERED, Status.UNCHALLENGED, Status.UNRESOLVED]
    assert [shop.status(order) for order in (others, undelivered, delivered, challenged)] == endings


def test_the_watcher_binds_even_if_it_cannot_get_the_result_and_again_after_a_reorganisation(shop, caplog):
    order = shop.challenged()
    watcher, fork = SellerWatcher(shop.layer, shop.seller, {}.__getitem__), shop.layer.chain.snapshot()
    watcher.step()
    assert "the validator will not see the result (KeyError" in caplog.text
    shop.market.give_verdict(order, 90, sender=shop.judge)
    assert (watcher.step(), watcher.step()) == (["order 1: settled as dismissed"], [])
    shop.layer.chain.restore(fork)
    watcher.step()
    assert shop.status(order) == Status.BOUND


def test_an_old_order_whose_acceptance_is_undone_is_watched_again(shop):
    order = shop.market.buy(shop.listing, sender=shop.buyer)
    shop.market.publish(order, b"good work", sender=shop.seller)
    shop.layer.chain.mine(100)
    watcher, fork = SellerWatcher(shop.layer, shop.seller), shop.layer.chain.snapshot()
    shop.market.accept(order, sender=shop.buyer)
    watcher.step()
    shop.layer.chain.restore(fork)
    shop.market.challenge(order, sender=shop.buyer)
    watcher.step()
    assert shop.status(order) == Status.BOUND


def test_a_request_that_is_mined_late_is_bound_and_not_filed_again(node, remote, proxy):
    shop, through = Shop(remote), proxy(node.url)
    order, watcher = (
        shop.challenged(publish=True),
        SellerWatcher(TrustLayer.connect(through.url, timeout=0.5), shop.seller),
    )
    through.faults["eth_getTransactionReceipt"] = lambda ask, forward: {"result": None}
    assert (watcher.step(), watcher.step(), watcher.failures) == ([], [], 2)
    assert (shop.status(order), len(remote.validation.requests_of(0))) == (Status.BOUND, 1)


@pytest.mark.parametrize("given", [b"good\n", "Answer:good", "file:///1.txt", "results/1.txt", r"C:\results\1.txt"])
def test_a_result_that_is_not_the_delivered_one_is_pointed_out(shop, caplog, given):
    shop.challenged(b"good")
    SellerWatcher(shop.layer, shop.seller, lambda order: given).step()
    assert "is not what was delivered" in caplog.text


@pytest.mark.parametrize(("result", "given"), [("good", "good"), ("re:good", "re:good"), ("good", "data:,good")])
def test_the_watcher_takes_a_result_as_text_or_by_its_uri(shop, result, given):
    shop.challenged(result.encode())
    SellerWatcher(shop.layer, shop.seller, lambda order: given).step()
    assert ValidatorLoop(shop.layer, shop.judge, fair).step() == ["order 1: scored 100, and settled as dismissed"]


@pytest.mark.parametrize(("fallback", "ending"), [(None, Status.UPHELD), (0, Status.UPHELD), (80, Status.DISMISSED)])
def test_work_that_crashes_the_judge_is_tried_four_times_and_then_gets_0_or_the_fallback(shop, fallback, ending):
    order = shop.challenged(b"\xff", publish=True)
    loop = ValidatorLoop(shop.layer, shop.judge, lambda case: len(case.work.decode()), fallback=fallback)
    shop.market.bind(order, sender=shop.seller)
    for _ in range(40):
        loop.step()
        shop.layer.chain.advance(100)
    assert (loop.failures, shop.status(order)) == (4, ending)


def test_the_validator_leaves_a_disputes_request_alone_until_it_is_bound(shop):
    order, salt = shop.challenged(), bytes(32)
    loop = ValidatorLoop(shop.layer, shop.judge, fair)
    request = shop.market.request_hash(order, salt)
    shop.layer.validation.request(0, shop.judge, request, uri="data:,good work", sender=shop.seller)
    assert [loop.step() for _ in range(4)] == [[]] * 4
    shop.market.send("bind", order, salt, sender=shop.seller)
    loop.step()
    assert shop.status(order) == Status.DISMISSED


@pytest.mark.parametrize("uri", ["", "data:,good work, swapped in later"])
def test_work_that_cannot_be_had_scores_0_but_only_halfway_through_the_window(shop, uri):
    order, loop = shop.challenged(b"junk"), ValidatorLoop(shop.layer, shop.judge, fair)
    shop.market.bind(order, uri=uri, no_result=True, sender=shop.seller)
    shop.layer.chain.advance(1799)
    assert loop.step() == []
    shop.layer.chain.advance(1)
    assert loop.step() == ["order 1: scored 0, and settled as upheld"]


@pytest.mark.parametrize("judge", [lambda case: 1 / 0, lambda case: 101, lambda case: True])
def test_a_judge_that_fails_gives_no_verdict(shop, judge):
    order, loop = shop.challenged(publish=True), ValidatorLoop(shop.layer, shop.judge, judge)
    shop.market.bind(order, sender=shop.seller)
    assert (loop.step(), loop.failures, shop.status(order)) == ([], 1, Status.BOUND)


def test_a_plain_request_is_answered_once_and_only_if_its_work_is_the_hashs(shop, website):
    validation, site = shop.layer.validation, website({"/": b"good work"})
    asked = [
        validation.request(0, validator, work=work, uri=uri, sender=shop.seller)
        for validator, work, uri in [
            (shop.judge, b"good work", site.url),
            (shop.judge, b"junk", ""),
            (shop.judge, b"other work", site.url),
            (shop.buyer, b"good, for another", ""),
        ]
    ]
    assert ValidatorLoop(shop.layer, shop.judge, fair, disputes_only=True).step() == []
    loop = ValidatorLoop(shop.layer, shop.judge, fair, tag="read", fetcher=Fetcher(allow_private=True))
    assert [len(loop.step()) for _ in range(5)] == [2, 0, 0, 0, 0]
    assert [validation.status(request).response for request in asked] == [100, 10, None, None]
    assert len(site.asked) == 1 + 3
